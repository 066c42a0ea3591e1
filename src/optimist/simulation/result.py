"""The result of a simulation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optimist.errors import OptimistError, make_unknown_name_error
from optimist.files import PathLike
from optimist.report.base_result import BaseResult
from optimist.simulation.outcome import QUANTILES, Outcome
from optimist.simulation.serialization import (
    SavedSimulation,
    encode_curves,
    read_simulation,
    write_simulation,
)

type _Columns = dict[str, Sequence[Any]]


class UnknownPolicyError(OptimistError, KeyError):
    __str__ = OptimistError.__str__


@dataclass(frozen=True, repr=False, eq=False)
class Result(BaseResult, Mapping[str, Outcome]):
    """Maps each policy's label, which by default is its spec as given, to its `Outcome`."""

    view = "simulation"

    settings: dict[str, Any]
    outcomes: dict[str, Outcome]
    theory: dict[str, Any]
    """The theoretical regret bounds for this experiment, as JSON types."""

    def __getitem__(self, policy: Any) -> Outcome:
        label = getattr(policy, "spec", policy)
        if label not in self.outcomes:
            raise UnknownPolicyError(*make_unknown_name_error("policy", label, self.outcomes).args)
        return self.outcomes[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def ranking(self) -> list[str]:
        """The policy labels, in increasing order of mean regret."""
        return sorted(self, key=lambda label: self[label].regret_mean)

    def get_summary(self, label: str) -> dict[str, Any]:
        summary = self[label].get_summary()
        pulls = summary["pulls_mean"]
        return {
            "policy": label,
            "rank": self.ranking.index(label) + 1,
            **summary,
            "most_played": self.settings["names"][pulls.index(max(pulls))],
            "upper_bound": self.theory["policies"][label]["upper_bound"],
        }

    def to_dict(self) -> dict[str, Any]:
        results = [
            {**self.get_summary(label), "curves": encode_curves(self[label].curves)}
            for label in self
        ]
        return {
            "seed": self.seed,
            "settings": self.settings,
            "results": results,
            "theory": self.theory,
        }

    def to_rows(self, by: str = "policy") -> list[dict[str, Any]]:
        """Return a row for each `policy`, or for each policy and `run`, `round` or `arm`."""
        column_getters = {
            "policy": self._get_policy_columns,
            "run": self._get_run_columns,
            "round": self._get_round_columns,
            "arm": self._get_arm_columns,
        }
        if by not in column_getters:
            raise make_unknown_name_error("table", by, column_getters)
        rows = []
        for label in self:
            columns = column_getters[by](label)
            rows += [
                {"policy": label, **dict(zip(columns, values, strict=True))}
                for values in zip(*columns.values(), strict=True)
            ]
        return rows

    def _get_policy_columns(self, label: str) -> _Columns:
        summary = self.get_summary(label)
        del summary["pulls_mean"]
        quantiles = {
            _format_quantile_name(float(level)): value
            for level, value in summary.pop("regret_quantiles").items()
        }
        return {name: [value] for name, value in (summary | quantiles).items()}

    def _get_run_columns(self, label: str) -> _Columns:
        outcome = self[label]
        return {
            "run": range(len(outcome.regret)),
            "regret": outcome.regret.tolist(),
            "realised_regret": outcome.realised_regret.tolist(),
            "simple_regret": outcome.simple_regret.tolist(),
        }

    def _get_round_columns(self, label: str) -> _Columns:
        columns = {key: array.tolist() for key, array in encode_curves(self[label].curves).items()}
        quantile_names = map(_format_quantile_name, QUANTILES)
        quantiles = dict(zip(quantile_names, columns.pop("regret_quantiles"), strict=True))
        return {"round": columns.pop("rounds"), **columns, **quantiles}

    def _get_arm_columns(self, label: str) -> _Columns:
        mean_pulls = self[label].pulls.mean(axis=0).tolist()
        return {"arm": self.settings["names"], "pulls_mean": mean_pulls}

    def save(self, path: PathLike) -> None:
        """Write the whole result to one file, which `load` reads."""
        write_simulation(path, SavedSimulation(self.settings, self.outcomes, self.theory))


def _format_quantile_name(level: float) -> str:
    return f"regret_q{round(100 * level):02}"


def load(path: PathLike) -> Result:
    """Read a result that `Result.save` wrote."""
    saved = read_simulation(path)
    return Result(saved.settings, saved.outcomes, saved.theory)
