"""The one path by which a stored document reaches the current version of its format."""

from collections.abc import Callable, Sequence
from typing import Any

from optimist.errors import OptimistError

type Document = dict[str, Any]
type Upgrade = Callable[[Document], Document]


def upgrade_document(document: Document, format_name: str, upgrades: Sequence[Upgrade]) -> Document:
    """Return `document` in the current version, or raise if its version is newer or invalid.

    `upgrades[v - 1]` converts version v to v + 1, so the current version is `len(upgrades) + 1`.

    >>> upgrade_document({"version": 1}, "example", [lambda old: old | {"added": 0}])
    {'version': 2, 'added': 0}
    """
    version, current_version = document.get("version"), len(upgrades) + 1
    if type(version) is not int or version < 1:
        raise OptimistError(f"The {format_name} version must be 1 or more; got {version!r:.40}.")
    if version > current_version:
        raise OptimistError(
            f"The {format_name} document has version {version}, and this Optimist reads up to "
            f"version {current_version}. Upgrade Optimist."
        )
    for upgrade in upgrades[version - 1 :]:
        document = upgrade(document)
    return document | {"version": current_version}
