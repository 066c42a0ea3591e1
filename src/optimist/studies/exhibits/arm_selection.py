"""Exhibits on arm selection: by the optimistic index during a run, and by the mean at its end."""

import numpy as np

from optimist.environments.arms.families import Bernoulli
from optimist.maths import arm_stats, keys
from optimist.maths.arm_stats import PULLS
from optimist.policies.algorithm import Round
from optimist.policies.catalogue import resolve_policy
from optimist.policies.problem_spec import ProblemSpec
from optimist.policies.recommendation import recommend_arm
from optimist.simulation.engines.kernel_io import derive_reward_key
from optimist.studies.exhibits.exhibit import Exhibit, Panel, Series
from optimist.studies.exhibits.runner import GalleryRunner
from optimist.studies.identify import identify


def _make_index_series(
    names: list[str], statistics: list[list[float]], scores: list[float]
) -> list[Series]:
    """Return stacked bars that split each arm's index into its mean and its bonus."""
    means = np.array([arm_stats.get_mean(arm_statistics) for arm_statistics in statistics])
    labels = [
        f"{name}\n({arm_statistics[PULLS]:.0f})"
        for name, arm_statistics in zip(names, statistics, strict=True)
    ]
    return [
        Series("mean", labels, means, "stack"),
        Series("bonus", labels, scores - means, "stack"),
    ]


def build_optimism_exhibit(runner: GalleryRunner) -> Exhibit:
    means, plotted_rounds = [0.7, 0.55, 0.4], (6, 30, 200, 2000)
    bound_policy = resolve_policy("ucb").bind(ProblemSpec(3, None, 0, 1))
    statistics = [arm_stats.create_empty() for _ in means]
    choice_stream_key = keys.derive_stream_key(runner.seed, 0, keys.CHOICES)
    reward_stream_key = keys.derive_stream_key(runner.seed, 0, keys.REWARDS)
    panels = []
    for t in range(plotted_rounds[-1] + 1):
        round = Round(t, 0, 0.0, keys.branch(choice_stream_key, t))
        arm, scores = bound_policy.select_from_totals(statistics, round)
        if t in plotted_rounds:
            series = _make_index_series(list("ABC"), statistics, scores)
            series.append(Series("true mean", series[0].x, means, "marks"))
            panels.append(Panel(f"t = {t:,}", "Arm (pulls)", "Index", series))
            pulls = [int(arm_statistics[PULLS]) for arm_statistics in statistics]
        pull_index = int(statistics[arm][PULLS])
        key = derive_reward_key(reward_stream_key, arm, pull_index)
        reward = Bernoulli.draw_reward(key, pull_index, means[arm], 0, np.zeros(0))
        arm_stats.add_reward(statistics[arm], reward)
    return Exhibit(
        title="Optimism in the face of uncertainty",
        verdict="holds",
        claim="Play the arm whose mean plus bonus is highest: either it is the best, or its bonus "
        "shrinks (slides 23-28).",
        finding="In one run of ucb the tallest bar is played next, which keeps the tops nearly "
        f"level: after {plotted_rounds[-1]:,} rounds they differ by "
        f"{max(scores) - min(scores):.3f} at most. A bad arm stays level through a large bonus, "
        f"that is, few pulls: A has {pulls[0]:,}, B {pulls[1]:,} and C {pulls[2]:,}.",
        panels=panels,
        shown=pulls[0] > sum(pulls[1:]),
    )


def build_three_machines_exhibit(runner: GalleryRunner) -> Exhibit:
    rewards_by_arm = [(8, 7, 12, 13, 11, 9), (8, 12), (5, 13)]
    statistics = [arm_stats.create_empty() for _ in rewards_by_arm]
    for arm_statistics, rewards in zip(statistics, rewards_by_arm, strict=True):
        for reward in rewards:
            arm_stats.add_reward(arm_statistics, reward)
    t = sum(map(len, rewards_by_arm))

    def compute_indices(scale: int) -> list[float]:
        compute_index = (
            resolve_policy(f"ucb1:scale={scale}").bind(ProblemSpec(3)).make_index_function()
        )
        return [
            compute_index(arm_stats.get_mean(arm_statistics), arm_statistics[PULLS], t)
            for arm_statistics in statistics
        ]

    printed_indices, scaled_indices = compute_indices(scale=1), compute_indices(scale=13 - 5)
    panels = [
        Panel(
            title,
            "Machine (pulls)",
            "UCB1 index",
            _make_index_series(list("123"), statistics, indices),
        )
        for title, indices in (
            ("As printed", printed_indices),
            ("Scaled to the rewards", scaled_indices),
        )
    ]
    next_machine = int(np.argmax(printed_indices)) + 1
    recommended_machine = recommend_arm(statistics) + 1
    return Exhibit(
        title="The three machines",
        verdict="holds in part",
        claim="After ten plays UCB1 scores three machines 10.876, 11.517 and 10.517, and in the "
        "last round one should play machine 1 (the article).",
        finding="The indices come out as "
        f"{', '.join(f'{index:.3f}' for index in printed_indices)}, so UCB1 plays machine "
        f"{next_machine} next. The last-round rule, highest mean and then most pulls, keeps "
        f"machine {recommended_machine}. But that bonus is meant for rewards in [0, 1], and these "
        "run from 5 to 13, so it is no confidence bound. Scaled by that range the indices are "
        f"{', '.join(f'{index:.1f}' for index in scaled_indices)}: ten plays have settled nothing.",
        panels=panels,
        shown=(next_machine, recommended_machine) == (2, 1),
    )


def build_last_round_exhibit(runner: GalleryRunner) -> Exhibit:
    means, horizon, run_multiplier = [0.55, 0.45], 600, 50
    specs = [f"ucb:rho={rho}" for rho in (0.5, 0.7, 1, 2)]
    result = runner.run_simulation(means, specs, horizon, run_multiplier)
    halving = identify(
        means, budget=horizon, runs=run_multiplier * runner.run_count, **runner.options
    )
    regret = {label: outcome.regret_mean for label, outcome in result.items()}
    regret["halving"] = float(halving.pulls.mean(axis=0) @ (max(means) - np.array(means)))
    error_percent = {
        label: 100 * float((outcome.simple_regret > 0).mean()) for label, outcome in result.items()
    }
    error_percent["halving"] = 100 * halving.error_rate
    tick_labels = [label.replace(":", "\n") for label in regret]
    panels = [
        Panel(title, "", ylabel, [Series("", tick_labels, list(metric.values()), "bars")])
        for title, ylabel, metric in (
            ("Every reward counts", "Mean regret", regret),
            ("Only the last counts", "Runs that keep a wrong arm (%)", error_percent),
        )
    ]
    best_label = min(regret, key=regret.__getitem__)
    return Exhibit(
        title="Cumulative against last-round reward",
        verdict="holds in part",
        claim="One may maximise the sum of the rewards or only the last, and UCB settles the "
        "choice (the article).",
        finding="The two objectives conflict, and UCB is built for the first. On arms 0.55 and "
        f"0.45 over {horizon:,} rounds, {best_label} has the lowest cumulative regret "
        f"({regret[best_label]:.1f}), but ends on the wrong arm in "
        f"{error_percent[best_label]:.1f}% of runs. Sequential halving, which on two arms is an "
        f"even split, loses {regret['halving']:.1f} and is wrong in "
        f"{error_percent['halving']:.1f}%. A larger rho moves UCB from the first objective toward "
        "the second.",
        panels=panels,
        shown=regret[best_label] < regret["halving"]
        and error_percent[best_label] > error_percent["halving"],
    )
