"""How often estimate ± 1.96 standard errors holds the truth: `python -m benchmarks.coverage`."""

import numpy as np

from benchmarks.timing import print_header, print_row
from mixtura import GaussianMixture

PARTS = ("weights", "means", "covariances")
COVARIANCES = {
    "full": [[[1, 0.5], [0.5, 1]], [[1.5, -0.3], [-0.3, 0.7]]],
    "tied": [[1, 0.5], [0.5, 1]],
    "diag": [[1, 1], [1.5, 0.7]],
    "spherical": [1, 1.5],
}


def coverage(kind, missing, runs):
    """The shares of weights, means and covariances covered, on 1,000 rows of two normals."""
    random = np.random.RandomState(0)
    parts = [0.7, 0.3], [[0, 0], [3, -1]], COVARIANCES[kind]
    truth = GaussianMixture.from_parameters(*parts, kind, random)
    shares = []
    for _ in range(runs):
        X = truth.sample(1000)[0]
        X[random.random_sample(X.shape) < missing] = np.nan
        model = GaussianMixture(2, covariance_type=kind).fit(X)
        errors = model.standard_errors(X)
        shares.append(
            [
                np.mean(np.abs(getattr(model, f"{name}_") - true) < 1.96 * getattr(errors, name))
                for name, true in zip(PARTS, parts, strict=True)
            ]
        )
    return np.mean(shares, axis=0).tolist()


if __name__ == "__main__":
    print_header("Covariance", "Cells missing", *PARTS)
    for kind, missing in [*((kind, 0) for kind in COVARIANCES), ("full", 0.15)]:
        print_row(kind, f"{missing:.0%}", *(f"{s:.1%}" for s in coverage(kind, missing, 1000)))
