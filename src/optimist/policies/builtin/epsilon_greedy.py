from functools import partial

from optimist import checks
from optimist.policies.decorators import policy


@policy(coin_bias="epsilon", epsilon=partial(checks.parse_number, low=0, high=1))
def epsilon_greedy(mean: float, coin: float, epsilon: float = 0.1) -> float:
    """m, except that a share epsilon of rounds picks any arm at random"""
    return 0.0 if coin < epsilon else mean  # equal scores are a tie among all arms
