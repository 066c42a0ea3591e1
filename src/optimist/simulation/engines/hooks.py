"""The hooks that kernel templates call, and their bindings for a given policy and problem."""

from collections.abc import Callable, Sequence
from math import nan
from typing import Any, NoReturn

from optimist.compiler.linking import Bindings, link_function, make_constant, propagates_nan
from optimist.environments.arms.families import Arm
from optimist.environments.reward_table import TableColumn
from optimist.maths.draws import RARE_PATHS
from optimist.policies.agent import make_agent
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.formula import IndexFormula, make_score_function
from optimist.policies.index_algorithm import make_index_algorithm

type Hook = Callable[..., Any]


def make_hook() -> Hook:
    """Return a placeholder function, which linking replaces with its binding."""

    def raise_unbound_error(*arguments: object) -> NoReturn:
        raise AssertionError("A kernel template called a hook that has no binding.")

    return raise_unbound_error


score = make_hook()
"""The policy's `Score`."""
quick_score = make_hook()
"""`score` with the cached `error` input as an extra first argument.

It returns NaN instead of taking a sampler's rare path, so that it vectorises.
"""
record_with_forgetting, get_time = make_hook(), make_hook()
"""The functions of the policy's `ForgettingStrategy`."""
refresh_candidate, select_arm, get_probability, record_reward = (make_hook() for _ in range(4))
"""The functions of the policy's `Agent`."""
init_state = make_hook()
"""`Algorithm.init_state`."""
draw_reward, draw_rewards = make_hook(), make_hook()
"""The methods of `Arm`, with the index of the arm's family as an extra first argument."""
has_reward_table = make_hook()
"""A compile-time constant: whether the arms are the columns of a `RewardTable`."""

# Compile-time constants, so that an engine does no work for inputs that the formula ignores.
uses_variance = make_hook()
uses_error = make_hook()
uses_best_mean = make_hook()
uses_spread = make_hook()
has_no_inputs = make_hook()
is_random = make_hook()
forgets = make_hook()
needs_probability = make_hook()


def get_index_bindings(bound_policy: BoundPolicy) -> Bindings:
    """Return the bindings for code that calls an index formula itself: accelerators and routing."""
    formula, inputs = bound_policy.definition, bound_policy.inputs
    assert isinstance(formula, IndexFormula)
    return {
        score: bound_policy.score,
        quick_score: _make_quick_score(formula),
        record_with_forgetting: bound_policy.forgetting.record_reward,
        get_time: bound_policy.forgetting.get_time,
        uses_variance: make_constant("variance" in inputs),
        uses_error: make_constant("error" in inputs),
        uses_best_mean: make_constant("best_mean" in inputs),
        uses_spread: make_constant("spread" in inputs),
        has_no_inputs: make_constant(not inputs),
        is_random: make_constant(bound_policy.is_random),
    }


def get_agent_bindings(bound_policy: BoundPolicy) -> Bindings:
    """Return the bindings for code that uses a `CompiledAgent`."""
    agent, forgetting = bound_policy.agent, bound_policy.forgetting
    if isinstance(formula := bound_policy.definition, IndexFormula) and bound_policy.is_random:
        algorithm = make_index_algorithm(formula, forgetting.get_time, _make_quick_score(formula))
        agent = make_agent(algorithm, forgetting)
    return {
        refresh_candidate: agent.refresh_candidate,
        select_arm: agent.select_arm,
        get_probability: agent.get_probability,
        record_reward: agent.record_reward,
        init_state: agent.algorithm.init_state,
        forgets: make_constant(bound_policy.forgets),
        needs_probability: make_constant(agent.algorithm.needs_probability),
    }


def get_arm_bindings(families: Sequence[type[Arm]]) -> Bindings:
    return {
        draw_reward: _make_family_dispatcher([family.draw_reward for family in families]),
        draw_rewards: _make_family_dispatcher([family.draw_rewards for family in families]),
        has_reward_table: make_constant(TableColumn in families),
    }


def _make_quick_score(formula: IndexFormula) -> Hook:
    # A formula that compares or clips a draw would hide the NaN, so it keeps the rare paths.
    rare_paths = RARE_PATHS if propagates_nan(formula.function) else ()
    score_with_error = make_score_function(formula, takes_error=True)
    return link_function(score_with_error, dict.fromkeys(rare_paths, _return_nan))


def _return_nan(key: int, shape: float = 0.0) -> float:
    return nan


def _make_family_dispatcher(functions: Sequence[Hook]) -> Hook:
    """Return a function that calls `functions[family_index]`, with no branch for one family."""
    last_index, function = len(functions) - 1, functions[-1]
    if last_index == 0:
        return lambda family_index, *arguments: function(*arguments)
    dispatch_others = _make_family_dispatcher(functions[:-1])
    return lambda family_index, *arguments: (
        function(*arguments)
        if family_index == last_index
        else dispatch_others(family_index, *arguments)
    )
