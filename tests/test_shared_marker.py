"""`needs_shared` skips a test only if there is no `shared` directory beside the clone."""

import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SAMPLE_TESTS = """
import pytest
from support.shared import SHARED, needs_shared

@needs_shared
def test_reads_the_directory():
    assert SHARED.is_dir()

@needs_shared
def test_skips_for_another_reason():
    pytest.importorskip("no_such_module")
"""


@pytest.mark.parametrize(
    ("has_shared", "expected"), [(True, "1 failed, 1 passed"), (False, "2 skipped")]
)
def test_a_marked_test_is_skipped_only_without_the_directory(tmp_path, has_shared, expected):
    clone = tmp_path / "clone"
    (clone / "tests" / "support").mkdir(parents=True)
    for name in ("conftest.py", "support/shared.py"):
        (TESTS / name).copy(clone / "tests" / name)
    (clone / "tests" / "test_sample.py").write_text(SAMPLE_TESTS)
    if has_shared:
        (tmp_path / "shared").mkdir(mode=0o555)
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=clone, capture_output=True, text=True
    )
    assert process.stdout.splitlines()[-1].startswith(expected), process.stdout
