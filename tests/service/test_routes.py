import csv
import io
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.servers import Server

import optimist as op


def get_status_and_code(response):
    return response.status_code, response.json()["code"]


def test_service_decisions_match_the_library(client):
    settings = {
        "arms": ["a", 2],
        "policy": "thompson",
        "reward_range": [0, 9],
        "seed": 4,
        "floor": 0.1,
    }
    library_bandit = op.Bandit(**settings, name="twin")
    for _ in range(2):
        assert client.put("/bandits/twin", json=settings).json()["seed"] == 4
    for reward in range(10):
        decision, expected = client.post("/bandits/twin/decisions").json(), library_bandit.select()
        assert decision["arm"] == expected.arm
        library_bandit.reward(expected, reward)
        for _ in range(2):
            url = f"/bandits/twin/decisions/{decision['id']}/reward"
            assert client.put(url, content=json.dumps({"reward": reward})).status_code == 200
    assert client.get("/bandits/twin").json() == json.loads(library_bandit.status().to_json())
    assert get_status_and_code(client.put("/bandits/twin", json=settings | {"seed": 5})) == (
        409,
        "conflict",
    )


@pytest.mark.parametrize(
    "body",
    ['{"reward": "high"}', '{"reward": NaN}', '{"reward": 1e999}', '{"reward": null}', "{}", ""],
)
def test_invalid_reward_error_names_the_field(client, bandit_url, body):
    id = client.post(f"{bandit_url}/decisions", json={}).json()["id"]
    response = client.put(f"{bandit_url}/decisions/{id}/reward", content=body)
    assert (response.status_code, response.json()["field"]) == (422, "reward")
    assert client.get(bandit_url).json()["pending"] == 1


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ({"arms": []}, "arms"),
        ({"arms": ["a", None]}, "arms.1:"),
        ({"arms": ["a", "a"]}, "arms"),
        ({"arms": list(range(100_001))}, "arms"),
        ({"arms": ["a"], "polcy": "ucb1"}, "polcy"),
        ({"arms": ["a"], "store": "other.db"}, "store"),
        ({"arms": ["a"], "policy": "my_policies.py:greedy"}, "policy"),
        ({"arms": ["a"], "policy": "ucb1:scale=1e-300"}, "scale"),
        ({"arms": ["a"], "reward_range": [1, 0]}, "reward_range"),
        (["a"], "body"),
    ],
    ids=range(10),
)
def test_invalid_settings_error_names_the_field(client, body, expected_text):
    response = client.put("/bandits/invalid", json=body)
    assert response.status_code == 422 and expected_text in response.json()["detail"]
    assert get_status_and_code(client.get("/bandits/invalid")) == (404, "unknown_bandit")


def test_each_reward_error_has_a_distinct_code(client, bandit_url):
    def put_reward(bandit_url, id, value):
        return client.put(f"{bandit_url}/decisions/{id}/reward", json={"reward": value})

    id = client.post(f"{bandit_url}/decisions").json()["id"]
    assert "reward_range" in put_reward(bandit_url, id, 1000).json()["detail"]
    assert put_reward(bandit_url, id, 1).is_success
    assert get_status_and_code(put_reward(bandit_url, id, 0)) == (409, "conflicting_reward")
    assert get_status_and_code(put_reward(bandit_url, "made-up", 0)) == (404, "unknown_decision")
    client.put("/bandits/short-lived", json={"arms": ["a"], "expire_after": 0.001})
    id = client.post("/bandits/short-lived/decisions").json()["id"]
    time.sleep(0.002)
    assert get_status_and_code(put_reward("/bandits/short-lived", id, 1)) == (
        410,
        "expired_decision",
    )


def test_concurrent_retries_make_one_decision(client, bandit_url):
    def request_decision(index):
        key_options = ({"json": {"request": "k"}}, {"headers": {"Idempotency-Key": "k"}})
        return client.post(f"{bandit_url}/decisions", **key_options[index % 2]).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(request_decision, range(32)))) == 1
    unit_responses = [
        client.post(f"{bandit_url}/decisions", json={"unit": "u7", "among": ["b"]})
        for _ in range(2)
    ]
    assert (
        unit_responses[0].json() == unit_responses[1].json()
        and unit_responses[0].json()["arm"] == "b"
    )
    assert client.get(bandit_url).json()["pending"] == 2


