"""Live arm selection matches the simulator, and its fast paths match a scan of every arm."""

import random
import subprocess
import sys
from collections import Counter
from math import log, nan, sqrt

import pytest
from support.traffic import send_traffic

import optimist as op
from optimist.compiler.interpreter import interpret_kernel
from optimist.compiler.linking import link_function
from optimist.policies.catalogue import CATALOGUE
from optimist.policies.problem_spec import ProblemSpec
from optimist.simulation.chunk import EnginePlan
from optimist.simulation.engines.general import run_general_engine

pytestmark = pytest.mark.filterwarnings("ignore:overflow")  # PRNG keys wrap by design

SPECS = [*CATALOGUE, "kl-ucb:discount=0.99", "kl-ucb:window=50", "thompson:family=normal"]


@op.policy(rewards="bounded", monotone=True)
def custom_ucb(mean, pulls, t, c=0.5):
    return mean + sqrt(c * log(t) / pulls)


def make_reward_sequences(kind, round_count):
    generator = random.Random(3)
    samplers = {
        "binary": lambda p: float(generator.random() < p),
        "continuous": lambda p: generator.betavariate(4 * p, 2),
    }
    return [[samplers[kind](p) for _ in range(round_count)] for p in (0.5, 0.6, 0.55, 0.2)]


def count_live_pulls(rewards, policy, round_count, delay=0, **settings):
    bandit = op.Bandit(range(len(rewards)), policy, horizon=round_count, seed=5, **settings)
    pulls, pending_rewards = [0] * len(rewards), []
    for _ in range(round_count):
        decision = bandit.select()
        pending_rewards.append((decision.id, rewards[decision.arm][pulls[decision.arm]]))
        pulls[decision.arm] += 1
        if len(pending_rewards) > delay:
            bandit.reward(*pending_rewards.pop(0))
    return pulls


def count_simulated_pulls(rewards, policy, round_count, **settings):
    result = op.simulate(list(map(op.Tape, rewards)), [policy], round_count, 1, seed=5, **settings)
    return result[result.ranking[0]].pulls[0].tolist()


@pytest.fixture
def interpreted_simulator(monkeypatch):
    """Run the general engine interpreted, since compiling it for every policy takes a minute."""
    monkeypatch.setattr(
        "optimist.simulation.chunk.compile_kernel",
        lambda *arguments: interpret_kernel(link_function(*arguments)),
    )
    monkeypatch.setattr(
        "optimist.simulation.chunk.PolicySimulation.plan", EnginePlan(run_general_engine, False)
    )


@pytest.mark.parametrize("policy", [*SPECS, custom_ucb], ids=str)
def test_every_policy_matches_the_simulator(policy, interpreted_simulator):
    for kind, settings in (
        ("binary", {}),
        ("continuous", {"minimize": True}),
        ("binary", {"delay": 7}),
        ("binary", {"floor": 0.05}),
    ):
        rewards = make_reward_sequences(kind, 500)
        expected = count_simulated_pulls(rewards, policy, 500, **settings)
        assert count_live_pulls(rewards, policy, 500, **settings) == expected


@pytest.mark.parametrize("minimize", [False, True])
def test_delayed_unbounded_rewards_match_the_simulator(
    minimize, interpreted_simulator, monkeypatch
):
    unbounded_spec = ProblemSpec(4, 500, minimize=minimize)
    monkeypatch.setattr(
        "optimist.environments.problem.Problem.make_spec", lambda *arguments: unbounded_spec
    )
    rewards = [
        [100 + 50 * reward for reward in sequence]
        for sequence in make_reward_sequences("continuous", 500)
    ]
    settings = {"minimize": minimize, "delay": 30, "reward_range": None}
    expected = count_simulated_pulls(rewards, "auto", 500, **settings)
    assert count_live_pulls(rewards, "auto", 500, **settings) == expected


def test_long_run_matches_the_compiled_simulator():
    rewards = make_reward_sequences("binary", 20_000)
    assert count_live_pulls(rewards, "auto", 20_000) == count_simulated_pulls(
        rewards, "auto", 20_000
    )


def run_random_scenario(policy, seed, arm_count, round_count, **settings):
    """Return the choices made while arms are added and retired, and rewards are delayed.

    These periods alternate with steady ones, which have fixed arms and immediate rewards.
    """
    bandit = op.Bandit(range(arm_count), policy, seed=seed, horizon=500, **settings)
    generator = random.Random(seed)
    choices, pending_rewards, is_steady = [], [], False
    for t in range(round_count):
        is_steady ^= generator.random() < 0.01
        event_draw = 1 if is_steady else generator.random()
        if event_draw < 0.02:
            (bandit.add_arm if event_draw < 0.01 else bandit.retire_arm)(
                generator.randrange(2, arm_count)
            )
        elif event_draw < 0.05:
            bandit.observe(generator.randrange(arm_count), 1)
        decision = bandit.select(among=[0, 1] if event_draw < 0.08 else None)
        choices.append(decision[1:])
        reward = generator.random() ** (1 + decision.arm % 3)
        pending_rewards.append(
            (decision.id, round(reward) if seed % 2 else reward * (t + 50) / (round_count + 50))
        )
        while pending_rewards and (is_steady or generator.random() < 0.45):
            bandit.reward(*pending_rewards.pop(generator.randrange(len(pending_rewards))))
    return choices


