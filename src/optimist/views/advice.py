"""The report of `advise`."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

lazy from matplotlib.axes import Axes

from optimist.offline.advise import REWARD_INDEX_KINDS, Advice, ArmAdvice
from optimist.report.drawing import add_legend, format_axis, format_label
from optimist.report.summary import Summary, Table, format_value

_MAX_TABLE_ARMS, _MAX_PLOTTED_ARMS, _MAX_LISTED_ITEMS = 50, 16, 8
_INDEX_EXPLANATIONS = frozendict(
    bound="The index is the mean plus a bonus for uncertainty; the {} is played next",
    draw="The index is a random draw of what the mean may be; the {} is played next",
    score="The index is a score, not a reward; the highest is played next",
    probability="The index is the probability of being played next",
)


class PlottedInterval(NamedTuple):
    mean: float | None
    lower: float
    upper: float
    color: str


def build_summary(advice: Advice) -> Summary:
    subtitle_parts = [
        format_count(len(advice.arms), "arm"),
        f"{advice.table_summary.pull_count:,} pulls",
        f"policy {advice.policy}",
    ]
    if advice.minimize:
        subtitle_parts.append("lower is better")
    notes = [*advice.notes, advice.table_summary.description, explain_columns(advice)]
    if any(arm.pulls and not isfinite(arm.lower) for arm in advice.arms.values()):
        notes.append("An interval is unbounded until its arm has enough pulls to show a variance.")
    arm_table = build_arm_table(advice, "Arms, best first")
    return Summary("Advice", ", ".join(subtitle_parts), _list_findings(advice), [arm_table], notes)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}s" if count > 1 else f"{count} {noun}"


def explain_columns(advice: Advice) -> str:
    """Return the note that explains the index and the intervals."""
    extreme = "lowest" if advice.minimize else "highest"
    explanation = (
        f"{_INDEX_EXPLANATIONS[advice.index_kind].format(extreme)}. The intervals "
        f"hold together with {100 * advice.confidence:g}% confidence, however often you look."
    )
    if not advice.table_summary.reward_range:
        explanation += " With no range, they assume roughly normal rewards."
    return explanation


def select_top_arms(advice: Advice, max_count: int) -> list[ArmAdvice]:
    """Return up to `max_count` arms, best first. The next arm to play is always included."""
    sign = 1 if advice.minimize else -1
    ranked_arms = sorted(
        advice.arms.values(), key=lambda arm: (not arm.pulls, sign * (arm.mean or 0), -arm.pulls)
    )
    top_arms, next_arm = ranked_arms[:max_count], advice.arms[advice.next_arm]
    return top_arms if next_arm in top_arms else [*top_arms[:-1], next_arm]


def _join_truncated(items: Sequence[str]) -> str:
    text = ", ".join(items[:_MAX_LISTED_ITEMS])
    omitted_count = len(items) - _MAX_LISTED_ITEMS
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _list_findings(advice: Advice) -> list[str]:
    best_arm, next_arm = advice.arms[advice.best_arm], advice.arms[advice.next_arm]
    if len(advice.arms) == 1:
        return [f"{best_arm.arm} is the only arm, so there is nothing to compare."]
    if next_arm.index is None:
        reason = f"{advice.policy} needs more pulls of it before it can compare"
    elif next_arm.droppable:
        reason = f"{advice.policy} would still try it, though the evidence no longer calls for that"
    elif next_arm is best_arm:
        reason = "it leads, and no other arm promises more"
    else:
        reason = "it does not lead, but it may yet prove better"
    findings = [
        f"Play {next_arm.arm} next: {reason}.",
        f"If this is the last round, keep {best_arm.arm}: mean {format_value(best_arm.mean)} over "
        f"{format_count(best_arm.pulls, 'pull')}.",
    ]
    if advice.winner is not None:
        findings.append(
            f"Winner: {advice.winner}, with {100 * advice.confidence:g}% confidence. "
            "Every other arm can be dropped."
        )
    else:
        if advice.droppable:
            drop_finding = f"These arms can be dropped: {_join_truncated(advice.droppable)}"
        else:
            drop_finding = "No arm can be dropped"
        findings.append(f"No winner yet: the lead could still be noise. {drop_finding}.")
    if batch := advice.batch:
        labels = sorted(filter(batch.get, batch), key=batch.__getitem__, reverse=True)
        allocations = _join_truncated([f"{batch[label]:,} to {label}" for label in labels])
        findings.append(f"Of the next {sum(batch.values()):,} pulls, give {allocations}.")
    return findings


def build_arm_table(advice: Advice, caption: str) -> Table:
    has_batch = advice.batch is not None
    header = ["Arm", "Pulls", "Mean", "Index", "Lower", "Upper"]
    if has_batch:
        header.append("Batch")
    rows = []
    for arm in select_top_arms(advice, _MAX_TABLE_ARMS):
        index = "play first" if arm.index is None else format_value(arm.index, 5)
        row = [arm.arm, arm.pulls, format_value(arm.mean, 5), index, arm.lower, arm.upper]
        if has_batch:
            row.append(arm.batch)
        rows.append([*row, _format_arm_tags(advice, arm)])
    if len(rows) < len(advice.arms):
        caption += f" ({len(rows)} of {len(advice.arms):,}; --csv and --json have all)"
    return Table(caption, [*header, "Advice"], rows)


def _format_arm_tags(advice: Advice, arm: ArmAdvice) -> str:
    tags = {
        "next": arm.arm == advice.next_arm,
        "keep" if advice.winner is None else "winner": arm.arm == advice.best_arm,
        "drop": arm.droppable,
    }
    return ", ".join(tag for tag, applies in tags.items() if applies)


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows of a horizontal plot, from the top down."""
    ax.set_yticks(range(len(labels)), [format_label(label, 28) for label in labels])
    ax.set(ylim=(len(labels) - 0.4, -0.6))
    ax.grid(visible=False, axis="y")
    format_axis(ax, "x")


