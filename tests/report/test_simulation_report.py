import base64
import re

import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes

import optimist as op
from optimist.files import write_atomically

ARM_NAMES = ["<script>alert(1)</script>", "$5 or $6", "\x1b[31m[bold]red", "广告"]


@pytest.fixture(scope="module")
def result():
    arms = dict(zip(ARM_NAMES, [0.9, 0.8, 0.7, 0.6], strict=True))
    return op.simulate(arms, ["ucb1", "kl-ucb"], 1000, 64, seed=1)


def test_the_page_is_self_contained_and_arm_names_are_escaped(result, tmp_path):
    page = result.report(tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) >= 3 and all(source.startswith("data:") for source in sources)
    svg_text = "".join(base64.b64decode(source.partition(",")[2]).decode() for source in sources)
    assert "$5 or $6" in svg_text and "广告" in svg_text


def test_the_table_ranks_policies_and_escapes_control_characters(result):
    text = str(result)
    assert text.index("kl-ucb") < text.index("ucb1")
    assert "\x1b" not in text and "[bold]red" in text


def test_plots_return_their_axes(result):
    assert isinstance(result.plot(), Axes)
    _, ax = pyplot.subplots()
    assert result.plot("pulls", ax=ax) is ax and len(ax.patches) == 8
    pyplot.close("all")


def test_a_notebook_gets_a_table_and_a_plot(result):
    assert "<table" in result._repr_html_() and "<img" in result._repr_html_()


def test_a_failed_write_preserves_the_existing_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