def test_reused_key_is_422_from_the_header_and_409_from_the_body(client, bandit_url):
    header = {"Idempotency-Key": "k"}
    client.post(f"{bandit_url}/decisions", json={"unit": "u1"}, headers=header).raise_for_status()
    other_bodies = {
        "decisions": {"unit": "u2"},
        "decisions/batch": {"count": 2},
        "observations": {"arm": "a", "reward": 1},
    }
    for route, body in other_bodies.items():
        response = client.post(f"{bandit_url}/{route}", json=body, headers=header)
        assert get_status_and_code(response) == (422, "invalid")
        response = client.post(f"{bandit_url}/{route}", json=body | {"request": "k"})
        assert get_status_and_code(response) == (409, "conflict")


def test_custom_policy_is_a_conflict_even_with_a_header_key(tmp_path):
    @op.policy
    def always_greedy(mean):
        return mean

    op.Bandit(["a"], always_greedy, store=tmp_path / "s.db", name="x").close()
    with Server(tmp_path / "s.db") as server:
        response = server.client.post("/bandits/x/decisions", headers={"Idempotency-Key": "k"})
    assert get_status_and_code(response) == (409, "conflict")


@pytest.mark.parametrize(
    ("key", "header"),
    [
        ("k", b'"k"'),
        ('a"b\\c', b'"a\\"b\\\\c"'),
        ("café", "café".encode()),
        ("café", "café".encode("latin-1")),
        ("名", '"名"'.encode()),
    ],
)
def test_header_key_equals_body_key(client, bandit_url, key, header):
    url, headers = f"{bandit_url}/decisions", {"Idempotency-Key": header}
    expected = client.post(url, json={"request": key}).raise_for_status().json()
    assert client.post(url, headers=headers).json() == expected
    assert client.post(url, json={"request": key}, headers=headers).json() == expected


def test_malformed_or_mismatched_header_key_is_rejected(client, bandit_url):
    url = f"{bandit_url}/decisions"
    assert client.post(url, headers={"Idempotency-Key": '"k'}).json()["field"] == "Idempotency-Key"
    response = client.post(url, json={"request": "j"}, headers={"Idempotency-Key": "k"})
    assert response.json()["field"] == "request"


def test_whole_floats_are_integers(client):
    url = "/bandits/whole-floats"
    settings = client.put(url, content='{"arms": [1.0, 2], "horizon": 1e6, "seed": 2.0}').json()
    assert (settings["horizon"], settings["seed"]) == (1_000_000, 2)
    batch = client.post(f"{url}/decisions/batch", content='{"count": 2.0, "among": [2e0]}').json()
    assert [decision["arm"] for decision in batch["decisions"]] == [2, 2]
    expected = client.post(f"{url}/decisions", json={"unit": 7}).json()
    assert client.post(f"{url}/decisions", json={"unit": 7.0}).json() == expected
    for count in (2.5, True):
        response = client.post(f"{url}/decisions/batch", json={"count": count})
        assert response.json()["field"] == "count"
    assert client.post(f"{url}/decisions", json={"unit": 1e30}).json()["field"] == "unit"


def test_boolean_rewards_are_one_and_zero(client, bandit_url):
    id = client.post(f"{bandit_url}/decisions", json={"among": ["a"]}).json()["id"]
    client.put(f"{bandit_url}/decisions/{id}/reward", json={"reward": True}).raise_for_status()
    client.post(f"{bandit_url}/observations", json={"arm": "b", "reward": False}).raise_for_status()
    means = {arm["arm"]: arm["mean"] for arm in client.get(bandit_url).json()["arms"]}
    assert means == {"a": 1, "b": 0}


def test_405_lists_every_allowed_method(client, bandit_url):
    expected_by_suffix = {
        "": "DELETE, GET, HEAD, PUT",
        "/arms/a": "DELETE, PUT",
        "/rewards": "POST",
    }
    for suffix, expected in expected_by_suffix.items():
        response = client.patch(bandit_url + suffix)
        assert (response.status_code, response.headers["Allow"]) == (405, expected)


def test_unknown_query_parameter_is_rejected(client, bandit_url):
    response = client.get(bandit_url, params={"confidance": 0.9})
    assert (response.status_code, response.json()["field"]) == (422, "confidance")
    assert "confidence, limit" in response.json()["detail"]
    assert client.post(f"{bandit_url}/decisions?unit=u7").json()["field"] == "unit"
    assert client.get(bandit_url).json()["pending"] == 0
    assert client.get("/?utm_source=mail").status_code == 200


def test_path_must_be_utf8(client, bandit_url):
    response = client.put(f"{bandit_url}/arms/caf%E9")
    assert response.status_code == 422 and "%E9" in response.json()["detail"]
    assert client.put(f"{bandit_url}/arms/caf%C3%A9").is_success
    assert {arm["arm"] for arm in client.get(bandit_url).json()["arms"]} == {"a", "b", "café"}


