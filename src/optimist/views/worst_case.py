"""The report of `worst_case`."""

from operator import itemgetter

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.container import Container

from optimist.report.drawing import add_legend, format_axis
from optimist.report.summary import Summary, Table, format_value, format_with_error
from optimist.studies.worst_case import WorstCase
from optimist.views.theory import REFERENCE_LINE_STYLE


def build_summary(study: WorstCase) -> Summary:
    settings, ranking = study.settings, sorted(study.results, key=itemgetter("regret_mean"))
    header = ["Policy", "Gap", "Regret", "Regret / sqrt(n)", "Growth", "Gap-free bound"]
    worst_gap_rows = [
        [
            result["policy"],
            format_value(result["gap"], 3),
            format_with_error(result["regret_mean"], result["regret_se"]),
            format_value(result["regret_mean"] / settings["horizon"] ** 0.5, 3),
            None if result["exponent"] is None else f"n^{result['exponent']:.2f}",
            result["upper_bound"],
        ]
        for result in ranking
    ]
    horizon_labels = [f"n = {point['horizon']:,}" for point in ranking[0]["growth"]]
    growth_rows = [
        [result["policy"], *(point["regret_mean"] for point in result["growth"])]
        for result in ranking
    ]
    runs_label = "1 run" if settings["runs"] == 1 else f"{settings['runs']:,} runs"
    return Summary(
        "Worst case",
        f"{settings['arm_count']:,} arms, {settings['horizon']:,} rounds, {runs_label}, "
        f"seed {settings['seed']}",
        [
            f"No policy's worst case is below {format_value(study.minimax_bound)}, the minimax "
            "bound."
        ],
        [
            Table("At each policy's worst gap, on fresh runs", header, worst_gap_rows),
            Table("Worst regret by horizon", ["Policy", *horizon_labels], growth_rows),
        ],
        [
            "One Bernoulli arm has the mean (1 + gap)/2, and the others (1 - gap)/2. ± is one "
            "standard error. The peak is flat, so the gap is less certain than its regret."
        ],
    )


def _draw_regret_lines(
    study: WorstCase, ax: Axes, points_key: str, x_key: str
) -> list[Artist | Container]:
    """Draw each policy's regret against `x_key`, from the points under `points_key`."""
    get_coordinates = itemgetter(x_key, "regret_mean", "regret_se")
    lines: list[Artist | Container] = []
    for result in study.results:
        points = np.array([get_coordinates(point) for point in result[points_key]])
        lines.append(ax.errorbar(*points.T, marker="o", markersize=4))
    format_axis(ax, "x", log=True)
    return lines


def plot_gap(study: WorstCase, ax: Axes) -> None:
    """Mean regret at each gap tried. A tiny gap costs little and a large one is soon found, so the
    worst lies between."""
    lines = _draw_regret_lines(study, ax, "search", "gap")
    ax.set(title="Regret by gap", xlabel="Gap", ylabel="Mean regret", ylim=(0, None))
    format_axis(ax, "y")
    add_legend(ax, lines, [result["policy"] for result in study.results])


def plot_growth(study: WorstCase, ax: Axes) -> None:
    """Regret at the worst gap for each horizon. A line parallel to the minimax bound grows as the
    square root of the horizon."""
    lines = _draw_regret_lines(study, ax, "growth", "horizon")
    horizons = np.array([point["horizon"] for point in study.results[0]["growth"]])
    minimax_bounds = study.minimax_bound * np.sqrt(horizons / horizons[-1])
    lines += ax.plot(horizons, minimax_bounds, linestyle="--", **REFERENCE_LINE_STYLE)
    ax.set(title="Growth of the worst case", xlabel="Horizon", ylabel="Mean regret")
    format_axis(ax, "y", log=True)
    add_legend(ax, lines, [*(result["policy"] for result in study.results), "Minimax bound"])


PLOTS = frozendict(gap=plot_gap, growth=plot_growth)
