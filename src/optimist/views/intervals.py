"""The report of `interval`."""

import numpy as np
lazy from matplotlib.axes import Axes

from optimist.checks import MAX_HORIZON
from optimist.inference.intervals import Intervals
from optimist.report.drawing import add_legend, format_axis
from optimist.report.summary import Summary, Table, format_value


def build_summary(intervals: Intervals) -> Summary:
    rows = [
        [
            row["method"],
            "at any time" if row["allows_peeking"] else "if the pulls were fixed in advance",
            format_value(row["lower"], 6),
            format_value(row["upper"], 6),
        ]
        for row in intervals.to_rows()
    ]
    header = ["Method", "Holds", "Lower", "Upper"]
    table = Table(f"{100 * intervals.confidence:g}% intervals", header, rows, label_column_count=2)
    subtitle = (
        f"mean {format_value(intervals.mean, 6)}, variance {format_value(intervals.variance)}, "
        f"{intervals.pulls:,} pulls"
    )
    notes = []
    if intervals.methods == ["sequence"]:
        notes.append("With no reward range, the interval is proved only for normal rewards.")
    return Summary("Intervals", subtitle, [], [table], notes)


def plot_intervals(intervals: Intervals, ax: Axes) -> None:
    """How each interval would narrow with more pulls at the same mean and variance. The vertical
    line marks the pulls so far."""
    min_pulls, max_pulls = max(1, intervals.pulls / 10), min(intervals.pulls * 100, MAX_HORIZON)
    pull_counts = np.geomspace(min_pulls, max_pulls, 60).round()
    lines = []
    for method in intervals.methods:
        lower, upper = np.array(
            [intervals.with_pulls(int(pull_count))[method] for pull_count in pull_counts]
        ).T
        lines += ax.plot(pull_counts, lower)
        ax.plot(pull_counts, upper, color=lines[-1].get_color(), linestyle="-")
    ax.axvline(intervals.pulls, color="#555555", linewidth=1)
    ax.set(title="Intervals for the mean", xlabel="Pulls", ylabel="Mean reward")
    format_axis(ax, "x", log=True)
    add_legend(ax, lines, intervals.methods)


PLOTS = frozendict(intervals=plot_intervals)