@pytest.mark.parametrize(
    ("policy", "settings"),
    [(name, {}) for name in ("auto", "ucb1", "ucb-v", "kl-ucb", "moss", "bayes-ucb", "uniform")]
    + [("ucb1", {"floor": 0.01}), ("ucb1", {"minimize": True}), ("ucb1-normal", {})]
    + [("auto", {"reward_range": None}), ("auto", {"reward_range": None, "minimize": True})],
    ids=str,
)
def test_index_upper_bounds_match_a_full_scan(policy, settings, monkeypatch):
    cases = ((1, 3, 1500), (2, 4, 1500), (3, 40, 300), (4, 40, 300))
    ranked_choices = [run_random_scenario(policy, *case, **settings) for case in cases]
    monkeypatch.setattr("optimist.live.selector.can_rank", lambda bound_policy: False)
    assert ranked_choices == [run_random_scenario(policy, *case, **settings) for case in cases]


@pytest.mark.parametrize("policy", ["auto", "moss", "ucb1"])
@pytest.mark.parametrize("reward_range", [(0, 1), None])
def test_ranking_matches_a_full_scan_as_arms_are_added(policy, reward_range, monkeypatch):
    def make_choices():
        spec = policy if reward_range or policy == "auto" else f"{policy}:scale=1"
        bandit = op.Bandit(range(40), spec, reward_range=reward_range, horizon=5000, seed=1)
        choices = []
        for t in range(3000):
            if t % 20 == 0:
                bandit.add_arm(40 + t)
            decision = bandit.select()
            bandit.reward(decision.id, float((t * 7919) % 10 < decision.arm % 11))
            choices.append(decision.arm)
        return choices

    ranked_choices = make_choices()
    monkeypatch.setattr("optimist.live.selector.can_rank", lambda bound_policy: False)
    assert ranked_choices == make_choices()


def test_large_groups_of_tied_arms_are_merged_in_order(monkeypatch):
    def make_choices():
        warm_start = {arm: (1 + arm % 3, 1.0) for arm in range(600)}
        policy = op.policy(monotone=True)(lambda mean, t: mean + log(t))  # ignores `pulls`
        return send_traffic(
            op.Bandit(range(600), policy, warm_start=warm_start, seed=1), [0.9] * 600, 50
        )

    ranked_choices = make_choices()
    monkeypatch.setattr("optimist.live.selector.can_rank", lambda bound_policy: False)
    assert ranked_choices == make_choices()


@pytest.mark.parametrize("policy", ["thompson", "ucb1:window=40"])
def test_compiled_scan_matches_the_interpreted_scan(policy, monkeypatch):
    interpreted_choices = run_random_scenario(policy, 1, 12, 300)
    monkeypatch.setattr("optimist.live.state.MAX_INTERPRETED_ARMS", 5)
    assert run_random_scenario(policy, 1, 12, 300) == interpreted_choices


def test_ties_are_broken_uniformly():
    warm_start = dict.fromkeys("abc", (1, 1.0))
    first_arm_counts = Counter(
        op.Bandit(list(warm_start), warm_start=warm_start, seed=seed).select().arm
        for seed in range(3000)
    )
    assert all(900 <= first_arm_counts[arm] <= 1100 for arm in "abc")


@pytest.mark.parametrize(("policy", "floor"), [("ucb1", 0.1), ("epsilon-greedy:epsilon=0.3", 0.05)])
def test_probabilities_match_frequencies_and_respect_the_floor(policy, floor):
    warm_start = {"a": (10**6, 0.9), "b": (10**6, 0.1), "c": (10**6, 0.1)}
    bandit = op.Bandit(list(warm_start), policy, floor=floor, warm_start=warm_start, seed=1)
    decisions = bandit.select_many(4000)
    for (arm, probability), count in Counter(decision[1:] for decision in decisions).items():
        assert probability >= floor
        assert count / 4000 == pytest.approx(probability, abs=0.025), arm
    assert op.Bandit(["a", "b"], "thompson").select().probability is None


def test_choices_do_not_depend_on_the_reward_scale():
    dollars = make_reward_sequences("continuous", 300)
    cents = [[100 * reward for reward in sequence] for sequence in dollars]
    assert count_live_pulls(cents, "auto", 300, reward_range=(0, 100)) == count_live_pulls(
        dollars, "auto", 300
    )


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda mean: nan if mean == 0.123 else mean, "NaN"),
        (lambda mean: mean + 0 / (mean - 0.123), "Zero"),
    ],
)
def test_formula_error_records_no_decision(formula, message, monotone):
    bandit = op.Bandit(["a", "b"], op.policy(monotone=monotone)(formula))
    bandit.observe("b", 0.123)
    for _ in range(2):
        with pytest.raises(op.OptimistError, match=message):
            bandit.select()
    assert bandit.get_counts()["pending"] == 0


def test_live_calls_import_neither_numba_nor_numpy():
    script = (
        "import sys, optimist as op\n"
        "for policy in 'auto', 'thompson', 'ucb1:window=9':\n"
        "    bandit = op.Bandit(range(1000), policy)\n"
        "    bandit.reward(bandit.select().id, 1), bandit.status()\n"
        "assert not {'numba', 'numpy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
