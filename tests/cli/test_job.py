import contextlib
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mixtura import scan

COMMAND = [sys.executable, "-c", "from mixtura.cli import main; main()"]
FILES = {
    "empty.csv": "a,b\n",
    "infinite.csv": "Title\na,b\n1.5,2\nNA,NA\n2.5,inf\n3.5,1\n",
    "negative.csv": "a,w\n1.5,2\n2.5,-1\n3.5,1\n",
    "blank.csv": "a,b,c\n1.5,,2.5\n2.5,,1.5\n3.5,,7\n",
}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cluster nowhere.csv", ["no such file", "nowhere.csv"]),
        ("cluster .", ["empty.csv", "no rows"]),
        ("cluster *.parquet", ["no such file", "*.parquet"]),
        ("cluster fa*.csv --out faithful.csv", ["overwrite the input"]),
        ("cluster faithful.csv --columns wating", ["'wating'", "'waiting'"]),
        ("cluster empty.csv", ["no rows"]),
        ("cluster infinite.csv", ["infinity", "'b'", "line 5"]),
        ("cluster negative.csv --weight w", ["negative", "line 3"]),
        ("cluster blank.csv --columns b", ["'b'"]),
        ("cluster faithful.csv --components 300", ["300", "272 rows"]),
        ("cluster faithful.csv --components many", ["'many'"]),
        ("cluster faithful.csv --step 2", ["(0, 2)"]),
        ("cluster faithful.csv --covariance round", ["'round'", "spherical"]),
        ("cluster faithful.csv --colour red", ["--colour"]),
        ("cluster faithful.csv --encoding klingon", ["'klingon'"]),
        ("cluster", ["FILE"]),
        ("cluster faithful.csv --out ./faithful.csv", ["overwrite the input"]),
        ("cluster faithful.csv --save a.html --report a.html", ["both name"]),
        ("cluster faithful.csv --out rows.xyz", [".parquet"]),
        ("cluster faithful.csv --plot picture", [".png"]),
        ("cluster faithful.csv --step 2 --out ok.csv --save no/m.json", ["Cannot write no/m.json"]),
        ("deconvolve galaxies.csv --family normal", ["--scale"]),
        ("deconvolve faithful.csv --family normal --scale 1", ["--column"]),
        ("deconvolve faithful.csv --family poisson --column eruptions", ["whole", "line 2"]),
        ("deconvolve claims.csv --family poisson --weight freq --scale 1", ["not use scale"]),
        ("deconvolve claims.csv --family poisson", ["'claims'", "--column"]),
        ("predict faithful.csv faithful.csv", ["not a mixtura model"]),
        ("predict nowhere.json faithful.csv", ["nowhere.json"]),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_trace(mixtura, line, words):
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = mixtura(line)
    (message,) = result.err.splitlines()
    assert result.status in (1, 2)
    assert not result.out
    assert all(word in message for word in words), message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_input_is_not_overwritten_under_another_name(mixtura):
    Path("link.csv").symlink_to("faithful.csv")
    assert "overwrite the input" in mixtura("cluster faithful.csv --out link.csv").err
    with Path("faithful.csv").open() as redirected:
        line = [*COMMAND, "cluster", "-", "--out", "faithful.csv"]
        result = subprocess.run(line, stdin=redirected, capture_output=True, text=True)
    assert "overwrite the input" in result.stderr


def test_a_pipe_gets_the_answer_and_no_progress(mixtura, examples):
    mixtura("cluster faithful.csv --components 2")  # so that nothing is left to compile
    piped = gzip.compress((examples / "faithful.csv").read_bytes())
    line = [*COMMAND, "cluster", "-", "--components", "2", "--json"]
    result = subprocess.run(line, input=piped, capture_output=True, check=True)
    assert (json.loads(result.stdout)["n_rows"], result.stderr) == (272, b"")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_terminal_shows_progress_and_an_interruption_leaves_nothing(tmp_path, how):
    screen, terminal = pty.openpty()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(
        [*COMMAND, "cluster", "-", "--out", "rows.csv", "--save", "m.json"],
        stdin=subprocess.PIPE, stderr=terminal, cwd=tmp_path,
        env={**os.environ, "TERM": "xterm", "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(how, signal.SIG_DFL),
    ) as process:  # fmt: skip
        os.close(terminal)
        shown, deadline = b"", time.monotonic() + 120
        while b"Reading" not in shown and time.monotonic() < deadline:
            shown += os.read(screen, 1000)
        process.send_signal(how)
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while more := os.read(screen, 1000):
                shown += more
    os.close(screen)
    assert process.returncode == 130
    assert b"Reading" in shown
    assert b"Traceback" not in shown
    assert list(tmp_path.rglob("*")) == [scratch]


@pytest.mark.parametrize(
    "line",
    [
        "cluster --components 1",
        "deconvolve --family normal --column waiting --scale 5 --null 70 --ranks --draws 2",
    ],
)
def test_no_column_that_out_adds_is_taken_for_a_measurement(mixtura, line):
    assert mixtura(f"{line} faithful.csv --out once.csv").status == 0
    assert mixtura(f"{line} once.csv --out twice.csv").status == 0
    assert scan("twice.csv").columns == ["eruptions", "waiting"]
