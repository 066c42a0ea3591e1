import gzip
import io
import json
import logging
import tempfile
from statistics import fmean, pvariance

import numpy as np
import pandas as pd
import polars as pl
import pytest

import optimist as op
from optimist.tables.table import open_table

ROWS = [("A", 1250.5), ("B b", 3.25), ("A", -14.5), ("B b", 2100.0), ("A", 0.0), ("B b", 7.125)]
PLAIN_CSV = "arm,reward\n" + "".join(f"{arm},{reward}\n" for arm, reward in ROWS)
COLUMNS = {"arm": [arm for arm, _ in ROWS], "reward": [reward for _, reward in ROWS]}
GERMAN_CSV = "arm;reward\nA;1.250,5\nB b;3,25\nA;-14,5\nB b;2.100\nA;0\nB b;7,125\n"


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="table.csv", **table_options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return op.read_totals(path, **table_options)

    return write_and_read


def get_pulls_and_means(totals_by_arm):
    return {
        arm: (totals.pulls, pytest.approx(totals.mean)) for arm, totals in totals_by_arm.items()
    }


def assert_expected_totals(totals_by_arm):
    assert list(totals_by_arm) == ["A", "B b"]
    for arm, totals in totals_by_arm.items():
        rewards = [reward for label, reward in ROWS if label == arm]
        expected = (3, fmean(rewards), pvariance(rewards), min(rewards), max(rewards))
        assert totals == pytest.approx(expected)


