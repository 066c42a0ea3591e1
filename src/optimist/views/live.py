"""The status of a live bandit."""

from math import isfinite

lazy from matplotlib.axes import Axes

from optimist.report.drawing import format_label
from optimist.report.summary import Summary, Table
lazy from optimist.live.status import Status

_MAX_ARMS_LISTED, _MAX_ARMS_DRAWN = 50, 20
_COLUMNS = ("pulls", "pending", "mean", "index", "lower", "upper")


def build_summary(status: Status) -> Summary:
    settings, arms = status.settings, status.get_most_played(_MAX_ARMS_LISTED)
    facts = [
        f"policy {settings.policy}",
        f"{status.pulls:,} pulls",
        f"{status.pending:,} pending",
    ]
    if settings.minimize:
        facts.append("lower is better")
    rows = [
        (
            f"{row.arm}{'' if row.active else ' (retired)'}",
            *(getattr(row, column) for column in _COLUMNS),
        )
        for row in arms
    ]
    caption = "Arms" if len(arms) == len(status.arms) else f"The {len(arms)} most played arms"
    table = Table(caption, ("arm", *_COLUMNS), rows)
    level = f"{100 * status.confidence:g}%"
    finding = (
        f"No winner is established yet. If this were the last round, keep {status.best_arm}."
        if status.winner is None
        else f"{status.winner} is the winner, with {level} confidence."
    )
    notes = [f"The intervals all hold together with {level} confidence, however often you look."]
    if status.pending:
        notes.append(
            "Pulls and means leave out pending decisions. The intervals allow for whatever those "
            "may still earn, so they narrow as rewards arrive or decisions expire."
        )
    return Summary(f"Bandit {status.name}", ", ".join(facts), [finding], [table], notes)


def plot_intervals(status: Status, ax: Axes) -> None:
    """Each arm's mean over its settled pulls, and the interval in which its true mean lies."""
    arms = status.get_most_played(_MAX_ARMS_DRAWN)
    for row_index, row in enumerate(arms):
        colour = "C2" if row.arm == status.winner else "C0" if row.active else "grey"
        if isfinite(row.upper - row.lower):
            ax.hlines(row_index, row.lower, row.upper, color=colour, linewidth=6, alpha=0.35)
        ax.plot(row.mean, row_index, "o", color=colour)
    ax.set_yticks(range(len(arms)), [format_label(str(row.arm)) for row in arms])
    ax.set(title="Mean reward", xlabel="reward", ylim=(len(arms) - 0.5, -0.5))


PLOTS = {"intervals": plot_intervals}
