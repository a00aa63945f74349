"""Whole runs of the command, beside a script that does the same with pandas and scikit-learn.

uv run python -m benchmarks.command [start] [jobs] [growth]

Real files are taken from the folder MIXTURA_DATA, if that is set.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import polars

from benchmarks.files import write_table
from benchmarks.processes import MIXTURA, run, run_parts
from benchmarks.timing import print_header, print_row

FAITHFUL = Path(__file__).parents[1] / "examples" / "data" / "faithful.csv"
REAL = Path(os.environ["MIXTURA_DATA"]).absolute() if "MIXTURA_DATA" in os.environ else None

SMALL_SCRIPT = """
import sys, numpy
from sklearn.mixture import GaussianMixture
print(GaussianMixture(2).fit(numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1)).means_)
"""
LABELLING_SCRIPT = """
import sys, numpy, pandas
from sklearn.mixture import GaussianMixture
name, columns, k, out = sys.argv[1:]
read = {"parquet": pandas.read_parquet, "npy": numpy.load}.get(name.split(".")[-1], pandas.read_csv)
frame = pandas.DataFrame(read(name))
X = (frame[columns.split(",")] if columns else frame).to_numpy(float)  # it misscores integers
model = GaussianMixture(int(k), random_state=0).fit(X)
each, log_density = model.predict_proba(X), model.score_samples(X)
added = {"component": each.argmax(1), "probability": each.max(1), "log_density": log_density}
frame = frame.join(pandas.DataFrame(added))
getattr(frame.rename(columns=str), "to_" + out.split(".")[-1])(out, index=False)
print(log_density.sum())
"""


def best(*command, repeats=3):
    """The fastest run. Only short ones are repeated, since for them a warm-up matters."""
    runs = [run(*command)]
    while len(runs) < repeats and min(runs).seconds < 8:
        runs.append(run(*command))
    return min(runs)


def start():
    print_header("Start-up", "Seconds", "× the script")
    peer = best(sys.executable, "-c", SMALL_SCRIPT, FAITHFUL, repeats=5).seconds
    print_row("A script that fits `faithful.csv` with scikit-learn, told k", f"{peer:.2f}", "")
    for options in ([], ["--report", "page.html"]):
        own = best(MIXTURA, "cluster", FAITHFUL, *options, repeats=5).seconds
        line = " ".join(["cluster faithful.csv", *options])
        print_row(f"`{line}`", f"{own:.2f}", f"{own / peer:.2f}")
    print_row("`--help`", f"{best(MIXTURA, '--help').seconds:.2f}", "")
    print_row("`import mixtura`", f"{best(sys.executable, '-c', 'import mixtura').seconds:.2f}", "")
    noise = ["--column", "eruptions", "--family", "normal", "--scale", "0.2"]
    for name, options in [("cluster", []), ("deconvolve", noise)]:
        first = run(MIXTURA, name, FAITHFUL, *options, NUMBA_CACHE_DIR=name).seconds
        print_row(f"The first `{name}`, which compiles", f"{first:.1f}", "")
    print()


def compare(title, name, k, columns=""):
    out = "rows.csv" if ".csv" in str(name) else "rows.parquet"
    options = ["--components", k, "--out", out, "--json", *["--columns", columns] * bool(columns)]
    own = best(MIXTURA, "cluster", name, *options, repeats=2)
    peer = best(sys.executable, "-c", LABELLING_SCRIPT, name, columns, k, out, repeats=2)
    gain = json.loads(own.output)["log_likelihood"] - float(peer.output)
    times = f"{own.seconds:.1f}", f"{peer.seconds:.1f}", f"{peer.seconds / own.seconds:.1f}"
    print_row(title, k, *times, f"{gain:+z,.1f}")


def jobs():
    print_header(
        "Fit and label", "k", "Command (s)", "Script (s)", "Ratio", "Log-likelihood gained"
    )
    for n, d, suffix in [
        (100, 2, "csv"), (10**4, 200, "csv"), (10**5, 8, "csv.gz"), (10**6, 8, "csv"),
        (10**6, 8, "npy"), (10**6, 8, "parquet"), (10**7, 1, "parquet"),
    ]:  # fmt: skip
        compare(f"{n:,} × {d}, {suffix}", write_table(n, d, suffix), 4)
    for name, k in [("hipc_tcell.csv", 10), ("satellite.csv", 6)] if REAL else []:
        frame = polars.read_csv(REAL / name).drop("label", strict=False)
        compare(
            f"{len(frame):,} × {frame.width}, `{name}`", REAL / name, k, ",".join(frame.columns)
        )
    print()


def growth():
    sizes = [10**5, 10**6, 10**7]
    print_header("Seconds and peak MiB", *(f"{n:,} rows" for n in sizes))
    for n in sizes:
        Path(write_table(n, 4, "csv")).rename(f"{n}.csv")
        random = np.random.default_rng(0)
        se = random.uniform(0.5, 2, n)
        x = random.standard_t(5, n) + se * random.normal(size=n)
        polars.DataFrame({"x": x, "se": se}).write_parquet(f"{n}.parquet")
    for line in (
        "cluster {}.csv --save model.json --plot rows.png",
        "predict model.json {}.csv --out rows.csv",
        "deconvolve {}.parquet --family normal --scale se --report page.html",
    ):
        runs = [best(MIXTURA, *line.format(n).split(), repeats=2) for n in sizes]
        cells = (f"{one.seconds:.1f} s, {one.mebibytes:.0f}" for one in runs)
        print_row(f"`{line.format('in')}`", *cells)
    print()


if __name__ == "__main__":
    run_parts([start, jobs, growth])