FILE_VARIANTS = {
    "clean": PLAIN_CSV,
    "tabs": PLAIN_CSV.replace(",", "\t"),
    "semicolons": PLAIN_CSV.replace(",", ";"),
    "decimal commas": GERMAN_CSV,
    "spaces between thousands": GERMAN_CSV.replace(".", "\u00a0"),
    "thousands commas": PLAIN_CSV.replace("1250.5", '"1,250.5"').replace("2100.0", '"2,100"'),
    "currency": PLAIN_CSV.replace(",1", ",$1").replace("-14", "\u2212$14"),
    "byte-order mark": "\ufeff" + PLAIN_CSV,
    "UTF-16": PLAIN_CSV.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN_CSV.encode()),
    "title": "Sales, by arm\nExported:,2026-01-05\n\n" + PLAIN_CSV,
    "title and CRLF": ("\ufeffSales\n\n\n" + PLAIN_CSV).replace("\n", "\r\n"),
    "blank lines first": "\n\n" + PLAIN_CSV,
    "title with a comma": "Sales, by arm, in euros\n\n" + GERMAN_CSV,
    "title in two lines": '"Sales\nby arm",\n' + PLAIN_CSV,
    "mixed line ends": PLAIN_CSV.replace("\n", "\r\n", 3),
    "blank and short rows": PLAIN_CSV.replace("\nA,0", "\n\n  \n,\nA\nA,0") + "Made by hand\n",
    "spaces and case": PLAIN_CSV.replace("arm,reward", " ARM , Reward").replace(
        "\nA,-", "\n A , -"
    ),
    "line break in a cell": PLAIN_CSV.replace("reward", "reward,note").replace(
        "3.25", '3.25,"x\ny"'
    ),
    "totals row": PLAIN_CSV + "Total,3346.375\n",
    "wide": "day,A,B b\n1,1250.5,3.25\n2,-14.5,\n3,0,2100\n4,,7.125\nTotal,1236,2110.375\n",
    "wide with totals": "A,B b,Total\n1250.5,3.25,1253.75\n-14.5,2100,2085.5\n0,7.125,7.125\n",
    "wide with an index": ",A,B b\n0,1250.5,3.25\n1,-14.5,2100\n2,0,7.125\n",
    "JSON Lines": "".join(
        json.dumps({"arm": arm, "reward": reward}) + "\n" for arm, reward in ROWS
    ),
    "gzipped JSON": gzip.compress(pd.DataFrame(COLUMNS).to_json(orient="records").encode()),
    "JSON with a byte-order mark": "\ufeff"
    + json.dumps([{"arm": arm, "reward": reward} for arm, reward in ROWS]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_give_the_same_totals(read_content, variant):
    assert_expected_totals(read_content(FILE_VARIANTS[variant], name="it's [a] *.csv"))


def test_frames_streams_parquet_and_workbooks_give_the_same_totals(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.sort_values("arm").rename_axis("row").set_index("arm", append=True).swaplevel().to_excel(
        tmp_path / "merged.xlsx"
    )
    assert_expected_totals(op.read_totals(tmp_path / "merged.xlsx"))
    frames = [frame, frame.set_index("arm"), pl.DataFrame(COLUMNS), pl.LazyFrame(COLUMNS), COLUMNS]
    for source in (*frames, io.StringIO(PLAIN_CSV), tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        assert_expected_totals(op.read_totals(source))


def test_sources_are_merged_regardless_of_column_order():
    first, second = pd.DataFrame(COLUMNS)[:3], pd.DataFrame(COLUMNS)[3:][["reward", "arm"]]
    assert_expected_totals(op.read_totals([first, second, io.StringIO("arm,reward\n")]))
    with pytest.raises(op.OptimistError, match="do not match"):
        op.read_totals([first, second.rename(columns={"reward": "revenue"})])


def test_directory_names_do_not_add_or_overwrite_columns(tmp_path, monkeypatch):
    directory = tmp_path / "unit=7" / "arm=7" / "reward=7" / "c1=7"
    directory.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(directory))  # for sources that are copied
    wide_frame = pl.DataFrame({"A": [1250.5, -14.5, 0], "B b": [3.25, 2100, 7.125]})
    for frame in (pl.DataFrame(COLUMNS), wide_frame):
        frame.write_csv(directory / "t.csv")
        frame.write_parquet(directory / "t.parquet")
        frame.write_ndjson(directory / "t.jsonl")
        paths = [directory / name for name in ("t.csv", "t.parquet", "t.jsonl")]
        for source in (*paths, frame, frame.to_dict(as_series=False)):
            assert_expected_totals(op.read_totals(source))


def test_duckdb_neither_installs_nor_loads_extensions():
    with open_table(COLUMNS, {}) as table:
        for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
            result = table.database.execute("SELECT current_setting(?)", [setting])
            assert result.fetchall() == [(False,)]


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        pd.DataFrame({"x": [1], "y": [2]}).to_excel(writer, sheet_name="Old", index=False)
        pd.DataFrame(COLUMNS).to_excel(writer, sheet_name="New", index=False)
    with pytest.raises(op.OptimistError, match="--sheet"):
        op.read_totals(tmp_path / "t.xlsx")
    assert_expected_totals(op.read_totals(tmp_path / "t.xlsx", sheet="new"))


def test_labels_are_not_converted(read_content):
    labels = ["007", "7", "1.0", "1", "NA", "null", "TRUE", "Total", "it's", "试验", "2026-01-05"]
    assert set(read_content("arm,reward\n" + "".join(f"{label},1\n" for label in labels))) == set(
        labels
    )
    assert set(
        read_content("".join(f'{{"arm":"{label}","reward":1}}\n' for label in labels))
    ) == set(labels)
    assert list(read_content(",".join(labels) + "\n" + "1," * len(labels))) == labels
    assert get_pulls_and_means(read_content("arm,reward\n\u00e9,1\ne\u0301,0\n")) == {
        "\u00e9": (2, 0.5)
    }


def test_booleans_and_percentages_are_parsed_as_rewards(read_content):
    totals = read_content("arm,reward\nA,TRUE\nA,no\nA,Yes \nA,false\nB,25%\nB,0.75\n")
    assert get_pulls_and_means(totals) == {"A": (4, 0.5), "B": (2, 0.5)}


def test_missing_rewards_are_counted_and_never_zero(read_content, caplog):
    with caplog.at_level(logging.WARNING):
        totals = read_content("arm,reward\nA,1\nA,\nA,NaN\nB,n/a\nB,\n,1\n")
    assert get_pulls_and_means(totals) == {"A": (1, 1), "B": (0, 0)}
    assert totals.table_summary.missing == {"A": 2, "B": 2}
    assert "missing reward, left out: 4" in caplog.text
    assert "because they have no arm: 1" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "variant,visitors,conversions\nA,12000,300\nB,1500,30\n",
        "variant;visitors;conversions\nA;12.000;300\nB;1.500;30\nTotal;13.500;330\n",
        'date,Variant,Visitors,Converted\n1,A,"11,000",100\n1,B,1500,30\n2,A,"1,000",200\n2,B,0,\n',
        "variant\tvisitors\tconversion rate\nA\t12,000\t2.5%\nB\t1,500\t2%\n",
    ],
)
def test_summaries_of_successes_give_bernoulli_totals(read_content, text):
    totals = read_content(text)
    assert get_pulls_and_means(totals) == {"A": (12_000, 0.025), "B": (1_500, 0.02)}
    assert totals["B"].variance == pytest.approx(0.02 * 0.98)


