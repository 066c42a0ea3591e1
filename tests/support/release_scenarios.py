"""Scenarios that a release runs to generate fixtures, and that the tests run again today.

They call only the released public interface, so the same code works with both versions.
"""

import gzip
import json
import random
import re
from contextlib import contextmanager
from math import isfinite, log, sqrt
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import optimist as op

FIXTURE_DIRECTORY = Path(__file__).parent.parent / "compatibility" / "0.1.0"
START_TIME = 1_700_000_000.0
REOPEN_TIME = START_TIME + 10_000
_PROBABILITY_PATH = re.compile(r"(probability|(choices|floor)\[\d+\]\[1\]|repeated\[\d+\]\[2\])$")


@contextmanager
def freeze_clock(now):
    clock = SimpleNamespace(now=now)
    module = "bandit" if op.__version__ == "0.1.0" else "decision_tracker"
    with patch(f"optimist.live.{module}.time", lambda: clock.now):
        yield clock


def to_json_types(value):
    """Convert to JSON types. NaN and infinities become strings, so that they compare equal."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    return str(value) if isinstance(value, float) and not isfinite(value) else value


def read_expected(name):
    return json.loads(gzip.decompress((FIXTURE_DIRECTORY / f"{name}.json.gz").read_bytes()))


def assert_contains(actual, expected, path="value"):
    """Assert that `actual` holds all of `expected`.

    Mappings may have gained keys, and a decision a probability that the release did not know.
    """
    if expected is None and _PROBABILITY_PATH.search(path):
        assert actual is None or 0 < actual <= 1, (path, actual)
    elif isinstance(expected, dict):
        for key, item in expected.items():
            assert key in actual, f"{path} lacks {key!r}"
            assert_contains(actual[key], item, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path} has another length"
        for index, item in enumerate(expected):
            assert_contains(actual[index], item, f"{path}[{index}]")
    elif isinstance(expected, float):  # libm and summation order vary by platform
        assert abs(actual - expected) <= 1e-9 * max(1, abs(expected)), (path, actual, expected)
    else:
        assert actual == expected, (path, actual, expected)


@op.policy(rewards="bounded", monotone=True)
def cautious(mean, pulls, t, c=0.5):
    return mean + sqrt(c * log(t) / pulls)


# Stored bandits. Between them they use every journal event and every optional field.

BANDIT_SETTINGS = {
    "defaults": {},
    "all-settings": {
        "policy": "moss",
        "reward_range": (-5, 20),
        "horizon": 5_000,
        "floor": 0.05,
        "silence": 1.5,
        "warm_start": {"a": (40, 3.5, 2.0), 7: (10, 4.0, 1.0, 2.0, 6.0)},
    },
    "minimized": {"policy": "kl-ucb", "reward_range": (0, 30), "minimize": True},
    "unbounded": {"reward_range": None},
    "half-open": {"policy": "thompson:family=normal", "reward_range": (0, None), "minimize": True},
    "thompson": {"policy": "thompson", "floor": 0.02},
    "epsilon-greedy": {"policy": "epsilon-greedy:epsilon=0.3", "reward_range": (0, 10)},
    "window": {"policy": "ucb1:window=25", "reward_range": (0, 10)},
    "discount": {"policy": "ucb-v:discount=0.97", "reward_range": (0, 10), "minimize": True},
    "change-detection": {"policy": "glr-kl-ucb"},
    "custom-policy": {"policy": cautious(c=2), "reward_range": (0, 100)},
    "snapshotted": {"policy": "ucb1"},
}
_ARMS = ["a", 7, "caf\u00e9 \u540d", "=retired"]


def get_custom_policy(name):
    """Return the policy that must be passed to reopen the bandit `name`, if any."""
    return cautious(c=2) if name == "custom-policy" else None


def _draw_reward(bandit, arm, generator):
    low, high = bandit.settings.reward_range
    success_rate = 0.7 if arm == 7 else 0.4
    if (low, high) == (0, 1):
        return float(generator.random() < success_rate)
    low, high = max(low, -5.0), min(high, 100.0)
    return round(low + (high - low) * success_rate * generator.random(), 2)


def _send_traffic(bandit, clock, round_count, seed):
    """Mix units, request keys, observations, and immediate, late and missing rewards."""
    generator, late_decisions, choices = random.Random(seed), [], []
    for round_index in range(round_count):
        clock.now += 1
        key, kind = f"{seed}-{round_index}", round_index % 10
        if kind == 9:
            request = key if round_index % 20 == 9 else None
            bandit.observe("a", _draw_reward(bandit, "a", generator), request=request)
            continue
        if kind == 8:
            decisions = bandit.select_many(3, request=key)
        else:
            unit, among = key if kind in (1, 2) else None, ["a", 7] if kind == 3 else None
            decisions = [bandit.select(unit, among, request=key if kind in (2, 4) else None)]
        for decision in decisions:
            choices.append(decision[1:3])
            outcome = generator.random()
            if outcome < 0.5:
                bandit.reward(decision.id, _draw_reward(bandit, decision.arm, generator))
            elif outcome < 0.8:
                late_decisions.append(decision)
        if round_index % 7 == 3:
            rewards = [(id, _draw_reward(bandit, arm, generator)) for id, arm, *_ in late_decisions]
            bandit.reward_many(rewards)
            late_decisions.clear()
    return choices


def populate_bandit(name, store):
    """Create the bandit `name` in `store`, and leave entries of every kind in it."""
    round_count = 1_800 if name == "snapshotted" else 90
    options = {"expire_after": 40, "seed": 11, "store": store, "name": name}
    with (
        freeze_clock(REOPEN_TIME - round_count - 65) as clock,
        op.Bandit(_ARMS, **BANDIT_SETTINGS[name], **options) as bandit,
    ):
        _send_traffic(bandit, clock, round_count, seed=1)
        bandit.add_arm("added")
        bandit.retire_arm(_ARMS[2])
        _send_traffic(bandit, clock, 30, seed=2)
        bandit.add_arm(_ARMS[2])
        bandit.retire_arm("=retired")
        _send_traffic(bandit, clock, 30, seed=3)


def describe_bandit(bandit):
    status = bandit.status()
    return to_json_types(
        {
            "status": json.loads(status.to_json()),
            "best": bandit.best(),
            "history": list(bandit.history()),
        }
    )


def exercise_bandit(open_bandit):
    """Describe a stored bandit, use its old entries, continue deciding, and describe it again."""
    with freeze_clock(REOPEN_TIME) as clock, open_bandit() as bandit:
        before = describe_bandit(bandit)
        sticky = [bandit.select(unit=key) for key in ("3-21", "3-22")]
        retried = [bandit.select(request="3-24"), *bandit.select_many(3, request="3-28")]
        pending_rows = [row for row in before["history"] if row["status"] == "pending"]
        bandit.reward_many((row["id"], 1) for row in pending_rows[::2])
        choices = _send_traffic(bandit, clock, 80, seed=4)
        after = describe_bandit(bandit)
    for row in after["history"]:
        del row["id"]  # its prefix is random
    repeated = [decision[:3] for decision in sticky + retried]
    return to_json_types(
        {"before": before, "repeated": repeated, "choices": choices, "after": after}
    )


# Saved routers

_LINKS = [("a", "b"), ("b", "d"), ("a", (1, 2)), ((1, 2), "d"), ("a", "d"), ("a", "d"), ("d", 5)]
ROUTER_SETTINGS = {
    "defaults": {},
    "mixed-cost": {"policy": "ucb1:window=20", "cost": "delay=1,loss=5", "max_cost": 50},
    "directed": {"policy": "thompson:family=normal", "directed": True},
    "change-detection": {"policy": "glr-kl-ucb", "max_cost": 50},
    "discount": {"policy": "auto:discount=0.95"},
}


def _send_packets(router, packet_count, seed):
    generator, routes = random.Random(seed), []
    for packet_index in range(packet_count):
        route = router.select("a", "d")
        routes.append(list(route.links))
        mean_cost = 2 if packet_index < 60 else 20  # a change for the detectors to find
        if packet_index % 9 != 8:
            router.observe(route, [mean_cost * (1 + generator.random()) for _ in route.links])
    return routes


def populate_router(name):
    router = op.Router(_LINKS, seed=5, **ROUTER_SETTINGS[name])
    _send_packets(router, 90, seed=1)
    router.link_down("a", "b")
    return router


def exercise_router(router, name):
    before = router.status()
    if "cost" in ROUTER_SETTINGS[name]:
        router.observe({("b", "d"): {"delay": 2.0, "loss": 1}})
    routes = _send_packets(router, 20, seed=2)
    router.link_up("a", "b")
    routes += _send_packets(router, 40, seed=3)
    best_links = router.best("a", "d").links
    return to_json_types(
        {"before": before, "routes": routes, "best": best_links, "after": router.status()}
    )


# Saved simulations


def run_simulation(name):
    if name == "bernoulli":
        return op.simulate({"a": 0.9, "b": 0.8}, ["ucb1", "thompson"], 200, 8, seed=1)
    if name == "random-arms":
        return op.simulate(op.RandomArms(3), cautious, 100, 1, seed=2, reward_range=(0, 2))
    arms = [op.Normal(1, 2), op.Switching({0: op.Normal(0, 1), 50: op.Normal(3, 1)})]
    return op.simulate(arms, "auto:window=30", 100, 4, seed=3, minimize=True, delay=5, batch=2)


SIMULATION_NAMES = ["bernoulli", "random-arms", "changing"]


def describe_simulation(result):
    per_run_fields = ("regret", "realised_regret", "simple_regret", "kept", "pulls")
    runs = {
        label: {field: getattr(outcome, field) for field in per_run_fields}
        for label, outcome in result.items()
    }
    return to_json_types({"summary": json.loads(result.to_json()), "runs": runs})


# Seeded choices

POLICY_SPECS = [
    *("auto", "ucb", "ucb1", "ucb1-tuned", "ucb1-normal", "ucb-v", "kl-ucb", "glr-kl-ucb"),
    *("moss", "imed", "bayes-ucb", "thompson", "epsilon-greedy", "uniform"),
    *("explore-then-commit:plays=10", "auto:anytime=true", "ucb:delta=1/n", "ucb:delta=0.01"),
    *("kl-ucb:family=normal", "kl-ucb:family=poisson", "kl-ucb:family=exponential"),
    *("thompson:family=normal", "ucb1:window=40", "thompson:discount=0.98"),
]
_MEANS = [0.3, 0.6, 0.5]


def record_simulate_choices(spec, run_count=64):
    """Return pulls and regret curves from the default engine, with and without delay."""
    options = {"immediate": {}, "delayed": {"delay": 7, "batch": 3, "minimize": True}}
    outcomes = {
        name: op.simulate(_MEANS, spec, 400, run_count, seed=1, **arguments)[spec]
        for name, arguments in options.items()
    }
    return {
        name: {"pulls": outcome.pulls, "kept": outcome.kept, "regret": outcome.curves.regret}
        for name, outcome in outcomes.items()
    }


def record_advise_choices(spec):
    table = {"A": [1, 0, 0.5, 1, 0, 1] * 5, "B": [0.25, 1, 1] * 4, "C": [0, 1, 0, 0] * 6}
    try:
        advice = op.advise(table, spec, batch=60, horizon=1_000, seed=1)
    except op.OptimistError:  # a policy that forgets
        return "refused"
    indices = [arm.index for arm in advice.arms.values()]
    return {"next": advice.next_arm, "batch": advice.batch, "indices": indices}


def record_replay_choices(spec):
    generator = random.Random(1)
    arms = [generator.randrange(3) for _ in range(1_500)]
    rewards = [float(generator.random() < _MEANS[arm]) for arm in arms]
    log = {"arm": np.array(arms), "reward": np.array(rewards)}
    (estimate,) = json.loads(op.replay(log, spec, runs=4, seed=1).to_json())["results"]
    return estimate


def record_bandit_choices(spec):
    """Return (arm, probability) of each decision, with few and many arms, and with a floor."""
    recorded = {}
    for name, arm_count, floor in (("few", 3, 0), ("many", 40, 0), ("floor", 3, 0.05)):
        arms = ["a", 7, *range(100, 98 + arm_count)]
        with freeze_clock(START_TIME) as clock:
            bandit = op.Bandit(arms, spec, horizon=1_000, floor=floor, expire_after=40, seed=1)
            recorded[name] = _send_traffic(bandit, clock, 200, seed=1)
    return recorded


CHOICE_RECORDERS = {
    "simulate": record_simulate_choices,
    "advise": record_advise_choices,
    "replay": record_replay_choices,
    "bandit": record_bandit_choices,
}
