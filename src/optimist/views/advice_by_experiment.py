"""The report of `advise` for several experiments."""

lazy from matplotlib.axes import Axes

from optimist.offline.advise import AdviceByExperiment
from optimist.report.drawing import format_label
from optimist.report.summary import Summary, Table
from optimist.views.advice import (
    build_arm_table,
    draw_intervals,
    explain_columns,
    make_arm_interval,
    select_top_arms,
    set_row_labels,
)

_MAX_ARM_TABLES, _MAX_PLOTTED_EXPERIMENTS, _MAX_PLOTTED_ARMS = 20, 6, 3


def build_summary(result: AdviceByExperiment) -> Summary:
    first_advice = next(iter(result.values()))
    overview = Table(
        "Experiments",
        [first_advice.table_summary.columns["by"], "Play next", "Keep", "Winner", "Pulls"],
        [
            [
                experiment,
                advice.next_arm,
                advice.best_arm,
                advice.winner or "none yet",
                advice.table_summary.pull_count,
            ]
            for experiment, advice in result.items()
        ],
        label_column_count=4,
    )
    arm_tables = [
        build_arm_table(result[experiment], experiment or "(blank)")
        for experiment in list(result)[:_MAX_ARM_TABLES]
    ]
    winner_count = sum(advice.winner is not None for advice in result.values())
    finding = (
        f"Experiments with a winner: {winner_count:,} of {len(result):,}. "
        "Each is analysed separately."
    )
    notes = [
        *(f"{name}: {note}" for name, advice in result.items() for note in advice.notes),
        *(advice.table_summary.description for advice in result.values()),
        explain_columns(first_advice),
    ]
    return Summary(
        "Advice",
        f"{len(result):,} experiments, policy {first_advice.policy}",
        [finding],
        [overview, *arm_tables],
        list(dict.fromkeys(notes)),
    )


def plot_intervals(result: AdviceByExperiment, ax: Axes) -> None:
    """The leading arms of the first experiments, with the intervals of their true means. Grey arms
    can be dropped, and green arms are winners."""
    labels, intervals = [], []
    for experiment, advice in list(result.items())[:_MAX_PLOTTED_EXPERIMENTS]:
        for arm in select_top_arms(advice, _MAX_PLOTTED_ARMS):
            labels.append(f"{format_label(experiment, 12)}: {arm.arm}")
            intervals.append(make_arm_interval(advice, arm))
    draw_intervals(ax, intervals)
    set_row_labels(ax, labels)
    ax.set(title="Means by experiment")


PLOTS = frozendict(intervals=plot_intervals)