def test_summaries_of_means_merge_to_the_totals_of_their_rows():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"arm": rng.choice(["A", "B"], 99), "reward": rng.normal(1e9, 1, 99)})
    rows["day"] = [*range(3), *rng.integers(3, 6, 96)]  # some groups have a single row
    summary = rows.groupby(["arm", "day"]).reward.agg(["count", "mean", "std"])
    for source in (rows, summary):
        for arm, totals in op.read_totals(source).items():
            rewards = rows.reward[rows.arm == arm]
            expected = (len(rewards), rewards.mean(), pvariance(rewards))
            assert totals[:3] == pytest.approx(expected, rel=1e-6)


def test_where_filters_rows_and_experiments_are_not_pooled_by_default(read_content):
    text = (
        "experiment,date,age,arm,reward\nx,2026-01-05 09:00,9,A,1\nx,2026-01-06 23:00,10,A,2\n"
        "y,2026-01-07 01:00,,A,4\nz,2026-01-07 02:00,30,A,oops\n"
    )
    for where, pulls, mean in [
        ({"experiment": "x"}, 2, 1.5),
        (["experiment=x", "Experiment = y"], 3, 7 / 3),
        (["age>=10", "experiment!=z"], 1, 2),
        ("date<=2026-01-06", 2, 1.5),
    ]:
        assert get_pulls_and_means(read_content(text, where=where, by="none")) == {
            "A": (pulls, mean)
        }
    with pytest.raises(op.OptimistError, match="names 2 experiments"):
        read_content(text, where="experiment!=z")
    with pytest.raises(op.OptimistError, match="no row passes"):
        read_content(text, where="experiment=x' OR '1'='1")


LARGE_CSV = "arm,reward\n" + "A,1\nB,0\n" * 3_000
ERROR_CASES = [
    ("Title\n\narm,reward\nA,1\n\nB,oops\n", "row 6, column 'reward': 'oops'"),
    (LARGE_CSV + "B,inf\n", "row 6002, column 'reward'"),
    (LARGE_CSV + "B,1,5\n", "row 6002: 3 cells"),
    (LARGE_CSV + 'B,"1\nA,1\n', "row 6002: a double quote"),
    (LARGE_CSV + 'B,"1,5"\n', "row 6002.*--decimal"),
    (gzip.compress(LARGE_CSV.encode())[:-20], "Cannot read"),
    ("A,B\n1,0\n0,x\n1,1\n", "row 3, column 'B'"),
    ("day,A,B\n1,5 ms,3\n2,6 ms,4\n", "row 2, column 'A'"),
    ("arm,trials,successes\nA,5,2\nB,3,4\n", "row 3, column 'successes'.*more successes"),
    ("arm,trials,successes\nA,5.5,2\n", "row 2, column 'trials'.*not a count"),
    ("arm,n,mean,sd\nA,5,2,\n", "row 2, column 'sd'"),
    ("arm,n,mean\nA,5,0.2\n", "--sd"),
    ("arm;reward\nA;1.234\nB;2.500\n", "row 2.*two ways.*--decimal"),
    ("arm,click,revenue\nA,1,5\n", "--reward.*'click', 'revenue'"),
    ("arm,impressions,clicks,conversions\nA,9,5,2\n", "--successes"),
    ("arm,reward,count\nA,1,30\nA,0,70\n", "--reward if each row"),
    ("arm,exposed,converted\nA,900,30\nB,800,20\n", "whether a row is one pull"),
    ("group,item,click\nA,x,1\nA,y,0\n", "--arm"),
    ("city,price,size\nOslo,1,2\n", "--wide"),
    ("lever,got\n" + "1,0\n2,1\n3,0\n" * 9, "--arm and --reward"),
    ("A,1\nB,0\nA,0\n", "no header"),
    ("0.5,0.25\n1,0\n", "no header"),
    ("A,A\n1,0\n", "a unique, non-empty name"),
    ("arm,reward\nJos\u00e9,1\n".encode("cp1252"), "--encoding"),
    ("arm,reward\n", "no rows"),
    ("", "is empty"),
    (b"PAR1 truncated", "Cannot read"),
    (b"PK\x03\x04 truncated", "Cannot read"),
]


