"""Arrays and a versioned JSON header in one NumPy zip file, with no pickle."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import NDArray

from optimist.errors import OptimistError
from optimist.files import PathLike, format_json, write_atomically
from optimist.versioning import Document, Upgrade, upgrade_document

type Arrays = dict[str, NDArray[Any]]


class ArchiveFormat(NamedTuple):
    kind: str
    upgrades: Sequence[Upgrade] = ()
    """Converters of the header from each older version, as for `upgrade_document`."""

    @property
    def name(self) -> str:
        return f"optimist-{self.kind}"


def write_archive(
    path: PathLike,
    archive_format: ArchiveFormat,
    header: Document,
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    version = len(archive_format.upgrades) + 1
    text = format_json({"format": archive_format.name, "version": version, **header})
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **members)


@contextmanager
def open_archive(
    path: PathLike, archive_format: ArchiveFormat
) -> Iterator[tuple[Document, Arrays]]:
    """Yield the upgraded header and the arrays. A `KeyError` in the block is reported as damage.

    A zip file's directory has no checksum, so a missing array is the only sign of damage to it.
    """
    damage_error = OptimistError(f"{path} is not a saved {archive_format.kind}, or it is damaged.")
    try:
        with open(path, "rb") as file:
            try:
                arrays = _read_verified_arrays(file)
                header = json.loads(arrays.pop("header").tobytes())
            except MemoryError:
                raise
            except Exception as error:  # `zipfile` and its codecs raise many types, OSError too
                raise damage_error from error
    except OSError as error:
        raise OptimistError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not isinstance(header, dict) or header.get("format") != archive_format.name:
        raise damage_error
    try:
        yield upgrade_document(header, archive_format.name, archive_format.upgrades), arrays
    except KeyError as error:
        raise damage_error from error


def _read_verified_arrays(file: IO[bytes]) -> Arrays:
    arrays = {}
    with ZipFile(file) as zip_file:
        # NumPy reads only as much as an array's header announces, and so may not reach the CRC.
        if (damaged_name := zip_file.testzip()) is not None:
            raise BadZipFile(f"The member {damaged_name} has a bad header or CRC.")
        for name in zip_file.namelist():
            with zip_file.open(name) as member:
                arrays[name.removesuffix(".npy")] = read_array(member, allow_pickle=False)
    return arrays
