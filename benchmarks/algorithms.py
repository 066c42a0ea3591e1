"""Print the mean regret of the policies that are not index formulas, beside Thompson sampling's.

The output is the table in docs/policies.md. It takes several minutes.
"""

import optimist as op

BOUNDED_POLICIES = (
    "thompson",
    "thompson:family=normal",
    "ids",
    "ids:thompson=0",
    "bootstrap",
    "tsallis-inf",
    "exp3",
)
UNBOUNDED_POLICIES = ("thompson:family=normal", "bootstrap")

PROBLEMS = (
    ("`RandomArms(10)`", op.RandomArms(10), 1_000, 1_000),
    ("0.9, 0.8", [0.9, 0.8], 10_000, 1_000),
    ("0.9, 0.8", [0.9, 0.8], 1_000_000, 16),
    ("0.1, 0.05 x 3, 0.02 x 3, 0.01 x 3", [0.1, *[0.05, 0.02, 0.01] * 3], 10_000, 200),
    ("0.003, 0.002", [0.003, 0.002], 100_000, 100),
    ("Beta(0.5, 4), Beta(0.5, 6)", [op.Beta(0.5, 4), op.Beta(0.5, 6)], 10_000, 200),
    ("normal: 1, 0.8, 0.5, 0; sd 1", [op.Normal(mean) for mean in (1, 0.8, 0.5, 0)], 10_000, 400),
    ("normal: 2, sd 3; 1, sd 0.1", [op.Normal(2, 3), op.Normal(1, 0.1)], 10_000, 400),
    ("exponential: 1, 0.8, 0.5", [op.Exponential(mean) for mean in (1, 0.8, 0.5)], 10_000, 400),
)
"""Each has a label, the arms, a horizon and a run count."""


def format_regret(outcome):
    return f"{outcome.regret_mean:,.1f} ({outcome.regret_se:.1f})"


if __name__ == "__main__":
    print("| Arms | Rounds | Runs |", " | ".join(f"`{spec}`" for spec in BOUNDED_POLICIES), "|")
    print("|---" * (3 + len(BOUNDED_POLICIES)) + "|")
    for label, arms, horizon, run_count in PROBLEMS:
        is_bounded = not label.startswith(("normal", "exponential"))
        specs = BOUNDED_POLICIES if is_bounded else UNBOUNDED_POLICIES
        result = op.simulate(arms, specs, horizon, run_count, seed=1, progress=False)
        cells = [format_regret(result[spec]) if spec in specs else "" for spec in BOUNDED_POLICIES]
        print(f"| {label} | {horizon:,} | {run_count:,} |", " | ".join(cells), "|", flush=True)
