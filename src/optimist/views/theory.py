"""Text and line styles for regret bounds, shared by the reports of several results."""

from collections.abc import Mapping
from typing import Any

from optimist.report.summary import format_value

LAI_ROBBINS_LABEL = "Lai-Robbins (asymptotic rate)"
REFERENCE_LINE_STYLE: Mapping[str, Any] = frozendict(color="#555555", linewidth=1.2)
"""The style of a theoretical reference line."""
_MAX_LISTED_LABELS = 5


def describe_missing_bounds(theory: dict[str, Any]) -> list[str]:
    """Return one sentence for each reason that some policies have no upper bound."""
    labels_by_reason: dict[str, list[str]] = {}
    for label, fields in theory["policies"].items():
        if fields["reason"]:
            labels_by_reason.setdefault(fields["reason"], []).append(label)
    return [
        f"No bound for {_join_labels(labels)}: {reason}."
        for reason, labels in labels_by_reason.items()
    ]


def _join_labels(labels: list[str]) -> str:
    text = "; ".join(labels[:_MAX_LISTED_LABELS])
    if len(labels) > _MAX_LISTED_LABELS:
        text += f" and {len(labels) - _MAX_LISTED_LABELS:,} more"
    return text


def describe_lai_robbins_rate(theory: dict[str, Any]) -> str:
    fields = theory["lai_robbins"]
    if fields["rate"] is None:
        return f"No Lai-Robbins rate: {fields['reason']}."
    return (
        f"The Lai-Robbins rate is {format_value(fields['rate'])} ln n, or "
        f"{format_value(fields['regret'])} here. "
        "It is an asymptotic rate, not a floor: good policies stay below it for a long time."
    )


def describe_vacuous_bounds(theory: dict[str, Any]) -> list[str]:
    """Return a warning if some upper bound exceeds the largest possible regret."""
    largest_regret = theory["largest_regret"]
    upper_bounds = (fields["upper_bound"] or 0 for fields in theory["policies"].values())
    if not any(bound > (largest_regret or 0) for bound in upper_bounds):
        return []
    return [
        f"A bound above {format_value(largest_regret)}, the cost of always playing the worst arm, "
        "says nothing."
    ]
