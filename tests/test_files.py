import os
import stat

import pytest

import optimist as op
from optimist.files import write_atomically, write_text
from optimist.versioning import upgrade_document


def get_permissions(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "out.csv", "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "out.csv") as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_file_and_then_its_directory_are_synced(tmp_path, monkeypatch):
    synced_inodes = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced_inodes.append(os.fstat(fd).st_ino))
    write_text(tmp_path / "out.csv", "text")
    assert synced_inodes == [(tmp_path / "out.csv").stat().st_ino, tmp_path.stat().st_ino]


def test_replaced_file_keeps_its_mode(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    write_text(path, "text")
    assert get_permissions(path) == 0o600


def test_name_may_be_as_long_as_the_file_system_allows(tmp_path):
    write_text(path := tmp_path / ("x" * 255), "text")
    assert path.read_text() == "text"
    with pytest.raises(op.OptimistError, match="name too long"):
        write_text(tmp_path / ("x" * 300), "text")


@pytest.mark.parametrize("name", ["live.db", "live.db-wal", "live.db-shm", "link.csv"])
@pytest.mark.parametrize("is_open", [True, False])
def test_output_never_replaces_a_store(name, is_open, tmp_path):
    (tmp_path / "link.csv").symlink_to("live.db")
    with op.Bandit(["a"], store=tmp_path / "live.db") as bandit:
        bandit.observe("a", 1)
        status = bandit.status()
        if not is_open:
            bandit.close()
        with pytest.raises(op.OptimistError, match="it is a store"):
            status.to_csv(tmp_path / name)
    with op.Bandit(store=tmp_path / "live.db") as bandit:
        assert bandit.status().pulls == 1


@pytest.mark.parametrize(
    ("version", "message"),
    [(3, "Upgrade Optimist"), (0, "got 0"), ("1", "got '1'"), (None, "None")],
)
def test_newer_or_invalid_version_is_refused(version, message):
    with pytest.raises(op.OptimistError, match=message):
        upgrade_document({"version": version}, "example", [dict])
