"""Lower bounds on regret: the asymptotic Lai-Robbins rate and the minimax bound."""

from collections.abc import Mapping
from math import sqrt

import numpy as np

from optimist.environments.arms.families import Arm, Bernoulli, Exponential, Normal, Poisson
from optimist.theory.conditions import InapplicableTheoremError, require_condition
from optimist.theory.instance import StationaryInstance
from optimist.theory.reward_models import BERNOULLI, EXPONENTIAL, POISSON, RewardModel

_MODEL_BY_FAMILY: Mapping[type[Arm], RewardModel] = frozendict(
    {Bernoulli: BERNOULLI, Poisson: POISSON, Exponential: EXPONENTIAL}
)


def compute_lai_robbins_rate(instance: StationaryInstance) -> float:
    """Return the least limit of regret / ln n for a policy that is consistent on this family.

    The rate is asymptotic: it bounds regret at no finite n. The variances of normal arms are
    assumed to be known.
    """
    gaps, best_mean = instance.gaps, instance.best_mean
    if instance.has_only_family(Normal):
        return float((2 * instance.variances / gaps).sum())
    for family, model in _MODEL_BY_FAMILY.items():
        if instance.has_only_family(family):
            # If the best arm is deterministic, a single different reward rules an arm out.
            if model.variance(best_mean) == 0:
                return 0.0
            divergences = [model.divergence(mean, best_mean) for mean in instance.means.tolist()]
            require_condition(min(divergences, default=1) > 0, "a gap is too small to compute with")
            return float((gaps / np.array(divergences)).sum())
    raise InapplicableTheoremError(
        "it needs arms that are all Bernoulli, normal, Poisson or exponential"
    )


def compute_minimax_bound(instance: StationaryInstance, horizon: int) -> float:
    """Return a regret that every policy reaches on some problem of this arm count and scale."""
    arm_count, width = instance.problem_spec.arm_count, instance.hoeffding_width
    if instance.problem_spec.is_bounded:
        return width * min(sqrt(arm_count * horizon), horizon) / 20
    require_condition(instance.has_only_family(Normal), "it needs bounded or normal rewards")
    require_condition(horizon >= arm_count - 1, "it needs about as many rounds as arms")
    return width / 2 * sqrt((arm_count - 1) * horizon) / 27
