"""The report of `identify`."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from optimist.report.drawing import format_axis, format_label
from optimist.report.summary import Summary, Table, format_value, format_with_error
from optimist.studies.identify import Identification

_MAX_ARMS_SHOWN = 12


def build_summary(result: Identification) -> Summary:
    settings, metrics = result.settings, result.to_dict()
    findings = [
        f"{int(result.wrong.sum()):,} of {settings['runs']:,} runs kept a wrong arm, "
        f"after {format_value(result.pulls_mean)} pulls on average."
    ]
    if result.capped.any():
        findings.append(
            f"{result.capped_rate:.1%} of runs reached the cap of {settings['max_pulls']:,} pulls "
            "before the requested confidence. They kept the leading arm, with no guarantee. If the "
            "best arms are equal or nearly so, give a tolerance; otherwise raise max_pulls."
        )
    header = ["Error rate", "Mean pulls", "Median", "95% within", "Simple regret"]
    overall_row = [
        f"{result.error_rate:.2%}",
        format_with_error(result.pulls_mean, metrics["pulls_se"]),
        metrics["pulls_quantiles"]["0.5"],
        metrics["pulls_quantiles"]["0.95"],
        format_value(metrics["simple_regret_mean"], 2),
    ]
    arm_rows = [
        [arm["arm"], arm["mean"], round(arm["pulls_mean"], 1), f"{arm['kept_rate']:.1%}"]
        for arm in _get_most_pulled_arms(result)
    ]
    shows_all_arms = len(arm_rows) == len(settings["names"])
    caption = "Arms" if shows_all_arms else f"The {len(arm_rows)} most pulled arms"
    tables = [
        Table("Over all runs", header, [overall_row], label_column_count=0),
        Table(caption, ["Arm", "Mean reward", "Mean pulls", "Kept"], arm_rows),
    ]
    return Summary("Best arm", _format_subtitle(settings), findings, tables)


def _format_subtitle(settings: dict[str, Any]) -> str:
    clauses = [f"{len(settings['names']):,} arms"]
    if "budget" in settings:
        clauses.append(f"sequential halving with a budget of {settings['budget']:,}")
    else:
        clauses.append(f"top-two sampling to {100 * settings['confidence']:g}% confidence")
    if settings["tolerance"] > 0:
        clauses.append(f"tolerance {settings['tolerance']:g}")
    if settings["minimize"]:
        clauses.append("lower is better")
    clauses.append("1 run" if settings["runs"] == 1 else f"{settings['runs']:,} runs")
    clauses.append(f"seed {settings['seed']}")
    return ", ".join(clauses)


def _get_most_pulled_arms(result: Identification) -> list[dict[str, Any]]:
    return sorted(result.to_rows(), key=lambda arm: -arm["pulls_mean"])[:_MAX_ARMS_SHOWN]


def plot_pulls(result: Identification, ax: Axes) -> None:
    """Where the pulls went, on average. Most go to the best arm and its closest rivals."""
    arms = _get_most_pulled_arms(result)
    bars = ax.barh(range(len(arms)), [arm["pulls_mean"] for arm in arms])
    ax.bar_label(bars, [f"kept in {arm['kept_rate']:.1%}" for arm in arms], padding=4, fontsize=9)
    ax.set_yticks(range(len(arms)), [format_label(arm["arm"], 24) for arm in arms])
    ax.set(title="Pulls per arm", xlabel="Mean pulls", ylabel="Arm", xmargin=0.2)
    ax.invert_yaxis()
    ax.grid(visible=False, axis="y")
    format_axis(ax, "x")


def plot_stopping(result: Identification, ax: Axes) -> None:
    """The share of runs that had ended within each number of pulls."""
    levels = np.linspace(0, 1, 401)
    pull_quantiles = np.quantile(result.pulls.sum(axis=1), levels, method="inverted_cdf")
    ax.plot([0, *pull_quantiles], [0, *100 * levels], linewidth=1.8)
    ax.set(title="When runs end", xlabel="Pulls", ylabel="Runs ended (%)", xlim=(0, None))
    format_axis(ax, "x")


PLOTS = frozendict(pulls=plot_pulls, stopping=plot_stopping)
