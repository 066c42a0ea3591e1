"""Behaviour specific to the PostgreSQL store."""

import os
import secrets
import signal
import traceback

import psycopg
import pytest
from support.servers import Server
from support.stores import PASSWORD, find_free_port, get_cluster

import optimist as op
from optimist.live import StoreError
from optimist.storage.connect import open_store


def test_bandit_reconnects_after_a_server_crash():
    with op.Bandit(["a"], store=get_cluster().create_store()) as bandit:
        decision = bandit.select()
        get_cluster().crash()
        try:
            with pytest.raises(StoreError):
                bandit.reward(decision.id, 0)
        finally:
            get_cluster().start()
        bandit.reward(decision.id, 1)
        assert bandit.status().arms["a"].mean == 1


def test_errors_never_contain_the_password():
    port = get_cluster().port
    for url in (
        get_cluster().get_url("absent"),
        f"postgresql://tester:{PASSWORD}x@127.0.0.1:{port}/postgres",
        f"postgresql://tester:{PASSWORD}@127.0.0.1:{find_free_port()}/postgres",
        f"postgresql://tester:{PASSWORD}%zz@127.0.0.1:{port}/postgres",
        f"postgresql://tester:x@{PASSWORD}@127.0.0.1:{port}/postgres",
        f"postgresql://127.0.0.1:{port}/{PASSWORD}@127.0.0.1/postgres",
        f"postgresql://127.0.0.1:{port}/postgres?user=tester&password={PASSWORD}x",
        f"postgresql+psycopg://tester:{PASSWORD}@127.0.0.1:{port}/postgres",
    ):
        with pytest.raises(op.OptimistError) as caught:
            op.Bandit(["a"], store=url)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def execute_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def create_database(options=""):
    name = f"d{secrets.token_hex(6)}"
    execute_sql(get_cluster().get_url("postgres"), f"CREATE DATABASE {name} {options}")
    return name, get_cluster().get_url(name)


def get_backend_pids(database):
    query = f"SELECT pid FROM pg_stat_activity WHERE datname = '{database}'"
    return [row[0] for row in execute_sql(get_cluster().get_url("postgres"), query)]


def test_schema_named_after_the_role_does_not_hide_the_store():
    _, url = create_database()
    with op.Bandit(["a"], store=url) as bandit:
        bandit.observe("a", 1)
    execute_sql(url, "CREATE SCHEMA tester")
    with op.Bandit(["a"], store=url) as bandit:
        assert bandit.get_counts()["pulls"] == 1


def test_new_store_needs_a_unicode_database():
    _, url = create_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(StoreError, match=r"LATIN1.*UTF8"):
        op.Bandit(["a"], store=url)


def test_timeout_in_the_url_overrides_the_default():
    query = "SELECT current_setting('idle_in_transaction_session_timeout')"
    for options, expected in (("", "30s"), ("%20-cidle_in_transaction_session_timeout%3D0", "0")):
        with open_store(get_cluster().create_store() + options) as store:
            assert store.execute(query) == [(expected,)]


def test_service_recovers_from_a_read_only_database():
    name, url = create_database()
    admin_url = get_cluster().get_url("postgres")
    with Server(url) as server:
        client = server.client
        client.put("/bandits/b", json={"arms": ["a"]}).raise_for_status()
        execute_sql(admin_url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        for backend_pid in get_backend_pids(name):
            execute_sql(admin_url, f"SELECT pg_terminate_backend({backend_pid}, 10000)")
        for expected_status in (503, 200):
            assert client.get("/bandits/b").status_code == 200
            assert client.post("/bandits/b/decisions").status_code == expected_status
            assert client.get("/healthz").status_code == expected_status
            execute_sql(admin_url, f"ALTER DATABASE {name} RESET default_transaction_read_only")


def test_stopped_backend_times_out():
    name, url = create_database()
    setup_code = "import optimist.storage.store as store; store.LOCK_TIMEOUT_SECONDS = 0.5"
    with Server(url, setup_code=setup_code) as server:
        server.client.put("/bandits/b", json={"arms": ["a"]}).raise_for_status()
        backend_pids = get_backend_pids(name)  # children of the cluster that this test run started
        try:
            for backend_pid in backend_pids:
                os.kill(backend_pid, signal.SIGSTOP)
            response = server.client.post("/bandits/b/decisions")
            assert (response.status_code, server.client.get("/healthz").status_code) == (503, 503)
            assert "no response within 1 seconds" in response.text
            server.client.post("/bandits/b/decisions").raise_for_status()  # on a new connection
            server.process.terminate()
            assert server.process.wait(timeout=60) == 0
        finally:
            for backend_pid in backend_pids:
                os.kill(backend_pid, signal.SIGCONT)
