"""No output of a command replaces a store, an input or another output."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import optimist as op
from optimist.cli.file_roles import CheckedCommand, CheckedTyper
from optimist.cli.main import app

SIMULATE = "simulate --arms 0.9,0.8 --horizon 10 --runs 2"
ROUTE = "route net.csv --from a --to b"


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    (tmp_path / "t.csv").write_text("arm,reward\na,1\nb,0\n")
    (tmp_path / "net.csv").write_text("source,target,cost\na,b,1\n")
    (tmp_path / "s.toml").write_text("arms = [0.9, 0.8]\n")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "data.toml").write_text('data = "../t.csv"\n')
    (tmp_path / "symlink.csv").symlink_to("t.csv")
    (tmp_path / "hardlink.csv").hardlink_to(tmp_path / "t.csv")
    (tmp_path / "dangling.csv").symlink_to("new.html")
    (tmp_path / "alias").symlink_to("sub")
    with op.Bandit(["a", "b"], store=tmp_path / "live.db", name="x") as bandit:
        bandit.export_state(tmp_path / "state.json")
    (tmp_path / "store.json").symlink_to("live.db")
    (tmp_path / "store.csv").hardlink_to(tmp_path / "live.db")


@pytest.fixture
def get_error(cli, tmp_path):
    """Run a command that must fail and change no file, and return its standard error."""

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run_command(command_line, **options):
        files_before = read_files()
        process = cli(*command_line.split(), status=2, **options)
        assert read_files() == files_before
        assert process.stdout == ""
        return process.stderr

    return run_command


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("advise t.csv --csv t.csv", "t.csv (--csv): it would replace the table being read"),
        ("advise t.csv --csv symlink.csv", "the table being read"),
        ("advise symlink.csv --report t.csv", "the table being read"),
        ("advise t.csv --csv hardlink.csv", "the table being read"),
        ("advise ./t.csv --csv alias/../t.csv", "the table being read"),
        ("advise ~/t.csv --csv t.csv", "the table being read"),
        ("replay net.csv t.csv --csv t.csv", "the table being read"),
        (f"{ROUTE} --csv net.csv", "the input file (GRAPH)"),
        ("simulate s.toml --csv s.toml", "(EXPERIMENT.toml)"),
        ("simulate sub/data.toml --report t.csv", "a table that it names"),
        ("simulate --data t.csv --output t.csv", "the table being read (--data)"),
        (f"{SIMULATE} --output r.npz --csv r.npz", "another output (--csv)"),
        (f"{SIMULATE} --output r.npz --csv r.npz.parts", "another output (--csv)"),
        (f"{SIMULATE} --report new.html --csv dangling.csv", "another output"),
        ("bounds --arms 0.9,0.8 --report sub/new --csv alias/new", "another output"),
        ("live status x --store new.db --csv new.db", "the store (--store)"),
    ],
)
def test_an_output_cannot_replace_another_file_of_the_command(
    get_error, tmp_path, command_line, expected
):
    assert expected in get_error(command_line, env=os.environ | {"HOME": str(tmp_path)})


@pytest.mark.parametrize(
    "command_line",
    [
        "advise t.csv --csv live.db",
        "advise t.csv --csv live.db-wal",
        "gallery --report live.db",
        f"{SIMULATE} --output live.db",
        "live status x --store live.db --report store.csv",
        "live export x store.json --store live.db",
        "live export x store.csv --store live.db",
        "live backup sub/../live.db --store live.db",
    ],
)
def test_an_output_cannot_replace_a_store(get_error, command_line):
    assert "it is a store" in get_error(command_line)


@pytest.mark.parametrize(
    ("command_line", "file_name"),
    [
        ("live create y --data t.csv --store t.csv", "t.csv"),
        ("live import state.json --name y --store state.json", "state.json"),
        ("live backup t.csv --store live.db", "t.csv"),
    ],
)
def test_a_store_or_backup_cannot_replace_another_file(get_error, command_line, file_name):
    assert file_name in get_error(command_line)


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_an_output_cannot_replace_redirected_standard_input(get_error, tmp_path, source):
    with (tmp_path / "t.csv").open() as file:
        assert "it would replace" in get_error(f"advise {source} --csv t.csv", stdin=file)


def test_an_output_cannot_replace_redirected_standard_output(tmp_path):
    command = [sys.executable, "-m", "optimist", "advise", "t.csv", "--csv", "out.txt"]
    with (tmp_path / "out.txt").open("w") as file:
        process = subprocess.run(
            command, cwd=tmp_path, stdout=file, stderr=subprocess.PIPE, text=True
        )
    assert process.returncode == 2 and "open as standard output" in process.stderr


def test_no_file_may_lie_in_a_checkpoint_directory(get_error, tmp_path):
    directory = tmp_path / "r.npz.parts"
    directory.mkdir()
    assert "(--csv)" in get_error(f"{SIMULATE} --output r.npz --csv r.npz.parts/out.csv")
    (directory / "plan.npz").touch()
    (tmp_path / "t.csv").copy_into(directory)
    assert "(--data)" in get_error("simulate --data r.npz.parts/t.csv --output r.npz")
    assert "unfinished job" in get_error("advise t.csv --csv r.npz.parts/plan.npz")


def test_an_input_may_be_repeated_and_an_earlier_output_replaced(cli, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    cli("advise", "t.csv", "hardlink.csv", "--csv", "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("arm,")


def test_an_output_name_may_be_as_long_as_the_file_system_allows(cli, get_error, tmp_path):
    assert "File name too long" in get_error(f"advise t.csv --csv {'n' * 296}.csv")
    name = f"{'n' * 250}.csv"
    cli("advise", "t.csv", "--csv", name)
    assert (tmp_path / name).read_text().startswith("arm,")


def iterate_commands(group):
    for command in group.commands.values():
        yield from iterate_commands(command) if hasattr(command, "commands") else [command]


@pytest.mark.parametrize(
    "command", list(iterate_commands(get_command(app))), ids=lambda command: command.name
)
def test_every_command_is_checked_and_declares_its_files(command):
    assert isinstance(command, CheckedCommand)
    file_parameters = {
        parameter.name
        for parameter in command.params
        if any(word in str(parameter.metavar) for word in ("FILE", "PATH", "GRAPH", ".toml"))
    }
    assert command.get_file_roles().keys() == file_parameters


def test_a_command_with_an_undeclared_path_does_not_run():
    new_app = CheckedTyper()

    @new_app.command()
    def write_file(target: Path):
        pytest.fail("The command ran.")

    with pytest.raises(TypeError, match="'target' must declare a FileRole"):
        get_command(new_app).main(["out.csv"], standalone_mode=False)
