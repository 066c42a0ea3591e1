"""The report of `gallery`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
lazy from matplotlib.axes import Axes

from optimist.report.drawing import format_axis
from optimist.report.summary import Summary, Table
from optimist.studies.exhibits.exhibit import Exhibit, Panel
from optimist.studies.gallery import Gallery


def build_summary(gallery: Gallery) -> Summary:
    rows = [[exhibit.title, _get_verdict(exhibit)] for exhibit in gallery.exhibits.values()]
    sources = (
        "The slides are Alessandro Lazaric's, The Exploration-Exploitation Dilemma (2017). The "
        "article is Know all About Upper Confidence Bound Algorithm in Reinforcement Learning. "
        "The index of ucb is m + rho √(ln(1/delta) / 2N), by default with rho = 1, delta = 1/t."
    )
    return Summary(
        "Gallery",
        f"claims about UCB put to the test, {gallery.runs:,} runs or more, seed {gallery.seed}",
        [],
        [Table("The claims", ["Exhibit", "Verdict"], rows, label_column_count=2)],
        [sources],
    )


def _get_verdict(exhibit: Exhibit) -> str:
    return exhibit.verdict if exhibit.shown else "not settled by these runs"


def _draw_panel(panel: Panel, ax: Axes) -> None:
    bar_labels = [series.label for series in panel.series if series.style == "bars"]
    stack_bottom: Any = 0
    guide_linestyles = iter(["--", ":"])
    for series in panel.series:
        x, y, label = series.x, series.y, series.label
        if series.style == "bars":
            width = 0.8 / len(bar_labels)
            positions = np.arange(len(x)) - 0.4 + (bar_labels.index(label) + 0.5) * width
            ax.bar(positions, y, width, label=label)
            ax.set_xticks(range(len(x)), list(map(str, x)), fontsize=9)
        elif series.style == "stack":
            ax.bar(x, y, 0.7, stack_bottom, label=label, alpha=0.8)
            stack_bottom = stack_bottom + y
        elif series.style == "marks":
            ax.plot(x, y, "kD", markerfacecolor="white", label=label)
        elif series.style == "guide":
            ax.plot(x, y, color="#555555", linestyle=next(guide_linestyles), label=label)
        else:
            ax.plot(x, y, marker="o" if series.style == "points" else "", ms=4, label=label)
    ax.set(xlabel=panel.xlabel, ylabel=panel.ylabel)
    ax.set_title(panel.title, fontsize=10, fontweight="normal")
    format_axis(ax, "y", log="y" in panel.log)
    if isinstance(panel.series[0].x[0], str):
        ax.grid(visible=False, axis="x")
    else:
        format_axis(ax, "x", log="x" in panel.log)


def _draw_exhibit(exhibit: Exhibit, ax: Axes) -> None:
    """Hide `ax`, and draw the exhibit's panels side by side in its area."""
    panels, outer_ax = exhibit.panels, cast("Any", ax)
    outer_ax.set_axis_off()
    figure = outer_ax.figure.add_subfigure(outer_ax.get_subplotspec())
    figure.suptitle(exhibit.title, x=0.01, ha="left", fontweight="bold")
    shares_y_axis = len(panels) > 2  # more than two panels are snapshots of a single run
    panel_axes = figure.subplots(1, len(panels), sharey=shares_y_axis, squeeze=False)[0]
    shares_legend = len({tuple(series.label for series in panel.series) for panel in panels}) == 1
    for panel, panel_ax in zip(panels, panel_axes, strict=True):
        _draw_panel(panel, panel_ax)
        if shares_y_axis:
            panel_ax.label_outer()
        if not shares_legend:
            panel_ax.legend()
    if shares_legend and panels[0].series[0].label:
        panel_axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))


def _make_plot(exhibit: Exhibit) -> Callable[[Gallery, Axes], None]:
    """Return the plot function of `exhibit`. The report uses its docstring as the caption."""

    def plot_exhibit(_: Gallery, ax: Axes) -> None:
        _draw_exhibit(exhibit, ax)

    plot_exhibit.__doc__ = (
        f"The claim: {exhibit.claim} Verdict: {_get_verdict(exhibit)}. {exhibit.finding}"
    )
    return plot_exhibit


def _get_plots(gallery: Gallery) -> dict[str, Callable[[Gallery, Axes], None]]:
    return {name: _make_plot(exhibit) for name, exhibit in gallery.exhibits.items()}


PLOTS = _get_plots
