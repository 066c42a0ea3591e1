"""Time every feature through every interface, on a small, a large and a ten times larger input.

If a row's last time is more than ten times the one before, that feature scales superlinearly.
Arguments select the rows whose names contain them.
"""

import json
import os
import random
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

OPTIMIST = f"{shlex.quote(sys.executable)} -m optimist"


def format_random_means(count):
    return ",".join(f"{random.uniform(0.02, 0.3):.3f}" for _ in range(count))


def write_table(header, format_row, row_count):
    with open("table.csv", "w") as file:
        file.write(header + "\n")
        file.writelines(format_row(row_index) + "\n" for row_index in range(row_count))
    return "table.csv"


def write_log(row_count, arm_count=17):
    def format_row(row_index):
        return f"{row_index},v{random.randrange(arm_count)},{random.expovariate(0.1):.2f}"

    return write_table("round,variant,revenue", format_row, row_count)


def write_summary_table(arm_count):
    return write_table(
        "arm,views,clicks", lambda arm: f"a{arm},900,{random.randrange(90)}", arm_count
    )


def write_wide_table(arm_count):
    header = ",".join(f"ad{arm}" for arm in range(arm_count))
    return write_table(header, lambda _: ",".join(random.choices("0001", k=arm_count)), 500)


def write_network(node_count):
    def format_link(row_index):
        node = 1 + row_index // 3
        return f"n{node},n{random.randrange(node)},{random.uniform(1, 9):.2f}"

    return write_table("source,target,delay", format_link, 3 * node_count - 3) + " --undirected"


def write_script(code):
    """Write `code` to a script, and return the command that runs it."""
    Path("script.py").write_text(f"import random, optimist as op\n{code}\n")
    return f"{shlex.quote(sys.executable)} script.py"


def create_store(decision_count, arm_count=17):
    """Store `decision_count` rewarded decisions, and return the arguments that name the bandit."""
    name = f"{random.random()}.db"
    code = f"""with op.Bandit(range({arm_count}), store={name!r}) as b:
    for _ in range({decision_count} // 100):
        b.reward_many((d.id, random.random() < 0.2) for d in b.select_many(100))"""
    subprocess.run(write_script(code), shell=True, check=True)
    return f"default --store {name}"


def write_in_memory_script(decision_count, arm_count, options=""):
    return write_script(f"""b = op.Bandit(range({arm_count}){options})
for n in range({decision_count}):
    b.reward(b.select(unit=n if n % 2 else None).id, random.random())
print(b.status())""")


def write_add_arms_script(arm_count):
    return write_script(f"""b = op.Bandit(["a", "b"])
for arm in range({arm_count}):
    b.add_arm(arm)
    b.reward(b.select().id, random.random() < 0.3)""")


def format_rho_values(value_count):
    return "rho=" + ",".join(str((value + 1) / value_count) for value in range(value_count))


# Each row maps its name to the large input size and a function from a size to a command.
COMMANDS = {
    "simulate, runs": (
        10**5,
        lambda n: f"simulate --arms {format_random_means(7)} --horizon 300 --runs {n}",
    ),
    "simulate, arms": (
        2000,
        lambda n: f"simulate --arms {format_random_means(n)} --runs 20 --report r.html",
    ),
    "simulate, delay": (
        10**5,
        lambda n: f"simulate --arms {format_random_means(7)} --delay 50 --runs 20 --horizon {n}",
    ),
    "simulate, data": (10**5, lambda n: f"simulate --data {write_log(n)} --runs 50"),
    "tune, values": (
        100,
        lambda n: f"tune --arms 0.6,0.5 --policy ucb --runs 100 --vary {format_rho_values(n)}",
    ),
    "worst-case, horizon": (10**5, lambda n: f"worst-case --policy ucb1 --horizon {n}"),
    "identify, arms": (
        100,
        lambda n: f"identify --arms {format_random_means(n)} --tolerance 0.02 --runs 20",
    ),
    "bounds, arms": (2000, lambda n: f"bounds --arms {format_random_means(n)} --horizon 1e6"),
    "advise, rows": (300_000, lambda n: f"advise {write_log(n)} --report r.html"),
    "advise, arms": (10**4, lambda n: f"advise {write_summary_table(n)} --batch 10000"),
    "advise, columns": (300, lambda n: f"advise {write_wide_table(n)}"),
    "replay, rows": (300_000, lambda n: f"replay {write_log(n)} --report r.html"),
    "route, nodes": (
        300,
        lambda n: f"route {write_network(n)} --from n1 --to n{n - 1} --runs 4 --report r.html",
    ),
    "live select, history": (50_000, lambda n: f"live select {create_store(n)}"),
    "live export, history": (50_000, lambda n: f"live export {create_store(n)} history.csv"),
    "live status, arms": (10**4, lambda n: f"live status {create_store(1000, n)}"),
}
SCRIPTS = {
    "Bandit, decisions": (50_000, lambda n: write_in_memory_script(n, 17)),
    "Bandit, arms": (10**4, lambda n: write_in_memory_script(5000, n)),
    "Bandit, no range": (1000, lambda n: write_in_memory_script(20_000, n, ", reward_range=None")),
    "Bandit, added arms": (1000, write_add_arms_script),
    "Result, tables": (
        50_000,
        lambda n: write_script(
            f"op.simulate([0.5, 0.4], 'ucb1', 50, {n}).to_csv('r.csv', by='run')"
        ),
    ),
}


