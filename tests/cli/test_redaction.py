"""Neither help nor an error message shows the password of a store address."""

import os

import pytest

PASSWORD = "s3cr3t"
URL = f"postgresql://user:{PASSWORD}@127.0.0.1/bandits"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["serve", "--help"], 0),
        (["live", "list", "--store", URL, "--help"], 0),
        (["live", "select", "--store", URL], 2),
        (["live", "list", "--store"], 2),
        (["live", "--store", URL, "list"], 2),
    ],
)
def test_the_store_option_and_variable_are_not_echoed(cli, arguments, status):
    process = cli(*arguments, status=status, env=os.environ | {"OPTIMIST_STORE": URL})
    output = process.stdout + process.stderr
    assert "--store" in output or "Missing argument" in output
    assert PASSWORD not in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["serve", URL],
        ["serve", f"postgresql://user:a@{PASSWORD}\\@127.0.0.1/bandits"],
        ["serve", f"postgresql://127.0.0.1/bandits?password={PASSWORD}"],
        ["bounds", "--arms", "0.9,0.8", "--horizon", URL],
        [f"--store {URL}", "serve"],
        ["live", f"{URL}?password={PASSWORD}\\", "list"],
        ["live", "reward", "x", "id", "1", f"--stroe={URL}"],
        ["live", "list", "--store", "host=127.0.0.1", f"password={PASSWORD}"],
        ["live", "backup", URL],
    ],
)
def test_an_address_that_is_parsed_as_another_argument_is_redacted(cli, arguments):
    message = cli(*arguments, status=2).stderr
    assert "***" in message and PASSWORD not in message
