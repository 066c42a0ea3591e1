"""Simulations in other processes and on a Dask cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import InterpreterPoolExecutor, ProcessPoolExecutor
from math import log, sqrt
from multiprocessing import get_context

import pytest
from distributed import Client, LocalCluster

import optimist as op
from optimist.simulation import executors

ARMS = [0.9, 0.8]

LAZY_IMPORT_SOURCE = """
lazy import math
lazy from math import sqrt

def index(mean, pulls, t):
    return mean + sqrt(2 * math.log(t) / pulls)
"""


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def process_pool():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def scheduler(tmp_path, wait_until):
    """Start a scheduler with no workers, and yield its process and address."""
    path = tmp_path / "scheduler.json"
    command = [sys.executable, "-m", "dask", "scheduler", "--host=127.0.0.1", "--port=0"]
    command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={path}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: path.exists() and path.read_text().endswith("\n}"))
            yield process, json.loads(path.read_text())["address"]
        finally:
            process.kill()


def test_process_pool_gives_the_local_result(process_pool):
    expected = op.simulate(ARMS, "ucb1", 1000, 200, seed=1)
    actual = op.simulate(ARMS, "ucb1", 1000, 200, seed=1, executor=process_pool)
    assert actual.to_json() == expected.to_json()


@pytest.mark.parametrize("fixture_name", ["process_pool", "client"])
def test_formula_with_lazy_imports_reaches_workers(fixture_name, request):
    namespace = {"__name__": "__main__"}
    exec(LAZY_IMPORT_SOURCE, namespace)
    job = {"arms": ARMS, "policies": namespace["index"], "horizon": 100, "runs": 1, "seed": 1}
    actual = op.simulate(**job, executor=request.getfixturevalue(fixture_name))
    assert actual.to_json() == op.simulate(**job).to_json()


def test_interpreter_pool_is_rejected():
    with (
        InterpreterPoolExecutor(1) as pool,
        pytest.raises(op.OptimistError, match=r"InterpreterPoolExecutor.*subinterpreters"),
    ):
        op.simulate(ARMS, "ucb1", executor=pool)


def test_cluster_gives_the_local_result_after_a_worker_is_killed(client, cli, wait_until):
    weight = 0.4

    @op.policy
    def custom(mean, pulls, t):
        return mean + sqrt(weight * log(t) / pulls)

    job = {"policies": [custom, "thompson"], "horizon": 20_000, "runs": 2048, "seed": 1}
    expected = op.simulate(ARMS, **job)
    worker_address, worker_pid = next(iter(client.run(os.getpid).items()))

    def kill_busy_worker():
        wait_until(lambda: client.processing().get(worker_address))
        os.kill(worker_pid, signal.SIGKILL)

    thread = threading.Thread(target=kill_busy_worker)
    thread.start()
    actual = op.simulate(ARMS, **job, executor=client)
    thread.join()
    assert worker_pid not in client.run(os.getpid).values()
    assert actual.to_json() == expected.to_json()

    command = ["simulate", "--arms", "0.9,0.8", "--policy", "ucb1", "--seed", "1", "--json"]
    assert cli(*command, "--cluster", client.scheduler.address).stdout == cli(*command).stdout


def test_worker_with_another_version_is_rejected(client):
    def set_version(version):
        op.__version__ = version

    client.wait_for_workers(2)
    client.run(set_version, "0.0.1")
    try:
        with pytest.raises(op.OptimistError, match=r"A worker has Optimist 0\.0\.1"):
            op.simulate(ARMS, "ucb1", 100, 1, executor=client)
    finally:
        client.run(set_version, op.__version__)


def test_cluster_without_workers_warns_and_then_raises(scheduler, monkeypatch, caplog):
    _, address = scheduler
    monkeypatch.setattr(executors, "_CLUSTER_TIMEOUT_SECONDS", 3)
    with pytest.raises(op.OptimistError, match="has had no workers for 3 s"):
        op.simulate(ARMS, "ucb1", executor=address)
    assert "has no workers. Waiting" in caplog.text


def test_unreachable_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_SECONDS", 1)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(op.OptimistError, match="Cannot reach a Dask scheduler"):
            op.simulate(ARMS, "ucb1", executor=f"tcp://127.0.0.1:{closed_port.getsockname()[1]}")


def test_closed_client_is_reported(scheduler):
    _, address = scheduler
    with Client(address, set_as_default=False) as closed_client:
        pass
    with pytest.raises(op.OptimistError, match="Lost the connection to the Dask scheduler"):
        op.simulate(ARMS, "ucb1", executor=closed_client)


def test_scheduler_killed_during_a_job_is_reported_without_a_traceback(scheduler, wait_until):
    scheduler_process, address = scheduler
    command = [sys.executable, "-m", "optimist", "simulate", "--arms=0.9,0.8", "--cluster", address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with Client(address, set_as_default=False) as observer:
            wait_until(
                lambda: observer.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            )
        scheduler_process.kill()
        _, error_output = process.communicate(timeout=240)
    assert process.returncode == 2
    assert "Lost the connection to the Dask scheduler" in error_output
    assert "Traceback" not in error_output
