"""Drawing plots in a common style, on the caller's axes or as SVG images for a page."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from optimist.errors import make_unknown_name_error
from optimist.report.summary import Viewable, import_view

type Plot = Callable[[Any, Axes], object]

_FIGURE_SIZE_INCHES = (7.5, 4.2)
# The Okabe-Ito palette, which is colour-blind safe. It repeats with each line style.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(linestyle=["-", "--", "-."])
    * matplotlib.rcsetup.cycler(color=_COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,  # a label with two dollar signs must not be parsed as mathtext
    "svg.fonttype": "none",  # keep text as text: the browser has fonts for every script
    "svg.hashsalt": "optimist",
}


def _use_style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def get_plots(result: Viewable) -> dict[str, Plot]:
    plots = import_view(result).PLOTS
    return dict(plots(result) if callable(plots) else plots)


def draw_plot(result: Viewable, name: str | None, ax: Axes | None) -> Axes:
    plots = get_plots(result)
    name = name or next(iter(plots))
    if name not in plots:
        raise make_unknown_name_error("plot", name, plots)
    with _use_style():
        if ax is None:
            _, ax = pyplot.subplots(figsize=_FIGURE_SIZE_INCHES, layout="constrained")
        plots[name](result, ax)
    return ax


def render_data_url(plot: Plot, result: Viewable) -> str:
    """Return a plot as an SVG data URL. Browsers run no script in an SVG that an `<img>` loads."""
    buffer = io.BytesIO()
    with _use_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=_FIGURE_SIZE_INCHES, layout="constrained")
        plot(result, figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()
