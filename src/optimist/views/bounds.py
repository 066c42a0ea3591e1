"""The report of `bounds`."""

from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from optimist.report.drawing import add_legend, format_axis
from optimist.report.summary import Summary, Table, format_value
from optimist.studies.bounds import Bounds
from optimist.views import theory

_MAX_ARMS_SHOWN = 12


class _Curve(NamedTuple):
    label: str
    values: list[float | None]
    """None at a horizon where the bound does not apply."""
    style: dict[str, Any]


def build_summary(bounds: Bounds) -> Summary:
    rows = [
        [result["policy"], result["theorem"], result["upper_bound"], result["gap_free_bound"]]
        for result in bounds.results
    ]
    header = ["Policy", "Theorem", "Bound", "Gap-free bound"]
    tables = [Table("Expected regret is at most", header, rows, label_column_count=2)]
    bounded_results = [result for result in bounds.results if result["upper_bound"] is not None]
    if bounded_results:
        tables.append(_make_pulls_table(bounds, bounded_results))
    findings = [
        *theory.describe_missing_bounds(bounds.theory),
        theory.describe_lai_robbins_rate(bounds.theory),
        _describe_minimax_bound(bounds.theory["minimax"]),
    ]
    subtitle = f"{bounds.problem_spec.arm_count:,} arms, {bounds.horizon:,} rounds"
    if bounds.problem_spec.minimize:
        subtitle += ", lower is better"
    return Summary(
        "Bounds", subtitle, findings, tables, theory.describe_vacuous_bounds(bounds.theory)
    )


def _describe_minimax_bound(minimax: dict[str, Any]) -> str:
    if minimax["reason"]:
        return f"No minimax bound: {minimax['reason']}."
    return (
        f"Every policy has a regret of at least {format_value(minimax['regret'])} on some problem "
        "with this many arms and rounds (the minimax bound), though not necessarily on this one."
    )


def _make_pulls_table(bounds: Bounds, bounded_results: list[dict[str, Any]]) -> Table:
    """Tabulate the arms with the largest `pulls_bound`, which are the closest to the best arm."""
    pull_bounds = bounded_results[0]["pulls_bound"]
    suboptimal_arms = [arm for arm, bound in enumerate(pull_bounds) if bound is not None]
    arms = sorted(suboptimal_arms, key=pull_bounds.__getitem__, reverse=True)[:_MAX_ARMS_SHOWN]
    caption = "Expected pulls of an arm that is not best are at most"
    if len(arms) < len(suboptimal_arms):
        caption += f" ({len(arms)} of {len(suboptimal_arms):,} arms)"
    rows = [
        [result["policy"], *(result["pulls_bound"][arm] for arm in arms)]
        for result in bounded_results
    ]
    return Table(caption, ["Policy", *(f"Arm {bounds.problem.names[arm]}" for arm in arms)], rows)


def plot_bounds(bounds: Bounds, ax: Axes) -> None:
    """Each upper bound on expected regret, for horizons up to this one. A bound says something
    only where it lies below the cost of always playing the worst arm."""
    horizons = np.unique(np.geomspace(min(10, bounds.horizon), bounds.horizon, 16).round())
    points = [bounds.compute_theory(int(horizon)) for horizon in horizons]
    curves = [
        _Curve(
            label, [point["policies"][label]["upper_bound"] for point in points], {"marker": "."}
        )
        for label in bounds.policies
    ]
    for label, linestyle, values in (
        ("Always the worst arm", "-", [point["largest_regret"] for point in points]),
        (theory.LAI_ROBBINS_LABEL, ":", [point["lai_robbins"]["regret"] for point in points]),
        ("Minimax (on some problem)", "--", [point["minimax"]["regret"] for point in points]),
    ):
        curves.append(
            _Curve(label, values, {**theory.REFERENCE_LINE_STYLE, "linestyle": linestyle})
        )
    curves = [curve for curve in curves if any(curve.values)]
    lines = [ax.plot(horizons, np.array(curve.values, float), **curve.style)[0] for curve in curves]
    ax.set(title="Bounds on regret", xlabel="Horizon", ylabel="Expected regret")
    if lines:
        format_axis(ax, "x", log=True)
        format_axis(ax, "y", log=True)
        add_legend(ax, lines, [curve.label for curve in curves])
    else:
        ax.text(0.5, 0.5, "No theorem applies", ha="center", transform=ax.transAxes)


PLOTS = frozendict(bounds=plot_bounds)
