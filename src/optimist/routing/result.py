"""The result of a routing study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optimist.errors import make_unknown_name_error
from optimist.maths import risk
from optimist.policies.policy import Policy
from optimist.report.base_result import BaseResult
from optimist.routing.array_types import FloatArray, IntArray
from optimist.routing.engine import OPTIMAL_ROUNDS_CURVE, REGRET_CURVE
from optimist.routing.network import Network, Node, Route
from optimist.routing.network_state import compute_undisturbed_costs
from optimist.routing.problem import RoutingProblem
from optimist.routing.strategies import ChunkResult
from optimist.simulation.result import UnknownPolicyError

FEWEST_HOPS, PER_PATH = "fewest-hops", "per-path-ucb1"
"""The labels of the baselines."""


@dataclass(frozen=True)
class RouteOutcome:
    """The results of one routing strategy over all runs."""

    rounds: IntArray
    curves: FloatArray
    """Shape (runs, rounds): the cumulative expected cost above each round's cheapest path."""
    best_share: float
    """The fraction of rounds that used a cheapest path."""
    traffic_shares: FloatArray
    """The fraction of rounds that used each link."""
    route: Route
    """The path that most runs recommend at the horizon."""
    route_cost: float
    """The mean cost of `route` outside bursts and failures."""
    route_share: float
    """The fraction of runs that recommend `route`."""

    @classmethod
    def from_chunks(cls, problem: RoutingProblem, chunks: Sequence[ChunkResult]) -> Self:
        curves = np.concatenate([chunk.curves for chunk in chunks])
        run_count = len(curves)
        total_rounds = float(run_count * problem.checkpoints[-1])
        traffic_shares = np.sum([chunk.traversal_counts for chunk in chunks], axis=0) / total_rounds
        path_counts = Counter(path for chunk in chunks for path in chunk.recommended_paths)
        # Ties go to the path whose links carried the most traffic.
        modal_path = max(
            filter(None, path_counts),
            key=lambda path: (path_counts[path], traffic_shares[list(path)].mean()),
            default=(),
        )
        return cls(
            rounds=problem.checkpoints,
            curves=curves[:, REGRET_CURVE],
            best_share=float(curves[:, OPTIMAL_ROUNDS_CURVE, -1].sum() / total_rounds),
            traffic_shares=traffic_shares,
            route=problem.network.make_route(problem.source, modal_path),
            route_cost=float(compute_undisturbed_costs(problem.conditions)[list(modal_path)].sum()),
            route_share=path_counts[modal_path] / run_count,
        )

    @property
    def regret(self) -> FloatArray:
        """Each run's final regret."""
        return self.curves[:, -1]

    @property
    def regret_mean(self) -> float:
        return float(self.regret.mean())

    @property
    def regret_se(self) -> float:
        return risk.standard_error(self.regret - self.regret[0])  # equal runs give exactly 0


@dataclass(frozen=True, repr=False, eq=False)
class RoutingResult(BaseResult):
    """A `RouteOutcome` by label for each policy, followed by those of the baselines."""

    view = "routing"

    settings: dict[str, Any]
    network: Network
    outcomes: dict[str, RouteOutcome]
    cheapest_route: Route
    """The path with the lowest true mean cost outside bursts and failures."""
    cheapest_cost: float
    paths: int | None
    """The number of simple paths, or None if they were not enumerated."""

    def __getitem__(self, policy: str | Policy) -> RouteOutcome:
        label = policy.spec if isinstance(policy, Policy) else policy
        if label not in self.outcomes:
            raise UnknownPolicyError(*make_unknown_name_error("policy", label, self.outcomes).args)
        return self.outcomes[label]

    @property
    def best_policy(self) -> str:
        """The label of the policy with the lowest mean regret, excluding the baselines."""
        labels: list[str] = self.settings["policies"]
        return min(labels, key=lambda label: self[label].regret_mean)

    @property
    def best_path(self) -> list[Node]:
        """The nodes of the route that `best_policy` learned."""
        return list(self[self.best_policy].route.nodes)

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "policy": label,
                "regret_mean": outcome.regret_mean,
                "regret_se": outcome.regret_se,
                "best_share": outcome.best_share,
                "path": str(outcome.route),
                "path_cost": outcome.route_cost,
                "path_share": outcome.route_share,
            }
            for label, outcome in self.outcomes.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                **row,
                "path": _list_node_names(outcome.route),
                "curves": {"rounds": outcome.rounds, "regret": outcome.curves.mean(axis=0)},
            }
            for row, outcome in zip(self.to_rows(), self.outcomes.values(), strict=True)
        ]
        best_outcome = self[self.best_policy]
        return {
            "seed": self.settings["seed"],
            "settings": self.settings,
            "best_path": _list_node_names(best_outcome.route),
            "best_path_cost": best_outcome.route_cost,
            "cheapest_path": _list_node_names(self.cheapest_route),
            "cheapest_cost": self.cheapest_cost,
            "paths": self.paths,
            "results": results,
        }


def _list_node_names(route: Route) -> list[str]:
    return [str(node) for node in route.nodes]
