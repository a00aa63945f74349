"""Reading, labelling and drawing within one process, beside pandas, scikit-learn and Matplotlib.

uv run python -m benchmarks.files [reading] [labelling] [pictures]
"""

import io
from collections import deque
from functools import partial

import numpy as np
import pandas
import polars
from matplotlib.figure import Figure
from sklearn import mixture as peer

from benchmarks.problems import mixture
from benchmarks.processes import run_parts
from benchmarks.timing import best_time, print_header, print_row
from mixtura import GaussianMixture, scan

READERS = {
    "csv": pandas.read_csv,
    "csv.gz": pandas.read_csv,
    "parquet": pandas.read_parquet,
    "npy": np.load,
    "xlsx": partial(pandas.read_excel, engine="calamine"),
}


def write_table(n, d, suffix, k=4):
    """The name of a new file of k separate clusters, written with five decimals."""
    X, name = mixture(0, n, d, k, distance=10)[0].round(5), f"{n}x{d}.{suffix}"
    frame = polars.DataFrame(X, schema=[f"marker{j}" for j in range(d)], orient="row")
    writers = {
        "csv": frame.write_csv,
        "csv.gz": partial(frame.write_csv, compression="gzip"),
        "parquet": frame.write_parquet,
        "npy": partial(np.save, arr=X),
        "xlsx": lambda name: frame.to_pandas().to_excel(name, index=False),
    }
    writers[suffix](name)
    return name


def compare(name, own, other):
    own, other = (best_time(job, repeats=3, seconds=1) for job in (own, other))
    print_row(name, f"{own:.3f}", f"{other:.3f}", f"{other / own:.2f}")


def reading():
    print_header("Reading", "`scan` (s)", "pandas or NumPy (s)", "Ratio")
    shapes = [(100, 2), (10**6, 8), (10**5, 200), (10**7, 1)]
    cases = [(*shape, suffix) for suffix in ("csv", "parquet") for shape in shapes]
    for n, d, suffix in [*cases, (10**6, 8, "csv.gz"), (10**6, 8, "npy"), (10**4, 8, "xlsx")]:
        name = write_table(n, d, suffix)
        compare(
            f"{n:,} × {d}, {suffix}",
            lambda name=name: deque(scan(name).pieces(), maxlen=0),  # every row, as a fit gets them
            lambda name=name, read=READERS[suffix]: np.asarray(read(name)),
        )
    print()


def label_with_pandas(model, name, suffix):
    frame = READERS[suffix](name)
    each, log_density = model.predict_proba(X := frame.to_numpy()), model.score_samples(X)
    added = {"component": each.argmax(1), "probability": each.max(1), "log_density": log_density}
    frame = frame.join(pandas.DataFrame(added))
    getattr(frame, f"to_{suffix}")(f"rows.{suffix}", index=False)


def label(model, name, suffix):
    model.label(scan(name), f"rows.{suffix}")


def labelling():
    print_header("Reading, labelling and writing", "`label` (s)", "The peers (s)", "Ratio")
    cases = [(100, 2, "csv"), (10**5, 8, "csv"), (10**4, 200, "csv"), (10**6, 1, "csv")]
    for n, d, suffix in [*cases, (10**6, 8, "parquet"), (10**4, 200, "parquet")]:
        name = write_table(n, d, suffix)
        X = READERS[suffix](name).to_numpy()[:5000]
        own, other = GaussianMixture(4).fit(X), peer.GaussianMixture(4, random_state=0).fit(X)
        jobs = partial(label, own, name, suffix), partial(label_with_pandas, other, name, suffix)
        compare(f"{n:,} × {d}, {suffix}", *jobs)
    print()


def draw_with_matplotlib(model, X):
    """A histogram for each cluster, or the pairs of six columns as dots, and nothing fitted."""
    labels, figure, size = model.predict(X), Figure((9, 7), dpi=130), min(X.shape[1], 6) - 1
    groups = [X[labels == label, :6] for label in range(model.n_components)]
    if not size:
        figure.subplots().hist([group[:, 0] for group in groups], 160, histtype="stepfilled")
    for y, x in zip(*np.tril_indices(size), strict=True):
        axes = figure.add_subplot(size, size, y * size + x + 1)
        for group in groups:
            axes.plot(group[:, x], group[:, y + 1], ".", markersize=2)
    figure.savefig(io.BytesIO(), format="png")


def draw(model, X):
    model.plot(X, kind="pairs").savefig(io.BytesIO(), format="png")


def pictures():
    print_header("A density or pairs, as PNG", "`plot` (s)", "The peers (s)", "Ratio")
    for n, d in [(100, 2), (10**4, 200), (10**5, 8), (10**6, 8), (10**7, 1), (10**7, 2)]:
        X = mixture(0, n, d, 4, distance=10)[0]
        own, other = (
            kind(4, random_state=0).fit(X[:5000])
            for kind in (GaussianMixture, peer.GaussianMixture)
        )
        compare(f"{n:,} × {d}", partial(draw, own, X), partial(draw_with_matplotlib, other, X))
    print()


if __name__ == "__main__":
    run_parts([reading, labelling, pictures])
