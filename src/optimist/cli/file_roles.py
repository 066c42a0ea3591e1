"""The check that precedes every command: no output may replace a store, an input or an output.

A parameter that names files carries a `FileRole` in its annotation, such as
`Annotated[Path, Argument(), INPUT_FILE]`. `CheckedCommand` compares the files of all such
parameters, and those of the standard streams, before it calls the command's function.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, override

from typer import Typer
from typer.core import TyperCommand

from optimist.errors import OptimistError
from optimist.files import PathLike, check_writable
lazy from optimist.simulation.checkpoint import get_checkpoint_directory

_CHECKPOINT_SUFFIX = ".parts"
_STANDARD_STREAMS = ("standard input", "standard output", "standard error")


@dataclass(frozen=True)
class FileRole:
    """How a command uses the files that one of its parameters names."""

    description: str
    """The role as a noun phrase, for error messages."""
    is_output: bool = False
    get_paths: Callable[[Any], Iterable[PathLike]] = lambda path: [path]
    """Maps the parameter's value to every path that the command uses on its account."""


def get_table_paths(sources: Iterable[PathLike]) -> list[str]:
    """Return the paths that the table reader opens: it expands `~`, and `-` is standard input."""
    return [os.path.expanduser(source) for source in sources if str(source) != "-"]


INPUT_FILE = FileRole("the input file")
INPUT_TABLES = FileRole("the table being read", get_paths=get_table_paths)
STORE = FileRole("the store")
OUTPUT_FILE = FileRole("another output", is_output=True)
RESUMABLE_OUTPUT = FileRole(
    "the job's result or checkpoint directory",
    is_output=True,
    get_paths=lambda path: [path, get_checkpoint_directory(path)],
)


class _FileUse(NamedTuple):
    label: str
    """The option or argument that names the file, as the user types it."""
    role: FileRole
    path: PathLike


class CheckedCommand(TyperCommand):
    """A command that validates its output paths before it does any work."""

    @override
    def invoke(self, ctx: Any) -> Any:
        file_uses = list(self._get_file_uses(ctx.params))
        for output, other in permutations(file_uses, 2):
            if output.role.is_output and _is_at_or_below(other.path, output.path):
                raise _make_conflict_error(output, f"{other.role.description} ({other.label})")
        for output in file_uses:
            if output.role.is_output:
                _check_not_standard_stream(output)
        return super().invoke(ctx)

    def get_file_roles(self) -> dict[str, FileRole]:
        """Return the role of each parameter that declares one, by the parameter's name."""
        assert self.callback is not None
        return {
            name: metadata
            for name, parameter in inspect.signature(self.callback).parameters.items()
            for metadata in getattr(parameter.annotation, "__metadata__", ())
            if isinstance(metadata, FileRole)
        }

    def _get_file_uses(self, arguments: dict[str, Any]) -> Iterator[_FileUse]:
        """Yield the files that `arguments` name, and validate each output on its own."""
        roles = self.get_file_roles()
        for parameter in self.params:
            value, role = arguments.get(parameter.name), roles.get(parameter.name)
            if role is None and isinstance(value, Path):
                raise TypeError(f"The path parameter {parameter.name!r} must declare a FileRole.")
            if role is None or value is None:
                continue
            if role.is_output:
                check_writable(value)
                _check_not_in_checkpoint_directory(value)
            is_option = parameter.param_type_name == "option"
            label = parameter.opts[0] if is_option else str(parameter.metavar).strip("[]")
            for path in role.get_paths(value):
                yield _FileUse(label, role, path)


class CheckedTyper(Typer):
    """A Typer application in which every command is a `CheckedCommand`."""

    @override
    def command[F: Callable[..., Any]](
        self, name: str | None = None, **options: Any
    ) -> Callable[[F], F]:
        return super().command(name, cls=CheckedCommand, **options)


def _is_same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:  # a file that does not exist yet has no inode
        return os.path.realpath(first) == os.path.realpath(second)


def _is_at_or_below(path: PathLike, root: PathLike) -> bool:
    """Return whether `path` is the file `root`, or lies in the directory `root`."""
    ancestors = Path(os.path.realpath(path)).parents
    return any(_is_same_file(candidate, root) for candidate in (path, *ancestors))


def _check_not_standard_stream(output: _FileUse) -> None:
    for descriptor, stream_name in enumerate(_STANDARD_STREAMS):
        try:
            is_redirected = os.path.samestat(os.fstat(descriptor), os.stat(output.path))
        except OSError:  # the stream is closed, or the output does not exist yet
            continue
        if is_redirected:
            raise _make_conflict_error(output, f"the file that is open as {stream_name}")


def _check_not_in_checkpoint_directory(path: Path) -> None:
    """Raise if `path` lies among an unfinished job's checkpoints, which that job will delete."""
    for directory in path.resolve().parents:
        if directory.suffix == _CHECKPOINT_SUFFIX and (directory / "plan.npz").exists():
            raise OptimistError(
                f"Cannot write {path}: {directory} is the checkpoint directory of an unfinished "
                "job, and is deleted when that job finishes. Choose another path."
            )


def _make_conflict_error(output: _FileUse, description: str) -> OptimistError:
    return OptimistError(
        f"Cannot write {output.path} ({output.label}): it would replace {description}. "
        "Choose another path."
    )