def draw_intervals(ax: Axes, intervals: Sequence[PlottedInterval]) -> None:
    """Draw one interval in each row. An infinite bound is an arrow at the edge of the plot."""
    finite_values = [
        value
        for interval in intervals
        for value in (interval.mean, interval.lower, interval.upper)
        if value is not None and isfinite(value)
    ] or [0.0]
    margin = 0.06 * (max(finite_values) - min(finite_values)) or 1.0
    left, right = min(finite_values) - margin, max(finite_values) + margin
    for row_index, (mean, lower, upper, color) in enumerate(intervals):
        ax.hlines(row_index, max(lower, left), min(upper, right), color, linewidth=2.2)
        if mean is not None:
            ax.plot(mean, row_index, "o", color=color)
        for bound, edge, arrow in ((lower, left, "<"), (upper, right, ">")):
            if not isfinite(bound):
                ax.plot(edge, row_index, arrow, color=color, clip_on=False)
    ax.set(xlim=(left, right), xlabel="Mean reward")


def make_arm_interval(advice: Advice, arm: ArmAdvice) -> PlottedInterval:
    color = "C2" if arm.arm == advice.winner else "0.65" if arm.droppable else "C0"
    return PlottedInterval(arm.mean, arm.lower, arm.upper, color)


def plot_index(advice: Advice, ax: Axes) -> None:
    """Each arm's mean reward, and how far the policy's index lies from it. The bonus shrinks as an
    arm is played, so the next arm has either a good mean or few pulls."""
    arms = select_top_arms(advice, _MAX_PLOTTED_ARMS)
    means = [arm.mean or 0.0 for arm in arms]
    bars = {"Mean": ax.barh(range(len(arms)), means, 0.62, color="C0")}
    next_arm = advice.arms[advice.next_arm]
    next_row_index = arms.index(next_arm)
    marker_position = means[next_row_index]
    if advice.index_kind in REWARD_INDEX_KINDS:
        bonuses = [
            0 if arm.index is None else arm.index - mean
            for arm, mean in zip(arms, means, strict=True)
        ]
        bonus_label = "Bonus" if advice.index_kind == "bound" else "Draw"
        bars[bonus_label] = ax.barh(range(len(arms)), bonuses, 0.4, means, color="C4")
        if next_arm.index is not None:
            marker_position = next_arm.index
    (marker,) = ax.plot(
        marker_position, next_row_index, "*", color="C1", markersize=15, clip_on=False
    )
    set_row_labels(ax, [arm.arm for arm in arms])
    ax.set(title="Mean plus bonus", xlabel="Reward")
    add_legend(ax, [*bars.values(), marker], [*bars, "Play next"])


def plot_intervals(advice: Advice, ax: Axes) -> None:
    """The confidence interval of each arm's true mean. A grey arm is clearly worse than some other
    arm and can be dropped; a green arm is clearly better than all others."""
    arms = select_top_arms(advice, _MAX_PLOTTED_ARMS)
    draw_intervals(ax, [make_arm_interval(advice, arm) for arm in arms])
    set_row_labels(ax, [arm.arm for arm in arms])
    ax.set(title=f"Means with {100 * advice.confidence:g}% intervals")


PLOTS = frozendict(index=plot_index, intervals=plot_intervals)
