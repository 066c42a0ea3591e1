from optimist import checks
from optimist.policies.decorators import policy
from optimist.policies.formula import get_forced_index


@policy(plays=checks.parse_count)
def explore_then_commit(mean: float, pulls: float, plays: float = 100) -> float:
    """each arm `plays` times, then for ever the arm whose m was highest"""
    if pulls < plays:
        return get_forced_index(pulls)
    if pulls == plays:
        return mean
    # The committed arm, with more pulls, outranks any mean. If a log has several, the best wins.
    return 1e250 * (2 + mean / (1 + abs(mean)))
