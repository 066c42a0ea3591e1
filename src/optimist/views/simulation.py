"""The report of `simulate`."""

from collections.abc import Callable
from math import hypot, isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from optimist.environments.reward_table import NOTATION_PREFIX
from optimist.report.drawing import add_legend, format_axis, format_label
from optimist.report.summary import Summary, Table, format_value, format_with_error
from optimist.simulation.outcome import QUANTILES
from optimist.simulation.result import Result
from optimist.views import theory

_MAX_ARMS_SHOWN = 12
_MIN_LOG_AXIS_HORIZON = 10**6
TABLE_REGRET_NOTE = (
    "Regret is the reward lost against the best single arm in hindsight, over all the simulated "
    "rounds. It is negative where switching arms did better. Every run plays the same table, so "
    "runs differ only in the policy's random choices."
)


def has_reward_table(result: Result) -> bool:
    arms = result.settings["arms"]
    return isinstance(arms, str) and arms.startswith(NOTATION_PREFIX)


def format_settings(result: Result) -> str:
    """Return the settings of the experiment as one line."""
    settings = result.settings
    phrases = [
        f"{len(settings['names']):,} arms",
        f"{settings['horizon']:,} rounds",
        f"{settings['runs']:,} runs" if settings["runs"] > 1 else "1 run",
    ]
    if has_reward_table(result):
        phrases.insert(0, "Reward table")
    if settings["minimize"]:
        phrases.append("lower is better")
    if settings["delay"] > 0:
        phrases.append(f"rewards delayed by {settings['delay']:,} rounds")
    if settings["batch"] > 1:
        phrases.append(f"updates every {settings['batch']:,} rounds")
    if settings["floor"]:
        phrases.append(f"floor {settings['floor']:g}")
    phrases.append(f"seed {result.seed}")
    return ", ".join(phrases)


def build_summary(result: Result) -> Summary:
    legend = "± is one standard error. 5% of runs exceed VaR 95, and CVaR 95 is their mean."
    notes = [
        f"{TABLE_REGRET_NOTE} {legend} Realised regret is the same as regret."
        if has_reward_table(result)
        else f"Regret is the expected reward lost against always playing the best arm; {legend} "
        "Realised regret uses the rewards actually drawn.",
        " ".join(
            theory.describe_missing_bounds(result.theory)
            + theory.describe_vacuous_bounds(result.theory)
        ),
        theory.describe_lai_robbins_rate(result.theory)
        if result.theory["lai_robbins"]["rate"]
        else "",
    ]
    tables = [_make_regret_table(result)]
    if _get_upper_bounds(result):
        tables.append(_make_bounds_table(result))
    tables.append(_make_pulls_table(result))
    return Summary(
        "Simulation",
        format_settings(result),
        _list_findings(result),
        tables,
        list(filter(None, notes)),
    )


def _list_findings(result: Result) -> list[str]:
    best_label, *other_labels = result.ranking
    best = result[best_label]
    finding = f"{best_label} has a mean regret of {format_value(best.regret_mean)}"
    if other_labels:
        second_label = other_labels[0]
        second = result[second_label]
        margin = 2 * hypot(best.regret_se, second.regret_se)
        is_close = isnan(margin) or second.regret_mean - best.regret_mean <= margin
        verdict = "too close to call against" if is_close else "clearly ahead of"
        finding += f": the lowest, {verdict} {second_label} at {format_value(second.regret_mean)}"
    findings = [f"{finding}."]
    has_random_arms = isinstance(result.settings["arms"], str) and not has_reward_table(result)
    if not has_random_arms:  # those have no identity across runs
        arm = result.get_summary(best_label)["most_played"]
        share = best.pulls.mean(axis=0).max() / result.settings["horizon"]
        findings.append(f"Its most played arm is {arm}, with {share:.1%} of the plays.")
    return findings


def _make_regret_table(result: Result) -> Table:
    rows = [
        [
            summary["policy"],
            format_with_error(summary["regret_mean"], summary["regret_se"]),
            summary["regret_quantiles"]["0.5"],
            summary["regret_var95"],
            summary["regret_cvar95"],
            format_with_error(summary["realised_regret_mean"], summary["realised_regret_se"]),
            format_value(summary["simple_regret_mean"], 2),
            f"{summary['best_share']:.1%}",
        ]
        for summary in map(result.get_summary, result.ranking)
    ]
    header = ["Policy", "Mean", "Median", "VaR 95", "CVaR 95", "Realised", "Simple", "Best arm"]
    return Table("Regret, best policy first", header, rows)


