from contextlib import ExitStack

import pytest
from support.stores import create_store

import optimist as op


class FakeClock:
    now = 1_700_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("optimist.live.decision_tracker.time", fake_clock := FakeClock())
    return fake_clock


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def make_bandit(request, tmp_path):
    """A bandit factory, which runs the test in memory, on SQLite and on PostgreSQL."""
    with ExitStack() as stack:
        yield lambda arms=("a", "b"), *policy, **settings: stack.enter_context(
            op.Bandit(
                arms, *policy, store=create_store(request.param, tmp_path), **{"seed": 1} | settings
            )
        )
