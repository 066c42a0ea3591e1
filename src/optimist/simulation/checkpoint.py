"""A job's finished chunks, kept in a directory beside its output until the result is saved."""

import hashlib
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

lazy import filelock

from optimist.errors import OptimistError
from optimist.files import PathLike, check_writable, to_json_types
from optimist.simulation.archive import ArchiveFormat, open_archive, write_archive
from optimist.simulation.chunk import Chunk
from optimist.simulation.result import Result, load
from optimist.version import __version__

# Only the Optimist version that wrote these files reads them, so they need no upgrades.
_PLAN_FORMAT = ArchiveFormat("plan")
_CHUNK_FORMAT = ArchiveFormat("chunk")
_MAX_FILE_NAME_BYTES = 255


def get_checkpoint_directory(output_path: Path) -> Path:
    """Return `OUTPUT.parts`, or an abbreviation with a digest if that name would be too long."""
    name = f"{output_path.name}.parts"
    if len(os.fsencode(name)) > _MAX_FILE_NAME_BYTES:
        name = f"{name[:50]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.parts"
    return output_path.with_name(name)


class JobCheckpoint:
    """The stored state of the job that writes `output`. It is locked inside a `with` block."""

    def __init__(self, output: PathLike) -> None:
        path = check_writable(output)
        self._output_path = path.resolve() if path.is_symlink() else path
        self._directory = get_checkpoint_directory(self._output_path)
        self._plan_path = self._directory / "plan.npz"
        self._stored_settings: dict[str, Any] | None = None
        self.result: Result | None = None
        """The job's result, once it has finished."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not self._output_path.exists():
                stack.callback(self._remove_directory_if_finished)
                stack.callback(self._acquire_lock().release)
            self._read_stored_state()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._cleanup.close()

    @property
    def seed(self) -> int | None:
        """The seed that the job started with, or None for a new job."""
        return int(self._stored_settings["seed"]) if self._stored_settings else None

    def start_or_resume(self, settings: dict[str, Any]) -> None:
        """Record the `settings` of a new job, or raise if they differ from the stored job's."""
        if self._stored_settings is None:
            header = {"optimist": __version__, "settings": settings}
            write_archive(self._plan_path, _PLAN_FORMAT, header, {})
            return
        changed_keys = [
            key
            for key, value in to_json_types(settings).items()
            if self._stored_settings.get(key) != value
        ]
        if changed_keys:
            path = self._directory if self.result is None else self._output_path
            raise OptimistError(
                f"{path} holds a job with other settings ({', '.join(changed_keys)}). "
                "Delete it, or choose another output."
            )

    def read_chunk(self, policy_index: int, runs: range) -> Chunk | None:
        path = self._get_chunk_path(policy_index, runs)
        if not path.exists():
            return None
        with open_archive(path, _CHUNK_FORMAT) as (_, arrays):
            return Chunk._make(arrays[name] for name in Chunk._fields)

    def write_chunk(self, policy_index: int, runs: range, chunk: Chunk) -> None:
        write_archive(self._get_chunk_path(policy_index, runs), _CHUNK_FORMAT, {}, chunk._asdict())

    def save_result(self, result: Result) -> Result:
        result.save(self._output_path)
        self.result = result
        return result

    def _acquire_lock(self) -> filelock.BaseFileLock:
        """Create the directory and lock it. The OS releases the lock if this process dies."""
        lock = filelock.FileLock(self._directory / ".lock", blocking=False)
        try:
            self._directory.mkdir(exist_ok=True)
            paths = set(self._directory.glob("[!.]*"))
            if paths and self._plan_path not in paths:
                raise OptimistError(
                    f"Cannot keep the job's checkpoint in {self._directory}: it holds other "
                    "files. Move it, or choose another output."
                )
            lock.acquire()
        except filelock.Timeout:
            raise OptimistError(
                f"Another running job is writing the output {self._output_path}. "
                "Wait for it to finish, or choose another output."
            ) from None
        except OSError as error:
            raise OptimistError(
                f"Cannot keep the job's checkpoint in {self._directory}: {error.strerror or error}."
            ) from error
        return lock

    def _read_stored_state(self) -> None:
        if self._output_path.exists():
            self.result = load(self._output_path)
            self._stored_settings = self.result.settings
        elif self._plan_path.exists():
            with open_archive(self._plan_path, _PLAN_FORMAT) as (header, _):
                version, self._stored_settings = header["optimist"], header["settings"]
            if version != __version__:
                raise OptimistError(
                    f"{self._directory} holds an unfinished job of Optimist {version}, which "
                    f"Optimist {__version__} cannot resume. Finish it with {version}, delete it, "
                    "or choose another output."
                )

    def _remove_directory_if_finished(self) -> None:
        if self.result is not None:
            shutil.rmtree(self._directory, ignore_errors=True)  # another job may be removing it

    def _get_chunk_path(self, policy_index: int, runs: range) -> Path:
        return self._directory / f"{policy_index}-{runs.start}-{runs.stop}.npz"
