"""Link costs: one quantity, or a weighted sum of quantities such as delay, loss and energy."""

from collections.abc import Mapping

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.routing.network import Link, Network

MAX_COST = 1e100
"""Small enough that sums of squared costs do not overflow."""
HOPS = "hops"
"""An implicit quantity that is 1 on every link."""
_COMMON_COST_NAMES = ("cost", "delay", "latency", "weight", "dist", "distance", "length")

type CostLike = str | Mapping[str, float]


def parse_cost_weights(cost: CostLike) -> dict[str, float]:
    """Return the weight of each quantity that `cost` names.

    >>> parse_cost_weights("delay,loss=50")
    {'delay': 1.0, 'loss': 50.0}
    """
    terms: list[tuple[str, float | str]]
    if isinstance(cost, Mapping):
        terms = [(str(name), weight) for name, weight in cost.items()]
    else:
        partitions = (term.partition("=") for term in str(cost).split(","))
        terms = [(name.strip(), weight if equals else 1) for name, equals, weight in partitions]
    cost_weights = {
        name: checks.parse_number(f"The weight of {name}", weight, 0) for name, weight in terms
    }
    if len(cost_weights) < len(terms) or "" in cost_weights or not any(cost_weights.values()):
        raise OptimistError(
            "cost must name each quantity once and have at least one positive weight, as in "
            f"delay=1,loss=50; got cost={cost!r}."
        )
    return cost_weights


def compute_weighted_cost(
    cost_weights: Mapping[str, float], measurements: Mapping[str, float], link: Link
) -> float:
    """Return the weighted sum of the `measurements` of `link`."""
    if not cost_weights:
        raise OptimistError(
            f"The cost of {link} must be a number; got {measurements!r}. To observe quantities, "
            "create the router with weights such as cost='delay=1,loss=50'."
        )
    measurements = {HOPS: 1, **measurements}
    if missing_names := [name for name in cost_weights if name not in measurements]:
        raise OptimistError(f"The cost of {link} is missing the quantity {missing_names[0]}.")
    return sum(
        weight * checks.parse_number(f"The {name} of {link}", measurements[name], 0)
        for name, weight in cost_weights.items()
    )


def parse_link_attribute(
    network: Network, name: str, max_value: float, default: float | None = None
) -> list[float]:
    """Return each link's attribute `name`, in [0, `max_value`], or `default` if it has none."""
    attribute_names = _list_attribute_names(network)
    if name == HOPS and name not in attribute_names:
        return [1.0] * network.link_count
    names_by_lowercase = {spelling.lower(): spelling for spelling in attribute_names}
    key = name if name in attribute_names else names_by_lowercase.get(name.lower())
    if key is None:
        raise make_unknown_name_error("link attribute", name, [*attribute_names, HOPS])
    values = []
    for link_index, attributes in enumerate(network.link_attributes):
        description = f"The {key} of the link {network.get_link_name(link_index)}"
        value = attributes.get(key, default)
        if value is None:
            raise OptimistError(f"{description} is missing.")
        values.append(checks.parse_number(description, value, 0, max_value))
    return values


def resolve_cost_weights(network: Network, cost: CostLike | None) -> dict[str, float]:
    """Return the weights for `cost`. If it is None, infer the cost attribute from `network`."""
    attribute_names = _list_attribute_names(network)
    if isinstance(cost, str) and cost in attribute_names:
        return {cost: 1.0}
    if cost is not None:
        return parse_cost_weights(cost)
    common_names = [name for name in attribute_names if name.lower() in _COMMON_COST_NAMES]
    candidates = common_names or attribute_names or [HOPS]
    if len(candidates) > 1:
        raise OptimistError(
            "The cost attribute is ambiguous. Set cost (--cost) to one of: "
            f"{', '.join([*attribute_names, HOPS])}."
        )
    return {candidates[0]: 1.0}


def _list_attribute_names(network: Network) -> list[str]:
    names = {name: None for attributes in network.link_attributes for name in attributes}
    return [name for name in names if isinstance(name, str)]
