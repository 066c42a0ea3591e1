from math import log

from optimist.maths.divergence import kl_upper
from optimist.policies.decorators import policy
from optimist.policies.forgetting.glr import GLR_DETECTOR


@policy(rewards="unit", forgetting=GLR_DETECTOR)
def glr_kl_ucb(mean: float, pulls: float, t: float) -> float:
    """KL-UCB on each arm's rewards since a likelihood-ratio test last found a change in them

    After Besson and Kaufmann's GLR-klUCB, but it needs neither the horizon nor the number of
    changes, and an arm keeps the rewards that came after its change.
    """
    return kl_upper(mean, log(t) / pulls)
