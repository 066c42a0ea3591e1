"""The report of `replay`."""

from collections.abc import Callable

lazy from matplotlib.axes import Axes

from optimist.offline.estimators import Estimate
from optimist.offline.replay import Replay
from optimist.report.drawing import add_legend, format_axis
from optimist.report.summary import Summary, Table, format_value
from optimist.views.advice import PlottedInterval, draw_intervals, format_count, set_row_labels

_MAX_TABLE_ARMS = 12
_METHOD_EXPLANATIONS = frozendict(
    exact="Exact replay: each round, a policy gets the reward in the column of its arm.",
    rejection="Rejection replay: a learning policy uses only the rows that match its choice, so "
    "it is evaluated on fewer rounds than the log has, with less time to learn.",
    weighted="Weighted replay: a learning policy draws from its arm's rows, subsampled by their "
    "propensities, until an arm has none left. This assumes that rewards do not change with time.",
)


def build_summary(result: Replay) -> Summary:
    subtitle_parts = [f"{len(result.table_summary.arms):,} arms", f"{result.logged.rounds:,} rows"]
    notes = [*result.notes, result.table_summary.description]
    if result.runs:
        subtitle_parts += [format_count(result.runs, "run"), f"seed {result.seed}"]
        notes.append(_METHOD_EXPLANATIONS[result.method])
    if result.minimize:
        subtitle_parts.append("lower is better")
    notes.append(
        f"Each interval has {100 * result.confidence:g}% confidence, for data like these. ESS is "
        "the effective sample size. A fixed policy's value is its self-normalised estimate (SNIPS)."
    )
    tables = [_build_value_table(result), _build_share_table(result)]
    return Summary("Replay", ", ".join(subtitle_parts), _list_findings(result), tables, notes)


def _rank_estimates(result: Replay) -> list[Estimate]:
    return sorted(result.values(), key=lambda estimate: estimate.value, reverse=not result.minimize)


def _get_baseline_name(result: Replay) -> str:
    return "all cells" if result.table_summary.shape == "wide" else "the log"


def _list_findings(result: Replay) -> list[str]:
    best, logged = _rank_estimates(result)[0], result.logged
    verdict = "too close to call"
    if best.lower > logged.upper or best.upper < logged.lower:
        is_better = (best.value > logged.value) != result.minimize
        verdict = "clearly better" if is_better else "clearly worse"
    best_arm = result.table_summary.find_best_arm(result.minimize)
    return [
        f"{best.policy} would have earned {format_value(best.value)} a round "
        f"({format_value(best.lower)} to {format_value(best.upper)}), against "
        f"{format_value(logged.value)} for {_get_baseline_name(result)}: {verdict}.",
        f"In hindsight, the best single arm was {best_arm}, at "
        f"{format_value(result.table_summary.arms[best_arm].mean)}.",
    ]


def _build_value_table(result: Replay) -> Table:
    has_ips = result.method == "weighted"
    header = ["Policy", "Value", "Lower", "Upper", "Rounds", "ESS"]
    if has_ips:
        header.append("IPS")
    rows = []
    for estimate in (*_rank_estimates(result), result.logged):
        row = [
            f"({_get_baseline_name(result)})" if estimate is result.logged else estimate.policy,
            estimate.value,
            estimate.lower,
            estimate.upper,
            estimate.rounds,
            round(estimate.effective_sample_size),
        ]
        rows.append([*row, estimate.ips] if has_ips else row)
    return Table("Mean reward per round, best policy first", header, rows)


def _build_share_table(result: Replay) -> Table:
    totals_by_arm, estimates = result.table_summary.arms, _rank_estimates(result)
    most_played_arms = sorted(
        totals_by_arm, key=lambda arm: -sum(estimate.shares[arm] for estimate in estimates)
    )[:_MAX_TABLE_ARMS]
    rows = [
        [arm, totals_by_arm[arm].mean, *(f"{estimate.shares[arm]:.1%}" for estimate in estimates)]
        for arm in most_played_arms
    ]
    caption = "Share of plays"
    if len(rows) < len(totals_by_arm):
        caption += f", for {len(rows)} of the arms"
    return Table(caption, ["Arm", "Mean", *(estimate.policy for estimate in estimates)], rows)


def plot_values(result: Replay, ax: Axes) -> None:
    """What each policy would have earned per round, with its interval, beside the data's mean."""
    estimates, logged = _rank_estimates(result), result.logged
    intervals = [
        PlottedInterval(estimate.value, estimate.lower, estimate.upper, "C0")
        for estimate in estimates
    ]
    intervals.append(PlottedInterval(logged.value, logged.lower, logged.upper, "0.4"))
    draw_intervals(ax, intervals)
    labels = [estimate.policy for estimate in estimates]
    set_row_labels(ax, [*labels, f"({_get_baseline_name(result)})"])
    ax.set(title="Mean reward per round")


def plot_learning(result: Replay, ax: Axes) -> None:
    """Each policy's mean reward so far, averaged over runs. Fixed policies are horizontal lines."""
    lines = []
    for policy_index, (label, estimate) in enumerate(result.items()):
        color = f"C{policy_index}"
        if label in result.curves:
            curve = result.curves[label]
            lines += ax.plot(curve.rounds, curve.cumulative_means, color=color, linewidth=1.8)
        else:
            lines.append(ax.axhline(estimate.value, color=color, linestyle="--", linewidth=1.4))
    lines.append(ax.axhline(result.logged.value, color="0.4", linestyle=":", linewidth=1.4))
    last_round = max(
        (curve.rounds[-1] for curve in result.curves.values()), default=result.logged.rounds
    )
    ax.set(title="Learning", xlabel="Round", ylabel="Mean reward so far", xlim=(0, last_round))
    format_axis(ax, "x")
    format_axis(ax, "y")
    add_legend(ax, lines, [*result, f"({_get_baseline_name(result)})"])


def plot_tracking(result: Replay, ax: Axes) -> None:
    """Each arm's reward over time, as a broad band, and each policy's reward, as a line. A policy
    that tracks a change moves to the band that has become the better one."""
    lines = []
    for arm_index, curve in enumerate(result.arm_curves.values()):
        color = f"C{6 - arm_index}"  # from the end of the palette, since policies use its start
        lines += ax.plot(curve.rounds, curve.period_means, "-", color=color, linewidth=7, alpha=0.3)
    for policy_index, label in enumerate(result):
        if label in result.curves:
            curve, color = result.curves[label], f"C{policy_index}"
            lines += ax.plot(curve.rounds, curve.period_means, color=color, linewidth=1.1)
    ax.set(title="Rewards over time", xlabel="Round", ylabel="Reward")
    format_axis(ax, "x")
    format_axis(ax, "y")
    add_legend(ax, lines, [*result.arm_curves, *result.curves])


def _select_plots(result: Replay) -> dict[str, Callable[[Replay, Axes], None]]:
    plots: dict[str, Callable[[Replay, Axes], None]] = {"values": plot_values}
    if result.curves:
        plots["learning"] = plot_learning
    if result.arm_curves:
        plots["tracking"] = plot_tracking
    return plots


PLOTS = _select_plots
