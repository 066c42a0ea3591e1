"""Keyed calls on a full store beside an empty one: `python benchmarks/keyed_calls.py [FULL EMPTY]`.

FULL and EMPTY are two new stores; temporary SQLite files by default. The first is filled with
10,000,000 decisions, each with a random unit and request key, and is never analysed by this script.
"""

import random
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import optimist as op
from optimist.live.serialization import create_snapshot, encode_json
from optimist.storage.connect import open_store

DECISION_COUNT, PAGE_SIZE = 10_000_000, 500_000
CALL_COUNT, REPEAT_COUNT = 100, 15

generator = random.Random(1)


def draw_key():
    return f"{generator.getrandbits(64):016x}"


def fill_store(location, decision_count):
    """Store pending decisions in bulk, and return some of their (id, unit, request)."""
    bandit = op.Bandit(["a", "b"], "ucb1", seed=1)
    state, now, samples = bandit._state, bandit._tracker.read_clock(), []
    state.record_count = state.unrewarded_count = decision_count
    state.unrewarded_counts[:] = [decision_count // 2] * 2
    with open_store(location) as store:
        store.create_bandit("default", encode_json(create_snapshot(state)))
        bandit_id = store.find_bandit("default")
        for start in range(0, decision_count, PAGE_SIZE):
            numbers = range(start, min(start + PAGE_SIZE, decision_count))
            rows = [
                (number, "0123456789", now, number % 2, 1.0, None, draw_key(), draw_key())
                for number in numbers
            ]
            store.run_transaction(lambda rows=rows: store.insert_records(bandit_id, rows), True)
            sample = generator.sample(rows, CALL_COUNT * REPEAT_COUNT)
            samples += [(f"{row[1]}-{row[0]}", row[6], row[7]) for row in sample]
    generator.shuffle(samples)
    return samples


CALLS = {
    "select, new unit": lambda bandit, id, unit, request: bandit.select(draw_key()),
    "select, known unit": lambda bandit, id, unit, request: bandit.select(unit),
    # The same units, now that the operating system has cached their rows.
    "select, unit again": lambda bandit, id, unit, request: bandit.select(unit),
    "select, new request": lambda bandit, id, unit, request: bandit.select(request=draw_key()),
    "select, retry": lambda bandit, id, unit, request: bandit.select(unit, request=request),
    "observe, new request": lambda bandit, *keys: bandit.observe("a", 1, request=draw_key()),
    "reward by id": lambda bandit, id, unit, request: bandit.reward(id, 1),
}


def time_calls(call, bandit, samples):
    start = perf_counter()
    for sample in samples:
        call(bandit, *sample)
    return (perf_counter() - start) / len(samples)


def compare_stores(full_location, empty_location):
    # The empty store holds only the decisions that the calls refer to.
    full_samples = fill_store(full_location, DECISION_COUNT)
    empty_samples = fill_store(empty_location, CALL_COUNT * REPEAT_COUNT)
    with op.Bandit(store=full_location) as full, op.Bandit(store=empty_location) as empty:
        for name, call in CALLS.items():
            times = [
                (
                    time_calls(call, full, full_samples[repeat::REPEAT_COUNT][:CALL_COUNT]),
                    time_calls(call, empty, empty_samples[repeat::REPEAT_COUNT]),
                )
                for repeat in range(REPEAT_COUNT)
            ]
            full_time, empty_time = map(median, zip(*times, strict=True))
            print(
                f"{name:<22}{full_time * 1e6:>7,.0f} us, against {empty_time * 1e6:>5,.0f} us: "
                f"{full_time / empty_time:.2f}x (target at most 2x)"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        compare_stores(*(sys.argv[1:] or (Path(directory, "full.db"), Path(directory, "empty.db"))))
