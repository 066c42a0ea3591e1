"""Generate tests/compatibility/0.1.0 with the released code: `python scripts/generate_fixtures.py`.

It installs the release from git into a temporary environment and runs itself there. It needs
PostgreSQL's programs. Decision ids are random, so every run writes different files.
"""

import gzip
import json
import shutil
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

lazy from support import release_scenarios as scenarios
lazy from support import stores

lazy import optimist as op

RELEASE_COMMIT = "dc1908d"
ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))


def run_in_release_environment():
    with TemporaryDirectory() as directory:
        archive, python = Path(directory, "release.tar"), Path(directory, "bin", "python")
        git_archive = ["git", "archive", "--prefix=optimist/", "-o", archive, RELEASE_COMMIT]
        subprocess.run(git_archive, cwd=ROOT, check=True)
        venv.create(directory, with_pip=True)
        requirement = f"optimist[postgres] @ {archive.as_uri()}"
        subprocess.run([python, "-m", "pip", "install", "-q", requirement, "pytest"], check=True)
        subprocess.run([python, __file__, "--write"], check=True)


def write_compressed(name, content):
    (scenarios.FIXTURE_DIRECTORY / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def write_expected(name, value):
    write_compressed(f"{name}.json", json.dumps(scenarios.to_json_types(value)).encode())


def open_bandit(name, store):
    return op.Bandit(policy=scenarios.get_custom_policy(name), store=store, name=name)


def exercise_bandits(open_by_name):
    return {
        name: scenarios.exercise_bandit(partial(open_by_name, name))
        for name in scenarios.BANDIT_SETTINGS
    }


def write_bandit_fixtures(scratch_directory):
    cluster, sqlite_path = stores.get_cluster(), scratch_directory / "store.db"
    postgres_url, states = cluster.get_url("postgres"), {}
    for name in scenarios.BANDIT_SETTINGS:
        scenarios.populate_bandit(name, sqlite_path)
        scenarios.populate_bandit(name, postgres_url)
        with open_bandit(name, sqlite_path) as bandit:
            states[name] = bandit.export_state()

    write_compressed("store.sqlite", sqlite_path.read_bytes())
    pg_dump = [cluster.bin_directory / "pg_dump", "--no-owner", "--no-privileges", postgres_url]
    write_compressed("store.sql", subprocess.check_output(pg_dump))
    write_expected("exported-states", states)

    def import_state(name):
        return op.Bandit.import_state(states[name], policy=scenarios.get_custom_policy(name))

    for kind, store in (("sqlite", sqlite_path), ("postgres", postgres_url)):
        write_expected(f"expected-{kind}", exercise_bandits(partial(open_bandit, store=store)))
    write_expected("expected-states", exercise_bandits(import_state))


def write_router_fixtures():
    expected = {}
    for name in scenarios.ROUTER_SETTINGS:
        path = scenarios.FIXTURE_DIRECTORY / f"router-{name}.json"
        scenarios.populate_router(name).save(path)
        expected[name] = scenarios.exercise_router(op.Router.load(path), name)
    write_expected("expected-routers", expected)


def write_simulation_fixtures():
    expected = {}
    for name in scenarios.SIMULATION_NAMES:
        path = scenarios.FIXTURE_DIRECTORY / f"simulation-{name}.npz"
        scenarios.run_simulation(name).save(path)
        expected[name] = scenarios.describe_simulation(op.load(path))
    write_expected("expected-simulations", expected)


def write_recorded_choices():
    choices = {
        spec: {name: record(spec) for name, record in scenarios.CHOICE_RECORDERS.items()}
        for spec in scenarios.POLICY_SPECS
    }
    write_expected("expected-choices", choices)


def write_fixtures():
    shutil.rmtree(scenarios.FIXTURE_DIRECTORY, ignore_errors=True)
    scenarios.FIXTURE_DIRECTORY.mkdir()
    with TemporaryDirectory() as directory:
        write_bandit_fixtures(Path(directory))
    write_router_fixtures()
    write_simulation_fixtures()
    write_recorded_choices()


if __name__ == "__main__":
    if "--write" in sys.argv:
        write_fixtures()
    else:
        run_in_release_environment()
