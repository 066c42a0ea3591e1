"""The algorithm of an index policy: apply one formula to every candidate."""

from collections.abc import Callable
from functools import lru_cache
from math import inf

from optimist.policies.algorithm import Algorithm, Candidates, Floats, Round
from optimist.policies.formula import IndexFormula, make_score_function


@lru_cache(maxsize=256)
def make_index_algorithm(
    formula: IndexFormula,
    get_time: Callable[[Floats, int, float, float], float],
    fast_score: Callable[..., float] | None = None,
) -> Algorithm:
    """Return the algorithm that scores each candidate by itself.

    Args:
        formula: The index.
        get_time: The forgetting strategy's clock, which gives the `t` that each arm sees.
        fast_score: A form of the formula that vectorises, and gives NaN where it cannot finish.
    """
    score = make_score_function(formula, takes_error=True)
    uses_best_mean, has_second_pass = "best_mean" in formula.inputs, fast_score is not None
    first_score = fast_score or score

    def compute_scores(
        candidates: Candidates, policy_state: Floats, round: Round, parameters: tuple[float, ...]
    ) -> None:
        arms, means, pulls, variances, errors, scores, _ = candidates
        t, pending_count, spread, key = round
        best_mean = -inf
        if uses_best_mean:
            for index in range(len(arms)):
                best_mean = max(best_mean, means[index] if pulls[index] > 0 else -inf)
        for index in range(len(arms)):
            arm = arms[index]
            scores[index] = first_score(
                errors[index],
                means[index],
                pulls[index],
                variances[index],
                get_time(policy_state, arm, t, pending_count),
                best_mean,
                spread,
                key,
                arm,
                parameters,
            )
        if has_second_pass:
            for index in range(len(arms)):
                if scores[index] != scores[index]:
                    scores[index] = score(
                        errors[index],
                        means[index],
                        pulls[index],
                        variances[index],
                        get_time(policy_state, arms[index], t, pending_count),
                        best_mean,
                        spread,
                        key,
                        arms[index],
                        parameters,
                    )

    return Algorithm(compute_scores, inputs=formula.inputs)
