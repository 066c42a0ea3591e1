"""Exhibits on UCB's exploration parameters, delta and rho."""

from math import sqrt

import numpy as np

from optimist.maths.divergence import bernoulli_kl
from optimist.studies.abandonment import estimate_abandoned_rate
from optimist.studies.exhibits.exhibit import Exhibit, Panel, Series, make_regret_series
from optimist.studies.exhibits.runner import TEN_LOW_ARMS, GalleryRunner
from optimist.studies.tune import tune


def build_known_horizon_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, specs = 2000, ["ucb:delta=1/t", "ucb:delta=1/n"]
    result = runner.run_simulation([0.6, 0.45], specs, horizon, run_multiplier=500)
    inverse_probabilities = np.geomspace(2, 25 * runner.run_count, 20).round()
    levels = 1 - 1 / inverse_probabilities
    tail_series = [
        Series(spec, inverse_probabilities, np.quantile(result[spec].regret, levels), "line")
        for spec in specs
    ]
    anytime_mean, known_horizon_mean = (result[spec].regret_mean for spec in specs)
    anytime_tail, known_horizon_tail = (series.y[-1] for series in tail_series)
    return Exhibit(
        title="Anytime against a known horizon",
        verdict="holds",
        claim="delta = 1/t and delta = 1/n give the same regret in expectation, but not the same "
        "value-at-risk (slides 42-43).",
        finding=f"On arms 0.6 and 0.45 the mean regrets after {horizon:,} rounds are "
        f"{anytime_mean:.1f} and {known_horizon_mean:.1f}. The tails differ: one run in "
        f"{inverse_probabilities[-1]:,.0f} exceeds {anytime_tail:.0f} with the anytime form, and "
        f"{known_horizon_tail:.0f} with the known horizon. The anytime bonus is small at first, so "
        "an unlucky start can leave the best arm unplayed for a long time.",
        panels=[
            Panel("In the mean", "Round", "Mean regret", make_regret_series(result)),
            Panel("In the tail", "One run in …", "Value-at-risk", tail_series, "x"),
        ],
        shown=abs(anytime_mean / known_horizon_mean - 1) < 0.1
        and bool(anytime_tail > known_horizon_tail),
    )


def compute_critical_rho(best_mean: float, other_mean: float) -> float:
    """Return the rho below which UCB with delta = 1/n has polynomial regret on two arms.

    The best arm is abandoned if its sample mean lies x below `other_mean` after rho^2 ln n / 2x^2
    pulls, which has probability n^(-rho^2 kl / 2x^2). Logarithmic regret needs that probability to
    be below 1/n for every x.
    """
    return max(
        sqrt(2 * x * x / bernoulli_kl(other_mean - x, best_mean))
        for x in np.linspace(0, other_mean, 500)[1:]
    )


def build_polynomial_exhibit(runner: GalleryRunner) -> Exhibit:
    means, horizons, rhos = [0.9, 0.8], [500, 2000, 8000, 32_000], [0.2, 0.4, 0.6, 0.7, 1]
    specs = [f"ucb:delta=1/n,rho={rho}" for rho in rhos]
    results = [
        runner.run_simulation(means, specs, horizon, run_multiplier=20) for horizon in horizons
    ]
    regret_series = [
        Series(f"rho {rho}", horizons, [result[spec].regret_mean for result in results])
        for rho, spec in zip(rhos, specs, strict=True)
    ]
    # A run that abandons the best arm has regret proportional to n, so the exponent is fitted to n
    # times the abandoned rate. In the mean regret, the logarithmic term hides it until n is huge.
    best_arm_mask = np.array([[True, False]])
    first_rates, last_rates = (
        np.array(
            [
                estimate_abandoned_rate(result[spec].pulls, best_arm_mask).value or np.nan
                for spec in specs
            ]
        )
        for result in (results[0], results[-1])
    )
    exponents = 1 + np.log(last_rates / first_rates) / np.log(horizons[-1] / horizons[0])
    critical_rho, rho_grid = compute_critical_rho(*means), np.linspace(rhos[0], rhos[-1], 81)
    exponent_series = [
        Series("measured", rhos, exponents),
        Series("as n grows", rho_grid, np.maximum(0, 1 - (rho_grid / critical_rho) ** 2), "guide"),
    ]
    return Exhibit(
        title="From polynomial to logarithmic regret",
        verdict="fails as printed",
        claim="With delta = 1/n, regret is polynomial in n for rho below 0.5, and logarithmic "
        "above (slide 44).",
        finding="The transition is real, but 0.5 is the threshold for alpha = rho²/2, in "
        "m + √(alpha ln n / N). For the printed index it depends on the arms, and nears 1 for "
        f"close ones. On 0.9 and 0.8 it lies at {critical_rho:.2f}. The polynomial part comes from "
        f"runs that abandon the best arm: it grows as n^{exponents[0]:.2f} at rho = {rhos[0]}, and "
        f"still as n^{exponents[2]:.2f} at rho = {rhos[2]}.",
        panels=[
            Panel("Arms 0.9 and 0.8", "Horizon n", "Mean regret", regret_series, "xy"),
            Panel("Regret from abandoning the best arm", "rho", "Power of n", exponent_series),
        ],
        shown=bool(exponents[0] > exponents[2] > 0.1),
    )


def build_small_rho_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, rhos = 10_000, [0.1, 0.2, 0.35, 0.5, 0.7, 1]
    low_rate_tuning, high_rate_tuning = (
        tune(means, "ucb:delta=1/n", {"rho": rhos}, horizon, 4 * runner.run_count, **runner.options)
        for means in (TEN_LOW_ARMS, [0.9, 0.8])
    )
    metric_keys = {"mean": "regret_mean", "median": "regret_median", "VaR 95": "regret_var95"}
    panels = [
        Panel(
            title,
            "rho",
            "Regret",
            [
                Series(label, rhos, [candidate[key] for candidate in tuning.results])
                for label, key in metric_keys.items()
            ],
        )
        for title, tuning in (
            ("Ten arms, 0.01 to 0.1", low_rate_tuning),
            ("Arms 0.9 and 0.8", high_rate_tuning),
        )
    ]
    small_rho_result = high_rate_tuning.results[rhos.index(0.2)]
    return Exhibit(
        title="When rho = 0.2 wins, and what it risks",
        verdict="holds in part",
        claim="In practice rho = 0.2 is often the best choice (slide 44).",
        finding="On rare rewards, whose variance is far below what Hoeffding's bound allows for, "
        f"the best here is {low_rate_tuning.best['rho']:g}. On 0.9 and 0.8, rho = 0.2 looks superb "
        f"in a typical run, with a median regret of {small_rho_result['regret_median']:.1f}. But "
        f"it abandons the best arm in {small_rho_result['abandoned_rate']:.0%} of runs, and its "
        f"VaR 95 is {small_rho_result['regret_var95']:,.1f} of a possible {horizon / 10:,.0f}. "
        f"The best there is {high_rate_tuning.best['rho']:g}.",
        panels=panels,
        shown=low_rate_tuning.best["rho"] == 0.2
        and small_rho_result["regret_var95"] > 0.99 * horizon / 10,
    )
