"""Seeds for re-measuring the result of a search without selection bias."""

from optimist.maths import keys


def derive_validation_seed(seed: int) -> int:
    """Return a seed that differs from `seed`, so that its runs have independent rewards."""
    return (seed + 1 + keys.branch(seed, 1) % 999_999_999) % 10**9
