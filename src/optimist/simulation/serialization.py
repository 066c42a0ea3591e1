"""The `optimist-simulation` file format. Its keys are spelled out, so a rename cannot alter it."""

from typing import Any, NamedTuple

from optimist.files import PathLike
from optimist.simulation.archive import ArchiveFormat, Arrays, open_archive, write_archive
from optimist.simulation.outcome import Curves, Outcome

_FORMAT = ArchiveFormat("simulation", upgrades=())


class SavedSimulation(NamedTuple):
    settings: dict[str, Any]
    outcomes: dict[str, Outcome]
    theory: dict[str, Any]


def write_simulation(path: PathLike, simulation: SavedSimulation) -> None:
    header = {"settings": simulation.settings, "theory": simulation.theory}
    arrays = {
        f"{policy_index}.{key}": array
        for policy_index, outcome in enumerate(simulation.outcomes.values())
        for key, array in _encode_outcome(outcome).items()
    }
    write_archive(path, _FORMAT, header, arrays)


def read_simulation(path: PathLike) -> SavedSimulation:
    with open_archive(path, _FORMAT) as (header, arrays):
        settings = header["settings"] | {"floor": header["settings"].get("floor", 0.0)}  # optional
        outcomes = {
            label: _decode_outcome(arrays, policy_index)
            for policy_index, label in enumerate(header["settings"]["policies"])
        }
        return SavedSimulation(settings, outcomes, header["theory"])


def encode_curves(curves: Curves) -> Arrays:
    """Return the arrays of `curves` under their keys in saved files, JSON and CSV."""
    return {
        "rounds": curves.rounds,
        "regret": curves.regret,
        "regret_se": curves.regret_se,
        "realised_regret": curves.realised_regret,
        "realised_regret_se": curves.realised_regret_se,
        "best_share": curves.best_share,
        "regret_quantiles": curves.regret_quantiles,
    }


def _encode_outcome(outcome: Outcome) -> Arrays:
    return {
        "regret": outcome.regret,
        "realised_regret": outcome.realised_regret,
        "simple_regret": outcome.simple_regret,
        "kept": outcome.kept,
        "pulls": outcome.pulls,
        **{f"curves.{key}": array for key, array in encode_curves(outcome.curves).items()},
    }


def _decode_outcome(arrays: Arrays, policy_index: int) -> Outcome:
    return Outcome(
        regret=arrays[f"{policy_index}.regret"],
        realised_regret=arrays[f"{policy_index}.realised_regret"],
        simple_regret=arrays[f"{policy_index}.simple_regret"],
        kept=arrays[f"{policy_index}.kept"],
        pulls=arrays[f"{policy_index}.pulls"],
        curves=Curves(
            rounds=arrays[f"{policy_index}.curves.rounds"],
            regret=arrays[f"{policy_index}.curves.regret"],
            regret_se=arrays[f"{policy_index}.curves.regret_se"],
            realised_regret=arrays[f"{policy_index}.curves.realised_regret"],
            realised_regret_se=arrays[f"{policy_index}.curves.realised_regret_se"],
            best_share=arrays[f"{policy_index}.curves.best_share"],
            regret_quantiles=arrays[f"{policy_index}.curves.regret_quantiles"],
        ),
    )
