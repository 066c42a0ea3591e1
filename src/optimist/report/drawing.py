"""Plot helpers. Matplotlib is imported lazily, so that printing a table does not load it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

lazy from matplotlib.axes import Axes

from optimist.report.summary import escape_unprintable


def format_label(text: str, max_length: int = 32) -> str:
    """Escape `text` and truncate it to `max_length` characters, for an axis or a legend."""
    text = escape_unprintable(text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_tick(value: float, _position: float | None = None, abbreviate_from: float = 1e5) -> str:
    """Return a tick label, with a suffix such as `k` if `value` is at least `abbreviate_from`.

    >>> format_tick(2500), format_tick(400_000), format_tick(3e9)
    ('2,500', '400k', '3B')
    """
    for magnitude, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(magnitude, abbreviate_from):
            return f"{value / magnitude:.6g}{suffix}"
    return f"{round(value, 12) + 0.0:,.6g}"


def format_axis(ax: Axes, axis_name: Literal["x", "y"], log: bool = False) -> None:
    """Set an axis's scale and tick labels. The default log labels need mathtext, which is off."""
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    if log:
        ax.set(**{f"{axis_name}scale": "log"})
        axis.set_minor_formatter("")
        low, high = sorted(axis.get_view_interval())
        if high < 300 * low:  # powers of ten alone would give too few ticks
            locator: Any = axis.get_major_locator()
            locator.set_params(subs=(1, 2, 5))
    axis.set_major_formatter(partial(format_tick, abbreviate_from=1e3) if log else format_tick)


def add_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend to the right of the axes, so that it covers no data."""
    ax.legend(
        handles, [format_label(name) for name in names], loc="upper left", bbox_to_anchor=(1.01, 1)
    )
