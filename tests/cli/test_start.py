"""What a process loads, says and keeps as it starts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
import typer

from mixtura.cli import app

HEAVY = {"numpy", "scipy", "sklearn", "numba", "pyarrow", "matplotlib", "jinja2", "dask"}

# The command's surroundings and one small kernel: a whole fit would compile for ten seconds.
SMALL_JOB = """
import sys, tempfile
from pathlib import Path
from mixtura.cli.job import running
from mixtura.cli.options import Outputs
from mixtura.files.read.options import ReadOptions
from mixtura.kernels.compiler import kernel

def refuse(*arguments, **options):
    raise PermissionError

if sys.argv[2] == "read-only":
    tempfile.TemporaryFile = refuse  # how Numba tries a folder; root could write to any

@kernel
def twice(x):
    return 2 * x

with running([Path(sys.argv[1])], ReadOptions(), Outputs.of(True)) as job:
    job.facts["answer"] = twice(21) + twice(0.0)
"""


def python(*arguments, **settings):
    line, environment = [sys.executable, *map(str, arguments)], {**os.environ, **settings}
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("arguments", [None, ["--help"], ["--version"], ["deconvolve", "--help"]])
def test_import_and_help_load_nothing_heavy(arguments):
    code = "import mixtura" if arguments is None else f"import mixtura.cli as c; c.run({arguments})"
    words = set(python("-c", f"{code}; import sys; print(*sys.modules)").stdout.split())
    assert "mixtura" in words
    assert not words & HEAVY


def test_no_subcommand_needs_scikit_learn(tmp_path, examples):
    table, model, out = str(examples / "faithful.csv"), str(tmp_path / "m"), str(tmp_path / "o.csv")
    jobs = [["cluster", table, "--save", model, "--out", out], ["predict", model, table]]
    noisy = ["deconvolve", table, "--column", "waiting", "--family", "normal", "--scale", "5"]
    jobs += [[*noisy, "--save", model], ["predict", model, table]]
    code = f"import sys, mixtura.cli as c; assert not any(map(c.run, {jobs})); print(*sys.modules)"
    words = set(python("-c", code).stdout.split())
    assert "numba" in words
    assert "sklearn" not in words


def test_the_command_reads_and_writes_tables_without_pandas(tmp_path, examples):
    frame = pandas.read_csv(examples / "faithful.csv").assign(wait=pandas.Timedelta(1_001, "ns"))
    frame.to_parquet(table := tmp_path / "in.parquet")
    code = "import atexit, sys, mixtura.cli as c\n"
    code += "atexit.register(lambda: print('pandas' in sys.modules)); c.main()"
    job = ["cluster", table, "--components", "1", "--out", out := tmp_path / "out.csv"]
    assert python("-c", code, *job).stdout.endswith("False\n")
    assert (pandas.to_timedelta(pandas.read_csv(out)["wait"]) == frame["wait"]).all()


def test_only_the_first_run_says_that_it_compiles(tmp_path, examples):
    (script := tmp_path / "job.py").write_text(SMALL_JOB)

    def told(mode):
        result = python(script, examples / "faithful.csv", mode, NUMBA_CACHE_DIR=str(tmp_path))
        assert result.stdout.startswith('{"answer": 42.0')
        return result.stderr

    assert re.fullmatch("Compiling .* later runs .*\n", told("writable"))
    assert told("writable") == ""
    assert re.fullmatch("Compiling .* NUMBA_CACHE_DIR .*\n", told("read-only"))


def test_the_reference_lists_every_option():
    page = (Path(__file__).parents[2] / "docs" / "command.md").read_text("utf-8")
    group = typer.main.get_command(app)
    parameters = [one for command in [group, *group.commands.values()] for one in command.params]
    options = {(one.secondary_opts or one.opts)[0] for one in parameters}
    listed = set(re.findall(r"--[\w-]+", " ".join(re.findall(r"^\| [^|]*", page, re.M))))
    assert {option for option in options if option.startswith("--")} - listed == set()
