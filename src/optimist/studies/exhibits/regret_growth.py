"""Exhibits on how regret grows, and whether it stays under the published bounds."""

from dataclasses import replace
from math import log

import numpy as np

from optimist.studies.bounds import bounds
from optimist.studies.exhibits.exhibit import Exhibit, Panel, Series, Values, make_regret_series
from optimist.studies.exhibits.runner import GalleryRunner
from optimist.studies.worst_case import make_means_with_gap, worst_case


def build_logarithmic_exhibit(runner: GalleryRunner) -> Exhibit:
    gaps, horizon = np.array([0.4, 0.2, 0.1, 0.05]), 10**8
    curves, slopes = [], []
    for gap in gaps:
        result = runner.run_simulation(make_means_with_gap(gap, 2), "ucb", horizon)
        (curve,) = make_regret_series(result, first_round=10)
        curves.append(replace(curve, label=f"gap {gap}"))
        regret_at_tenth = np.interp(horizon / 10, np.asarray(curve.x), curve.y)
        slopes.append((curve.y[-1] - regret_at_tenth) / log(10))
    slope_series = [
        Series("measured", gaps, slopes),
        Series("1 / (2 gap)", gaps, 0.5 / gaps, "guide"),
    ]
    return Exhibit(
        title="Logarithmic regret",
        verdict="holds",
        claim="Regret grows as ln n, and faster as the gap shrinks (slide 32).",
        finding="Against a logarithmic axis the regret of ucb on two arms becomes a straight line. "
        f"Over the last nine tenths of {horizon:,} rounds it adds {slopes[0]:.1f} for each unit of "
        f"ln n at a gap of {gaps[0]}, and {slopes[-1]:.1f} at {gaps[-1]}. A close arm costs less "
        "per pull, but needs about 1 / gap² pulls to be ruled out.",
        panels=[
            Panel("Regret over time", "Round", "Mean regret", curves, "x"),
            Panel("Slope of each line", "Gap", "Regret per unit of ln n", slope_series),
        ],
        shown=bool(np.allclose(slopes, 0.5 / gaps, rtol=0.5)),
    )


def build_worst_gap_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, specs = 64_000, ["ucb1", "ucb", "moss"]
    results = worst_case(specs, horizon, runner.run_count, **runner.options).results

    def make_series(points_key: str, x_key: str) -> list[Series]:
        series = []
        for result in results:
            points = [(point[x_key], point["regret_mean"]) for point in result[points_key]]
            series.append(Series(result["policy"], *np.array(points).T))
        return series

    growth_series = make_series("growth", "horizon")
    horizons = np.asarray(growth_series[0].x)
    growth_series.append(Series("√n", horizons, np.sqrt(horizons), "guide"))
    ucb1, _, moss = results
    return Exhibit(
        title="The worst case",
        verdict="holds in part",
        claim="A tiny gap costs little and a large one is soon found, so regret is worst at a gap "
        "of 1/√n, where it is about √n (slides 35-36).",
        finding="There is such a peak, but for UCB the slide drops a factor √(ln n) from both. At "
        f"n = {horizon:,} the worst gap for ucb1 is {ucb1['gap'] * horizon**0.5:.1f}/√n, and its "
        f"regret grows as n^{ucb1['exponent']:.2f}. MOSS removes that factor, and grows as "
        f"n^{moss['exponent']:.2f}.",
        panels=[
            Panel(f"n = {horizon:,}", "Gap", "Mean regret", make_series("search", "gap"), "x"),
            Panel("At the worst gap", "Horizon n", "Mean regret", growth_series, "xy"),
        ],
        shown=all(0.4 < result["exponent"] < 0.65 for result in results)
        and ucb1["gap"] > 2 / horizon**0.5,
    )


def _make_bound_series(
    x: Values, measured: Values, printed: Values, corrected: Values
) -> list[Series]:
    return [
        Series("measured", x, measured),
        Series("printed bound", x, printed, "guide"),
        Series("corrected bound", x, corrected, "guide"),
    ]


def build_printed_bounds_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, rhos = 20_000, np.array([1.5, 2, 3, 5, 8, 12, 20])
    specs = [f"ucb:rho={rho:g}" for rho in rhos]
    outcomes = runner.run_simulation([1, 0], specs, horizon).values()
    regret = [outcome.regret_mean for outcome in outcomes]
    printed_regret = 4 * rhos * log(horizon) + 1.5 + 1 / (2 * (rhos - 1))
    corrected_regret = [result["upper_bound"] for result in bounds([1, 0], specs, horizon).results]
    regret_series = _make_bound_series(rhos, regret, printed_regret, corrected_regret)

    spec, gaps = "ucb:delta=1/n^2", np.array([0.1, 0.2, 0.35, 0.5])
    suboptimal_pulls = [
        runner.run_simulation(make_means_with_gap(gap, 2), spec, horizon)[spec].pulls[:, 1]
        for gap in gaps
    ]
    max_pulls = np.array([pulls.max() for pulls in suboptimal_pulls])
    leading_term = log(horizon) / gaps**2
    printed_pulls, corrected_pulls = leading_term + 1, 4 * leading_term + 1
    violation_rate = float((suboptimal_pulls[-1] > printed_pulls[-1]).mean())
    pull_series = _make_bound_series(gaps, max_pulls, printed_pulls, corrected_pulls)

    return Exhibit(
        title="The printed bounds",
        verdict="fails as printed",
        claim="The regret of ucb is at most about 4 rho ln n / gap (slide 31). With delta = 1/n², "
        "a bad arm almost never gets more than ln n / gap² + 1 pulls (slide 40).",
        finding="The first belongs to an index with rho under the root. For this one the bound "
        f"needs 2 rho²: at rho = {rhos[-1]:g} the regret is {regret[-1]:,.0f}, against a printed "
        f"{printed_regret[-1]:,.0f}. The second loses a factor of 4: at a gap of {gaps[-1]}, "
        f"{violation_rate:.0%} of runs exceed it, where it allows {2 / horizon:.2%}. The corrected "
        "forms hold.",
        panels=[
            Panel("Arms 1 and 0", "rho", "Mean regret", regret_series, "y"),
            Panel("Two arms", "Gap", "Most pulls of the bad arm", pull_series, "y"),
        ],
        shown=bool(
            printed_regret[-1] < regret[-1] < corrected_regret[-1]
            and violation_rate > 0.05
            and all(max_pulls <= corrected_pulls)
        ),
    )
