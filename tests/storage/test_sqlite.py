"""Behaviour specific to the SQLite store."""

import shutil
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import pytest
from support.servers import Server

import optimist as op
from optimist.live import StoreError, UnknownDecision
from optimist.storage.connect import open_store

ARMS = ["a", "b"]


@pytest.fixture
def store_path(tmp_path):
    store_path = tmp_path / "live #1?%.db"
    with op.Bandit(ARMS, store=store_path) as bandit:
        bandit.select_many(2000)
    return store_path


def test_every_commit_is_synced(store_path):
    with open_store(store_path) as store:
        assert store.execute("PRAGMA journal_mode") + store.execute("PRAGMA synchronous") == [
            ("wal",),
            (2,),
        ]


@pytest.mark.parametrize("kept_bytes", [0, 50, 4096, 20_000, 40_960, -4096, -1])
def test_truncated_file_is_rejected_and_unmodified(store_path, kept_bytes, short_lock_timeout):
    truncated_content = store_path.read_bytes()[:kept_bytes]
    store_path.write_bytes(truncated_content)
    with pytest.raises(StoreError, match=r"damaged|truncated"):
        op.Bandit(ARMS, store=store_path)
    assert store_path.read_bytes() == truncated_content


def test_foreign_files_are_rejected_and_unmodified(tmp_path):
    csv_path, database_path = tmp_path / "table.csv", tmp_path / "other.db"
    csv_path.write_text("a,b\n" * 1024)
    with closing(sqlite3.connect(database_path)) as connection:
        connection.execute("CREATE TABLE customers (name)")
    for path in (csv_path, database_path):
        original_content = path.read_bytes()
        with pytest.raises(StoreError, match=r"not a database|another program"):
            op.Bandit(ARMS, store=path)
        assert path.read_bytes() == original_content
    for path, message in ((tmp_path, "directory"), (tmp_path / "no" / "x.db", "does not exist")):
        with pytest.raises(op.OptimistError, match=message):
            op.Bandit(ARMS, store=path)


def test_invalid_settings_create_no_file(tmp_path):
    for settings in ({}, {"arms": ARMS, "floor": 2}):
        with pytest.raises(op.OptimistError):
            op.Bandit(**settings, store=tmp_path / "x.db")
    assert not list(tmp_path.iterdir())


def test_export_cannot_replace_the_store(store_path):
    with op.Bandit(store=store_path) as bandit, pytest.raises(op.OptimistError, match="is a store"):
        bandit.export_state(store_path)


FULL_DISK_SCRIPT = """
import resource, sys, optimist as op
bandit, decision_count = op.Bandit(store=sys.argv[1]), 2000
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, -1))
try:
    while True:
        decision_count += len(bandit.select_many(50))
except op.OptimistError as error:
    assert "disk" in str(error), error
assert bandit.get_counts()["pending"] == decision_count
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
bandit.select()
assert bandit.export_state() == op.Bandit(store=sys.argv[1]).export_state()
print(decision_count + 1)
"""


def test_full_disk_leaves_memory_and_file_consistent(store_path):
    decision_count = subprocess.check_output([sys.executable, "-c", FULL_DISK_SCRIPT, store_path])
    with op.Bandit(store=store_path) as bandit:
        assert bandit.get_counts()["pending"] == int(decision_count) > 2001


def test_backup_of_an_open_store_can_be_restored(store_path, tmp_path):
    with op.Bandit(store=store_path) as bandit, open_store(store_path) as store:
        earlier_decision = bandit.select()
        store.back_up(tmp_path / "copy.db")
        later_decision = bandit.select()
        with op.Bandit(store=tmp_path / "copy.db") as restored:
            restored.reward(earlier_decision.id, 1)
            assert restored.select().id != later_decision.id
            with pytest.raises(UnknownDecision):
                restored.reward(later_decision.id, 1)

        # Restoring the file under an open bandit also restores that bandit's state.
        with (
            closing(sqlite3.connect(tmp_path / "copy.db")) as backup_connection,
            closing(sqlite3.connect(store_path)) as live_connection,
        ):
            backup_connection.backup(live_connection)
        assert bandit.get_counts() == {"arms": 2, "pulls": 1, "pending": 2001}


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_moved_store_acknowledges_nothing_and_keeps_earlier_commits(store_path, suffix, tmp_path):
    with op.Bandit(store=store_path) as bandit:
        bandit.observe("a", 1)
        Path(f"{store_path}{suffix}").rename(tmp_path / "moved")
        with pytest.raises(StoreError, match="moved, deleted or replaced"):
            bandit.observe("a", 1)
        if not suffix:
            with pytest.raises(StoreError, match="moved, deleted or replaced"):
                bandit.select()
            shutil.copy(tmp_path / "moved", store_path)
        assert bandit.get_counts()["pulls"] == 1
        bandit.observe("a", 1)


