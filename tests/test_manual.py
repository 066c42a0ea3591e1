"""The manual's examples run: `python` blocks in one process a page, `console` blocks in a shell."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from optimist.policies.catalogue import CATALOGUE

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def extract_program(page):
    """Return the page's examples, in order, as one Python program."""
    steps = ["import subprocess"]
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            steps.append(block)
        elif language == "console":
            script = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.M))
            steps.append(
                f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {script!r}], check=True)"
            )
    return "\n".join(steps)


@parametrize_pages
def test_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text(extract_program(page))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": search_path, "MPLBACKEND": "agg"}
    process = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


@parametrize_pages
def test_link_targets_and_anchors_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target_path = page.parent / target if target else page
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_policy_table_matches_the_catalogue():
    subprocess.run([sys.executable, ROOT / "scripts" / "policy_table.py", "--check"], check=True)
    assert all(f"| `{name}`" in (ROOT / "docs" / "policies.md").read_text() for name in CATALOGUE)