def _get_upper_bounds(result: Result) -> dict[str, dict[str, Any]]:
    """Return the bounds of each policy that has an upper bound, lowest mean regret first."""
    bounds = result.theory["policies"]
    return {
        label: bounds[label] for label in result.ranking if bounds[label]["upper_bound"] is not None
    }


def _make_bounds_table(result: Result) -> Table:
    rows = [
        [
            label,
            bounds["theorem"],
            result[label].regret_mean,
            bounds["upper_bound"],
            bounds["gap_free_bound"],
        ]
        for label, bounds in _get_upper_bounds(result).items()
    ]
    header = ["Policy", "Theorem", "Mean", "Bound", "Gap-free bound"]
    return Table("Upper bounds on mean regret", header, rows, label_column_count=2)


def _find_most_played_arms(result: Result) -> tuple[list[int], NDArray[np.float64]]:
    """Return the most played arms, and the mean pulls by policy and arm."""
    pulls = np.array([outcome.pulls.mean(axis=0) for outcome in result.values()])
    return np.argsort(-pulls.sum(axis=0), kind="stable")[:_MAX_ARMS_SHOWN].tolist(), pulls


def _make_pulls_table(result: Result) -> Table:
    arms, pulls = _find_most_played_arms(result)
    names, means = result.settings["names"], result.settings["means"]
    rows = [[names[arm], means[arm] if means else None, *pulls[:, arm].round(1)] for arm in arms]
    if len(arms) < len(names):
        other_pulls = np.delete(pulls, arms, axis=1).sum(axis=1)
        rows.append([f"({len(names) - len(arms):,} more)", None, *other_pulls.round(1)])
    return Table("Mean pulls per arm", ["Arm", "Mean reward", *result], rows)


def _format_round_axis(result: Result, ax: Axes) -> None:
    horizon = result.settings["horizon"]
    ax.set(xlabel="Round", xlim=(int(horizon >= _MIN_LOG_AXIS_HORIZON), horizon))
    format_axis(ax, "x", log=horizon >= _MIN_LOG_AXIS_HORIZON)


def plot_regret(result: Result, ax: Axes) -> None:
    """Lines show mean regret so far. The darker band holds the middle half of the runs, and the
    lighter one 90% of them. A line that flattens has found the best arm."""
    lines = []
    for outcome in result.values():
        curves = outcome.curves
        lines += ax.plot(curves.rounds, curves.regret, linewidth=1.8)
        for levels, alpha in (((0.05, 0.95), 0.1), ((0.25, 0.75), 0.18)):
            low, high = (curves.regret_quantiles[QUANTILES.index(level)] for level in levels)
            ax.fill_between(
                curves.rounds, low, high, color=lines[-1].get_color(), alpha=alpha, linewidth=0
            )
    _format_round_axis(result, ax)
    ax.set(title="Regret over time", ylabel="Regret")
    if ax.dataLim.ymin >= 0:
        ax.set(ylim=(0, None))
    format_axis(ax, "y")
    # The axis limits are already fixed, so a large bound cannot compress the curves.
    rate, rounds = result.theory["lai_robbins"]["rate"], curves.rounds
    if rate and result.theory["lai_robbins"]["regret"] < ax.get_ylim()[1]:
        lines += ax.plot(
            rounds, rate * np.log(rounds), linestyle=":", **theory.REFERENCE_LINE_STYLE
        )
    add_legend(ax, lines, [*result, theory.LAI_ROBBINS_LABEL][: len(lines)])


def plot_table_regret(result: Result, ax: Axes) -> None:
    """Lines show mean regret so far, against the single arm that is best over all the rounds. They
    fall while a policy does better than that arm. The darker band holds the middle half of the
    runs, and the lighter one 90% of them."""
    plot_regret(result, ax)
    ax.axhline(0, zorder=1, **theory.REFERENCE_LINE_STYLE)
    ax.set(ylabel="Regret against the best single arm")


