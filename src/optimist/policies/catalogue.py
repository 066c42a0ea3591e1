"""The built-in policies by name, and the specs that select them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from optimist.errors import OptimistError, make_unknown_name_error
from optimist.policies.builtin.auto import auto
from optimist.policies.builtin.bayes_ucb import bayes_ucb
from optimist.policies.builtin.bootstrap import bootstrap
from optimist.policies.builtin.epsilon_greedy import epsilon_greedy
from optimist.policies.builtin.exp3 import exp3
from optimist.policies.builtin.explore_then_commit import explore_then_commit
from optimist.policies.builtin.glr_kl_ucb import glr_kl_ucb
from optimist.policies.builtin.ids import ids
from optimist.policies.builtin.imed import imed
from optimist.policies.builtin.kl_ucb import kl_ucb
from optimist.policies.builtin.moss import moss
from optimist.policies.builtin.thompson import thompson
from optimist.policies.builtin.tsallis_inf import tsallis_inf
from optimist.policies.builtin.ucb import ucb
from optimist.policies.builtin.ucb1 import ucb1
from optimist.policies.builtin.ucb1_normal import ucb1_normal
from optimist.policies.builtin.ucb1_tuned import ucb1_tuned
from optimist.policies.builtin.ucb_v import ucb_v
from optimist.policies.builtin.uniform import uniform
from optimist.policies.decorators import policy
from optimist.policies.formula import Formula
from optimist.policies.policy import Policy

type PolicyLike = str | Policy | Formula
type Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]

CATALOGUE: dict[str, Policy] = {
    builtin.name: builtin
    for builtin in (
        auto,
        ucb,
        ucb1,
        ucb1_tuned,
        ucb1_normal,
        ucb_v,
        kl_ucb,
        glr_kl_ucb,
        moss,
        imed,
        bayes_ucb,
        thompson,
        bootstrap,
        ids,
        exp3,
        tsallis_inf,
        epsilon_greedy,
        explore_then_commit,
        uniform,
    )
}


def resolve_policy(spec: PolicyLike) -> Policy:
    """Return the policy for a spec (`name` or `name:key=value,...`), a policy or a bare formula."""
    if isinstance(spec, Policy):
        return spec
    if not isinstance(spec, str):
        return policy(spec)
    name, _, pairs = "".join(spec.lower().split()).partition(":")
    builtin = CATALOGUE.get(name.replace("_", "-"))
    if builtin is None:
        raise make_unknown_name_error("policy", name, CATALOGUE)
    parameters: dict[str, str] = {}
    for pair in filter(None, pairs.split(",")):
        key, equals, value = pair.partition("=")
        if not equals:
            raise OptimistError(f"In the policy {spec!r}, {pair!r} must be key=value.")
        if key in parameters:
            raise OptimistError(f"The policy {spec!r} sets {key} twice.")
        parameters[key] = value
    return builtin(**parameters)


def get_policy(spec: str) -> Policy:
    """Return the built-in policy that a spec such as `"ucb:rho=0.5"` selects."""
    return resolve_policy(spec)


def label_specs(specs: Policies) -> list[tuple[str, PolicyLike]]:
    """Pair each spec with its label: its key in a mapping, and otherwise the spec as given."""
    if isinstance(specs, Mapping):
        pairs = [(str(label), spec) for label, spec in specs.items()]
    else:
        is_single = isinstance(specs, str) or not isinstance(specs, Iterable)
        spec_list: list[Any] = [specs] if is_single else list(specs)  # type: ignore[arg-type]
        pairs = [
            (spec if isinstance(spec, str) else resolve_policy(spec).spec, spec)
            for spec in spec_list
        ]
    if not pairs:
        raise OptimistError("Give at least one policy, such as auto.")
    ((label, count),) = Counter(label for label, _ in pairs).most_common(1)
    if count > 1:
        raise OptimistError(f"The policy {label!r} is listed twice.")
    return pairs


def resolve_policies(specs: Policies) -> dict[str, Policy]:
    """Return the policy for each label of `label_specs`."""
    return {label: resolve_policy(spec) for label, spec in label_specs(specs)}
