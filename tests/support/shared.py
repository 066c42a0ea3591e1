"""Reference files in `../shared`, which are not part of the project.

A test that reads them carries `needs_shared`. It is skipped if the directory is absent. If the
directory is present, `conftest.py` turns any skip of that test into a failure.
"""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.needs_shared
