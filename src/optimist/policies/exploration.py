"""From an algorithm's output to one candidate, and the probability of that choice."""

from collections.abc import Sequence
from math import inf

from optimist.maths.keys import branch, uniform

NOT_A_NUMBER = -1
"""Returned in place of an index if the algorithm's output holds NaN."""
_FLOOR_BRANCH = -3
"""The branch of a round's key that decides on the floor. Formulas use -2 and up."""


def draw_tie_rank(key: int, tie_count: int) -> int:
    """Return which of `tie_count` tied arms to play, counting in arm order from 0."""
    return int(uniform(key) * tie_count)


def find_argmax(scores: Sequence[float], key: int) -> int:
    """Return the index of the highest score, with ties broken at random."""
    max_score, tie_count, argmax = -inf, 0, 0
    for index in range(len(scores)):
        score = scores[index]
        if score < max_score:
            continue
        if score > max_score:
            max_score, tie_count, argmax = score, 1, index
        elif score == max_score:
            tie_count += 1
        else:
            return NOT_A_NUMBER
    rank = draw_tie_rank(key, tie_count) if tie_count > 1 else 0
    while rank:
        argmax += 1
        rank -= scores[argmax] == max_score
    return argmax


def get_argmax_probability(scores: Sequence[float], index: int) -> float:
    """Return the probability that `find_argmax` returns `index`."""
    score, tie_count = scores[index], 0
    for other in scores:
        if other > score:
            return 0.0
        tie_count += other == score
    return 1 / tie_count


def sample_index(probabilities: Sequence[float], key: int) -> int:
    """Draw an index. One of probability 0 is never drawn, whatever the rounding of the sum."""
    remaining, chosen = uniform(key), NOT_A_NUMBER
    for index in range(len(probabilities)):
        probability = probabilities[index]
        if probability != probability:
            return NOT_A_NUMBER
        if probability > 0 and remaining >= 0:
            remaining, chosen = remaining - probability, index
    return chosen


def get_sample_probability(probabilities: Sequence[float], index: int) -> float:
    """Return the probability that `sample_index` returns `index`."""
    return probabilities[index]


def is_floor_round(key: int, floor: float, candidate_count: int) -> bool:
    """Return whether this round is among those that the floor gives to a uniform choice."""
    return floor > 0 and uniform(branch(key, _FLOOR_BRANCH)) < floor * candidate_count


def apply_floor(probability: float, floor: float, candidate_count: int) -> float:
    """Return a candidate's overall probability, given its `probability` under the algorithm."""
    return floor + (1 - min(1.0, floor * candidate_count)) * probability
