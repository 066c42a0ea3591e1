"""Arms whose reward distribution changes with time."""

from collections import Counter
from collections.abc import Mapping

from optimist import checks
from optimist.environments.arms.families import Arm, Beta, coerce_arm
from optimist.environments.arms.recorded import RecordedArm
from optimist.errors import OptimistError


class ChangingArm:
    """An arm given as {start round: arm or Bernoulli mean}, with rounds counted from 0."""

    def __init__(self, stages: Mapping[int, Arm | float]) -> None:
        name = f"{type(self).__name__}'s stages"
        if not isinstance(stages, Mapping):
            raise OptimistError(
                f"{name} must be a mapping, such as {{0: 0.3, 1000: 0.7}}, not {stages!r}."
            )
        start_rounds = [checks.parse_count("A stage's start round", t, 0) for t in stages]
        stages_by_round = dict(zip(start_rounds, map(coerce_arm, stages.values()), strict=True))
        if len(stages_by_round) < len(stages):
            [(duplicate_round, _)] = Counter(start_rounds).most_common(1)
            raise OptimistError(f"{name} name round {duplicate_round} twice.")
        if 0 not in stages_by_round:
            raise OptimistError(f"{name} must include round 0.")
        self.start_rounds = sorted(start_rounds)
        self.stages = [stages_by_round[t] for t in self.start_rounds]

    def __repr__(self) -> str:
        stages = (f"{t}:{arm}" for t, arm in zip(self.start_rounds, self.stages, strict=True))
        return f"{type(self).__name__.lower()}({','.join(stages)})"


class Switching(ChangingArm):
    """Becomes another arm at each given round: `Switching({0: 0.3, 1000: 0.7})`."""


class Drifting(ChangingArm):
    """Interpolates linearly from each given round to the next, and is constant after the last."""

    def __init__(self, stages: Mapping[int, Arm | float]) -> None:
        super().__init__(stages)
        family_names = sorted({type(stage).__name__ for stage in self.stages})
        if isinstance(self.stages[0], RecordedArm | Beta) or len(family_names) > 1:
            raise OptimistError(
                "Drifting's stages must belong to one family whose mean is linear in its "
                "parameters (Bernoulli, Normal, Uniform, Poisson or Exponential); "
                f"got {', '.join(family_names)}."
            )
