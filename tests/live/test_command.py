import json


def test_processes_share_a_bandit_from_creation_to_deletion(cli, tmp_path):
    def run_live(*arguments):
        return json.loads(cli("live", *arguments, "--json").stdout)

    for _ in range(2):
        status = run_live("create", "banner", "--arms", 'a, "b,c"', "--range", "-5,5")
    assert [arm["arm"] for arm in status["arms"]] == ["a", "b,c"]
    decision_id, arm = (
        cli("live", "select", "banner", "--among", "a").stdout.rstrip("\n").split("\t")
    )
    assert (arm, run_live("reward", "banner", decision_id, "-2.5")["reward"]) == ("a", -2.5)
    assert "conflicts" in cli("live", "reward", "banner", decision_id, "1", status=2).stderr
    run_live("add-arm", "banner", "d")
    run_live("retire-arm", "banner", "b,c")
    decisions = run_live("select", "banner", "--count", "6")["decisions"]
    assert {decision["arm"] for decision in decisions} == {"a", "d"}
    run_live("export", "banner", "history.csv")
    run_live("export", "banner", "state.json")
    assert len((tmp_path / "history.csv").read_text().splitlines()) == 8
    assert run_live("import", "state.json", "--store", "other.db") == run_live("status", "banner")
    assert "is a store" in cli("live", "status", "banner", "--csv", "optimist.db", status=2).stderr
    run_live("delete", "banner")
    assert run_live("list") == {"bandits": []}
    assert "no bandit named" in cli("live", "select", "banner", status=2).stderr


def test_a_table_gives_a_warm_start(cli, tmp_path):
    (tmp_path / "past.csv").write_text("page,views,clicks\nold,1000,20\nnew,1000,90\n")
    columns = ("--arm", "page", "--trials", "views", "--successes", "clicks")
    output = cli("live", "create", "pages", "--data", "past.csv", *columns).stdout
    assert "2,000 pulls" in output and "new is the winner" in output
