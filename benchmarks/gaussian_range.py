"""Every operation of GaussianMixture, and how its time and memory grow.

uv run python -m benchmarks.gaussian_range [operations] [shapes] [memory]
"""

import tracemalloc
import warnings
from functools import partial

import numpy as np

from benchmarks.problems import even_start, mixture
from benchmarks.processes import run_parts
from benchmarks.timing import best_time, milliseconds, print_header, print_row
from mixtura import GaussianMixture, load

SIZES = (100, 10_000, 1_000_000, 10_000_000)
D, K = 4, 3
TEN_STEPS = {"step": 1.0, "tol": 0, "max_iter": 10, "reg_covar": 1e-6}


def jobs(n):
    X, _ = mixture(1, n, D, K, distance=8)
    random = np.random.default_rng(0)
    weights, holed = random.integers(1, 5, n), np.where(random.random(X.shape) < 0.1, np.nan, X)
    model = GaussianMixture(K).fit(X)
    model.save("model.json")
    shape = {"means_init": model.means_, "covariances_init": model.covariances_}
    proportions = GaussianMixture(**shape, fixed={"means": True, "covariances": True})
    methods = "predict", "predict_cluster", "predict_proba", "score_samples", "standard_errors"
    return {
        "`fit`, k unknown": partial(GaussianMixture().fit, X),
        **{
            f"`fit`, {kind}": partial(GaussianMixture(K, covariance_type=kind).fit, X)
            for kind in ("full", "tied", "diag", "spherical")
        },
        "`fit`, weights": partial(GaussianMixture(K).fit, X, sample_weight=weights),
        "`fit`, float32": partial(GaussianMixture(K).fit, X.astype(np.float32)),
        "`fit`, 10% missing": partial(GaussianMixture(K).fit, holed),
        "`fit`, only weights free": partial(proportions.fit, X),
        **{f"`{name}`": partial(getattr(model, name), X) for name in (*methods, "step_analysis")},
        "`impute`": partial(model.impute, holed),
        "`sample`": partial(model.sample, n),
        "`cdf`": partial(model.marginal(0).cdf, X[:, 0]),
        "`summary`": model.summary,
        "`load`": partial(load, "model.json"),
    }


def operations():
    columns = [{name: best_time(job, 3, 0.3) for name, job in jobs(n).items()} for n in SIZES]
    print_header(f"{D} columns, k = {K} (ms)", *(f"{n:,}" for n in SIZES), "Growth")
    for name in columns[0]:
        times = [column[name] for column in columns]
        print_row(name, *map(milliseconds, times), f"{times[-1] / times[-2]:.1f}")
    print()


def shapes():
    counts = (2, 20, 200)
    print_header("Ten steps on 20,000 rows (ms)", *(f"k = {k}" for k in counts))
    for d, kind in [(1, "full"), (2, "full"), (20, "full"), (20, "diag"), (200, "diag")]:
        X, _ = mixture(1, 20_000, d, 2, distance=2)
        options = {"covariance_type": kind, **TEN_STEPS}
        models = (GaussianMixture(k, **options, **even_start(X, k, kind)) for k in counts)
        times = (best_time(partial(model.fit, X), 3, 0.3) for model in models)
        print_row(f"{d} columns, {kind}", *map(milliseconds, times))
    print()


def peak_memory(n):
    """In numbers a row, beyond the data."""
    peaks = {}
    for name, job in jobs(n).items():
        if name.endswith(("unknown", "weights", "float32", "missing", "predict`", "errors`")):
            tracemalloc.start()
            job()
            peaks[name] = tracemalloc.get_traced_memory()[1] / (8 * n)
            tracemalloc.stop()
    return peaks


def memory():
    columns = [peak_memory(n) for n in SIZES[-2:]]
    print_header("Numbers a row", *(f"{n:,}" for n in SIZES[-2:]))
    for name in columns[0]:
        print_row(name, *(f"{column[name]:.1f}" for column in columns))
    print()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts([operations, shapes, memory])
