"""Compare the simulator with a plain C loop and two Python libraries, on one thread each.

Needs a C compiler and the `bench` extra. pymab is timed only if version 2.x is installed. Run it
on an otherwise idle machine.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from river import bandit, proba
lazy import pymab
lazy from pymab import policies as pymab_policies

import optimist as op


class Case(NamedTuple):
    label: str
    means: list[float]
    policy: str
    horizon: int
    run_count: int
    c_horizon: int
    c_run_count: int
    target_speedup: int
    """The least acceptable ratio of Optimist's speed to the C loop's."""


TEN_LOW_MEANS = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]
TWO_MEANS = [0.9, 0.8]
THOUSAND_MEANS = np.linspace(0.05, 0.95, 1000).tolist()
C_POLICIES = ["ucb1", "ucb-v", "kl-ucb", "thompson"]
CASES = [
    Case("ten low arms, 1e4", TEN_LOW_MEANS, "ucb1", 10**4, 4096, 10**4, 400, 8),
    Case("ten low arms, 1e4", TEN_LOW_MEANS, "ucb-v", 10**4, 4096, 10**4, 400, 6),
    Case("ten low arms, 1e4", TEN_LOW_MEANS, "kl-ucb", 10**4, 512, 10**4, 30, 10),
    Case("ten low arms, 1e4", TEN_LOW_MEANS, "thompson", 10**4, 512, 10**4, 60, 3),
    Case("two arms, 1e9", TWO_MEANS, "ucb1", 10**9, 16, 10**7, 1, 300),
    Case("two arms, 1e9", TWO_MEANS, "kl-ucb", 10**9, 64, 10**7, 1, 3000),
    Case("1,000 arms, 1e5", THOUSAND_MEANS, "ucb1", 10**5, 16, 10**5, 1, 20),
    *(
        Case(f"one run, {arms_label}, 1e6", means, policy, 10**6, 1, 10**6, 1, 1)
        for arms_label, means in (("two arms", TWO_MEANS), ("ten arms", TEN_LOW_MEANS))
        for policy in C_POLICIES
    ),
]
DETERMINISTIC_POLICIES = [
    "auto",
    "ucb",
    "ucb:delta=1/n",
    "ucb1",
    "ucb1-tuned",
    "ucb1-normal",
    "ucb-v",
    "kl-ucb",
    "moss",
    "imed",
    "bayes-ucb",
]
PYMAB_CLASS_NAMES = frozendict(
    {"ucb1": "UCBPolicy", "kl-ucb": "KLUCBPolicy", "thompson": "BernoulliThompsonSamplingPolicy"}
)
RIVER_FACTORIES = frozendict(
    {
        "ucb1": lambda: bandit.UCB(delta=1),
        "thompson": lambda: bandit.ThompsonSampling(proba.Beta()),
    }
)


def get_pymab_skip_reason():
    """Return why pymab cannot be timed, or None if version 2.x is installed."""
    try:
        installed_version = version("pymab")
    except PackageNotFoundError:
        return "pymab is not installed"
    if installed_version.partition(".")[0] != "2":
        return f"the installed version is {installed_version}"
    return None


def measure_seconds(function, repeat_count=3):
    """Return the shortest wall time of `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def measure_optimist_speed(means, policy, horizon, run_count, workers=1):
    """Return pulls per second, as the other `measure_*_speed` functions do."""
    simulate = partial(
        op.simulate, means, policy, horizon, run_count, seed=1, workers=workers, progress=False
    )
    return horizon * run_count / measure_seconds(simulate)  # only the first repeat compiles


def measure_c_speed(executable, means, policy, horizon, run_count):
    command = [executable, policy, str(horizon), str(run_count), *map(str, means)]
    repeat_count = 1 if horizon > 10**6 else 3
    return max(
        json.loads(subprocess.check_output(command))["pulls_per_second"]
        for _ in range(repeat_count)
    )


def measure_pymab_speed(means, policy, horizon):
    """Time pymab's Rust engine. It stores every round, so `horizon` must be short."""
    run_count = max(1, 10**6 // (horizon * len(means)))
    policy_class = getattr(pymab_policies, PYMAB_CLASS_NAMES[policy])
    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(
            means=np.array(means), reward_model=pymab.BernoulliReward()
        ),
        policies={policy: policy_class(n_arms=len(means))},
        config=pymab.ExperimentConfig(
            horizon=horizon, n_replicates=run_count, seed=1, backend="rust"
        ),
    )
    return horizon * run_count / measure_seconds(experiment.run, 1)


def measure_river_speed(means, policy, horizon):
    river_policy, arms = RIVER_FACTORIES[policy](), range(len(means))

    def simulate():
        for _ in range(horizon):
            arm = river_policy.pull(arms)
            river_policy.update(arm, random.random() < means[arm])

    return horizon / measure_seconds(simulate, 1)


def print_comparison(executable):
    libraries = {
        "pymab": (measure_pymab_speed, PYMAB_CLASS_NAMES),
        "river": (measure_river_speed, RIVER_FACTORIES),
    }
    if skip_reason := get_pymab_skip_reason():
        del libraries["pymab"]
        print(
            f"Skipping the pymab column: {skip_reason}. It needs pymab 2.x, which has no wheel "
            "for Python 3.15 and must be built from source.\n"
        )
    print(
        f"{'Pulls per second':24}{'policy':10}{'Optimist':>10}{'C':>10}{'ratio':>11}{'target':>8}",
        *(f"{name:>10}" for name in libraries),
        sep="",
    )
    for case in CASES:
        means, policy = case.means, case.policy
        speed = measure_optimist_speed(means, policy, case.horizon, case.run_count)
        c_speed = measure_c_speed(executable, means, policy, case.c_horizon, case.c_run_count)
        library_horizon = min(case.horizon, 10**4 if len(means) < 100 else 2000)
        library_cells = [
            f"{measure_speed(means, policy, library_horizon):.3g}" if policy in policies else "-"
            for measure_speed, policies in libraries.values()
        ]
        print(
            f"{case.label:24}{policy:10}{speed:10.3g}{c_speed:10.3g}",
            f"{speed / c_speed:10,.1f}x{case.target_speedup:7,}x",
            *(f"{cell:>10}" for cell in library_cells),
            sep="",
            flush=True,
        )


def print_horizon_scaling():
    print("\nTime at 1e9 rounds over time at 1e6 (target: at most 30x)")
    for policy in DETERMINISTIC_POLICIES:
        ratios = [
            1000
            * measure_optimist_speed(means, policy, 10**6, 8)
            / measure_optimist_speed(means, policy, 10**9, 8)
            for means in (TWO_MEANS, TEN_LOW_MEANS)
        ]
        print(f"{policy:16}two arms {ratios[0]:5.1f}x   ten low arms {ratios[1]:5.1f}x", flush=True)


def print_thread_scaling():
    print("\nTwo threads over one (target: 1.7x):", end="")
    for policy, run_count in (("ucb1", 8192), ("kl-ucb", 1024)):
        measure_speed = partial(measure_optimist_speed, TEN_LOW_MEANS, policy, 10**4, run_count)
        print(f" {policy} {measure_speed(workers=2) / measure_speed(workers=1):.2f}x", end="")
    print()


def run_python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def print_startup_time():
    help_seconds = measure_seconds(partial(run_python, "-m", "optimist", "--help"), 7)
    numpy_seconds = measure_seconds(partial(run_python, "-c", "import numpy"), 7)
    print(f"--help over importing NumPy (target: at most 2x): {help_seconds / numpy_seconds:.2f}x")


def print_peak_memory():
    script = f"""import optimist as op
op.simulate({TEN_LOW_MEANS}, 'ucb1', 1000, 10**6, progress=False)
print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"""
    megabytes = int(run_python("-c", script)) / 1024
    print(f"A million runs of 1,000 rounds (target: under 600 MB): {megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        executable, source = f"{directory}/baseline", Path(__file__).with_name("baseline.c")
        subprocess.run(
            ["cc", "-O3", "-march=native", "-fno-math-errno", source, "-lm", "-o", executable],
            check=True,
        )
        print_comparison(executable)
    print_horizon_scaling()
    print_thread_scaling()
    print_startup_time()
    print_peak_memory()
