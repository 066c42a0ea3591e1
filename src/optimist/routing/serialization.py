"""The `optimist-router` file format: strict JSON, with a version and a checksum.

Every stored key is a string literal in this module, so renaming an attribute or a parameter
cannot change the format.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from optimist.errors import OptimistError
from optimist.files import PathLike, format_json, to_json_types
from optimist.policies.forgetting.strategies import ForgettingStrategy
from optimist.policies.problem_spec import RewardTransform
from optimist.policies.rescaling import rescale_state
from optimist.routing.combinatorial_ucb import LinkState
from optimist.routing.network import Network, Node
from optimist.versioning import Document, Upgrade, upgrade_document

FORMAT_NAME = "optimist-router"
_UPGRADES: tuple[Upgrade, ...] = ()
"""Item v - 1 converts a document from version v to version v + 1."""
FORMAT_VERSION = len(_UPGRADES) + 1
_HEADER_KEYS = ("format", "version", "sha256")


class RouterSettings(NamedTuple):
    """The arguments of `Router` that the network does not already hold."""

    policy_spec: str
    cost_weights: dict[str, float] | None
    max_cost: float | None
    seed: int


class StoredRouter(NamedTuple):
    """The contents of a router file."""

    network: Network
    settings: RouterSettings
    state: Document
    """The input of `restore_link_state`."""
    decision_count: int


def serialize_router(
    network: Network, settings: RouterSettings, link_state: LinkState, decision_count: int
) -> str:
    for node in network.nodes:
        if _parse_node(to_json_types(node)) != node:
            raise OptimistError(
                f"Cannot save the node {node!r}: a node must be a string, a number or a tuple of "
                "those."
            )
    content = {
        "settings": {
            "policy": settings.policy_spec,
            "cost": settings.cost_weights,
            "max_cost": settings.max_cost,
            "seed": settings.seed,
        },
        "network": {
            "nodes": network.nodes,
            "links": network.link_endpoints,
            "directed": network.directed,
            "aliases": network.aliases,
        },
        "state": {
            "decisions": decision_count,
            "reward_transform": link_state.reward_transform,
            **_get_lists_by_stored_key(link_state),
        },
    }
    checksum = _compute_checksum(content)
    return format_json(
        {"format": FORMAT_NAME, "version": FORMAT_VERSION, "sha256": checksum, **content}
    )


@contextmanager
def open_router_file(path: PathLike) -> Iterator[StoredRouter]:
    """Yield the contents of `path`. Errors, including those of the `with` block, name `path`."""
    try:
        yield _deserialize_router(Path(path).read_bytes())
    except OSError as error:
        raise OptimistError(f"Cannot load {path}: {error.strerror}.") from error
    except (ValueError, KeyError, RecursionError) as error:
        raise OptimistError(f"Cannot load {path}: the file is damaged ({error}).") from error
    except OptimistError as error:
        raise OptimistError(f"Cannot load {path}: {error}") from error


def restore_link_state(
    link_state: LinkState, state: Document, forgetting: ForgettingStrategy
) -> None:
    """Overwrite the lists in `link_state` with those of `StoredRouter.state`."""
    for key, values in _get_lists_by_stored_key(link_state).items():
        # Infinity, which marks a link that is down, is stored as null.
        values[:] = [inf if value is None else value for value in state[key]]
    transform = link_state.reward_transform
    stored_transform = RewardTransform(*state.get("reward_transform", transform))  # optional
    if stored_transform != transform:
        rescale_state(
            link_state.statistics, link_state.policy_state, forgetting, stored_transform, transform
        )


def _get_lists_by_stored_key(link_state: LinkState) -> dict[str, Any]:
    return {
        "tallies": link_state.statistics,
        "notes": link_state.policy_state,
        "overall": link_state.cost_summary,
        "pending": link_state.pending_counts,
        "tolls": link_state.outage_penalties,
        "weights": link_state.search_weights,
        "due": link_state.refresh_times,
    }


def _deserialize_router(file_content: bytes) -> StoredRouter:
    document = json.loads(file_content)
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise OptimistError(f"the file is not a saved router (expected format={FORMAT_NAME!r}).")
    # The checksum covers the document as stored, so it is verified before the upgrade. A mismatch
    # is reported after the version check, since a newer version may define it differently.
    is_checksum_valid = document.get("sha256") == _compute_checksum(document)
    document = upgrade_document(document, FORMAT_NAME, _UPGRADES)
    if not is_checksum_valid:
        raise OptimistError("the file is damaged (its sha256 checksum does not match).")
    network, settings, state = document["network"], document["settings"], document["state"]
    return StoredRouter(
        network=Network(
            nodes=list(map(_parse_node, network["nodes"])),
            link_endpoints=list(map(tuple, network["links"])),
            directed=network["directed"],
            aliases=network["aliases"],
        ),
        settings=RouterSettings(
            policy_spec=settings["policy"],
            cost_weights=settings["cost"],
            max_cost=settings["max_cost"],
            seed=settings["seed"],
        ),
        state=state,
        decision_count=int(state["decisions"]),
    )


def _compute_checksum(document: Document) -> str:
    """Hash the values outside the header, so that indentation and key order do not matter."""
    content = {key: value for key, value in document.items() if key not in _HEADER_KEYS}
    return hashlib.sha256(json.dumps(to_json_types(content), sort_keys=True).encode()).hexdigest()


def _parse_node(value: object) -> Node:
    """Convert a JSON value to a node, with lists as tuples. Return None for any other type."""
    if isinstance(value, list):
        return tuple(map(_parse_node, value))
    return value if isinstance(value, str | int | float) else None
