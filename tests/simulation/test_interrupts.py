import signal
import subprocess
import sys
import threading

import pytest

import optimist as op


@pytest.mark.parametrize(("policy", "runs"), [("thompson", 64), ("thompson", 1), ("ucb1", 1)])
def test_sigint_stops_the_threads_of_a_long_job(policy, runs, wait_until):
    op.simulate([0.5, 0.5], policy, 10**5, runs)
    initial_threads = set(threading.enumerate())
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        op.simulate([0.5, 0.5], policy, 10**13, runs * 100 if policy == "ucb1" else runs)
    wait_until(lambda: set(threading.enumerate()) <= initial_threads)


INFINITE_LOOP_SCRIPT = """
import signal, sys, threading
import optimist as op

@op.policy
def looping(mean, step=1.0):
    total = mean
    while total < 2:
        total += step
    return total

def run_policy(policy):
    if sys.argv[1] == "simulate":
        op.simulate([0.9, 0.8], policy, 10, 1)
    else:  # with enough arms to be compiled
        totals = dict.fromkeys(range(2_001), (1, 0.5))
        op.Bandit(totals, policy, warm_start=totals).select()

run_policy(looping)
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    run_policy(looping(step=0))
except KeyboardInterrupt:
    sys.exit(3)
"""


@pytest.mark.parametrize("interface", ["simulate", "Bandit"])
def test_script_exits_after_sigint_although_its_formula_never_returns(interface):
    process = subprocess.run([sys.executable, "-c", INFINITE_LOOP_SCRIPT, interface], timeout=60)
    assert process.returncode == 3
