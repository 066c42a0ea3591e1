"""A slow reference bandit from the textbook formulas. It shares only PRNG keys with the library."""

from math import ceil, inf, log, sqrt
from statistics import fmean, pvariance

from scipy import optimize, special, stats

from optimist.maths import keys


def kl(p, q):
    """Return the Kullback-Leibler divergence between Bernoulli distributions."""
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def kl_upper(mean, budget):
    """Return the largest q with `kl(mean, q) <= budget`."""
    upper_limit = 1 - 1e-15
    if mean == 1 or kl(mean, upper_limit) <= budget:
        return 1.0
    return optimize.brentq(lambda q: kl(mean, q) - budget, mean, upper_limit, xtol=1e-14)


def compute_ucb1_normal_index(m, n, v, t, **_):
    if n < max(2, ceil(8 * log(t + 1))):
        return 1e9 - n
    return m + sqrt(16 * v * n / (n - 1) * log(t) / n)


# An arm has mean m, variance v and n pulls; t counts the pulls of all arms.
INDICES = {
    "ucb1": lambda m, n, t, **_: m + sqrt(2 * log(t) / n),
    "ucb:rho=0.7": lambda m, n, t, **_: m + 0.7 * sqrt(log(t) / (2 * n)),
    "ucb:delta=1/n^2": lambda m, n, horizon, **_: m + sqrt(log(horizon) / n),
    "ucb:delta=0.01": lambda m, n, **_: m + sqrt(log(100) / (2 * n)),
    "ucb1-tuned": lambda m, n, v, t, **_: (
        m + sqrt(log(t) / n * min(0.25, v + sqrt(2 * log(t) / n)))
    ),
    "ucb1-normal": compute_ucb1_normal_index,
    "ucb-v": lambda m, n, v, t, **_: m + sqrt(2 * v * log(t) / n) + 8 * log(t) / (3 * n),
    "kl-ucb": lambda m, n, t, **_: kl_upper(m, log(t) / n),
    "moss": lambda m, n, horizon, arm_count, **_: (
        m + sqrt(max(0, log(horizon / (arm_count * n))) / n)
    ),
    "imed": lambda m, n, best_mean, **_: -(n * kl(m, best_mean) + log(n)),
    "bayes-ucb": lambda m, n, t, **_: stats.beta.isf(1 / (t + 1), 1 + m * n, 1 + n - m * n),
}


def simulate_choices(policy, tapes, horizon, seed):
    """Return the arm that run 0 chooses in each round."""
    rewards_by_arm, chosen_arms = [[] for _ in tapes], []
    for t in range(horizon):
        best_mean = max((fmean(rewards) for rewards in rewards_by_arm if rewards), default=0)
        inputs = {"t": t, "best_mean": best_mean, "horizon": horizon, "arm_count": len(tapes)}
        scores = [
            INDICES[policy](
                m=fmean(rewards or [0]), n=len(rewards), v=pvariance(rewards or [0]), **inputs
            )
            if rewards or policy == "bayes-ucb"
            else inf
            for rewards in rewards_by_arm
        ]
        tied_arms = [arm for arm, score in enumerate(scores) if score == max(scores)]
        key = keys.branch(keys.derive_stream_key(seed, 0, keys.CHOICES), t)
        arm = tied_arms[int(keys.uniform(key) * len(tied_arms))]
        rewards_by_arm[arm].append(float(tapes[arm][len(rewards_by_arm[arm])]))
        chosen_arms.append(arm)
    return chosen_arms
