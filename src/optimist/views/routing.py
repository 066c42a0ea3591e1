"""The summary and the plots of a `RoutingResult`. A plot function's docstring is its caption."""

from math import isclose
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection

from optimist.report.drawing import add_legend, format_axis, format_label
from optimist.report.summary import Summary, Table, format_value, format_with_error
from optimist.routing.layout import compute_node_positions
from optimist.routing.network import Route
from optimist.routing.paths import MAX_PATHS
from optimist.routing.result import FEWEST_HOPS, PER_PATH, RoutingResult

_MAX_LABELLED_NODES = 60
_MAX_VECTOR_LINKS = 5_000
"""More links than this are rasterised, because as vector shapes they make the page too large."""
_LEARNED_COLOUR, _FEWEST_HOPS_COLOUR, _CHEAPEST_COLOUR = "#0072B2", "#D55E00", "#009E73"
_LINK_COLOUR, _NODE_COLOUR = "#9a9a9a", "#444444"


class _RouteLine(NamedTuple):
    route: Route
    colour: str
    line_style: str
    line_width: float


def build_summary(result: RoutingResult) -> Summary:
    settings = result.settings
    cost_terms = [
        name if weight == 1 else f"{weight:g} {name}" for name, weight in settings["cost"].items()
    ]
    subtitle_items = [
        f"{settings['source']} to {settings['target']}",
        f"{settings['nodes']:,} nodes",
        f"{settings['links']:,} {'directed links' if settings['directed'] else 'links'}",
        f"cost {' + '.join(cost_terms)}",
        f"{settings['horizon']:,} rounds",
        f"{settings['runs']:,} {'runs' if settings['runs'] > 1 else 'run'}",
        f"seed {settings['seed']}",
    ]
    rows = [
        [
            label,
            format_with_error(outcome.regret_mean, outcome.regret_se),
            outcome.regret_mean / settings["horizon"],
            f"{outcome.best_share:.1%}",
            outcome.route_cost,
            len(outcome.route.links),
        ]
        for label, outcome in result.outcomes.items()
    ]
    header = ["Policy", "Regret", "Per round", "On cheapest", "Route's cost", "Hops"]
    table = Table("Regret, and the route that most runs would keep", header, rows)
    subtitle = ", ".join(subtitle_items)
    return Summary("Routing", subtitle, _list_findings(result), [table], _list_notes(result))


def _list_findings(result: RoutingResult) -> list[str]:
    best_outcome = result[result.best_policy]
    qualifier = " while nothing disturbs the network" if _has_disturbances(result) else ""
    route_cost = format_value(best_outcome.route_cost)
    if isclose(best_outcome.route_cost, result.cheapest_cost):
        comparison = f"That is the cheapest path{qualifier}, at {route_cost}."
    else:
        comparison = (
            f"It costs {route_cost}{qualifier}, and the cheapest, {result.cheapest_route}, "
            f"costs {format_value(result.cheapest_cost)}."
        )
    findings = [
        f"{result.best_policy} learned {best_outcome.route} in {best_outcome.route_share:.0%} of "
        f"runs. {comparison}"
    ]
    baseline_descriptions = {}
    if FEWEST_HOPS in result.outcomes:
        baseline_descriptions[FEWEST_HOPS] = "a fixed fewest-hops route"
    if PER_PATH in result.outcomes:
        baseline_descriptions[PER_PATH] = f"UCB1 with an arm for each of the {result.paths:,} paths"
    for label, description in baseline_descriptions.items():
        baseline_regret = result[label].regret_mean
        if baseline_regret > best_outcome.regret_mean:
            percentage = format_value(100 * best_outcome.regret_mean / baseline_regret, 2)
            findings.append(f"Its regret is {percentage}% of that of {description}.")
        else:
            findings.append(f"Over this horizon it does no better than {description}.")
    return findings


def _has_disturbances(result: RoutingResult) -> bool:
    return bool(result.settings["bursts"] or result.settings["failures"])


