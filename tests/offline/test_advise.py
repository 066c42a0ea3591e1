import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from support.shared import SHARED, needs_shared

import optimist as op
from optimist.policies.catalogue import CATALOGUE

WORKED_EXAMPLE = {"A": [8, 7, 12, 13, 11, 9], "B": [8, 12], "C": [5, 13]}


def make_summary_table(**arms):
    trials, successes = zip(*arms.values(), strict=True)
    return {"arm": list(arms), "trials": trials, "successes": successes}


def test_the_worked_example_through_standard_input(cli):
    rows = [f"{arm},{reward}\n" for arm, rewards in WORKED_EXAMPLE.items() for reward in rewards]
    text = "arm,reward\n" + "".join(rows)
    output = json.loads(cli("advise", "-", "--policy", "ucb1:scale=1", "--json", input=text).stdout)
    assert [round(arm["index"], 3) for arm in output["arms"]] == [10.876, 11.517, 10.517]
    assert (output["next_arm"], output["best_arm"], output["winner"]) == ("B", "A", None)
    assert (output["shape"], output["columns"]) == ("long", {"arm": "arm", "reward": "reward"})


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_policy_advises_on_rewards_with_no_range(name):
    try:
        advice = op.advise(WORKED_EXAMPLE, name, horizon=100, batch=30)
    except op.OptimistError as error:
        assert "advise uses totals" in str(error)
    else:
        assert sum(advice.batch.values()) == 30
        assert advice.best_arm == "A"
        assert "Play" in repr(advice)


def test_advice_does_not_depend_on_the_unit_or_the_sign():
    table = dict(
        zip("ABC", np.random.default_rng(1).normal([0, 1, 1.1], 1, (300, 3)).T, strict=True)
    )
    reward_advice = op.advise(table, batch=500)
    cost_advice = op.advise(
        {arm: 1e6 - 100 * rewards for arm, rewards in table.items()}, batch=500, minimize=True
    )
    assert (cost_advice.next_arm, cost_advice.best_arm, cost_advice.batch) == (
        reward_advice.next_arm,
        reward_advice.best_arm,
        reward_advice.batch,
    )
    assert cost_advice.droppable == reward_advice.droppable == ["A"]
    for cost_arm, arm in zip(cost_advice.arms.values(), reward_advice.arms.values(), strict=True):
        expected = [1e6 - 100 * value for value in (arm.index, arm.upper, arm.lower)]
        assert [cost_arm.index, cost_arm.lower, cost_arm.upper] == pytest.approx(expected, abs=1e-4)


def test_a_winner_needs_evidence():
    assert op.advise(make_summary_table(A=(100, 12), B=(100, 8))).winner is None
    decisive_advice = op.advise(make_summary_table(A=(10_000, 1_200), B=(10_000, 800)), batch=10**9)
    assert (decisive_advice.winner, decisive_advice.droppable) == ("A", ["B"])
    assert decisive_advice.batch["A"] > 0.999e9
    assert (
        op.advise(make_summary_table(A=(10_000, 1_200), B=(10_000, 800)), minimize=True).winner
        == "B"
    )


def test_a_batch_is_spread_over_arms_with_few_pulls():
    advice = op.advise(make_summary_table(A=(2, 1), B=(2, 0), C=(0, 0)), batch=900)
    assert (advice.next_arm, advice.arms["C"].index, advice.arms["C"].mean) == ("C", None, None)
    assert min(advice.batch.values()) > 150
    assert op.advise(WORKED_EXAMPLE, "uniform", batch=300).batch == {"A": 100, "B": 100, "C": 100}


def test_ties_are_broken_at_random_and_the_same_data_gives_the_same_advice():
    tied_table = make_summary_table(A=(1, 1), B=(1, 1), C=(1, 1))
    assert len(Counter(op.advise(tied_table, seed=seed).next_arm for seed in range(12))) == 3
    assert (
        op.advise(tied_table, "thompson").to_dict() == op.advise(tied_table, "thompson").to_dict()
    )
    assert op.advise(make_summary_table(A=(30, 3), B=(10, 1), C=(70, 7))).best_arm == "C"


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("mean", [0.1, -0.1])
def test_equal_means_tie_exactly_and_the_most_pulls_win(mean, minimize):
    # In floating point, 0.1 * 3 / 3 differs from 0.1 * 10 / 10.
    table = {"arm": "ABC", "n": [3, 10, 0], "mean": [mean] * 3, "sd": [1] * 3}
    assert op.advise(table, minimize=minimize).best_arm == "B"


def test_experiments_are_advised_separately(tmp_path):
    table = {"test": "xxyy", "arm": "ABAB", "trials": [900] * 4, "successes": [50, 400, 90, 88]}
    advice = op.advise(table, by="test")
    assert {name: advice[name].winner for name in advice} == {"x": "B", "y": None}
    assert [item["experiment"] for item in advice.to_dict()["experiments"]] == ["x", "y"]
    assert "with a winner: 1 of 2" in advice.report(tmp_path / "r.html").read_text()


def test_labels_stay_text_in_every_output(cli, tmp_path):
    (tmp_path / "t.csv").write_text("arm,reward\n=1+1,1\n<script>x</script>,0\n\x1b[2J,0\n")
    process = cli("advise", "t.csv", "--csv", "out.csv", "--report", "out.html")
    assert "\x1b" not in process.stdout
    assert "\n'=1+1," in (tmp_path / "out.csv").read_text()
    assert "<script>" not in (tmp_path / "out.html").read_text()
    assert "table being read" in cli("advise", "t.csv", "--csv", "t.csv", status=2).stderr


def test_advice_loads_no_heavy_library(tmp_path):
    (tmp_path / "t.csv").write_text("arm,reward\nA,1\nB,3\n")
    command = [sys.executable, "-X", "importtime", "-m", "optimist", "advise", tmp_path / "t.csv"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "duckdb" in loaded_modules
    assert not loaded_modules & {"numba", "pandas", "scipy", "matplotlib"}


def test_simulate_takes_a_table_and_its_columns_from_toml(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x,y,z\na,10,9\nb,10,1\nb,10,\n")
    (tmp_path / "e.toml").write_text('data = "t.csv"\ntrials = "y"\nhorizon = 50\nruns = 2\n')
    process = cli("simulate", "e.toml", "--successes", "z", "--policy", "ucb1")
    assert "Its most played arm is a" in process.stdout
    assert "missing reward, left out: 1" in process.stderr


@needs_shared
@pytest.mark.parametrize(
    ("name", "options", "best_arm", "pulls", "mean", "winner"),
    [
        ("Ads_CTR_Optimisation", {}, "Ad 5", 10_000, 0.2695, "Ad 5"),
        ("obd_random_men", {}, "0", 272, 4 / 272, None),
        ("strep_tb", {}, "Streptomycin", 55, 38 / 55, None),
        ("caption_509_round2_summary", {"successes": "funny"}, "18", 308, 83 / 308, None),
        ("wifi_vs_cellular_scenario3a", {}, "WiFi bit rate (Mbps)", 110, 3.55422, ...),
    ],
)
def test_published_tables_give_the_expected_best_arm(name, options, best_arm, pulls, mean, winner):
    advice = op.advise(SHARED / "data" / f"{name}.csv", **options)
    assert (advice.best_arm, advice.arms[best_arm].pulls) == (best_arm, pulls)
    assert advice.arms[best_arm].mean == pytest.approx(mean)
    assert winner is ... or advice.winner == winner
