"""Time and peak memory of whole processes on large files, which take 5 GB of scratch space.

uv run python -m benchmarks.large_files [planted] [csv] [effects] [wide] [parquet] [tenfold]

`tenfold`, 20 GB of links to one file, takes minutes and runs only when it is named.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars

from benchmarks import processes
from benchmarks.processes import MIXTURA
from benchmarks.timing import print_header, print_row

PLANTED = 10

MAPPED = """
import json, numpy, mixtura
model = mixtura.NonparametricMixture().fit(numpy.load("z.npy", mmap_mode="r"))
print(json.dumps({"n_rows": model.n_rows_, "support": list(model.support_),
                  "weights": list(model.weights_)}))
"""


def measure(name, *command):
    seconds, megabytes, output = processes.run(*command)
    facts = json.loads(output)
    n_rows, weights = facts["n_rows"], np.array(facts["weights"])
    if "support" in facts:
        rarest = weights[np.array(facts["support"]) > 20].sum()
    else:
        rarest = np.bincount(facts["clusters"], weights).min()
    cells = f"{n_rows:,}", f"{seconds:.0f}", f"{megabytes:.0f}"
    print_row(name, *cells, facts.get("n_components", ""), f"{rarest * n_rows:.1f}")


def run(line):
    measure(f"`{line}`", MIXTURA, *line.split(), "--json")


def cells(n_rows, n_columns, planted=PLANTED, is_sorted=False, seed=0):
    """Five clusters of unit variance, and a few rows of a sixth in the middle of the table."""
    centres = np.random.default_rng(0).normal(0, 4, (5, n_columns))
    random = np.random.default_rng(seed + 1)
    labels = random.integers(5, size=n_rows)
    X = random.normal(size=(n_columns, n_rows))
    for column, means in zip(X, centres.T, strict=True):
        column += means[np.sort(labels) if is_sorted else labels]
    middle = slice(n_rows // 2, n_rows // 2 + planted)
    X[:, middle] = random.normal(size=(n_columns, planted)) + 10
    return polars.DataFrame({f"marker{j}": column for j, column in enumerate(X)})


def planted():
    for name in ("shuffled", "sorted"):
        cells(30_000_000, 4, is_sorted=name == "sorted").write_parquet(f"{name}.parquet")
        run(f"cluster {name}.parquet --save model.json")
    Path("shuffled.parquet").unlink()
    run("predict model.json sorted.parquet --out rows.parquet")


def csv():
    cells(30_000_000, 4, is_sorted=True).write_csv("sorted.csv", float_precision=3)
    run("cluster sorted.csv --save model.json")
    run("predict model.json sorted.csv --out rows.parquet")


def effects(n_rows=30_000_000):
    random = np.random.default_rng(0)
    theta, se = random.choice([0.0, 3.0], n_rows, p=[0.9, 0.1]), random.uniform(0.5, 2, n_rows)
    theta[n_rows // 2 :][:PLANTED] = 30
    z, x = theta + random.normal(size=n_rows), theta + se * random.normal(size=n_rows)
    polars.DataFrame({"z": z, "x": x, "se": se}).write_parquet("effects.parquet")
    np.save("z.npy", z)
    measure("`NonparametricMixture` on a memmap", sys.executable, "-c", MAPPED)
    start = "deconvolve effects.parquet --family normal"
    run(f"{start} --column z --scale 1")
    run(f"{start} --column z --scale 1 --method measure")
    run(f"{start} --column x --scale se")


def linked_parts(n_parts):
    """Parts of a million rows and 8 columns, all but one of them links to the same file."""
    Path("parts").mkdir()
    cells(1_000_000, 8, planted=0).write_parquet("plain.parquet", compression="snappy")
    cells(1_000_000, 8, seed=1).write_parquet(f"parts/{n_parts // 2:04}.parquet")
    for number in set(range(n_parts)) - {n_parts // 2}:
        Path(f"parts/{number:04}.parquet").hardlink_to("plain.parquet")
    size = sum(path.stat().st_size for path in Path("parts").iterdir())
    measure(f"`cluster parts`, {size / 1e9:.1f} GB", MIXTURA, "cluster", "parts", "--json")


def wide(n_rows=2_000_000):
    """One file with a column of text, in row groups of a gigabyte."""
    names = polars.format("cell{}", polars.int_range(n_rows))
    cells(n_rows, 128).with_columns(name=names).write_parquet(
        "wide.parquet", row_group_size=2**20, compression="snappy"
    )
    run("cluster wide.parquet --covariance diag --out rows.parquet")


def parquet():
    linked_parts(32)


def tenfold():
    linked_parts(320)


if __name__ == "__main__":
    print_header("Run", "Rows", "Seconds", "Peak MiB", "Components", "Rarest cluster")
    usual = [planted, csv, effects, wide, parquet]
    processes.run_parts([*usual, tenfold], usual)