def _list_notes(result: RoutingResult) -> list[str]:
    settings = result.settings
    conditions = [f"A link's cost deviates from its mean by up to {settings['noise']:.0%}."]
    if settings["bursts"]:
        conditions.append(
            f"Links spend {settings['bursts']:.1%} of the time in bursts, which multiply their "
            f"cost by {settings['burst_factor']:g}."
        )
    if settings["failures"]:
        conditions.append(
            f"Links are down {settings['failures']:.1%} of the time, and trying one then costs "
            f"{format_value(settings['timeout'])}."
        )
    if _has_disturbances(result):
        conditions.append(f"A disturbance lasts {settings['duration']:,g} rounds on average.")
    notes = [
        "Regret is the expected cost paid above the cheapest path of each round; ± is one "
        f"standard error. {' '.join(conditions)}"
    ]
    if FEWEST_HOPS in result.outcomes and not result.paths:
        notes.append(
            "UCB1 with one arm per path is omitted: the paths could not be listed (the limit is "
            f"{MAX_PATHS:,})."
        )
    return notes


def plot_network(result: RoutingResult, ax: Axes) -> None:
    """The route that was learned. Grey links are wider the more of the traffic they carried."""
    network, best_outcome = result.network, result[result.best_policy]
    positions = compute_node_positions(network)
    is_small = len(network.nodes) <= _MAX_LABELLED_NODES
    link_widths = (0.7 if is_small else 0.25) + 3.5 * np.sqrt(best_outcome.traffic_shares)
    segments = list(positions[np.array(network.link_endpoints)])
    ax.add_collection(LineCollection(segments, linewidths=link_widths, color=_LINK_COLOUR))
    ax.set_rasterization_zorder(2.1 if network.link_count > _MAX_VECTOR_LINKS else None)

    route_lines = {"learned": _RouteLine(best_outcome.route, _LEARNED_COLOUR, "-", 4.5)}
    if FEWEST_HOPS in result.outcomes:
        fewest_hops_route = result[FEWEST_HOPS].route
        route_lines["fewest hops"] = _RouteLine(fewest_hops_route, _FEWEST_HOPS_COLOUR, "--", 1.8)
    if not isclose(best_outcome.route_cost, result.cheapest_cost):
        label = "cheapest when undisturbed" if _has_disturbances(result) else "truly cheapest"
        route_lines[label] = _RouteLine(result.cheapest_route, _CHEAPEST_COLOUR, ":", 2.2)
    handles = []
    for route, colour, line_style, line_width in route_lines.values():
        x, y = positions[[network.get_node_index(node) for node in route.nodes]].T
        handles += ax.plot(
            x, y, color=colour, linestyle=line_style, linewidth=line_width, zorder=2.5
        )

    size, zorder = (22, 3) if is_small else (2, 2)
    x, y = positions.T
    ax.scatter(x, y, s=size, color=_NODE_COLOUR, linewidths=0, zorder=zorder)
    source, *_, target = result.cheapest_route.nodes
    endpoints = [network.get_node_index(source), network.get_node_index(target)]
    x, y = positions[endpoints].T
    ax.scatter(x, y, s=90, color="white", edgecolors=_LEARNED_COLOUR, linewidths=2.5, zorder=4)
    for node_index in range(len(positions)) if is_small else endpoints:
        ax.annotate(
            format_label(str(network.nodes[node_index]), 16),
            positions[node_index],
            xytext=(0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            fontweight="bold" if node_index in endpoints else "normal",
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5},
            zorder=5,
        )
    ax.set_title(f"The route learned by {format_label(result.best_policy)}", pad=14)
    ax.set_axis_off()
    add_legend(ax, handles, list(route_lines))


def plot_regret(result: RoutingResult, ax: Axes) -> None:
    """Mean regret so far, with a band that holds 90% of the runs. The axis is logarithmic, and a
    line that goes flat has found the cheapest path."""
    lines = []
    for outcome in result.outcomes.values():
        lines += ax.plot(outcome.rounds, outcome.curves.mean(axis=0), linewidth=1.8)
        lower, upper = np.quantile(outcome.curves, (0.05, 0.95), axis=0)
        ax.fill_between(outcome.rounds, lower, upper, color=lines[-1].get_color(), alpha=0.15, lw=0)
    ax.set(title="Regret over time", xlabel="Round", ylabel="Regret")
    ax.set_xlim(0, result.settings["horizon"])
    regrets = {label: outcome.regret_mean for label, outcome in result.outcomes.items()}
    format_axis(ax, "x")
    format_axis(ax, "y", log=any(regrets.values()))
    add_legend(
        ax, lines, [label if regret else f"{label} (none)" for label, regret in regrets.items()]
    )


PLOTS = {"network": plot_network, "regret": plot_regret}