def measure_process(command):
    """Run `command`, and return its wall time and peak memory as text."""
    start = time.perf_counter()
    child = subprocess.Popen(
        shlex.split(command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    stderr = child.stderr.read()
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, stderr
    return f"{time.perf_counter() - start:7.2f} s {usage.ru_maxrss / 1024:5.0f} MB"


@contextmanager
def start_service():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def send_request(method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        return urlopen(Request(f"http://127.0.0.1:{port}/{path}", data, method=method)).read()

    with subprocess.Popen(
        shlex.split(f"{OPTIMIST} serve --port {port}"), stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(100):
                time.sleep(0.1)
                with suppress(OSError):
                    send_request("GET", "healthz")
                    break
            yield send_request
        finally:
            server.terminate()


def measure_http_requests(send_request, arm_count):
    """Time each request on a bandit of `arm_count` arms, with batches of `arm_count // 10`."""
    base_path, timings = f"bandits/b{arm_count}", {}

    def time_request(name, method, path, body=None):
        start = time.perf_counter()
        response = send_request(method, base_path + path, body)
        timings[name] = f"{time.perf_counter() - start:7.3f} s{'':9}"
        return response

    time_request("create", "PUT", "", {"arms": [f"a{arm}" for arm in range(arm_count)]})
    batch = json.loads(
        time_request("batch", "POST", "/decisions/batch", {"count": arm_count // 10})
    )
    rewards = [{"id": decision["id"], "reward": random.random()} for decision in batch["decisions"]]
    time_request("rewards", "POST", "/rewards", {"rewards": rewards})
    time_request("decision", "POST", "/decisions", {})
    time_request("status", "GET", "")
    for name in ("history", "traffic", "state"):
        time_request(name, "GET", f"/{name}")
    return timings


def main(name_filters):
    rows = {
        name: (size, lambda n, make_command=make_command: f"{OPTIMIST} {make_command(n)}")
        for name, (size, make_command) in COMMANDS.items()
    }
    for name, (size, make_command) in (rows | SCRIPTS).items():
        if not name_filters or any(name_filter in name for name_filter in name_filters):
            small_size = max(10, size // 100)
            measure_process(make_command(small_size))  # fills the kernel cache
            timings = [measure_process(make_command(n)) for n in (small_size, size, 10 * size)]
            print(f"{name:22}{size:9,}", *timings, flush=True)
    if not name_filters or "http" in name_filters:
        with start_service() as send_request:
            timings = [
                measure_http_requests(send_request, arm_count) for arm_count in (10, 10**4, 10**5)
            ]
        for name in timings[0]:
            print(
                f"{'http ' + name + ', arms':22}{10**4:9,}", *(column[name] for column in timings)
            )


if __name__ == "__main__":
    random.seed(1)
    print(f"{'':22}{'large is':>9}{'small':>19}{'large':>19}{'ten times':>19}")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main(sys.argv[1:])
