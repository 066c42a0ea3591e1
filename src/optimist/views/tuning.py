"""The report of `tune`."""

from collections.abc import Callable, Iterable
from math import hypot
from operator import itemgetter
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from optimist.policies.parameters import format_parameter
from optimist.report.drawing import add_legend, format_axis, format_label
from optimist.report.summary import Summary, Table, format_value, format_with_error
from optimist.studies.abandonment import compute_abandonment_threshold
from optimist.studies.tune import CandidateResult, Tuning, rank_candidates
from optimist.views.simulation import TABLE_REGRET_NOTE, format_settings, has_reward_table

type _MetricGetter = Callable[[CandidateResult], Iterable[float]]
"""Returns the value of a metric and its standard error."""

_MAX_ROWS_SHOWN, _MAX_LINES_SHOWN, _MAX_TIES_SHOWN = 40, 14, 5
_MIN_TAIL_RUNS = 10


def _format_parameters(parameters: dict[str, Any]) -> str:
    return ",".join(f"{name}={format_parameter(value)}" for name, value in parameters.items())


def build_summary(tuning: Tuning) -> Summary:
    objective, ranking = tuning.objective, rank_candidates(tuning.results)
    has_objective_column = objective.name not in ("mean", "var95", "cvar95")

    def make_row(candidate: CandidateResult) -> list[str | float | None]:
        abandoned_rate = candidate["abandoned_rate"]
        row = [
            _format_parameters(candidate["parameters"]),
            format_with_error(candidate["regret_mean"], candidate["regret_se"]),
            candidate["regret_median"],
            format_with_error(candidate["regret_var95"], candidate["regret_var95_se"]),
            format_with_error(candidate["regret_cvar95"], candidate["regret_cvar95_se"]),
            None if abandoned_rate is None else f"{abandoned_rate:.1%}",
        ]
        if has_objective_column:
            row.insert(1, format_with_error(candidate["objective"], candidate["objective_se"]))
        return row

    header = ["Parameters", "Mean", "Median", "VaR 95", "CVaR 95", "Abandoned"]
    if has_objective_column:
        header.insert(1, str(objective))
    rows = [make_row(candidate) for candidate in ranking[:_MAX_ROWS_SHOWN]]
    ranking_caption = f"Regret, best first by {objective}"
    if len(rows) < len(ranking):
        ranking_caption += f" ({len(rows)} of {len(ranking):,})"
    winner_caption = f"The winner on fresh runs (seed {tuning.winner['seed']})"
    tables = [
        Table(ranking_caption, header, rows),
        Table(winner_caption, header, [make_row(tuning.winner)]),
    ]
    threshold = compute_abandonment_threshold(len(tuning.sweep.settings["names"]))
    note = "± is one standard error. 5% of runs exceed VaR 95, and CVaR 95 is their mean. "
    if has_reward_table(tuning.sweep):
        note += f"{TABLE_REGRET_NOTE} The winner may not suit another table."
    else:
        note += (
            f"A run abandoned the best arm if it gave it under {100 * threshold:.2g}% of the plays."
        )
    return Summary(
        "Tuning", format_settings(tuning.sweep), _list_findings(tuning, ranking), tables, [note]
    )


def _list_findings(tuning: Tuning, ranking: list[CandidateResult]) -> list[str]:
    objective, winner, (best, *others) = tuning.objective, tuning.winner, ranking
    findings = [
        f"{tuning.policy} is best by {objective}, with "
        f"{format_with_error(winner['objective'], winner['objective_se'])} on fresh runs."
    ]
    tied_labels = [
        _format_parameters(candidate["parameters"])
        for candidate in others
        if candidate["objective"] - best["objective"]
        <= 2 * hypot(candidate["objective_se"], best["objective_se"])
    ]
    if len(tied_labels) > _MAX_TIES_SHOWN:
        tied_labels[_MAX_TIES_SHOWN:] = ["..."]
    if tied_labels:
        findings.append(f"Too close to call against it: {'; '.join(tied_labels)}.")
    best_by_median = min(ranking, key=itemgetter("regret_median"))
    if (best_by_median["abandoned_rate"] or 0) >= 0.01:
        findings.append(
            f"{_format_parameters(best_by_median['parameters'])} looks best in a typical run, with "
            f"a median of {format_value(best_by_median['regret_median'])}, but abandons the best "
            f"arm in {best_by_median['abandoned_rate']:.1%} of runs: its CVaR 95 is "
            f"{format_value(best_by_median['regret_cvar95'])}."
        )
    for name, best_value in tuning.best.items():
        values = {candidate["parameters"][name] for candidate in ranking}
        if len(values) > 2 and _are_numeric(values) and best_value in (min(values), max(values)):
            findings.append(f"The best {name} is at the edge of the values tried. Try beyond it.")
    tail_run_count = tuning.sweep.settings["runs"] * (1 - objective.level)
    if objective.level and tail_run_count < _MIN_TAIL_RUNS - 1e-9:
        findings.append(f"Fewer than {_MIN_TAIL_RUNS} runs lie in the tail. Use more runs.")
    return findings


