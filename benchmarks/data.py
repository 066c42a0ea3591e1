"""Compare `advise` with pandas, and `replay` with River: `python benchmarks/data.py [NAME]...`.

The benchmarks are small, large, memory and replay. They write up to 1.4 GB of temporary files.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

lazy import numpy as np
lazy import pandas as pd
lazy from river import bandit

lazy import optimist as op

ARM_COUNT, BLOCK_ROWS = 10, 1_000_000
ADVISE_COMMAND = [sys.executable, "-m", "optimist", "advise"]
PANDAS_SCRIPT = (
    "import pandas, sys; "
    "pandas.read_csv(sys.argv[1]).groupby('arm').reward.agg(['count', 'mean', 'var'])"
)
# A child process inherits its parent's peak memory. To keep that low, the imports above are lazy
# and a separate process generates the rows.
GENERATOR_SCRIPT = f"""
import random, sys
random.seed(1)
path, row_count, header = sys.argv[1], int(sys.argv[2]), sys.argv[3]
generators = {{
    "timestamp": lambda: f"2026-01-05 {{random.randrange(24):02}}:{{random.randrange(60):02}}:00",
    "user_id": lambda: str(random.randrange(10**7)),
    "arm": lambda: f"arm{{random.randrange({ARM_COUNT})}}",
    "reward": lambda: str(int(random.random() < 0.1)),
}}
block = "".join(
    ",".join(generators[name]() for name in header.split(",")) + "\\n"
    for _ in range(min(row_count, {BLOCK_ROWS}))
)
with open(path, "w") as file:
    file.writelines([header + "\\n", *[block] * max(1, row_count // {BLOCK_ROWS})])
"""


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float


def write_table(output_directory, row_count, header="arm,reward"):
    path = Path(output_directory) / "table.csv"
    subprocess.run(
        [sys.executable, "-c", GENERATOR_SCRIPT, path, str(row_count), header], check=True
    )
    return path


def measure_process(command, repeat_count):
    """Return the median wall time and the peak memory of a whole process."""
    durations, peak_megabytes = [], 0
    for _ in range(repeat_count):
        start = perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0
        durations.append(perf_counter() - start)
        peak_megabytes = max(
            peak_megabytes, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        )
    return Measurement(median(durations), peak_megabytes)


def benchmark_small_table(output_directory):
    advise = measure_process([*ADVISE_COMMAND, write_table(output_directory, 1_000)], 9)
    pandas = measure_process([sys.executable, "-c", "import pandas"], 9)
    print(
        f"advise, 1,000 rows: {advise.seconds:.2f} s; import pandas: {pandas.seconds:.2f} s "
        "(target: no slower)"
    )


def benchmark_large_table(output_directory):
    for header in ("arm,reward", "timestamp,user_id,arm,reward"):
        path = write_table(output_directory, 20 * BLOCK_ROWS, header)
        advise = measure_process([*ADVISE_COMMAND, path], 3)
        pandas = measure_process([sys.executable, "-c", PANDAS_SCRIPT, path], 3)
        print(
            f"advise, 20 million rows of {header}: {advise.seconds:.2f} s, "
            f"{advise.peak_megabytes:.0f} MB; pandas: {pandas.seconds:.2f} s, "
            f"{pandas.peak_megabytes:.0f} MB; {pandas.seconds / advise.seconds:.1f}x "
            "(target: 2x, under 500 MB)"
        )


def benchmark_memory(output_directory):
    peaks = [
        measure_process(
            [*ADVISE_COMMAND, write_table(output_directory, block_count * BLOCK_ROWS)], 1
        ).peak_megabytes
        for block_count in (20, 200)
    ]
    print("advise, 20 and 200 million rows: {:.0f} and {:.0f} MB (target: equal)".format(*peaks))


def benchmark_replay(output_directory):
    rng = np.random.default_rng(1)
    arms = rng.integers(0, ARM_COUNT, BLOCK_ROWS)
    frame = pd.DataFrame({"arm": arms, "reward": 1 * (rng.random(BLOCK_ROWS) < 0.1 + arms / 100)})
    arm_labels = list(range(ARM_COUNT))
    history = [(arm_labels, None, *row) for row in frame.itertuples(index=False)]
    river_policy = bandit.UCB(delta=1, seed=1)  # resolves the lazy import before timing starts
    start = perf_counter()
    bandit.evaluate_offline(river_policy, history)
    river_seconds = perf_counter() - start
    print(f"River, one pass of UCB over a million rows: {river_seconds:.2f} s")
    op.replay(frame[:1_000], "ucb1")  # compile
    for runs in (1, None):
        start = perf_counter()
        result = op.replay(frame, "ucb1", runs=runs, workers=1)
        replay_seconds = perf_counter() - start
        print(
            f"replay, runs={result.runs}, reading and checks included: {replay_seconds:.3f} s; "
            f"{river_seconds * result.runs / replay_seconds:.0f}x per run (target: 50x)"
        )


if __name__ == "__main__":
    benchmarks = {
        "small": benchmark_small_table,
        "large": benchmark_large_table,
        "memory": benchmark_memory,
        "replay": benchmark_replay,
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](temporary_directory)
