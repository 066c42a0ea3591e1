"""Checks of a theorem's conditions."""

from optimist.environments.arms.recorded import Tape
from optimist.environments.problem import Problem


class InapplicableTheoremError(Exception):
    """A condition of a theorem fails. The message is a clause that names the condition."""


def require_condition(condition: object, reason: str) -> None:
    if not condition:
        raise InapplicableTheoremError(reason)


def require_iid_rewards(problem: Problem) -> None:
    """Require that each arm's rewards are independent and identically distributed."""
    require_condition(
        problem.reward_table is None,
        "Optimist's theory assumes random rewards, and a reward table's are fixed",
    )
    # `changing` comes first, because `families` visits every phase of a changing arm.
    require_condition(not problem.changing, "the arms change over time")
    require_condition(Tape not in problem.families, "a tape's rewards are not drawn independently")
