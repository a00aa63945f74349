"""One EM pass beside scikit-learn's: `python -m benchmarks.one_pass [GROUP ...]`.

Each library fits from the same start for two numbers of steps, and the difference gives the time
of a step. The components overlap, so that no responsibility is small enough to skip.
"""

import importlib.util
import sys
import warnings
from functools import partial

import numpy as np
import sklearn.mixture

import mixtura
from benchmarks.problems import even_start, mixture
from benchmarks.timing import best_time, print_header, print_row
from mixtura.data.block import Block
from mixtura.finite.covariances import COVARIANCES
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.evidence.posterior import Patience, refine

# log₂ rows, columns, components and the target ratio.
SHAPES = {
    "full": [(19, 1, 4, 40), (19, 2, 8, 60), (18, 8, 16, 30), (17, 16, 16, 15), (16, 32, 16, 10),
             (15, 64, 16, 6)],
    "diag": [(18, 8, 16, 12), (17, 16, 16, 7), (15, 64, 16, 3)],
    "between": [(18, 3, 5, 45), (17, 5, 10, 35), (17, 11, 7, 20), (16, 23, 9, 12), (15, 50, 6, 7)],
}  # fmt: skip


def step_time(kind, X, k, covariance_type, steps, **options):
    start = even_start(X, k, covariance_type)

    def time_of(max_iter):
        model = kind(k, covariance_type=covariance_type, tol=0, reg_covar=1e-6, **start, **options)
        return best_time(lambda: model.set_params(max_iter=max_iter).fit(X), seconds=1.2)

    return (time_of(1 + steps) - time_of(1)) / steps


def dgemm_rate():
    square = np.random.default_rng(0).normal(size=(2000, 2000))
    return 2 * len(square) ** 3 / best_time(lambda: square @ square)


def operations(d, covariance_type):
    """Those that one row and component need: centring, whitening, a norm and the moments, on
    triangles only and without the exponential."""
    return 9 * d if covariance_type == "diag" else 2 * d * d + 9 * d


def compare(group):
    covariance_type, peak = "diag" if group == "diag" else "full", dgemm_rate()
    times = "scikit-learn (ms)", "mixtura (ms)", "Ratio", "Target"
    print_header(f"Rows, columns, k ({group})", *times, f"Share of {peak / 1e9:.0f} GFLOP/s")
    for power, d, k, target in SHAPES[group]:
        X, _ = mixture(0, 2**power, d, k, distance=2)
        theirs = step_time(sklearn.mixture.GaussianMixture, X, k, covariance_type, 2)
        ours = step_time(mixtura.GaussianMixture, X, k, covariance_type, 10, step=1.0)
        share = len(X) * k * operations(d, covariance_type) / ours / peak
        cells = f"{theirs * 1e3:.0f}", f"{ours * 1e3:.1f}", f"{theirs / ours:.1f}", target
        print_row(f"{len(X):,}, {d}, {k}", *cells, f"{share:.0%}")


def missing():
    print_header("Rows", "Work", "Complete (ms)", "10% missing (ms)", "Times as long")
    for n in (10_000, 100_000):
        X, _ = mixture(0, n, 10, 5, distance=6)
        holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
        jobs = {
            "one pass": lambda X: step_time(mixtura.GaussianMixture, X, 5, "full", 10, step=1.0),
            "fit, k given": lambda X: best_time(lambda: mixtura.GaussianMixture(5).fit(X)),
            "fit, k unknown": lambda X: best_time(lambda: mixtura.GaussianMixture().fit(X)),
        }
        for name, job in jobs.items():
            whole, part = job(X), job(holed)
            print_row(n, name, f"{whole * 1e3:.1f}", f"{part * 1e3:.1f}", f"{part / whole:.1f}")


def student():
    """The peer is studenttmixture, which `uv run --with studenttmixture` provides. Our step is one
    of the search, which `Mixture` takes with fitted tails."""
    if not importlib.util.find_spec("studenttmixture"):
        print("studenttmixture is not installed.")
        return
    from studenttmixture import EMStudentMixture

    print_header("Rows, columns, k (t)", "studenttmixture (ms)", "mixtura (ms)", "Ratio", "Target")
    for n, d, k in [(100_000, 4, 4), (100_000, 2, 8), (50_000, 10, 4)]:
        X, labels = mixture(0, n, d, k, distance=2)
        rows, peer = Block(X), EMStudentMixture(k, df=4.0)
        bulk = fit_bulk(rows, COVARIANCES["full"], np.full(d, 1e-6), df=4.0)
        fit = bulk.with_statistics(bulk.partition(rows, labels == np.arange(k)[:, None]))
        model = fit.components
        df, scales = np.full(k, 4.0), model.covariances.T.copy()
        lowers = np.linalg.cholesky(model.covariances).transpose(1, 2, 0).copy()

        def their_step():
            found = peer.Estep(X, df, model.means, lowers, model.weights, np.empty((n, k)))  # noqa: B023
            peer.Mstep(X, *found[:2], scales.copy(), lowers.copy(), df)  # noqa: B023

        theirs = best_time(their_step)
        ours = best_time(partial(refine, rows, fit, Patience(steps=1, tolerance=0)), repeats=20)
        cells = f"{theirs * 1e3:.0f}", f"{ours * 1e3:.1f}", f"{theirs / ours:.1f}", 15
        print_row(f"{n:,}, {d}, {k}", *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    others = {"missing": missing, "student": student}
    for group in sys.argv[1:] or [*SHAPES, *others]:
        others[group]() if group in others else compare(group)
        print()
