import gc
import subprocess
import sys

import matplotlib
import pytest
from hypothesis import settings
from support.shared import SHARED

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_shared: reads the reference files in ../shared")


def pytest_collection_finish():
    """Compilation allocates many objects, and each GC pass would traverse every loaded library."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_shared") and not SHARED.is_dir():
        pytest.skip(f"{SHARED} does not exist")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Fail a `needs_shared` test that is skipped, for any reason, although its files exist."""
    report = yield
    if report.skipped and item.get_closest_marker("needs_shared") and SHARED.is_dir():
        report.outcome = "failed"
        report.longrepr = f"This test must run when {SHARED} exists. {report.longrepr}"
    return report


@pytest.fixture
def interpreted_kernels(monkeypatch):
    """Run kernels as plain Python. For little work, that is faster than compiling them."""
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    monkeypatch.setattr("optimist.compiler.kernels._kernels", {})


@pytest.fixture
def cli(tmp_path):
    """Run `optimist` as a subprocess in a temporary directory, and check its exit status."""

    def run_command(*arguments, status=0, **options):
        command = [sys.executable, "-m", "optimist", *map(str, arguments)]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert process.returncode == status, process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run_command
