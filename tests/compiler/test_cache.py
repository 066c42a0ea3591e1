"""The on-disk cache of compiled kernels, across processes."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
from numba.core import event
from optimist.compiler.kernels import compile_kernel
import constants

def scale(value):
    return constants.get_factor() * value

with event.install_recorder("numba:compile") as compilations:
    result = compile_kernel(scale)(2)
print(result, "compiled" if compilations.buffer else "cached")
"""

SIMULATION_SCRIPT = """
from numba.core import event
import optimist as op
import constants

def custom(mean):
    return constants.get_factor() * mean

with event.install_recorder("numba:compile") as compilations:
    pulls = op.simulate([1.0, 0.0], custom, 10, 1, seed=1)["custom"].pulls
print(pulls[0, 0], "compiled" if compilations.buffer else "cached")
"""


def write_script(directory, source, factor):
    (directory / "script.py").write_text(source)
    (directory / "constants.py").write_text(f"FACTOR = {factor}\ndef get_factor(): return FACTOR\n")


def run_script(directory):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, directory / "script.py"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_second_process_uses_the_cache_and_an_edit_invalidates_it(tmp_path):
    write_script(tmp_path, SIMULATION_SCRIPT, factor=1)
    assert [run_script(tmp_path), run_script(tmp_path)] == ["9 compiled", "9 cached"]
    write_script(tmp_path, SIMULATION_SCRIPT, factor=-1)
    assert run_script(tmp_path) == "1 compiled"


def flip_middle_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", flip_middle_bit),
        ("*.nbi", lambda content: b""),
    ],
    ids=["truncated-data", "flipped-bit", "empty-index"],
)
def test_damaged_entry_is_recompiled_and_repaired(tmp_path, pattern, damage):
    write_script(tmp_path, SCRIPT, factor=3)
    run_script(tmp_path)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [run_script(tmp_path), run_script(tmp_path)] == ["6 compiled", "6 cached"]


@pytest.mark.parametrize("max_file_bytes", [0, 2000])
def test_failed_cache_write_is_ignored(tmp_path, max_file_bytes):
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({max_file_bytes}, {max_file_bytes}))"
    write_script(tmp_path, f"import resource\n{limit}\n{SCRIPT}", factor=3)
    assert [run_script(tmp_path), run_script(tmp_path)] == ["6 compiled", "6 compiled"]