def plot_bounds(result: Result, ax: Axes) -> None:
    """Final mean regret beside each policy's proved upper bound, on a logarithmic scale. The
    Lai-Robbins line is an asymptotic rate, not a floor: good policies stay below it for long."""
    names, bounds = result.ranking, result.theory
    means = [result[name].regret_mean for name in names]
    upper_bounds = np.array([bounds["policies"][name]["upper_bound"] for name in names], float)
    positions = np.arange(len(names))
    ax.hlines(positions, means, upper_bounds, color="#bbbbbb")
    legend_handles = {"Measured": ax.plot(means, positions, "o")[0]}
    if _get_upper_bounds(result):
        (legend_handles["Upper bound"],) = ax.plot(upper_bounds, positions, "<")
    for name, style, value in (
        (theory.LAI_ROBBINS_LABEL, ":", bounds["lai_robbins"]["regret"]),
        ("Always the worst arm", "-", bounds["largest_regret"]),
    ):
        if value:
            legend_handles[name] = ax.axvline(value, linestyle=style, **theory.REFERENCE_LINE_STYLE)
    ax.set_yticks(positions, [format_label(name, 24) for name in names])
    ax.set(title="Regret beside theory", xlabel="Mean regret", ylim=(len(names) - 0.5, -0.5))
    ax.grid(visible=False, axis="y")
    format_axis(ax, "x", log=min(means) > 0)
    add_legend(ax, list(legend_handles.values()), list(legend_handles))


def plot_distribution(result: Result, ax: Axes) -> None:
    """The share of runs whose final regret exceeds each value. Further left is better, and a
    long foot to the right means rare but costly failures."""
    lines = []
    for outcome in result.values():
        run_count, regrets = len(outcome.regret), np.sort(outcome.regret)
        # Draw each of the worst runs, and a sample of the others.
        ranks = np.concatenate(
            [np.linspace(0, run_count - 1, 300), run_count - np.geomspace(1, run_count, 200)]
        )
        indices = np.unique(ranks.round().astype(int))
        lines += ax.step(
            regrets[indices], 100 * (1 - indices / run_count), where="pre", linewidth=1.8
        )
    ax.set(
        title="Distribution of final regret",
        xlabel="Final regret",
        ylabel="Runs at or above it (%)",
    )
    if ax.dataLim.xmin >= 0:
        ax.set(xlim=(0, None))
    format_axis(ax, "x")
    format_axis(ax, "y", log=True)
    add_legend(ax, lines, list(result))


def plot_pulls(result: Result, ax: Axes) -> None:
    """Where each policy spent its plays, on average, with the most played arms first."""
    arms, pulls = _find_most_played_arms(result)
    names = result.settings["names"]
    positions, height = np.arange(len(arms)), 0.8 / len(result)
    bars = [
        ax.barh(
            positions - 0.4 + (policy_index + 0.5) * height,
            row[arms],
            height,
            hatch="//" * (policy_index // 7),  # the colours repeat after seven policies
        )
        for policy_index, row in enumerate(pulls)
    ]
    ax.set_yticks(positions, [format_label(names[arm], 24) for arm in arms])
    ax.set(title="Pulls per arm", xlabel="Mean pulls", ylabel="Arm", ylim=(len(arms) - 0.5, -0.5))
    ax.grid(visible=False, axis="y")
    format_axis(ax, "x")
    add_legend(ax, bars, list(result))


def plot_best_share(result: Result, ax: Axes) -> None:
    """The share of all plays so far that went to a best arm."""
    lines = []
    for outcome in result.values():
        lines += ax.plot(outcome.curves.rounds, 100 * outcome.curves.best_share, linewidth=1.8)
    _format_round_axis(result, ax)
    ax.set(title="Plays of the best arm", ylabel="Share of plays (%)", ylim=(0, 101))
    add_legend(ax, lines, list(result))


def plot_table_best_share(result: Result, ax: Axes) -> None:
    """The share of all plays so far that went to the single arm that is best over all the rounds.
    A low share is no loss while another arm is doing better."""
    plot_best_share(result, ax)


def _select_plots(result: Result) -> dict[str, Callable[[Result, Axes], None]]:
    plots: dict[str, Callable[[Result, Axes], None]] = {
        "regret": plot_regret,
        "distribution": plot_distribution,
        "pulls": plot_pulls,
        "best-share": plot_best_share,
    }
    if has_reward_table(result):
        plots |= {"regret": plot_table_regret, "best-share": plot_table_best_share}
    if _get_upper_bounds(result) or result.theory["lai_robbins"]["rate"]:
        plots["bounds"] = plot_bounds
    return plots


PLOTS = _select_plots
