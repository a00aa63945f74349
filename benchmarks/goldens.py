"""Record a set of fits, and see whether a change to the code has changed any.

    python -m benchmarks.goldens record FILE [PREFIX ...]
    python -m benchmarks.goldens compare FILE [PREFIX ...]

To record another version, put its `src` on PYTHONPATH. Fits named `start/…` climb from a given
start to a regular maximum and should never change; those named `search/…` change with the search.
"""

import json
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.problems import mixture, planted
from mixtura import GaussianMixture

TYPES = ("full", "tied", "diag", "spherical")
PARAMETERS = ("weights", "means", "covariances")
TOLERANCE = 1e-6  # relative to an array's largest entry


def jobs():
    """Each fit's name, estimator, rows and weights."""
    for kind, (n, d, k) in product(TYPES, [(400, 1, 2), (900, 3, 3), (3000, 14, 3)]):
        X, labels = mixture(d, n, d, k, distance=6)
        random = np.random.default_rng(0)
        holed = np.where(random.random(X.shape) < 0.1 * (d > 1), np.nan, X)
        start = {"means_init": np.array([X[labels == c].mean(axis=0) for c in range(k)])}
        variants = {
            "plain": ({}, X, None),
            "em": ({"step": 1.0, "tol": 1e-4, "reg_covar": 1e-3}, X, None),
            "optimal": ({"step": "optimal"}, X, None),
            "fixed": ({"fixed": {"means": [0]}}, X, None),
            "counts": ({}, X, random.integers(1, 4, n)),
            "missing": ({}, holed, None),
        }
        for name, (options, rows, weights) in variants.items():
            model = GaussianMixture(k, covariance_type=kind, **start, **options)
            yield f"start/{kind}/{d}/{name}", model, rows, weights
        tables = {
            "plain": X,
            "rounded": X.round(),
            "missing": holed,
            "minority": planted(d, n, d, k, [4], distance=14).X,
        }
        for (name, rows), size in product(tables.items(), ("auto", k)):
            model = GaussianMixture(size, covariance_type=kind)
            yield f"search/{kind}/{d}/{name}/{size}", model, rows, None


def fit(model, X, weights):
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, sample_weight=weights)
    figures = {name: getattr(model, f"{name}_") for name in ("log_likelihood", *PARAMETERS)}
    figures["bic"] = model.bic(X, weights)
    if model.means_init is not None and X.shape[1] < 5:
        errors = model.standard_errors(X, weights)
        figures |= {f"errors of {name}": getattr(errors, name) for name in PARAMETERS}
    return {name: np.asarray(value).tolist() for name, value in figures.items()}


def differences(recorded, found):
    for name in recorded:
        old, new = np.nan_to_num(recorded[name]), np.nan_to_num(found[name])
        if old.shape != new.shape:
            yield f"{name} {old.shape} → {new.shape}"
        elif (change := np.abs(new - old).max()) > TOLERANCE * np.abs(old).max():
            yield f"{name} by {new - old:+.3g}" if old.ndim == 0 else f"{name} by {change:.1g}"


def main(action, path, *prefixes):
    fits = {name: fit(*job) for name, *job in jobs() if name.startswith(prefixes or "")}
    if action == "record":
        Path(path).write_text(json.dumps(fits))
        print(f"Recorded {len(fits)} fits.")
        return 0
    recorded = json.loads(Path(path).read_text())
    changes = {name: ", ".join(differences(recorded[name], fits[name])) for name in fits}
    changed = [f"{name}: {change}" for name, change in changes.items() if change]
    print(*changed, f"{len(changed)} of {len(fits)} fits changed.", sep="\n")
    return bool(changed)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("record", "compare"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
