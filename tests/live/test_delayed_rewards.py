"""With delayed or missing rewards, the defaults find the best arm and declare no false winner."""

import pytest
from support.traffic import get_arm_counts, send_delayed_traffic, send_traffic

import optimist as op
from optimist.live import ExpiredDecision


def make_conversion_sampler(rates, draw_value=lambda arm, generator: 1.0):
    return lambda arm, generator: (
        draw_value(arm, generator) if generator.random() < rates[arm] else None
    )


def draw_order_value(arm, generator):
    """The arm with the lower conversion rate has larger orders, but less revenue per decision."""
    return generator.lognormvariate({"good": 3.0, "bad": 3.3}[arm], 0.4)


def draw_latency(arm, generator):
    return generator.gammavariate(4, {"good": 25, "bad": 35}[arm])


CONVERSION_RATES, FAILURE_RATES = {"good": 0.06, "bad": 0.02}, {"good": 0.02, "bad": 0.06}
UNBOUNDED, MINIMIZE = {"reward_range": None}, {"minimize": True}
SCENARIOS = {
    "delayed": ({}, lambda arm, generator: generator.random() < {"good": 0.6, "bad": 0.4}[arm]),
    "conversions": ({}, make_conversion_sampler(CONVERSION_RATES)),
    "conversions, no range": (UNBOUNDED, make_conversion_sampler(CONVERSION_RATES)),
    "revenue of conversions": (
        UNBOUNDED,
        make_conversion_sampler(CONVERSION_RATES, draw_order_value),
    ),
    "revenue of conversions, from 0": (
        {"reward_range": (0, None)},
        make_conversion_sampler(CONVERSION_RATES, draw_order_value),
    ),
    "delayed revenue": (
        UNBOUNDED,
        lambda *pull: make_conversion_sampler(CONVERSION_RATES, draw_order_value)(*pull) or 0,
    ),
    "delayed and far from 0": (
        UNBOUNDED,
        lambda arm, generator: generator.gauss(1e6 + (arm == "good"), 1),
    ),
    "latencies": (UNBOUNDED | MINIMIZE, draw_latency),
    "latencies, and an arm that hangs": (
        UNBOUNDED | MINIMIZE,
        make_conversion_sampler({"good": 1, "bad": 0}, draw_latency),
    ),
    "failures": (MINIMIZE, make_conversion_sampler(FAILURE_RATES)),
    "failures, no range": (UNBOUNDED | MINIMIZE, make_conversion_sampler(FAILURE_RATES)),
    "frequent failures": (MINIMIZE, make_conversion_sampler({"good": 0.6, "bad": 0.8})),
    "refunds": (UNBOUNDED | MINIMIZE, make_conversion_sampler(FAILURE_RATES, draw_order_value)),
    "frequent refunds": (
        UNBOUNDED | MINIMIZE | {"silence": 0},
        make_conversion_sampler({"good": 0.6, "bad": 0.9}, draw_order_value),
    ),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_better_arm_gets_most_of_the_traffic(scenario):
    settings, draw_reward = SCENARIOS[scenario]
    for seed, delay in ((1, 0), (2, 100)):
        bandit = op.Bandit(["bad", "good"], seed=seed, **settings)
        assert send_delayed_traffic(bandit, draw_reward, 8000, delay, seed)["good"] > 0.75
        assert bandit.best() == "good"
        assert bandit.status().winner != "bad"


def test_auto_has_low_regret_under_delay():
    result = op.simulate([0.6, 0.4], "auto", 10_000, 400, seed=1, delay=100)
    assert result["auto"].regret_mean <= 35


def test_simulator_counts_pending_decisions():
    for delay_options in ({"delay": 400}, {"batch": 400}):
        result = op.simulate([0.9, 0.1, 0.5, 0.3], "auto", 400, 3, seed=1, **delay_options)
        assert (result["auto"].pulls == 100).all()
    regrets = [
        op.simulate([0.6, 0.4], "auto", 2000, 200, seed=1, batch=batch)["auto"].regret_mean
        for batch in (2, 500, 1000)
    ]
    assert regrets == sorted(regrets) and regrets[-1] >= 100


@pytest.mark.parametrize("settings", [{}, MINIMIZE, UNBOUNDED | MINIMIZE])
def test_burst_after_few_rewards_is_spread_evenly(settings):
    bandit = op.Bandit(["a", "b", "c", "d"], seed=1, **settings)
    for reward in (0.4, 0.6):
        bandit.reward_many((decision.id, reward) for decision in bandit.select_many(4))
    bandit.select_many(400)
    assert get_arm_counts(bandit) == dict.fromkeys("abcd", (2, 100))


@pytest.mark.parametrize(("low_reward_count", "default_reward"), [(1, 0), (9, 30)])
def test_minimized_default_reward_is_zero_only_if_most_rewards_are_missing(
    low_reward_count, default_reward, clock
):
    bandit = op.Bandit(["a"], **UNBOUNDED, **MINIMIZE)
    ids = [decision.id for decision in bandit.select_many(12)]
    bandit.reward_many(zip(ids, [30] + [10] * low_reward_count, strict=False))
    clock.now += 7 * 86_400
    expected = (30 + 10 * low_reward_count + default_reward * (11 - low_reward_count)) / 12
    assert bandit.status().arms["a"].mean == pytest.approx(expected)


def test_winner_is_declared_despite_a_few_missing_rewards():
    bandit = op.Bandit(["a", "b"], "uniform", seed=1)
    bandit.select_many(10)
    assert bandit.status().winner is None
    send_traffic(bandit, {"a": 0.3, "b": 0.6}, 2000)
    status = bandit.status()
    assert status.winner == "b"
    assert status.arms["a"].lower < 0.3 < status.arms["a"].upper < status.arms["b"].lower < 0.6


def test_outcome_dependent_delay_declares_no_winner():
    bandit = op.Bandit(["quick", "slow"], seed=1)
    for number, decision in enumerate(bandit.select_many(4000)):
        converted = number % 10 < {"quick": 3, "slow": 7}[decision.arm]
        if converted == (decision.arm == "quick"):  # the other rewards are still pending
            bandit.reward(decision.id, converted)
    status = bandit.status()
    assert (status.arms["quick"].mean, status.arms["slow"].mean, status.winner) == (1, 0, None)


@pytest.mark.parametrize("minimize", [False, True])
def test_conversion_only_traffic_has_a_winner_after_expiry(minimize, clock):
    bandit = op.Bandit(["bad", "good"], "uniform", minimize=minimize, seed=1)
    rates = FAILURE_RATES if minimize else CONVERSION_RATES
    send_delayed_traffic(bandit, make_conversion_sampler(rates), 8000, 0)
    assert bandit.status().winner is None
    clock.now += 7 * 86_400
    send_delayed_traffic(bandit, make_conversion_sampler(rates), 8000, 0)
    status = bandit.status()
    assert status.winner == "good"
    assert all(arm.lower < rates[name] < arm.upper for name, arm in status.arms.items())


@pytest.mark.parametrize("policy", ["ucb1:discount=0.99", "kl-ucb:window=200", "glr-kl-ucb"])
def test_forgetting_policy_tracks_a_change_and_status_counts_all_pulls(policy):
    bandit = op.Bandit(["a", "b"], policy, seed=1)
    send_traffic(bandit, {"a": 0.9, "b": 0.1}, 2000)
    assert send_traffic(bandit, {"a": 0.1, "b": 0.9}, 500)[250:].count("b") > 180
    assert bandit.status().pulls == 2500


def test_forgetting_policy_forgets_expired_decisions(clock):
    bandit = op.Bandit(["a", "b"], "kl-ucb:window=50", expire_after=1, seed=1)
    bandit.select_many(5000, among=["b"])
    clock.now += 1
    assert send_traffic(bandit, {"a": 0.1, "b": 0.9}, 300)[100:].count("b") > 150


def test_in_memory_history_is_bounded(monkeypatch):
    monkeypatch.setattr("optimist.live.backends.RECORDS_KEPT_IN_MEMORY", 1000)
    monkeypatch.setattr("optimist.live.backends._MIN_RECORDS_DROPPED", 100)
    bandit = op.Bandit(["a"])
    oldest = bandit.select()
    send_traffic(bandit, {"a": 0.5}, 10_000)
    bandit.reward(oldest.id, 1)  # a pending decision is never dropped
    send_traffic(bandit, {"a": 0.5}, 15_000)
    assert len(list(bandit.history())) < 6000
    assert get_arm_counts(bandit) == {"a": (25_001, 0)}
    with pytest.raises(ExpiredDecision):
        bandit.reward(oldest.id, 1)
