import json
import random

import numpy as np
import pytest

import optimist as op


@pytest.fixture(scope="module")
def result():
    return op.simulate({"A": 0.9, "B": 0.8}, ["ucb1", "kl-ucb"], 100, 1500, seed=1)


@pytest.fixture
def path(result, tmp_path):
    result.save(tmp_path / "saved")
    return tmp_path / "saved"


def read_members(path):
    with np.load(path) as members:
        return dict(members)


def list_arrays(result):
    return [
        (array.dtype, array.shape, array.tobytes())
        for outcome in result.values()
        for array in (*vars(outcome).values(), *vars(outcome.curves).values())
        if isinstance(array, np.ndarray)
    ]


def test_result_round_trips(result, path):
    assert op.load(path).to_json() == result.to_json()
    assert list_arrays(op.load(path)) == list_arrays(result)


def test_file_has_the_keys_of_version_1(path):
    members = read_members(path)
    header = json.loads(members.pop("header").tobytes())
    assert list(header) == ["format", "version", "settings", "theory"]
    assert (header["format"], header["version"]) == ("optimist-simulation", 1)
    shared_keys = ["regret", "realised_regret"]
    curve_keys = ["rounds", "regret_se", "realised_regret_se", "best_share", "regret_quantiles"]
    keys = [*shared_keys, "simple_regret", "kept", "pulls"]
    keys += [f"curves.{key}" for key in shared_keys + curve_keys]
    assert set(members) == {f"{index}.{key}" for index in (0, 1) for key in keys}


@pytest.mark.parametrize(("version", "message"), [(99, "version 99"), ("1", "got '1'")])
def test_newer_or_invalid_version_is_rejected(path, version, message):
    members = read_members(path)
    header = json.loads(members["header"].tobytes()) | {"version": version}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **members)
    with pytest.raises(op.OptimistError, match=message):
        op.load(path)


def test_truncated_file_is_rejected(path):
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(op.OptimistError, match="damaged"):
        op.load(path)


def test_flipped_bit_is_rejected_or_changes_nothing(path):
    content, rng = path.read_bytes(), random.Random(1)
    array_header = content.index(b"\x93NUMPY", content.index(b"0.regret.npy"))
    zip_directory = content.index(b"PK\x01\x02")
    bit_indices = [
        *range(8 * array_header, 8 * (array_header + 80)),
        *rng.sample(range(8 * zip_directory, 8 * len(content)), 600),
        *rng.sample(range(8 * len(content)), 300),
    ]
    intact, rejected_count = op.load(path), 0
    expected = intact.settings, intact.theory, list_arrays(intact)
    for bit_index in bit_indices:
        damaged = bytearray(content)
        damaged[bit_index // 8] ^= 1 << bit_index % 8
        path.write_bytes(damaged)
        try:
            loaded = op.load(path)
        except op.OptimistError as error:
            assert "damaged" in str(error)
            rejected_count += 1
        else:
            assert (loaded.settings, loaded.theory, list_arrays(loaded)) == expected
    assert rejected_count > len(bit_indices) / 2
