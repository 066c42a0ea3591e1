"""The data of an exhibit: its text and the series to plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from optimist.simulation.result import Result

type Values = Sequence[float] | NDArray[Any]


@dataclass(frozen=True)
class Series:
    label: str
    x: Values | Sequence[str]
    """Category names for the styles `bars`, `stack` and `marks`, and otherwise numbers."""
    y: Values
    style: Literal["line", "points", "guide", "bars", "stack", "marks"] = "points"
    """`guide` is a theoretical reference line."""


@dataclass(frozen=True)
class Panel:
    title: str
    xlabel: str
    ylabel: str
    series: Sequence[Series]
    log: Literal["", "x", "y", "xy"] = ""
    """The axes that have a logarithmic scale."""


class Exhibit(NamedTuple):
    title: str
    verdict: Literal["holds", "holds in part", "fails as printed"]
    claim: str
    finding: str
    panels: Sequence[Panel]
    shown: bool
    """Whether the simulated runs support `verdict`. They may not if there are too few."""


def make_regret_series(result: Result, first_round: int = 1) -> list[Series]:
    """Return each policy's mean regret curve, starting at `first_round`."""
    series = []
    for label, outcome in result.items():
        curves = outcome.curves
        is_included = curves.rounds >= first_round
        series.append(Series(label, curves.rounds[is_included], curves.regret[is_included], "line"))
    return series
