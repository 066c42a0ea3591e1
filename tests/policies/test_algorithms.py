"""The policies that are not index formulas, in every interface that accepts a policy."""

import numpy as np
import pytest
from support import engines
from support.servers import Server

import optimist as op
from optimist.compiler.interpreter import interpret_kernel
from optimist.compiler.linking import link_function

STATEFUL_SPECS = ["exp3", "tsallis-inf", "bootstrap"]
SPECS = [*STATEFUL_SPECS, "ids"]
MEANS = [0.3, 0.8, 0.5]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service") / "service.db") as server:
        yield server.client


def compute_reward(arm, t):
    return (0.2 + 0.3 * (arm % 3)) * (t * 7 % 23) / 22


def play_rounds(bandit, rounds):
    """Return each decision's arm and probability. One in five gets no reward."""
    choices = []
    for t in rounds:
        decision = bandit.select(among=[0, 2] if t % 7 == 0 else None)
        choices.append((decision.arm, decision.probability))
        if t % 5:
            bandit.reward(decision, compute_reward(decision.arm, t))
    return choices


@pytest.mark.parametrize("spec", SPECS)
def test_a_reopened_or_imported_bandit_continues_identically(spec, tmp_path, monkeypatch):
    store, now = tmp_path / "bandit.db", 1e9
    monkeypatch.setattr("optimist.live.decision_tracker.time", lambda: now)
    settings = {"floor": 0.02, "expire_after": 60, "seed": 1}
    reference = op.Bandit(range(3), spec, **settings)
    with op.Bandit(range(3), spec, store=store, **settings) as stored:
        for bandit in (reference, stored):
            play_rounds(bandit, range(60))
            bandit.retire_arm(1)
            bandit.add_arm(3)
        now += 100
        for bandit in (reference, stored):
            play_rounds(bandit, range(60, 120))
        imported = op.Bandit.import_state(stored.export_state())
    expected = play_rounds(reference, range(120, 200))
    assert play_rounds(imported, range(120, 200)) == expected
    with op.Bandit(store=store) as reopened:
        assert play_rounds(reopened, range(120, 200)) == expected


@pytest.mark.parametrize("spec", SPECS)
def test_a_compiled_bandit_matches_an_interpreted_one(spec, monkeypatch):
    def collect_choices():
        bandit = op.Bandit(range(5), spec, seed=1)
        choices = play_rounds(bandit, range(100))
        bandit.add_arm(5)
        return choices + play_rounds(bandit, range(100, 150))

    expected = collect_choices()
    monkeypatch.setattr("optimist.live.state.MAX_INTERPRETED_ARMS", 2)
    assert collect_choices() == expected


@pytest.mark.parametrize("spec", SPECS)
def test_http_decisions_match_the_library(spec, client):
    settings, url = (
        {"arms": [0, 1, 2], "policy": spec, "floor": 0.02, "seed": 1},
        f"/bandits/{spec}",
    )
    client.put(url, json=settings).raise_for_status()
    bandit = op.Bandit(**settings, name=spec)
    for t in range(30):
        actual, expected = client.post(f"{url}/decisions").json(), bandit.select()
        assert (actual["arm"], actual["probability"]) == (expected.arm, expected.probability)
        bandit.reward(expected, reward := compute_reward(expected.arm, t))
        reward_url = f"{url}/decisions/{actual['id']}/reward"
        client.put(reward_url, json={"reward": reward}).raise_for_status()
    actual_indices = [arm["index"] for arm in client.get(url).json()["arms"]]
    assert actual_indices == [arm.index for arm in bandit.status().arms.values()]


@pytest.mark.filterwarnings("ignore:overflow")  # keys wrap on purpose
@pytest.mark.parametrize("spec", SPECS)
def test_replay_agrees_with_simulation(spec, monkeypatch):
    monkeypatch.setattr(  # avoids compiling a kernel for each policy
        "optimist.offline.learning_policies.compile_kernel",
        lambda *arguments: interpret_kernel(link_function(*arguments)),
    )
    rewards = 1 * (np.random.default_rng(1).random((500, 3)) < MEANS)
    table = dict(zip("abc", rewards.T, strict=True))
    estimate = op.replay(table, spec, runs=5, seed=1, workers=1)[spec]
    pulls = op.simulate(MEANS, spec, 500, 64, seed=1)[spec].pulls
    assert list(estimate.shares.values()) == pytest.approx(pulls.mean(axis=0) / 500, abs=0.06)


@pytest.mark.parametrize("spec", SPECS)
def test_an_arm_that_becomes_the_best_is_found(spec):
    arms = [op.Bernoulli(0.4), op.Switching({0: 0.4, 100: 0.9})]
    chunk = engines.run_engine("general", arms, spec, 1_000, 3, compiled=False)
    assert chunk.pulls[:, 1].mean() > 600


@pytest.mark.parametrize("spec", STATEFUL_SPECS)
def test_a_stateful_policy_rejects_totals_and_forgetting(spec):
    with pytest.raises(op.OptimistError, match="warm_start"):
        op.Bandit(["a", "b"], spec, warm_start={"a": (10, 0.5)})
    with pytest.raises(op.OptimistError, match="advise uses totals"):
        op.advise({"a": [0, 1], "b": [1, 1]}, spec)
    for option in ("window=50", "discount=0.9"):
        with pytest.raises(op.OptimistError, match=f"got {option}"):
            op.Bandit(["a", "b"], f"{spec}:{option}")
