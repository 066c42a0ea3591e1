from math import log

import numpy as np
import pytest

from optimist.theory import reward_models


@pytest.mark.parametrize(
    ("model", "mean", "draw_sum"),
    [
        (reward_models.BERNOULLI, 0.3, lambda rng, n: rng.binomial(n, 0.3)),
        (reward_models.NORMAL, 0.0, lambda rng, n: rng.normal(0, np.sqrt(n))),
        (reward_models.POISSON, 2.0, lambda rng, n: rng.poisson(2 * n)),
        (reward_models.EXPONENTIAL, 2.0, lambda rng, n: rng.gamma(n, 2)),
    ],
)
def test_thresholds_hold_under_adversarial_stopping_of_both_arms(model, mean, draw_sum):
    rng, crossing_count = np.random.default_rng(1), 0
    pull_counts = np.unique(np.geomspace(1, 3000, 25).round()).astype(int)
    thresholds = np.array(
        [[model.threshold(n, m, log(5)) for m in pull_counts] for n in pull_counts]
    )
    for _ in range(300):
        arm_terms = []
        for clip_one_side in (np.maximum, np.minimum):
            sample_means = clip_one_side(
                draw_sum(rng, np.diff(pull_counts, prepend=0)).cumsum() / pull_counts, mean
            )
            arm_terms.append(
                pull_counts
                * [model.divergence(sample_mean, mean) for sample_mean in sample_means.tolist()]
            )
        crossing_count += (np.add.outer(*arm_terms) > thresholds).any()
    assert crossing_count <= 300 / 5
