"""Crashes and shutdowns of the service's process and of its database."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from support.servers import Server
from support.stores import PASSWORD, get_cluster

import optimist as op

HANG_IN_SELECT = """
import os, signal, threading
import optimist as op
from optimist.service import server

def terminate_and_hang(*arguments, **keywords):
    os.kill(os.getpid(), signal.SIGTERM)
    threading.Event().wait(60)

op.Bandit.select = terminate_and_hang
server.SHUTDOWN_TIMEOUT_SECONDS = 0.3
"""


def test_replicas_neither_lose_nor_duplicate_when_one_is_killed_and_the_database_restarts():
    store, stop_event, acknowledged = get_cluster().create_store(), threading.Event(), []
    with Server(store) as killed, Server(store) as survivor, ThreadPoolExecutor(8) as pool:
        killed.client.put("/bandits/x", json={"arms": ["a", "b"]}).raise_for_status()

        def request_with_retries(first_attempt, method, url, body):
            for attempt in range(first_attempt, first_attempt + 1000):
                try:
                    replica = (killed, survivor)[attempt % 2]
                    response = replica.client.request(method, url, json=body)
                    if response.status_code != 503:
                        return response.raise_for_status().json()
                except httpx.TransportError:
                    time.sleep(0.02)
            raise AssertionError(f"{method} {url} failed in each of 1,000 attempts.")

        def run_client(client_index):
            for iteration in count():
                if stop_event.is_set():
                    return
                body = {"request": f"{client_index}/{iteration}"}
                decision = request_with_retries(iteration, "POST", "/bandits/x/decisions", body)
                reward_url = f"/bandits/x/decisions/{decision['id']}/reward"
                request_with_retries(iteration + 1, "PUT", reward_url, {"reward": 1})
                acknowledged.append((decision["id"], decision["arm"], 1))

        def wait_for_more_rewards():
            target_count = len(acknowledged) + 60
            while len(acknowledged) < target_count and not any(future.done() for future in futures):
                time.sleep(0.005)

        futures = [pool.submit(run_client, client_index) for client_index in range(8)]
        try:
            wait_for_more_rewards()
            killed.process.kill()
            wait_for_more_rewards()
            get_cluster().crash()
            try:
                outage_responses = [
                    survivor.client.get(url) for url in ("/healthz", "/bandits/x", "/metrics")
                ]
            finally:
                get_cluster().start()
            wait_for_more_rewards()
        finally:
            stop_event.set()
        for future in futures:
            future.result()
        assert [response.status_code for response in outage_responses] == [503, 503, 200]
        assert PASSWORD not in survivor.log + outage_responses[1].text
        assert survivor.client.get("/healthz").status_code == 200
        status = survivor.client.get("/bandits/x").json()
    assert (status["pulls"], status["pending"]) == (len(acknowledged), 0)
    with op.Bandit(store=store, name="x") as bandit:
        stored = [(row["id"], row["arm"], row["reward"]) for row in bandit.history()]
    assert sorted(stored) == sorted(acknowledged)


def test_shutdown_finishes_a_request_in_progress(tmp_path):
    with Server(tmp_path / "s.db") as server:
        server.client.put("/bandits/x", json={"arms": ["a"]})
        with server.connect_socket() as connection:
            head = "POST /bandits/x/decisions HTTP/1.1|Host: localhost|"
            head += "Content-Length: 2|Expect: 100-continue||"
            connection.sendall(head.replace("|", "\r\n").encode())
            assert b"100" in connection.recv(1000)
            server.process.terminate()
            time.sleep(0.3)
            connection.sendall(b"{}")
            assert connection.recv(1000).startswith(b"HTTP/1.1 200")
        assert server.process.wait() == 0
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]
    with op.Bandit(store=tmp_path / "s.db", name="x") as bandit:
        assert bandit.get_counts()["pending"] == 1


def test_shutdown_does_not_wait_for_a_hung_worker(tmp_path):
    with Server(tmp_path / "s.db", setup_code=HANG_IN_SELECT) as server:
        server.client.put("/bandits/x", json={"arms": ["a"]})
        server.client.post("/bandits/x/decisions/batch", json={"count": 3}).raise_for_status()
        with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
            server.client.post("/bandits/x/decisions")
        assert server.process.wait() == 0 and "requests unfinished" in server.log
    with op.Bandit(store=tmp_path / "s.db", name="x") as bandit:
        assert bandit.get_counts()["pending"] == 3