def _are_numeric(values: Iterable[object]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _draw_metrics(tuning: Tuning, ax: Axes, metrics: dict[str, _MetricGetter]) -> None:
    """Plot `metrics` against the first parameter, with a line for each setting of the others."""
    x_parameter, *other_parameters = tuning.best
    x_values = list(
        dict.fromkeys(candidate["parameters"][x_parameter] for candidate in tuning.results)
    )
    is_numeric = _are_numeric(x_values)
    points_by_group: dict[str, list[tuple[float, CandidateResult]]] = {}
    for candidate in rank_candidates(tuning.results):
        parameters = candidate["parameters"]
        x = parameters[x_parameter] if is_numeric else x_values.index(parameters[x_parameter])
        group = _format_parameters({name: parameters[name] for name in other_parameters})
        points_by_group.setdefault(group, []).append((x, candidate))
    style: dict[str, Any] = {} if is_numeric else {"linestyle": "none"}
    lines = {}
    for group, points in list(points_by_group.items())[:_MAX_LINES_SHOWN]:
        for metric_name, get_metric in metrics.items():
            rows = sorted((x, *get_metric(candidate)) for x, candidate in points)
            positions, values, errors = np.array(rows, float).T
            lines[group or metric_name] = ax.errorbar(
                positions, values, errors, marker="o", markersize=4, capsize=3, **style
            )
    ax.set(xlabel=x_parameter)
    if is_numeric:
        format_axis(ax, "x", log=0 < 100 * min(x_values) <= max(x_values))
    else:
        ax.set_xticks(
            range(len(x_values)), [format_label(format_parameter(value), 16) for value in x_values]
        )
    if len(lines) > 1:
        add_legend(ax, list(lines.values()), list(lines))


def plot_sweep(tuning: Tuning, ax: Axes) -> None:
    """Regret for each candidate, with one standard error. Where the median lies far below the
    other figures, most runs go well and a few go very badly."""
    metrics: dict[str, _MetricGetter] = {
        str(tuning.objective): itemgetter("objective", "objective_se")
    }
    if len(tuning.best) == 1:
        metrics |= {
            "mean regret": itemgetter("regret_mean", "regret_se"),
            "VaR 95": itemgetter("regret_var95", "regret_var95_se"),
            "CVaR 95": itemgetter("regret_cvar95", "regret_cvar95_se"),
            "median": lambda candidate: (candidate["regret_median"], 0),
        }
    _draw_metrics(tuning, ax, metrics)
    ax.set(title="Regret by parameter", ylabel="Regret" if len(metrics) > 1 else tuning.objective)
    min_y, max_y = ax.dataLim.intervaly
    format_axis(ax, "y", log=0 < 100 * min_y < max_y)


def plot_abandoned(tuning: Tuning, ax: Axes) -> None:
    """The share of runs that all but stopped playing the best arm."""

    def get_abandoned_percent(candidate: CandidateResult) -> tuple[float, float]:
        return 100 * candidate["abandoned_rate"], 100 * candidate["abandoned_rate_se"]

    _draw_metrics(tuning, ax, {"abandoned": get_abandoned_percent})
    ax.set(title="Runs that abandon the best arm", ylabel="Runs (%)", ylim=(0, None))


def _get_plots(tuning: Tuning) -> dict[str, Callable[[Tuning, Axes], None]]:
    if tuning.winner["abandoned_rate"] is None:
        return {"sweep": plot_sweep}
    return {"sweep": plot_sweep, "abandoned": plot_abandoned}


PLOTS = _get_plots
