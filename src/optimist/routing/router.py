"""`Router`: live route selection from observed link costs."""

import threading
from collections.abc import Iterable, Mapping
from math import inf
from operator import add
from typing import NamedTuple, Self

from optimist import checks, files
from optimist.compiler.linking import link_function
from optimist.errors import OptimistError
from optimist.maths import arm_stats, keys
from optimist.policies.catalogue import PolicyLike, resolve_policy
from optimist.routing import combinatorial_ucb, serialization
from optimist.routing.costs import MAX_COST, CostLike, compute_weighted_cost, parse_cost_weights
from optimist.routing.link_policy import bind_link_policy
from optimist.routing.network import Link, Node, Route
from optimist.routing.reading import GraphLike, read_network
from optimist.routing.search import NO_PATH, find_cheapest_path
from optimist.simulation.engines.hooks import get_index_bindings

type ObservedCost = float | Mapping[str, float]
"""A cost, or the measured quantities whose weighted sum is the cost."""
type CostsByLink = Mapping[Link, ObservedCost | None]


class LinkStatus(NamedTuple):
    pulls: float
    """The effective number of observed costs, which forgetting reduces."""
    mean: float | None
    lower: float
    """The lower cost bound that the next search will use; infinite while the link is down."""


class Router:
    """Learns the cheapest paths through a network. All node pairs share the link statistics.

    >>> router = Router([("a", "b"), ("b", "c"), ("a", "c")])
    >>> delays = {("a", "b"): 2, ("b", "c"): 3, ("a", "c"): 9}
    >>> for _ in range(20):
    ...     route = router.select("a", "c")
    ...     router.observe(route, [delays[link] for link in route.links])
    >>> print(router.best("a", "c"))
    a > b > c

    Args:
        graph: A GML, GraphML or edge-list CSV file, a NetworkX graph, or a list of links. Only
            its topology is used: costs are learned.
        policy: The policy that bounds each link's cost. `auto` needs no scale and detects changes.
        cost: Weights, such as "delay=1,loss=50", for costs that are observed as quantities.
        max_cost: The maximum cost of a link, which policies for bounded rewards require.
        directed: Whether links are directed; by default, inferred from `graph`.
        seed: The seed of a randomised policy.
    """

    def __init__(
        self,
        graph: GraphLike,
        policy: PolicyLike = "auto",
        *,
        cost: CostLike | None = None,
        max_cost: float | None = None,
        directed: bool | None = None,
        seed: int | None = None,
    ) -> None:
        self._network = read_network(graph, directed)
        self._policy, self._seed = resolve_policy(policy), checks.parse_seed(seed)
        self._cost_weights = {} if cost is None else parse_cost_weights(cost)
        self._max_cost = (
            inf if max_cost is None else checks.parse_positive("max_cost", max_cost, MAX_COST)
        )
        link_count = self._network.link_count
        self._bound_policy = bind_link_policy(self._policy, link_count, max_cost=self._max_cost)
        self._link_state = combinatorial_ucb.create_link_state(self._bound_policy, link_count)
        self._workspace = self._network.create_search_workspace()
        self._decision_count = 0
        bindings = get_index_bindings(self._bound_policy)
        self._select_path = link_function(combinatorial_ucb.select_path, bindings)
        self._record_cost = link_function(combinatorial_ucb.record_cost, bindings)
        self._refresh_weights = link_function(combinatorial_ucb.refresh_stale_weights, bindings)
        self._lock = threading.Lock()

    def select(self, source: Node, target: Node) -> Route:
        """Return the route for the next packet: the cheapest by the links' lower cost bounds."""
        source_index, target_index = map(self._network.get_node_index, (source, target))
        with self._lock:
            key = self._derive_decision_key()
            try:
                hop_count = self._select_path(
                    self._link_state, self._workspace, source_index, target_index, key
                )
            except (ArithmeticError, ValueError) as error:  # compiled code returns NaN instead
                raise self._bound_policy.make_nan_error() from error
            if hop_count == combinatorial_ucb.NAN_SCORE:
                raise self._bound_policy.make_nan_error()
            if hop_count == NO_PATH:
                has_outage = any(self._link_state.outage_penalties)
                qualifier = " over links that are up" if has_outage else ""
                raise self._network.make_no_path_error(source_index, target_index, qualifier)
            path = self._workspace.path_links[:hop_count]
            for link_index in path:
                combinatorial_ucb.record_pending(self._link_state, link_index)
            self._decision_count += 1
        return self._network.make_route(source_index, path)

    def observe(
        self, route: Route | CostsByLink, costs: Iterable[ObservedCost | None] | CostsByLink = ()
    ) -> None:
        """Record the `costs` of the links of `route`, or a mapping `{link: cost}`.

        A cost is a number, quantities such as `{"delay": 3.1, "loss": 0}`, or None for a link that
        the packet did not reach. If any cost is invalid, none is recorded.
        """
        observations = [
            (self._network.get_link_index(link), self._parse_cost(link, cost))
            for link, cost in _pair_links_with_costs(route, costs)
            if cost is not None
        ]
        with self._lock:
            for link_index, cost in observations:
                self._record_cost(self._link_state, link_index, cost)

    def best(self, source: Node, target: Node) -> Route:
        """Return the cheapest route by the observed mean costs, without exploration."""
        source_index, target_index = map(self._network.get_node_index, (source, target))
        with self._lock:
            mean_costs = combinatorial_ucb.compute_mean_costs(self._link_state)
            weights = list(map(add, mean_costs, self._link_state.outage_penalties, strict=True))
            hop_count = find_cheapest_path(self._workspace, weights, source_index, target_index)
            if hop_count == NO_PATH:
                qualifier = " over links that are up and were observed"
                raise self._network.make_no_path_error(source_index, target_index, qualifier)
            return self._network.make_route(source_index, self._workspace.path_links[:hop_count])

    def link_down(self, *link: Node) -> None:
        """Exclude `link` from all routes until `link_up`. Its statistics are kept."""
        link_index = self._network.get_link_index(link)
        with self._lock:
            combinatorial_ucb.set_outage_penalty(self._link_state, link_index, inf)

    def link_up(self, *link: Node) -> None:
        """Allow routes over `link` again."""
        link_index = self._network.get_link_index(link)
        with self._lock:
            combinatorial_ucb.set_outage_penalty(self._link_state, link_index, 0.0)

    def status(self) -> dict[Link, LinkStatus]:
        """Return each link's pull count, mean cost and lower cost bound."""
        with self._lock:
            # Refresh a copy of the cached weights, so that this call changes no later decision.
            state = self._link_state._replace(
                search_weights=self._link_state.search_weights.copy(),
                refresh_times=self._link_state.refresh_times.copy(),
            )
            self._refresh_weights(state, self._derive_decision_key())
            pull_counts = [link_statistics[arm_stats.PULLS] for link_statistics in state.statistics]
            mean_costs = combinatorial_ucb.compute_mean_costs(state)
        rows = zip(pull_counts, mean_costs, state.search_weights, strict=True)
        return {
            self._network.get_link_name(index): LinkStatus(pulls, mean if pulls else None, lower)
            for index, (pulls, mean, lower) in enumerate(rows)
        }

    def save(self, path: files.PathLike) -> None:
        """Write the network, the settings and the learned state to `path`, as JSON."""
        settings = serialization.RouterSettings(
            policy_spec=self._policy.spec,
            cost_weights=self._cost_weights or None,
            max_cost=self._max_cost if self._max_cost < inf else None,
            seed=self._seed,
        )
        with self._lock:
            text = serialization.serialize_router(
                self._network, settings, self._link_state, self._decision_count
            )
        files.write_text(path, text)

    @classmethod
    def load(cls, path: files.PathLike, policy: PolicyLike | None = None) -> Self:
        """Restore a router that `save` wrote. A custom formula is not stored: pass it again."""
        with serialization.open_router_file(path) as stored:
            settings = stored.settings
            if policy is not None and (spec := resolve_policy(policy).spec) != settings.policy_spec:
                raise OptimistError(
                    f"the router was saved with the policy {settings.policy_spec}; "
                    f"got policy={spec}."
                )
            router = cls(
                stored.network,
                policy or settings.policy_spec,
                cost=settings.cost_weights,
                max_cost=settings.max_cost,
                seed=settings.seed,
            )
            serialization.restore_link_state(
                router._link_state, stored.state, router._bound_policy.forgetting
            )
            router._decision_count = stored.decision_count
        return router

    def __repr__(self) -> str:
        size = f"{len(self._network.nodes):,} nodes, {self._network.link_count:,} links"
        return f"<Router {self._policy.spec}: {size}, {self._decision_count:,} decisions>"

    def _derive_decision_key(self) -> int:
        """Return the PRNG key of the next decision, or 0 if the policy is deterministic."""
        if not self._bound_policy.is_random:
            return 0
        stream_key = keys.derive_stream_key(self._seed, 0, keys.CHOICES)
        return keys.branch(stream_key, self._decision_count)

    def _parse_cost(self, link: Link, cost: ObservedCost) -> float:
        if isinstance(cost, Mapping):
            cost = compute_weighted_cost(self._cost_weights, cost, link)
        value = checks.parse_number(f"The cost of {link}", cost, 0, MAX_COST)
        if value > self._max_cost:
            raise OptimistError(
                f"The cost of {link}, {value:g}, is above max_cost={self._max_cost:g}."
            )
        return value


def _pair_links_with_costs(
    route: Route | CostsByLink, costs: Iterable[ObservedCost | None] | CostsByLink
) -> Iterable[tuple[Link, ObservedCost | None]]:
    if isinstance(route, Mapping):
        return route.items()
    if not isinstance(route, Route):
        raise OptimistError(
            f"route must be a Route from select, or a mapping {{link: cost}}; got {route!r}."
        )
    if isinstance(costs, Mapping):
        if not any(isinstance(link, str) for link in costs):  # string keys name quantities
            return costs.items()
        cost_list = []
    else:
        cost_list = (
            list(costs) if isinstance(costs, Iterable) and not isinstance(costs, str) else []
        )
    if len(cost_list) != len(route.links):
        raise OptimistError(
            f"costs must be a list of {len(route.links)} costs, one for each link of {route}; "
            f"got {costs!r}."
        )
    return zip(route.links, cost_list, strict=True)
