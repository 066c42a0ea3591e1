from optimist.policies.decorators import policy


@policy(monotone=True, plays_first=False)
def uniform() -> float:
    """any arm at random: the classic A/B test"""
    return 0.0  # every round is a tie among all arms
