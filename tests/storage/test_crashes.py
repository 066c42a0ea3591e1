"""Writers are killed at random moments. Set OPTIMIST_KILLS for a longer run."""

import os
import random
import subprocess
import sys
import time
from collections import Counter

import optimist as op

WRITER_SCRIPT = """
import os, sys, optimist as op, optimist.live.backends
optimist.live.backends.MIN_EVENTS_PER_SNAPSHOT = 20
bandit = op.Bandit(["a", "b"], store=sys.argv[1])
log = os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
print(flush=True)
while True:
    for id, arm, _ in [bandit.select(), *bandit.select_many(2)]:
        os.write(log, f"decided {id} {arm}\\n".encode())
        bandit.reward(id, 1)
        os.write(log, f"rewarded {id} {arm}\\n".encode())
"""


def test_sigkill_loses_and_duplicates_no_acknowledged_call(store, tmp_path):
    kill_count = int(os.environ.get("OPTIMIST_KILLS", 6))
    log_path, generator = tmp_path / "log", random.Random(1)
    for _ in range(kill_count // 2):
        command = [sys.executable, "-c", WRITER_SCRIPT, store, log_path]
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            time.sleep(generator.uniform(0.01, 0.1))
            writer.kill()
            writer.communicate()
        assert [writer.returncode for writer in writers] == [-9, -9]

    log_entries = [line.split() for line in log_path.read_text().splitlines()]
    assert len({(kind, id) for kind, id, _ in log_entries}) == len(log_entries) > 0
    with op.Bandit(store=store) as bandit:
        history = {row["id"]: row for row in bandit.history()}
        for kind, id, arm in log_entries:
            assert history[id]["arm"] == arm and (kind == "decided" or history[id]["reward"] == 1)
        assert len(history) <= sum(kind == "decided" for kind, _, _ in log_entries) + 3 * kill_count
        # Retrying every reward records only those of pending decisions.
        bandit.reward_many(dict.fromkeys(history, 1))
        pulls = {
            arm: arm_status.pulls
            for arm, arm_status in bandit.status().arms.items()
            if arm_status.pulls
        }
        assert pulls == Counter(row["arm"] for row in history.values())
