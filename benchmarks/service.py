"""The service against an empty FastAPI endpoint: `python benchmarks/service.py [PART] [STORE]`.

The parts are speed and memory. STORE is a postgresql:// address; by default a new SQLite file is
used. wrk generates the load, on loopback with 32 connections.
"""

import json
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.request import Request, urlopen

import psutil
from fastapi import FastAPI

DURATION_SECONDS, REPEAT_COUNT, BATCH_SIZE = 2, 3, 100

REPORT_SCRIPT = """
done = function(summary, latency)
  local errors = summary.errors
  print(string.format("RESULT %f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
"""
REWARD_SCRIPT = """
local read_id = io.lines("{ids_path}")
request = function()
  return wrk.format("PUT", wrk.path .. "/" .. read_id() .. "/reward", nil,
    math.random() < 0.5 and '{{"reward":1}}' or '{{"reward":0}}')
end
"""

baseline_app = FastAPI()


@baseline_app.get("/healthz")
async def get_empty_response():
    return {}


class Measurement(NamedTuple):
    requests_per_second: float
    p99_milliseconds: float


def send_request(method, url, body=None):
    with urlopen(Request(url, body and json.dumps(body).encode(), method=method)) as response:
        return json.loads(response.read() or "null")


@contextmanager
def run_server(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    send_request("GET", f"http://127.0.0.1:{port}/healthz")
                    break
                except OSError:
                    time.sleep(0.05)
            yield f"http://127.0.0.1:{port}", psutil.Process(server.pid)
        finally:
            server.terminate()


@contextmanager
def serve_bandit(store):
    with run_server("optimist", "serve", "--store", store) as (base_url, process):
        url = f"{base_url}/bandits/benchmark-{secrets.token_hex(4)}"
        send_request("PUT", url, {"arms": [f"arm{index}" for index in range(10)]})
        yield url, process
        send_request("DELETE", url)


def run_wrk(directory, url, script=""):
    script_path = directory / "load.lua"
    script_path.write_text(script + REPORT_SCRIPT)
    command = ["wrk", "-t1", "-c32", f"-d{DURATION_SECONDS}s", "-s", script_path, url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p99, failure_count = map(float, re.search(r"RESULT (.*)", output)[1].split())
    assert not failure_count, output
    return Measurement(rate, p99)


def make_post_script(body):
    return f"wrk.method = 'POST'; wrk.body = '{json.dumps(body)}'"


def request_decisions(url, count):
    return send_request("POST", f"{url}/decisions/batch", {"count": count})["decisions"]


def measure_speed(directory, store):
    this_file, ids_path = Path(__file__), directory / "ids"
    baseline_arguments = ("uvicorn", f"{this_file.stem}:baseline_app", "--no-access-log")
    measurements = defaultdict(list)
    with (
        run_server(*baseline_arguments, "--app-dir", str(this_file.parent)) as (baseline_url, _),
        serve_bandit(store) as (url, _),
    ):
        for _ in range(REPEAT_COUNT):
            measurements["baseline"].append(run_wrk(directory, f"{baseline_url}/healthz"))
            decisions = run_wrk(directory, f"{url}/decisions", make_post_script({}))
            measurements["decisions"].append(decisions)
            # Each reward is for a different decision, so that each causes a write.
            id_count = 2 * decisions.requests_per_second * DURATION_SECONDS
            with ids_path.open("w") as file:
                for _ in range(2 + int(id_count / 10_000)):
                    batch = request_decisions(url, 10_000)
                    file.writelines(f"{decision['id']}\n" for decision in batch)
            reward_script = REWARD_SCRIPT.format(ids_path=ids_path)
            measurements["rewards"].append(run_wrk(directory, f"{url}/decisions", reward_script))
            batch_script = make_post_script({"count": BATCH_SIZE})
            measurements["batches"].append(
                run_wrk(directory, f"{url}/decisions/batch", batch_script)
            )
    medians = {
        name: Measurement(*map(median, zip(*repeats, strict=True)))
        for name, repeats in measurements.items()
    }
    baseline_rate, baseline_p99 = medians["baseline"]
    print(f"empty endpoint {baseline_rate:>9,.0f}/s, 99th percentile {baseline_p99:.1f} ms")
    for name in ("decisions", "rewards"):
        rate, p99 = medians[name]
        print(
            f"{name:<14} {rate:>9,.0f}/s, {rate / baseline_rate:.2f}x (target 0.6x); "
            f"99th percentile {p99:.1f} ms, {p99 / baseline_p99:.1f}x (target at most 3x)"
        )
    rate = medians["batches"].requests_per_second * BATCH_SIZE
    print(f"batches of {BATCH_SIZE} {rate:>9,.0f}/s, {rate / baseline_rate:.1f}x (target 5x)")


def measure_memory(directory, store):
    with serve_bandit(store) as (url, process):
        for batch_count in range(1, 1_001):
            decisions = request_decisions(url, 1_000)
            rewards = [{"id": decision["id"], "reward": 1} for decision in decisions[::20]]
            send_request("POST", f"{url}/rewards", {"rewards": rewards})
            if batch_count in (100, 500, 1_000):
                megabytes = process.memory_info().rss / 1e6
                print(f"after {batch_count * 1_000:>9,} decisions: {megabytes:.0f} MB")


PARTS = frozendict(speed=measure_speed, memory=measure_memory)

if __name__ == "__main__":
    part_names = [name for name in PARTS if name in sys.argv] or PARTS
    with tempfile.TemporaryDirectory() as directory:
        store_urls = [argument for argument in sys.argv if "://" in argument]
        store = store_urls[0] if store_urls else f"{directory}/service.db"
        for name in part_names:
            PARTS[name](Path(directory), store)