def test_invalid_call_does_not_fail_its_group(client, bandit_url):
    decisions = client.post(f"{bandit_url}/decisions/batch", json={"count": 60}).json()["decisions"]

    def put_reward(index):
        url = f"{bandit_url}/decisions/{decisions[index]['id']}/reward"
        return client.put(url, json={"reward": index % 3}).status_code

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(put_reward, range(60))) == [200, 200, 422] * 20
    assert client.get(bandit_url).json()["pulls"] == 40


def test_reward_batch_is_atomic_unless_partial(client, bandit_url):
    decisions = client.post(f"{bandit_url}/decisions/batch", json={"count": 3}).json()["decisions"]
    rewards = [{"id": decision["id"], "reward": 1} for decision in [*decisions, {"id": "x"}]]
    assert (
        "rewards[3]"
        in client.post(f"{bandit_url}/rewards", json={"rewards": rewards}).json()["detail"]
    )
    result = client.post(f"{bandit_url}/rewards", json={"rewards": rewards, "partial": True}).json()
    assert (result["accepted"], [item["id"] for item in result["refused"]]) == (3, ["x"])


def test_manual_walk_through_runs(server, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "service.md").read_text(encoding="utf-8")
    script = next(block for block in re.findall(r"```sh\n(.*?)```", page, re.S) if "curl" in block)
    script = script.replace("http://127.0.0.1:8000", server.url)
    script = script.replace("curl -s ", "curl -s --fail --noproxy '*' ")
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, check=True)
    assert len((tmp_path / "history.csv").read_text().splitlines()) == 102


def test_oversized_requests_are_rejected(client, bandit_url):
    too_many_scores = {"count": 10_000, "among": ["a"] * 101}
    assert (
        client.post(f"{bandit_url}/decisions/batch", json=too_many_scores).json()["field"]
        == "count"
    )
    assert (
        client.post(f"{bandit_url}/decisions/batch", json={"count": 10_001}).json()["field"]
        == "count"
    )
    too_many_rewards = {"rewards": [{"id": "x", "reward": 1}] * 10_001}
    assert client.post(f"{bandit_url}/rewards", json=too_many_rewards).json()["field"] == "rewards"
    for body in (b" " * (9 << 20), iter([b" " * (1 << 20)] * 9)):
        assert get_status_and_code(client.post(f"{bandit_url}/decisions", content=body)) == (
            413,
            "too_large",
        )
    assert client.post(f"{bandit_url}/decisions", content=b"[" * 100_000).status_code == 422
    assert client.get(bandit_url, params={"confidence": 2}).json()["field"] == "confidence"


def test_arms_exports_and_deletion(client, bandit_url):
    assert client.put(f"{bandit_url}/arms/=x%2Fy").is_success
    assert client.delete(f"{bandit_url}/arms/a").is_success
    assert client.post(f"{bandit_url}/observations", json={"arm": "=x/y", "reward": 1}).is_success
    id = client.post(f"{bandit_url}/decisions").json()["id"]
    rows = list(csv.DictReader(io.StringIO(client.get(f"{bandit_url}/history").text)))
    assert [(row["id"], row["arm"]) for row in rows] == [("", "'=x/y"), (id, "b")]
    assert client.get(f"{bandit_url}/history?format=parquet").content.startswith(b"PAR1")
    assert len(client.get(bandit_url, params={"limit": 1}).json()["arms"]) == 1

    state, original_status = (
        client.get(f"{bandit_url}/state").content,
        client.get(bandit_url).json(),
    )
    assert get_status_and_code(client.put(f"{bandit_url}/state", content=state)) == (
        409,
        "conflict",
    )
    assert client.delete(bandit_url).is_success
    assert {"name": original_status["name"]} not in client.get("/bandits").json()["bandits"]
    assert get_status_and_code(client.get(f"{bandit_url}/history")) == (404, "unknown_bandit")
    assert client.put(f"{bandit_url}/state", content=state).is_success
    assert client.get(bandit_url).json() == original_status
    assert client.put(f"{bandit_url}/decisions/{id}/reward", json={"reward": 1}).is_success


def test_metrics_count_pending_decisions_and_requests(client, bandit_url):
    client.post(f"{bandit_url}/decisions/batch", json={"count": 7})
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    assert samples["optimist_pending", bandit_url.rpartition("/")[2]] == 7
    assert samples["optimist_request_seconds_count", "select_many", "200"] >= 1


def test_schemathesis_finds_no_server_error(server, tmp_path):
    server.client.put("/bandits/banner", json={"arms": ["a", "b"]})
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--seed=1", "--max-examples=10", "--phases=examples,fuzzing", f"--checks={checks}"]
    process = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
