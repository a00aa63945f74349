"""Time whole runs of the command, beside a script that does the same with scikit-learn.

uv run python -m benchmarks.command [small] [first] [large] [pandas]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars

from benchmarks.timing import best_time, print_header, print_row

MIXTURA = Path(sys.executable).with_name("mixtura")
FAITHFUL = Path(__file__).parents[1] / "examples" / "data" / "faithful.csv"

SMALL_SCRIPT = """
import sys, numpy
from sklearn.mixture import GaussianMixture
print(GaussianMixture(2).fit(numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1)).means_)
"""
LARGE_SCRIPT = """
import pandas
from sklearn.mixture import GaussianMixture
frame = pandas.read_csv("cells.csv")
X = frame.drop(columns=["id", "sample"]).to_numpy()
model = GaussianMixture(6, random_state=0).fit(X)
each = model.predict_proba(X)
frame.assign(
    component=each.argmax(axis=1), probability=each.max(axis=1), log_density=model.score_samples(X)
).to_csv("rows.csv", index=False)
"""


def run(*command, **settings):
    # Installed packages have their bytecode cached, so neither side is made to compile it.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **settings}
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


def seconds(*command, repeats=5):
    return best_time(lambda: run(*command), repeats, seconds=10)


def write_large_files(n_rows=1_000_000):
    random = np.random.default_rng(0)
    X = (
        random.normal(size=(n_rows, 6))
        + random.normal(0, 4, (5, 6))[random.integers(5, size=n_rows)]
    )
    X[:20] = random.normal(20, 0.5, (20, 6))
    cells = polars.DataFrame(X.round(5), schema=[f"marker{j}" for j in range(6)])
    cells = cells.with_row_index("id").with_columns(
        sample=polars.format("s{}", polars.col("id") % 9)
    )
    cells.write_csv("cells.csv")
    cells.write_parquet("cells.parquet")
    se = random.uniform(0.5, 2, n_rows)
    x = random.standard_t(5, n_rows) + se * random.normal(size=n_rows)
    polars.DataFrame({"x": x.round(5), "se": se.round(5)}).write_csv("effects.csv")


def small():
    peer = seconds(sys.executable, "-c", SMALL_SCRIPT, FAITHFUL)
    print_row("scikit-learn script, faithful.csv, k = 2", f"{peer:.2f}", "")
    for options in ([], ["--components", "2"], ["--report", "page.html"]):
        own = seconds(MIXTURA, "cluster", FAITHFUL, *options)
        print_row(" ".join(["cluster faithful.csv", *options]), f"{own:.2f}", f"{own / peer:.2f}")
    print_row("--help", f"{seconds(MIXTURA, '--help'):.2f}", "")


def first():
    run(MIXTURA, "cluster", FAITHFUL)
    start = time.perf_counter()
    run(MIXTURA, "cluster", FAITHFUL, NUMBA_CACHE_DIR="no-kernels-yet")
    print_row("cluster faithful.csv, compiling", f"{time.perf_counter() - start:.1f}", "")


def large():
    write_large_files()
    for line in (
        "cluster cells.csv --save model.json",
        "cluster cells.parquet --out rows.parquet",
        "cluster cells.parquet --plot cells.png",
        "predict model.json cells.csv --out rows.csv",
        "deconvolve effects.csv --family normal --scale se",
        "deconvolve effects.csv --family normal --scale se --out rows.parquet",
    ):
        print_row(line, f"{seconds(MIXTURA, *line.split(), repeats=1):.1f}", "")


def pandas():
    write_large_files()
    peer = seconds(sys.executable, "-c", LARGE_SCRIPT, repeats=1)
    print_row("pandas and scikit-learn script, cells.csv to rows.csv, k = 6", f"{peer:.1f}", "")
    own = seconds(MIXTURA, "cluster", "cells.csv", "--out", "rows.csv", repeats=1)
    print_row("cluster cells.csv --out rows.csv", f"{own:.1f}", f"{own / peer:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, first, large, pandas)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print_header("Run", "Seconds", "× the script")
        for name in sys.argv[1:] or parts:
            parts[name]()
