"""Exhibits on indices that use the variance of the rewards."""

import numpy as np

from optimist.studies.exhibits.exhibit import Exhibit, Panel, Series, make_regret_series
from optimist.studies.exhibits.runner import TEN_LOW_ARMS, GalleryRunner

_AUER_PROBLEMS = frozendict(
    {
        ".9, .6": [0.9, 0.6],
        ".9, .8": [0.9, 0.8],
        ".55, .45": [0.55, 0.45],
        ".9 and\nnine .6": [0.9] + [0.6] * 9,
        ".9 and\n.8, .7, .6\nthrice": [0.9] + [0.8, 0.7, 0.6] * 3,
        ".9 and\nnine .8": [0.9] + [0.8] * 9,
        ".55 and\nnine .45": [0.55] + [0.45] * 9,
    }
)
"""The Bernoulli means of Auer, Cesa-Bianchi and Fischer 2002, by tick label."""


def build_low_variance_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, specs = 90_000, ["ucb", "ucb-v", "kl-ucb"]
    problems = {"Ten arms, 0.01 to 0.1": TEN_LOW_ARMS, "Arms 0.55 and 0.45": [0.55, 0.45]}
    results = [runner.run_simulation(means, specs, horizon) for means in problems.values()]
    low_variance_regret, high_variance_regret = (
        {spec: outcome.regret_mean for spec, outcome in result.items()} for result in results
    )
    ucb_curves, ucb_v_curves = results[0]["ucb"].curves, results[0]["ucb-v"].curves
    crossover_round = ucb_curves.rounds[ucb_v_curves.regret >= ucb_curves.regret].max()
    return Exhibit(
        title="UCB-V and KL-UCB",
        verdict="holds in part",
        claim="Bounds that use the variance, or the KL divergence, are tighter than Hoeffding's, "
        "and so lower the regret (slides 45-46).",
        finding=f"On arms of low variance they do: in {horizon:,} rounds ucb loses "
        f"{low_variance_regret['ucb']:,.0f}, UCB-V {low_variance_regret['ucb-v']:,.0f} and KL-UCB "
        f"{low_variance_regret['kl-ucb']:,.0f}. But besides the variance term that the slide "
        "shows, UCB-V pays a multiple of ln n for every bad arm. So it trails until about round "
        f"{crossover_round:,}, and on arms of high variance it stays behind: "
        f"{high_variance_regret['ucb-v']:,.0f} against {high_variance_regret['ucb']:,.0f}. There "
        f"KL-UCB is level, at {high_variance_regret['kl-ucb']:,.0f}.",
        panels=[
            Panel(title, "Round", "Mean regret", make_regret_series(result))
            for title, result in zip(problems, results, strict=True)
        ],
        shown=low_variance_regret["kl-ucb"] < low_variance_regret["ucb-v"]
        and low_variance_regret["ucb-v"] < low_variance_regret["ucb"]
        and high_variance_regret["ucb-v"] > high_variance_regret["ucb"],
    )


def build_tuned_exhibit(runner: GalleryRunner) -> Exhibit:
    horizon, specs = 100_000, ["ucb1", "ucb1-tuned"]
    results = [runner.run_simulation(means, specs, horizon) for means in _AUER_PROBLEMS.values()]
    regret = np.array([[result[spec].regret_mean for result in results] for spec in specs])
    ratios = regret[0] / regret[1]
    series = [
        Series(spec, list(_AUER_PROBLEMS), row, "bars")
        for spec, row in zip(specs, regret, strict=True)
    ]
    return Exhibit(
        title="UCB1-Tuned against UCB1",
        verdict="holds",
        claim="UCB1-Tuned outperforms UCB1 (the article).",
        finding="On the seven Bernoulli problems of Auer, Cesa-Bianchi and Fischer (2002), UCB1 "
        f"loses {ratios.min():.1f} to {ratios.max():.1f} times as much. Most of that is not the "
        "variance estimate: even at its cap of 1/4, the tuned bonus is UCB1's divided by √8. The "
        "price is that no bound on its regret is proved.",
        panels=[Panel(f"After {horizon:,} rounds", "Means of the arms", "Mean regret", series)],
        shown=bool(ratios.min() > 1),
    )
