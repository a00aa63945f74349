"""Fits with measurement errors: `python -m benchmarks.measurement_errors [speed|choice|coverage]`.

The peer for speed is pygmmis, which `uv run --with pygmmis` provides. Each library fits from the
same start for two numbers of steps, and the difference gives the time of a step. Only their first
steps' means are compared, since pygmmis takes its covariances about the means of the step before.
"""

import importlib.util
import sys
import warnings

import numpy as np

from benchmarks.problems import even_start, mixture
from benchmarks.timing import best_time, milliseconds, print_header, print_row
from mixtura import GaussianMixture, Mixture

SHAPES = [(20_000, 4, 4), (20_000, 2, 8), (10_000, 10, 4)]  # rows, columns and components


def measured(random, truth, spread):
    """Rows, and standard errors that are about 1 and log-normal from row to row."""
    errors = random.lognormal(0, spread, (len(truth), 1)) * np.ones(truth.shape)
    return truth + errors * random.normal(size=truth.shape), errors


def two_groups(random, n, apart, sd, share):
    truth = sd * random.normal(size=(n, 2))
    truth[: round(share * n), 0] += apart
    return truth


def pygmmis_steps(X, errors, start, steps):
    import pygmmis

    model = pygmmis.GMM(*start["means_init"].shape)
    model.amp[:], model.mean[:] = start["weights_init"], start["means_init"]
    model.covar[:] = np.linalg.inv(start["precisions_init"])
    pygmmis.fit(model, X, covar=errors, init_method="none", miniter=steps, maxiter=steps, tol=0)
    return model.mean


def mixtura_steps(X, errors, start, steps):
    model = GaussianMixture(**start, step=1.0, tol=0, reg_covar=0, max_iter=steps)
    return model.fit(X, errors=errors).means_


def step_time(fit, problem, steps):
    few, many = (best_time(lambda n=n: fit(*problem, n), seconds=4) for n in (1, 1 + steps))
    return (many - few) / steps


def speed():
    if not importlib.util.find_spec("pygmmis"):
        print("pygmmis is not installed.")
        return
    print_header("Rows, columns, k", "pygmmis (ms)", "mixtura (ms)", "Ratio", "First steps apart")
    for n, d, k in SHAPES:
        X, _ = mixture(0, n, d, k, distance=2)
        roots = np.random.default_rng(0).normal(0, 0.5 / np.sqrt(d), (n, d, d))
        problem = X, roots @ roots.mT, even_start(X, k, "full")
        theirs, ours = step_time(pygmmis_steps, problem, 4), step_time(mixtura_steps, problem, 100)
        apart = np.abs(pygmmis_steps(*problem, 1) - mixtura_steps(*problem, 1)).max()
        times = milliseconds(theirs), milliseconds(ours), f"{theirs / ours:.0f}"
        print_row(f"{n:,}, {d}, {k}", *times, f"{apart:.0e}")


def choice(seeds=20):
    """How often the number of components is right, with the errors and without them."""
    cases = {
        "One group, unequal errors": (1, 1.0, (1000, 0, 0.5, 0)),
        "Two groups 3 apart, equal errors": (2, 0.0, (300, 3, 0.1, 0.5)),
        "Two groups 1.2 apart, unequal errors": (2, 1.0, (1000, 1.2, 0.1, 0.5)),
        "10 rows of 3,000, 6 apart, unequal errors": (2, 1.0, (3000, 6, 0.3, 1 / 300)),
    }
    print_header(f"Right of {seeds}", "`GaussianMixture`", "`Mixture`", "Ignoring the errors")
    for name, (k, spread, design) in cases.items():
        right = np.zeros(3, int)
        for random in map(np.random.default_rng, range(100, 100 + seeds)):
            X, errors = measured(random, two_groups(random, *design), spread)
            fits = (kind().fit(X, errors=errors) for kind in (GaussianMixture, Mixture))
            right += [fit.n_components_ == k for fit in (*fits, GaussianMixture().fit(X))]
        print_row(name, *right)


def coverage(seeds=40):
    """The share of true values in their 95% intervals, where a tenth of the rows lie apart."""
    print_header("Rows, true sd", "Estimator", "All", "Precise", "Noisy", "Minority", "Missing")
    for n, sd in [(100, 0.3), (100, 1), (1000, 0.1), (1000, 0.3), (1000, 1)]:
        for kind in GaussianMixture, Mixture:
            shares = []
            for random in map(np.random.default_rng, range(100, 100 + seeds)):
                truth = two_groups(random, n, 7, sd, 0.1)
                X, errors = measured(random, truth, 0.5)
                X[::10, 1] = np.nan
                low, high = kind().fit(X, errors=errors).posterior(X, errors=errors).interval()
                groups = ..., errors < 0.6, errors > 1.6, slice(n // 10), np.isnan(X)
                shares.append([((low < truth) & (truth < high))[g].mean() for g in groups])
            cells = (f"{share:.1%}" for share in np.mean(shares, axis=0))
            print_row(f"{n:,}, {sd}", f"`{kind.__name__}`", *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["speed", "choice", "coverage"]:
        {"speed": speed, "choice": choice, "coverage": coverage}[part]()
        print()
