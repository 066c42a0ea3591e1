"""The TOML file that holds the settings of `optimist simulate`."""

from pathlib import Path
from typing import Any, NamedTuple
lazy import tomllib

from optimist.cli.file_roles import FileRole, get_table_paths
from optimist.cli.table_options import TABLE_OPTION_NAMES
from optimist.errors import OptimistError, make_unknown_name_error

_SETTING_NAMES = (
    "arms",
    "data",
    "policies",
    "horizon",
    "runs",
    "seed",
    "minimize",
    "reward_range",
    "delay",
    "batch",
    "floor",
    "workers",
    *TABLE_OPTION_NAMES,
)
_MAX_DEPTH = 20
"""Levels of arrays and tables: more than any setting needs, and far below the recursion limit."""


class ExperimentFile(NamedTuple):
    path: Path
    settings: dict[str, Any]
    """The file's keys. If present, `data` is a list of paths relative to the working directory."""


EXPERIMENT_FILE = FileRole(
    "the experiment file or a table that it names",
    get_paths=lambda file: [file.path, *get_table_paths(file.settings.get("data", ()))],
)


def read_experiment_file(file_name: str) -> ExperimentFile:
    path = Path(file_name)
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_depth(settings)
    except RecursionError:
        raise OptimistError(
            f"Cannot read the experiment {path}: its arrays or tables are nested more than "
            f"{_MAX_DEPTH} levels deep."
        ) from None
    except (OSError, ValueError) as error:
        raise OptimistError(f"Cannot read the experiment {path}: {error}.") from error
    if unknown_names := [name for name in settings if name not in _SETTING_NAMES]:
        raise make_unknown_name_error(f"setting in {path},", unknown_names[0], _SETTING_NAMES)
    if "data" in settings:
        tables = settings["data"] if isinstance(settings["data"], list) else [settings["data"]]
        if not all(isinstance(table, str) and "\0" not in table for table in tables):
            raise OptimistError(
                f"data in {path} must be a file name or a list of them, not {settings['data']!r}."
            )
        settings["data"] = [path.parent / table for table in tables]
    return ExperimentFile(path, settings)


def _check_depth(value: object, depth: int = 0) -> None:
    """Raise `RecursionError` beyond `_MAX_DEPTH`, as `tomllib` does at a greater depth."""
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_depth(child, depth + 1)
