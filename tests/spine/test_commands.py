import gzip
import json
import re
import shlex
import subprocess
import sys

import pytest

from tapelab.cli.main import main
from tapelab.cli.terminal import live_line, log_to_terminal
from tapelab.flows.catalogue import STUDIES
from tapelab.progress import log

PRICES = "date,open,high,low,close,volume\n" + "".join(f"2020-01-{d:02},10,12,9,{10 + d % 3},5\n" for d in range(1, 29))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prices.csv").write_text(PRICES)
    return tmp_path


def test_help_and_bad_parameters_import_nothing_heavy():
    code = (
        "import sys; from tapelab.cli.main import main;"
        "main(['run', 'bellwether', '--help']); main(['run', 'chain', '--prices', 'none', '--out', 'x']);"
        "print({'prefect', 'pandera', 'polars', 'numpy', 'torch', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--prices missing.csv", "missing.csv: no such file"),
        ("", "--prices"),
        ("--prices prices.csv --seed -1", "--seed"),
        ("--prices prices.csv --end 1/2/2020", "--end: should be a date such as"),
        ("--prices prices.csv --preset huge", "quick"),
        ("--prices prices.csv --start 2021-01-01 --end 2020-01-01", "is after end"),
        ("--prices prices.csv --config missing.toml", "missing.toml"),
        ("--prices s3://name:hunter2@bucket/prices.csv", "no password"),
        ("--prices http://127.0.0.1:9/prices.csv", "download it first"),
        ("--prices prices.csv --store prices.csv/store", "cannot be written"),
    ],
)
def test_a_bad_parameter_exits_with_2_and_says_why(options, says, capsys, folder):
    assert main(["run", "chain", "--out", "out", *options.split()]) == 2
    message = capsys.readouterr().err
    assert says in message
    assert "hunter2" not in message
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("name", "data", "says"),
    [
        ("cut.csv.gz", gzip.compress(PRICES.encode())[:-30], "cut"),
        ("columns.csv", b"date,volume\n2020-01-01,1\n", "close"),
        ("empty.csv", PRICES.encode().splitlines()[0], "no usable rows"),
    ],
)
def test_a_bad_file_exits_with_2_and_leaves_the_earlier_result_whole(name, data, says, capsys, folder):
    assert main(["run", "chain", "--prices", "prices.csv", "--out", "out"]) == 0
    before = {path: path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file()}
    (folder / name).write_bytes(data)
    assert main(["run", "chain", "--prices", name, "--out", "out"]) == 2
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert name in last_line
    assert says in last_line.replace(name, "")
    assert before == {path: path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file()}


def test_a_password_in_the_stores_address_is_refused_and_not_shown(monkeypatch, capsys):
    monkeypatch.setenv("TAPELAB_HOME", "memory://name:hunter2@x/y")
    assert main(["store", "usage"]) == 2
    assert "hunter2" not in "".join(capsys.readouterr())


def test_the_command_starts_its_own_server_and_prints_no_traceback(folder):
    (folder / "bad.csv").write_text("a,b\n1,2\n")
    command = [sys.executable, "-m", "tapelab", "run", "chain", "--prices", "bad.csv", "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "bad.csv" in done.stderr
    assert "Traceback" not in done.stderr


def test_under_prefect_a_second_run_executes_no_step_and_a_deleted_output_is_made_again(folder, store_home):
    def run():
        assert main(["run", "chain", "--config", "chain.toml", "--seed", "5"]) == 0
        return json.loads((folder / "out/summary.json").read_text())

    (folder / "chain.toml").write_text('prices = "prices.csv"\nout = "out"\nseed = 4\ntest_from = 2020-01-20\n')
    first = run()
    assert (first["verdict"], first["provenance"]["seed"]) == ("too-little-data", 5)
    assert first["provenance"]["parameters"]["test_from"] == "2020-01-20"
    assert run()["provenance"]["steps_run"] == 0
    next(store_home.glob("cache/chain.*indicators/*/*.parquet")).unlink()
    assert run()["provenance"]["steps_run"] == 1


def test_a_config_file_may_name_the_store(folder, capsys):
    (folder / "chain.toml").write_text('prices = "prices.csv"\nout = "out"\nstore = "prices.csv/store"\n')
    assert main(["run", "chain", "--config", "chain.toml"]) == 2
    assert "prices.csv/store cannot be written" in capsys.readouterr().err


@pytest.mark.parametrize("study", STUDIES)
def test_simulate_prints_a_command_whose_files_exist(study, capsys, folder):
    assert main(["simulate", study, "--out", "my input", "--signal", "0", "--seed", "3"]) == 0
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert command[:3] == ["tapelab", "run", study]
    assert list(folder.glob(command[4]))


def test_help_starts_with_the_inputs_and_shows_every_option(capsys):
    assert main(["run", "extrema", "--help"]) == 0
    text = capsys.readouterr().out.partition("Input and output")[2]
    places = {name: text.index(f"--{name.replace('_', '-')} ") for name in STUDIES["extrema"].params.model_fields}
    assert sorted(places, key=places.get)[:2] == ["ticks", "out"]


@pytest.mark.parametrize(("terminal", "lines_left"), [("1", 1), ("0", 2)])
def test_only_warnings_stay_on_a_terminal_and_a_file_gets_every_line(terminal, lines_left, monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    log_to_terminal()
    with live_line("chain"):
        log.info("chain.split")
        log.warning("a [bold] row is left out")
    shown = capsys.readouterr().err
    assert "a [bold] row is left out" in shown
    assert len(re.findall(r"\d\d:\d\d:\d\d (?:chain\.|a )", shown)) == lines_left
