"""With NUMBA_DISABLE_JIT=1, kernels run as plain Python and give the compiled results."""

import os
import subprocess
import sys

import pytest

import optimist as op

LOG = {"arm": [0, 1, 1, 0] * 50, "reward": [0, 1, 1, 1, 0] * 40}
EDGES = [("a", "b", {"delay": 1}), ("b", "c", {"delay": 1}), ("a", "c", {"delay": 3})]


def run_interpreted(source):
    command = [sys.executable, "-W", "error", "-c", f"import optimist as op\n{source}"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "call",
    [
        "op.simulate([0.9, 0.8], ['ucb1', 'thompson', 'auto'], 50, 16, seed=1)",
        "op.simulate([0.9, 0.8], 'kl-ucb', 5000, 2, seed=1)",
        "op.simulate([0.9, 0.8], 'thompson', 100, 2, seed=1, delay=3)",
        f"op.replay({LOG}, 'ucb1', runs=2, seed=1)",
        f"op.route({EDGES}, 'a', 'c', horizon=50, runs=2, seed=1)",
        "op.identify([0.9, 0.3], runs=2, seed=1)",
        "op.identify([0.9, 0.5, 0.3], budget=100, runs=2, seed=1)",
    ],
    ids=["simd", "skip-ahead", "general", "replay", "route", "top-two", "halving"],
)
def test_interpreted_result_equals_compiled_result(call):
    process = run_interpreted(f"print({call}.to_json())")
    assert process.stderr == ""
    assert process.stdout.strip() == eval(call, {"op": op}).to_json()


def test_interpreted_domain_error_is_reported_as_nan():
    source = "from math import sqrt\nop.simulate([0.6, 0.5], lambda mean: sqrt(mean - 2), 10, 1)"
    last_line = run_interpreted(source).stderr.splitlines()[-1]
    assert "OptimistError" in last_line
    assert "NaN" in last_line
