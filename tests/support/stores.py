"""Real stores for tests: a SQLite file, and a throwaway PostgreSQL cluster on loopback."""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest
lazy import psycopg

PASSWORD = "hunter2-not-in-logs"


def skip_or_fail_missing(program_name):
    """Skip a test that needs a missing program. In CI, which installs them all, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program_name} is not installed")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class PostgresCluster:
    def __init__(self, bin_directory):
        self.bin_directory, self.port = bin_directory, find_free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="optimist-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(self.directory, self.user)
        (self.directory / "password").write_text(PASSWORD)
        atexit.register(self.remove)
        self._run_program(
            "initdb", "-NU", "tester", "-A", "password", "-E", "UTF8", "--pwfile=password"
        )
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c shared_buffers=32MB"
        self._run_program("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self._run_program("pg_ctl", "stop", "-m", "immediate")

    def remove(self):
        if (self.directory / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.directory)

    def get_url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_store(self):
        """Return the URL of a new empty schema, which is much faster to create than a database."""
        schema = f"s{secrets.token_hex(6)}"
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.get_url('postgres')}?options=-csearch_path%3D{schema}"

    def _run_program(self, program, *arguments):
        command = [self.bin_directory / program, "-D", "data", *arguments]
        result = subprocess.run(command, cwd=self.directory, user=self.user, capture_output=True)
        assert result.returncode == 0, result.stderr


@cache
def get_cluster():
    initdb_paths = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not initdb_paths:
        skip_or_fail_missing("PostgreSQL")
    return PostgresCluster(Path(initdb_paths[0]).resolve().parent)


def create_store(kind, directory):
    """Return the `store` argument for a new store. `kind` is memory, sqlite or postgres."""
    if kind == "postgres":
        return get_cluster().create_store()
    return str(directory / f"{secrets.token_hex(4)}.db") if kind == "sqlite" else None