def test_store_that_is_moved_and_then_closed_keeps_its_commits(store_path, tmp_path):
    with op.Bandit(store=store_path) as bandit:
        bandit.observe("a", 1)
        store_path.rename(tmp_path / "moved.db")
    with op.Bandit(store=tmp_path / "moved.db") as bandit:
        assert bandit.get_counts()["pulls"] == 1


def test_second_bandit_in_a_batch_fails_without_waiting(store_path, monkeypatch):
    with (
        op.Bandit(store=store_path) as first,
        op.Bandit(ARMS, store=store_path, name="second") as second,
    ):
        monkeypatch.setattr("time.sleep", pytest.fail)
        with first.batch():
            first.select()
            with pytest.raises(StoreError, match="another Bandit in this thread"):
                second.select()
        assert (first.get_counts()["pending"], second.get_counts()["pending"]) == (2001, 0)


def test_write_conflict_retries_the_transaction(store_path):
    with op.Bandit(store=store_path) as bandit, op.Bandit(store=store_path) as other:
        decisions = []

        def select_and_interfere():
            decisions.append(bandit.select(unit="u"))
            if len(decisions) == 1:
                decisions.append(other.select(unit="u"))

        bandit.run_transaction(select_and_interfere)
        assert decisions[0] != decisions[1] == decisions[2]
        assert bandit.get_counts()["pending"] == 2001


def test_export_cannot_replace_the_store_after_chdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with op.Bandit(ARMS, store="live.db") as bandit:
        monkeypatch.chdir(tmp_path.parent)
        with pytest.raises(op.OptimistError, match="is a store"):
            bandit.export_state(tmp_path / "live.db")


def test_copies_of_a_private_store_are_private(store_path, tmp_path):
    store_path.chmod(0o600)
    with op.Bandit(store=store_path) as bandit, open_store(store_path) as store:
        store.back_up(tmp_path / "copy.db")
        bandit.export_state(tmp_path / "copy.json")
        bandit.export_history(tmp_path / "copy.csv")
        bandit.export_history(tmp_path / "copy.parquet")
    assert [copy.stat().st_mode & 0o777 for copy in tmp_path.glob("copy*")] == [0o600] * 4


@pytest.mark.parametrize(
    "address",
    [
        "host=127.0.0.1 password=hunter2 dbname=a",
        "sslmode=require password = hunter2",
        "Host=127.0.0.1;Password=hunter2",
        "postgresql:/127.0.0.1/a?password=hunter2",
    ],
)
def test_connection_string_is_not_treated_as_a_path(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(op.OptimistError, match="postgresql://") as caught:
        op.Bandit(ARMS, store=address)
    assert "hunter2" not in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("version", "warning_count"),
    [
        ((3, 40, 1), 1),
        ((3, 44, 6), 0),
        ((3, 50, 4), 1),
        ((3, 50, 7), 0),
        ((3, 51, 2), 1),
        ((3, 51, 3), 0),
    ],
)
def test_sqlite_with_the_wal_reset_race_gets_a_warning(
    store_path, version, warning_count, monkeypatch
):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    with warnings.catch_warnings(record=True, action="always") as caught:
        op.Bandit(store=store_path).close()
    assert sum("3.51.3" in str(warning.message) for warning in caught) == warning_count


def test_service_reports_a_deleted_store(store_path):
    with Server(store_path) as server:
        observation = {"arm": "a", "reward": 1}
        server.client.post("/bandits/default/observations", json=observation).raise_for_status()
        store_path.unlink()
        response = server.client.post("/bandits/default/observations", json=observation)
        assert (response.status_code, server.client.get("/healthz").status_code) == (503, 503)
    assert not store_path.exists()
