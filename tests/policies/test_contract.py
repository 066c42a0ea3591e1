"""The contract of every policy. A policy added to the catalogue is tested here with no edit."""

from collections import Counter

import numpy as np
import pytest
from support import engines

import optimist as op
from optimist.maths import arm_stats, keys
from optimist.policies.agent import AgentState, create_candidates
from optimist.policies.algorithm import Round
from optimist.policies.catalogue import CATALOGUE, resolve_policy
from optimist.policies.monotone import check_monotone
from optimist.policies.problem_spec import ProblemSpec

SPECS = [
    *CATALOGUE,
    "ucb:delta=1/n",
    "ucb:delta=0.01",
    "thompson:family=normal",
    *(f"kl-ucb:family={family}" for family in ("normal", "poisson", "exponential")),
]
TAPES = 0.125 + 0.75 * (np.random.default_rng(3).random((3, 400)) < [[0.5], [0.8], [0.5]])
MEANS = [0.3, 0.8, 0.5]


def bind_policy(spec, horizon=10_000, minimize=False):
    return resolve_policy(spec).bind(ProblemSpec(3, horizon, 0, 1, minimize))


# `uniform` ignores rewards, and skip-ahead draws its pull counts in bulk, not round by round.
ADAPTIVE_SPECS = [spec for spec in SPECS if spec != "uniform"]
# Poisson rewards are counts, which have no unit.
SCALE_INVARIANT_SPECS = [spec for spec in SPECS if "poisson" not in spec]


def run_on_tapes(spec, engine_name="general", tapes=TAPES, **options):
    arms = map(op.Tape, tapes)
    return engines.run_engine(engine_name, arms, spec, 400, compiled=False, **options)


@pytest.mark.parametrize("spec", SPECS)
def test_compiled_policy_reports_consistent_pulls_and_regret(spec):
    outcome = op.simulate(MEANS, spec, 800, 64, seed=1)[spec]
    assert (outcome.pulls.sum(axis=1) == 800).all()
    assert outcome.regret == pytest.approx(outcome.pulls @ [0.5, 0, 0.3])
    assert outcome.best_share > (0.5 if spec in ADAPTIVE_SPECS else 0.3)


@pytest.mark.parametrize("spec", ADAPTIVE_SPECS)
def test_compiled_policy_matches_interpreted(spec):
    compiled = op.simulate(MEANS, spec, 40, 64, seed=1)[spec]
    interpreted = engines.run_engine("general", MEANS, spec, 40, 8, compiled=False)
    assert np.array_equal(compiled.pulls[:8], interpreted.pulls)


@pytest.mark.parametrize("spec", [spec for spec in ADAPTIVE_SPECS if bind_policy(spec).monotone])
def test_skip_ahead_matches_the_general_engine(spec):
    actual, expected = run_on_tapes(spec, "skip-ahead"), run_on_tapes(spec)
    assert np.array_equal(actual.pulls, expected.pulls)
    assert actual.regret_paths == pytest.approx(expected.regret_paths)


@pytest.mark.parametrize(
    ("spec", "minimize"),
    [
        (spec, minimize)
        for spec in SPECS
        for minimize in (False, True)
        if bind_policy(spec, minimize=minimize).monotone
    ],
)
def test_policy_declared_monotone_passes_the_check(spec, minimize):
    check_monotone(bind_policy(spec, minimize=minimize))  # raises on a violation


@pytest.mark.parametrize("spec", ADAPTIVE_SPECS)
def test_minimize_prefers_the_lowest_rewards(spec):
    assert run_on_tapes(spec, tapes=1 - TAPES, minimize=True).pulls[0].argmax() == 1


@pytest.mark.parametrize("spec", SCALE_INVARIANT_SPECS)
def test_choices_do_not_depend_on_the_reward_unit(spec):
    scaled = run_on_tapes(spec, tapes=TAPES * 128, reward_range=(0, 128))
    assert np.array_equal(scaled.pulls, run_on_tapes(spec).pulls)


@pytest.mark.parametrize("spec", SPECS)
def test_ties_are_broken_uniformly(spec):
    bound_policy = bind_policy(spec, horizon=100)
    agent, config = bound_policy.agent, bound_policy.config
    policy_state = [0.0] * bound_policy.state_layout.get_size(3)
    state = AgentState([arm_stats.create_empty() for _ in range(3)], [0] * 3, policy_state)
    for arm in range(3):
        agent.algorithm.init_state(policy_state, arm)
    for arm in range(3):
        agent.record_reward(state, config, arm, 1.0, 1 / 3, False)
    candidates = create_candidates(agent.algorithm, [0, 1, 2])
    agent.refresh_candidates(state, candidates, 0.0)
    choice_keys = [
        keys.branch(keys.derive_stream_key(seed, 0, keys.CHOICES), 3) for seed in range(3000)
    ]
    counts = Counter(
        agent.select_arm(candidates, policy_state, Round(3, 0, 0.0, key), config)
        for key in choice_keys
    )
    assert all(abs(counts[arm] - 1000) <= 100 for arm in range(3))


@pytest.mark.parametrize("spec", SPECS)
def test_spec_round_trips(spec):
    policy = resolve_policy(spec)
    assert resolve_policy(policy.spec).parameters == policy.parameters
    assert policy.summary
