"""Group commit: all the queued calls of one bandit share a transaction."""

from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import override

from optimist.errors import OptimistError
from optimist.live import Bandit, StoreError, UnknownBandit
from optimist.service.responses import HttpError
from optimist.service.worker import Call, Outcome, Worker, make_overloaded_error


class GroupCommitWorker(Worker):
    """The next group accumulates while one is synced, so the cost per call falls under load."""

    max_group_size = inf
    commit_count = 0

    @override
    def _run_calls(self, bandit: Bandit, calls: Sequence[Call]) -> list[Outcome]:
        def run_all_calls() -> list[Outcome]:
            bandit.prefetch([call.decision_id for call in calls if call.decision_id])
            return [_run_call(bandit, call) for call in calls]

        outcomes = bandit.run_transaction(run_all_calls)
        self.commit_count += 1
        return outcomes


def _run_call(bandit: Bandit, call: Call) -> Outcome:
    """Run one call. An invalid call changes nothing, so it does not fail the rest of its group."""
    if monotonic() > call.start_deadline:
        return Outcome(error=make_overloaded_error())
    call.start_deadline = inf  # it has started in time, even if the transaction is retried
    try:
        return Outcome(call.operation(bandit))
    except StoreError, UnknownBandit:
        raise
    except (OptimistError, HttpError) as error:
        return Outcome(error=error)
