"""Jobs with an `output`, which can be interrupted and resumed."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import optimist as op

ARMS = [0.9, 0.8]
JOB = ["simulate", "--arms=0.9,0.8", "--policy=thompson", "--horizon=4e4", "--runs=3000"]


def test_job_resumes_after_sigint_and_sigkill(tmp_path, cli, wait_until):
    def count_chunks():
        return len(list(tmp_path.glob("out.npz.parts/0-*")))

    for signal_number, exit_status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        chunk_count = count_chunks()
        command = [sys.executable, "-m", "optimist", *JOB, "--workers", "1", "--output", "out.npz"]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_until(lambda chunk_count=chunk_count: count_chunks() > chunk_count)
            process.send_signal(signal_number)
            assert process.wait() == exit_status
        assert not (tmp_path / "out.npz").exists()

    message = cli(*JOB, "--horizon", "50", "--output", "out.npz", status=2).stderr
    assert "other settings (horizon" in message.replace("formulas, ", "")
    resumed = json.loads(cli(*JOB, "--output", "out.npz", "--json").stdout)
    assert resumed == json.loads(cli(*JOB, "--seed", resumed["seed"], "--json").stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["out.npz"]
    assert json.loads(op.load(tmp_path / "out.npz").to_json()) == resumed


def test_second_job_with_the_same_output_is_rejected(tmp_path, cli, wait_until):
    arguments = [*JOB, "--horizon=1e12", "--workers=1", "--output=out.npz"]
    with subprocess.Popen([sys.executable, "-m", "optimist", *arguments], cwd=tmp_path) as process:
        try:
            wait_until((tmp_path / "out.npz.parts/plan.npz").exists)
            assert "Another running job" in cli(*arguments, status=2, timeout=120).stderr
            assert process.poll() is None
            assert (tmp_path / "out.npz.parts/plan.npz").exists()
        finally:
            process.kill()


def test_changed_spec_under_the_same_label_is_rejected(tmp_path):
    def run_job(spec):
        return op.simulate(ARMS, {"UCB": spec}, 100, 64, output=tmp_path / "out.npz")

    assert run_job("ucb:rho=3").to_json() == run_job("ucb:rho=3").to_json()
    with pytest.raises(op.OptimistError, match=r"other settings \(formulas\)"):
        run_job("ucb:rho=2")


def test_output_with_a_long_name(tmp_path):
    output = tmp_path / ("é" * 125 + ".npz")
    assert op.simulate(ARMS, "ucb1", 100, 64, output=output).to_json() == op.load(output).to_json()
    assert list(tmp_path.iterdir()) == [output]
    with pytest.raises(op.OptimistError, match="name too long"):
        op.simulate(ARMS, "ucb1", output=tmp_path / ("x" * 300))


def test_unfinished_job_of_another_version_is_rejected(tmp_path):
    header = {"format": "optimist-plan", "version": 1, "optimist": "0.1.0", "settings": {"seed": 1}}
    plan_path = tmp_path / "out.npz.parts/plan.npz"
    plan_path.parent.mkdir()
    np.savez(plan_path, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(op.OptimistError, match=r"unfinished job of Optimist 0\.1\.0"):
        op.simulate(ARMS, "ucb1", output=tmp_path / "out.npz")
    assert plan_path.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out", "not a saved simulation"),
        ("out.parts", "out.parts: File exists"),
        ("out.parts/notes.txt", "holds other files"),
    ],
)
def test_output_never_replaces_another_file(tmp_path, name, message):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("notes")
    with pytest.raises(op.OptimistError, match=message):
        op.simulate(ARMS, "ucb1", output=tmp_path / "out")
    assert path.read_text() == "notes"
