"""What release 0.1.0 stored opens whole, and continues as it would have under that release."""

import gzip
import json
import secrets
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support import release_scenarios as scenarios
from support.release_scenarios import FIXTURE_DIRECTORY, assert_contains, read_expected
from support.stores import get_cluster

import optimist as op
from optimist.storage.connect import open_store


def read_fixture(name):
    return gzip.decompress((FIXTURE_DIRECTORY / f"{name}.gz").read_bytes())


def restore_store(kind, directory):
    if kind == "sqlite":
        (directory / "store.db").write_bytes(read_fixture("store.sqlite"))
        return directory / "store.db"
    database, psql = (
        f"d{secrets.token_hex(6)}",
        [get_cluster().bin_directory / "psql", "-qvON_ERROR_STOP=1"],
    )
    run = partial(subprocess.run, check=True, capture_output=True)
    run([*psql, "-c", f"CREATE DATABASE {database}", get_cluster().get_url("postgres")])
    run([*psql, get_cluster().get_url(database)], input=read_fixture("store.sql"))
    return get_cluster().get_url(database)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_store_opens_and_continues(kind, tmp_path, subtests):
    store, expected = restore_store(kind, tmp_path), read_expected(f"expected-{kind}")
    for name in scenarios.BANDIT_SETTINGS:
        with subtests.test(name):
            policy = scenarios.get_custom_policy(name)
            open_bandit = partial(op.Bandit, policy=policy, store=store, name=name)
            assert_contains(scenarios.exercise_bandit(open_bandit), expected[name])
            # The journal now mixes entries of both versions.
            with scenarios.freeze_clock(scenarios.REOPEN_TIME + 80), open_bandit() as bandit:
                assert_contains(scenarios.describe_bandit(bandit), expected[name]["after"])


@pytest.mark.parametrize("name", scenarios.BANDIT_SETTINGS)
def test_exported_state_imports_and_continues(name):
    document, policy = read_expected("exported-states")[name], scenarios.get_custom_policy(name)
    actual = scenarios.exercise_bandit(lambda: op.Bandit.import_state(document, policy=policy))
    assert_contains(actual, read_expected("expected-states")[name])


def test_bandit_fixtures_cover_every_kind_of_entry():
    for name, expected in read_expected("expected-sqlite").items():
        statuses = {row["status"] for row in expected["before"]["history"]}
        assert statuses == {"rewarded", "pending", "expired", "observed"}, name
    states = [json.loads(text)["state"] for text in read_expected("exported-states").values()]
    for optional_field in ("recall", "replies", "warm_pulls"):
        assert {bool(state[optional_field]) for state in states} == {False, True}
    for event in ("decide", "report", "close", "add", "activate"):
        assert f'["{event}",'.encode() in read_fixture("store.sql")


@pytest.mark.parametrize("name", scenarios.ROUTER_SETTINGS)
def test_router_loads_and_continues(name):
    router = op.Router.load(FIXTURE_DIRECTORY / f"router-{name}.json")
    actual = scenarios.exercise_router(router, name)
    assert_contains(actual, read_expected("expected-routers")[name])


@pytest.mark.parametrize("name", scenarios.SIMULATION_NAMES)
def test_simulation_loads_and_reports(name, tmp_path):
    result = op.load(FIXTURE_DIRECTORY / f"simulation-{name}.npz")
    expected = read_expected("expected-simulations")[name]
    assert_contains(scenarios.describe_simulation(result), expected)
    assert f"seed {result.seed}" in result.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize("source", ["store", "export"])
def test_custom_policy_that_was_edited_since_the_release_keeps_its_means(source, tmp_path):
    edited = op.policy(scenarios.cautious.function)(c=2)  # without rewards="bounded"
    expected = read_expected("expected-sqlite")["custom-policy"]["before"]["status"]["arms"]
    with scenarios.freeze_clock(scenarios.REOPEN_TIME):
        if source == "store":
            store = restore_store("sqlite", tmp_path)
            bandit = op.Bandit(policy=edited, store=store, name="custom-policy")
        else:
            document = read_expected("exported-states")["custom-policy"]
            bandit = op.Bandit.import_state(document, policy=edited)
        with bandit:
            means = [arm.mean for arm in bandit.status().arms.values()]
    assert means == pytest.approx([arm["mean"] for arm in expected])


_READ_AS_UNPRIVILEGED_USER = """
import os, sys, optimist as op
op.Bandit(store=sys.argv[1], name="defaults").status()  # loads the code while that is permitted
if os.geteuid() == 0:
    os.setuid(65534)
for path in sys.argv[2:]:
    with op.Bandit(store=path, name="defaults") as bandit:
        print(bandit.status().pulls)
        try:
            bandit.select()
        except op.OptimistError as error:
            print("readonly" in str(error))
"""


def test_old_store_and_new_backup_open_in_a_read_only_directory(tmp_path):
    writable_store = restore_store("sqlite", tmp_path)
    with TemporaryDirectory() as name:  # pytest's own directories are private
        directory = Path(name)
        paths = [restore_store("sqlite", directory), directory / "backup.db"]
        with open_store(writable_store) as store:
            store.back_up(paths[1])
        for path in (*paths, directory):
            path.chmod(0o555)
        command = [sys.executable, "-c", _READ_AS_UNPRIVILEGED_USER, writable_store, *paths]
        output = subprocess.check_output(command, text=True)
    record_count = len(read_expected("expected-sqlite")["defaults"]["before"]["history"])
    assert output.split() == [str(record_count), "True"] * 2
