"""The floor: each arm's minimum probability, in live bandits, simulation and replay."""

import json
import random

import numpy as np
import pytest

import optimist as op
from optimist.policies.catalogue import CATALOGUE

MEANS = [0.1, 0.9, 0.2]


@pytest.mark.parametrize("spec", CATALOGUE)
def test_importance_weights_average_1_for_every_arm(spec):
    round_count, floor, generator = 3_000, 0.15, random.Random(1)
    bandit = op.Bandit(range(3), spec, horizon=round_count, floor=floor, seed=1)
    weights = np.zeros((round_count, 3))
    for t in range(round_count):
        decision = bandit.select()
        weights[t, decision.arm] = 1 / decision.probability
        bandit.reward(decision, generator.random() < (0.5, 0.52, 0.45)[decision.arm])
    assert weights.max() <= 1 / floor
    standard_errors = weights.std(axis=0) / np.sqrt(round_count)
    assert (abs(weights.mean(axis=0) - 1) < 3.5 * standard_errors).all()


@pytest.mark.parametrize("spec", ["exp3", "tsallis-inf", "ids", "bootstrap"])
def test_simulation_gives_each_arm_at_least_the_floor(spec):
    outcome = op.simulate(MEANS, spec, 1_000, 64, floor=0.2, seed=1)[spec]
    worst_shares = outcome.pulls.mean(axis=0)[[0, 2]] / 1_000
    assert (worst_shares > 0.195).all() and (worst_shares < 0.23).all()  # standard error: 0.0016


def test_the_floor_option_matches_the_function_and_claims_no_bound(cli):
    options = (
        "--arms 0.1,0.9,0.2 --policy exp3 --horizon 1000 --runs 64 --seed 1 --floor 0.2 --json"
    )
    output = json.loads(cli("simulate", *options.split()).stdout)
    [row] = output["results"]
    expected = op.simulate(MEANS, "exp3", 1_000, 64, floor=0.2, seed=1)["exp3"]
    assert row["pulls_mean"] == expected.pulls.mean(axis=0).tolist()
    assert row["upper_bound"] is None and "floor" in output["theory"]["policies"]["exp3"]["reason"]


def test_replay_applies_the_floor_to_learning_and_fixed_policies():
    rewards = 1 * (np.random.default_rng(1).random((2_000, 3)) < MEANS)
    table, specs = dict(zip("abc", rewards.T, strict=True)), ["tsallis-inf", "always:b"]
    result = op.replay(table, specs, floor=0.2, runs=20, seed=1)
    for spec in specs:
        assert result[spec].shares == pytest.approx({"a": 0.2, "b": 0.6, "c": 0.2}, abs=0.015)
        assert result[spec].value == pytest.approx(rewards.mean(axis=0) @ [0.2, 0.6, 0.2], abs=0.02)