@pytest.mark.parametrize(("content", "message"), ERROR_CASES, ids=range(len(ERROR_CASES)))
def test_an_invalid_or_ambiguous_table_raises_an_error_with_its_cause(
    read_content, content, message
):
    with pytest.raises(op.OptimistError, match=message):
        read_content(content)


def test_a_large_truncated_gzip_raises_an_error(read_content):
    rewards = np.random.default_rng(1).integers(0, 999, 100_000)
    compressed = gzip.compress(
        ("arm,reward\n" + "".join(f"A,{reward}\n" for reward in rewards)).encode(), 1
    )
    with pytest.raises(op.OptimistError, match="Cannot read"):
        read_content(compressed[: len(compressed) // 2])


def test_options_resolve_ambiguity(read_content):
    assert get_pulls_and_means(read_content("arm;reward\nA;1.234\n", decimal=",")) == {
        "A": (1, 1234)
    }
    assert get_pulls_and_means(read_content("arm;reward\nA;1.234\n", decimal=".")) == {
        "A": (1, 1.234)
    }
    assert list(read_content("arm,reward\nJos\u00e9,1\n".encode("cp1252"), encoding="cp1252")) == [
        "José"
    ]
    assert list(read_content("city,price,size\nOslo,1,2\n", wide="size,price")) == ["size", "price"]
    assert get_pulls_and_means(read_content("arm,reward,count\nA,1,30\n", reward="REWARD")) == {
        "A": (1, 1)
    }
    assert read_content("arm,n,mean\nA,5,2\n", reward_range=(1, 5))["A"] == (5, 2, 3, 1, 5)
    with pytest.raises(op.OptimistError, match=r"row 2, .* outside the reward range"):
        read_content(PLAIN_CSV, reward_range=(0, 1))


def test_resampled_arms_keep_the_rewards_of_the_table():
    arms = op.read_arms({"A": [1, 0, 0, 1], "B": [2.5, 2.5, 7]})
    assert arms["A"] == op.Bernoulli(0.5)
    assert (arms["B"].values.tolist(), arms["B"].counts.tolist()) == ([2.5, 7], [2, 1])
    summary = {"arm": ["A"], "n": [2], "mean": [3], "sd": [2**0.5]}
    assert op.read_arms(summary)["A"].profile[:2] == pytest.approx((3, 1))


def test_a_large_table_resamples_from_few_values_with_the_same_mean():
    frame = pd.DataFrame(np.random.default_rng(1).lognormal(size=(150_000, 2)), columns=["A", "B"])
    arm = op.read_arms(frame)["B"]
    assert len(arm.values) < 30_000
    assert arm.profile[:2] == pytest.approx((frame.B.mean(), frame.B.var(ddof=0)), rel=1e-6)
