"""A simulation's validated settings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from optimist.compiler.digest import compute_digest
from optimist.environments.problem import Problem
from optimist.errors import OptimistError
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.problem_spec import ProblemSpec

MAX_RUNS = 100_000_000
MAX_PENDING_DECISIONS = 10_000_000
MAX_QUANTILE_RUNS = 4096
"""Quantile bands come from the first runs, so that their memory use is bounded."""


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    problem_spec: ProblemSpec
    horizon: int
    runs: int
    seed: int
    delay: int = 0
    batch: int = 1

    @cached_property
    def checkpoints(self) -> NDArray[np.int64]:
        """Rounds at which curves are recorded, spaced to suit linear and logarithmic axes."""
        linear = np.linspace(0, self.horizon, 41)[1:]
        geometric = np.geomspace(1, max(1, self.horizon / 30), 16)
        change_points = self.problem.segment_start_rounds[1:][
            self.problem.segment_start_rounds[1:] < self.horizon
        ][:50]
        rounds = np.concatenate([linear, geometric, change_points])
        return np.unique(rounds.round().clip(1).astype(np.int64))

    @property
    def pull_count_dtype(self) -> type[np.signedinteger[Any]]:
        return np.int32 if self.horizon < 2**31 else np.int64

    def check_memory(self, policy_count: int) -> None:
        """Raise if the results of `policy_count` policies would exceed half of the memory."""
        pulls_bytes = self.problem_spec.arm_count * np.dtype(self.pull_count_dtype).itemsize
        bytes_per_run = policy_count * (pulls_bytes + 32)
        if (max_bytes := psutil.virtual_memory().total // 2) < bytes_per_run * self.runs:
            raise OptimistError(
                f"The results of {self.runs:,} runs on {self.problem_spec.arm_count:,} arms "
                f"would take {bytes_per_run * self.runs / 1e9:,.1f} GB, more than half of this "
                f"machine's memory. Use at most {max_bytes // bytes_per_run:,} runs, or fewer "
                "policies."
            )

    def describe_settings(self, bound_policies: dict[str, BoundPolicy]) -> dict[str, Any]:
        """Return the settings that determine a result, as JSON types."""
        problem_spec = self.problem_spec
        reward_range = [problem_spec.low, problem_spec.high] if problem_spec.is_bounded else None
        return {
            "arms": self.problem.to_notation(),
            "names": self.problem.names,
            "means": self.problem.means,
            "policies": list(bound_policies),
            "formulas": list(map(_compute_fingerprint, bound_policies.values())),
            "horizon": self.horizon,
            "runs": self.runs,
            "seed": self.seed,
            "minimize": problem_spec.minimize,
            "reward_range": reward_range,
            "delay": self.delay,
            "batch": self.batch,
            "floor": problem_spec.floor,
        }


def _compute_fingerprint(bound_policy: BoundPolicy) -> str:
    """Return a digest that differs when a label's formula or parameters have changed."""
    agent, parameters = (
        bound_policy.agent,
        repr((bound_policy.config, bound_policy.reward_transform)),
    )
    return compute_digest(agent.select_arm, agent.record_reward, lambda: parameters)
