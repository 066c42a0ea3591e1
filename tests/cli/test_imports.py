"""Help imports no large library, and commands work however lazy the imports are."""

import json
import os
import subprocess
import sys

import pytest

LARGE_LIBRARIES = {"numpy", "numba", "scipy", "matplotlib", "duckdb", "fastapi"}
MAIN_THEN_LIST_MODULES = """
import sys
from optimist.cli.main import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize("mode", ["normal", "all"])
@pytest.mark.parametrize("command", ["", "simulate", "live create"])
def test_help_loads_no_large_library(command, mode):
    process = subprocess.run(
        [sys.executable, "-c", MAIN_THEN_LIST_MODULES, *command.split(), "--help"],
        env=os.environ | {"PYTHON_LAZY_IMPORTS": mode},
        capture_output=True,
        text=True,
        check=True,
    )
    loaded_modules = set(process.stderr.split())
    assert f"Usage: optimist {command}" in process.stdout and "typer" in loaded_modules
    assert not loaded_modules & LARGE_LIBRARIES


@pytest.mark.parametrize(
    "command_line",
    [
        "simulate --arms 0.9,0.8 --policy ucb1 --horizon 1000 --runs 64 --seed 1",
        "advise t.csv --report report.html",
        "live create x --data t.csv --seed 1",
    ],
)
def test_results_are_the_same_when_all_imports_are_lazy(cli, tmp_path, command_line):
    (tmp_path / "t.csv").write_text("arm,reward\na,1\nb,0\n")
    # An empty cache makes the first run compile, which is when Numba needs its imports.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    lazy_output, normal_output = (
        cli(*command_line.split(), "--json", env=environment | {"PYTHON_LAZY_IMPORTS": mode}).stdout
        for mode in ("all", "normal")
    )
    assert json.loads(lazy_output) == json.loads(normal_output)
