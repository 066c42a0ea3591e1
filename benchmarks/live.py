"""Live decisions beside River and beside SQLite itself: `python benchmarks/live.py [PART]...`.

The parts are memory, disk and arms.
"""

import random
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter

lazy from river.bandit import UCB

import optimist as op
from optimist.policies.catalogue import CATALOGUE, resolve_policy
from optimist.policies.problem_spec import ProblemSpec

REPEAT_COUNT = 15


def draw_means(arm_count):
    generator = random.Random(arm_count)
    return [generator.random() for _ in range(arm_count)]


def make_optimist_timer(bandit, arm_count):
    """Return a function that plays some rounds, and returns the seconds per round."""
    means, draw_uniform = draw_means(arm_count), random.Random(1).random

    def time_rounds(round_count):
        start = perf_counter()
        for _ in range(round_count):
            decision = bandit.select()
            bandit.reward(decision.id, float(draw_uniform() < means[decision.arm]))
        return (perf_counter() - start) / round_count

    return time_rounds


def make_river_timer(arm_count):
    policy, arms = UCB(delta=1, seed=1), list(range(arm_count))
    means, draw_uniform = draw_means(arm_count), random.Random(1).random
    for arm in arms:  # a first pass through River's own choices would take a minute
        policy.update(arm, float(draw_uniform() < means[arm]))

    def time_rounds(round_count):
        start = perf_counter()
        for _ in range(round_count):
            arm = policy.pull(arms)
            policy.update(arm, float(draw_uniform() < means[arm]))
        return (perf_counter() - start) / round_count

    return time_rounds


def time_interleaved(*timers):
    """Return the median time of each (timer, round count). Interleaving evens out the noise."""
    times = [[timer(round_count) for timer, round_count in timers] for _ in range(REPEAT_COUNT)]
    return map(median, zip(*times, strict=True))


def measure_memory():
    print("One select and reward in memory, after every arm has been played")
    for arm_count, river_round_count, target in ((10, 7_000, 1.5), (10_000, 15, 200)):
        timers = [
            make_optimist_timer(op.Bandit(range(arm_count), spec, seed=1), arm_count)
            for spec in ("ucb1", "auto")
        ]
        for timer in timers:
            timer(arm_count)
        ucb1, auto, river = time_interleaved(
            *((timer, 7_000) for timer in timers), (make_river_timer(arm_count), river_round_count)
        )
        print(
            f"{arm_count:>7,} arms: ucb1 {ucb1 * 1e6:.1f} us, River {river * 1e6:,.1f} us: "
            f"{river / ucb1:,.2f}x as fast (target {target}x); "
            f"auto {auto * 1e6:.1f} us: {auto / ucb1:.2f}x ucb1's time (target at most 3x)"
        )


def measure_disk():
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(sqlite3.connect(Path(directory, "raw.db"), isolation_level=None)) as database,
        op.Bandit(range(10), "ucb1", seed=1, store=Path(directory, "live.db")) as bandit,
    ):
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "CREATE TABLE rows (number INTEGER PRIMARY KEY, reward REAL)"
        )
        draw_uniform = random.Random(1).random

        def time_raw_commits(commit_count):
            start = perf_counter()
            for _ in range(commit_count):
                database.execute("INSERT INTO rows (reward) VALUES (1)")
            return (perf_counter() - start) / commit_count

        def time_batches(round_count, batch_size=1_000):
            start = perf_counter()
            for _ in range(round_count // batch_size):
                decisions = bandit.select_many(batch_size)
                bandit.reward_many((decision.id, draw_uniform() < 0.5) for decision in decisions)
            return (perf_counter() - start) / round_count

        raw, single, batched = time_interleaved(
            (time_raw_commits, 400), (make_optimist_timer(bandit, 10), 200), (time_batches, 2_000)
        )
    print(f"On disk, where SQLite itself makes {1 / raw:,.0f} synced commits a second")
    print(f"  one at a time: {2 / single:,.0f} calls/s, {2 * raw / single:.2f}x (target 0.5x)")
    print(f"  batches of 1,000: {2 / batched:,.0f} items/s, {2 * raw / batched:.1f}x (target 5x)")


def measure_many_arms(arm_count=100_000):
    print(f"One select and reward with {arm_count:,} arms, each with 4 past pulls")
    generator = random.Random(1)
    totals = {arm: (4, generator.randrange(5) / 4) for arm in range(arm_count)}
    for spec in (*CATALOGUE, "kl-ucb:window=500", "ucb1:discount=0.99"):
        bound_policy = resolve_policy(spec).bind(ProblemSpec(arm_count, 10**7, 0, 1))
        warm_start = None if bound_policy.needs_reward_order else totals
        bandit = op.Bandit(range(arm_count), spec, warm_start=warm_start, horizon=10**7, seed=1)
        timer = make_optimist_timer(bandit, arm_count)
        first_seconds = timer(1)
        print(f"  {spec:<22}{timer(50) * 1e6:>8,.0f} us, after {first_seconds:.2f} s for the first")


PARTS = frozendict(memory=measure_memory, disk=measure_disk, arms=measure_many_arms)

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
