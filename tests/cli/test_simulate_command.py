import json

import pytest
from support.shared import SHARED, needs_shared

import optimist as op


def test_an_experiment_file_with_an_override_matches_the_function(cli, tmp_path):
    (tmp_path / "study.toml").write_text(
        'policies = ["ucb1"]\nhorizon = 1e3\nruns = 5\nseed = 4\n'
        '[arms]\nold = 0.8\nnew = "bernoulli(0.9)"\n'
    )
    output = cli("simulate", "study.toml", "--runs", "64", "--json", "--csv", "table.csv").stdout
    expected = op.simulate({"old": 0.8, "new": 0.9}, "ucb1", 1000, 64, seed=4)
    assert json.loads(output) == json.loads(expected.to_json())
    assert (tmp_path / "table.csv").read_text().startswith("policy,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give the arms"),
        (["--arms", "0.5,1.2"], "at most 1"),
        (["--arms", "0.5,0.4", "--policy", "kl_ubc"], "Did you mean 'kl-ucb'"),
        (["--arms", "0.5,0.4", "--report", "nowhere/report.html"], "does not exist"),
        (["absent.toml"], "Cannot read"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    assert message in cli("simulate", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "arms = " + "[" * 5_000 + "]" * 5_000,
        "arms = " + "{a = " * 5_000 + "1" + "}" * 5_000,
        "[arms" + ".a" * 5_000 + "]",
        "arms" + ".a" * 900 + " = 1",
    ],
    ids=["arrays", "inline tables", "table header", "dotted key that tomllib accepts"],
)
def test_a_deeply_nested_experiment_file_is_rejected(cli, tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    assert "nested more than 20 levels" in cli("simulate", "deep.toml", status=2).stderr


@pytest.mark.parametrize("value", ["5", '[["t.csv"]]', r'"t\u0000.csv"'])
def test_data_in_an_experiment_file_must_be_file_names(cli, tmp_path, value):
    (tmp_path / "study.toml").write_text(f"data = {value}")
    assert "must be a file name" in cli("simulate", "study.toml", status=2).stderr


def test_policies_are_listed(cli):
    assert "ucb-v:zeta=1" in cli("policies").stdout


@needs_shared
def test_resampling_the_advertising_data_finds_the_best_arm(cli):
    data = SHARED / "data" / "Ads_CTR_Optimisation.csv"
    output = cli("simulate", "--data", data, "--policy", "ucb1", "--runs", "64", "--json").stdout
    assert json.loads(output)["results"][0]["most_played"] == "Ad 5"
