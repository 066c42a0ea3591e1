"""`identify` against Hoeffding LUCB: pulls, errors and speed on one thread."""

import sys
import time
from pathlib import Path

import optimist as op

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.lucb import simulate_lucb_pulls

PROBLEMS = [[0.5, 0.45, 0.43, 0.4], [0.3, 0.21, 0.2, 0.19, 0.18]]
TIMED_CASES = {
    "4 Bernoulli arms": (PROBLEMS[0], 2000, {}),
    "4 Bernoulli arms, budget 2,000": (PROBLEMS[0], 20_000, {"budget": 2000}),
    "2 arms, 0.9 and 0.1": ([0.9, 0.1], 100_000, {}),
    "2 beta arms, drawn one at a time": ("beta(2,3),beta(2,4)", 1000, {}),
    "1,000 arms, 0.6 and 0.5": ([0.6] + [0.5] * 999, 16, {}),
    "1,000 even arms, tolerance 0.01": ([i / 1000 for i in range(1000)], 16, {"tolerance": 0.01}),
}

if __name__ == "__main__":
    for means in PROBLEMS:
        result = op.identify(means, 0.95, runs=10_000, seed=1)
        lucb_pulls_mean = simulate_lucb_pulls(means, 300, 1).mean()
        print(
            f"{means}: {result.pulls_mean:,.0f} pulls, LUCB {lucb_pulls_mean:,.0f}, ratio "
            f"{result.pulls_mean / lucb_pulls_mean:.3f} (target: at most 0.5); "
            f"{result.wrong.sum()} of 10,000 runs wrong (target: at most 500)"
        )
    print("Million pulls a second (target: at least 1)")
    for name, (arms, run_count, options) in TIMED_CASES.items():
        op.identify(arms, runs=1, seed=1, **options)  # compile before timing
        start = time.perf_counter()
        result = op.identify(arms, runs=run_count, seed=1, workers=1, **options)
        elapsed_seconds = time.perf_counter() - start
        print(f"  {name:36}{result.pulls.sum() / elapsed_seconds / 1e6:8.1f}")
