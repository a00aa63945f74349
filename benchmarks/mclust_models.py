"""mclust's 14 covariance models beside mclust: `python -m benchmarks.mclust_models [TABLE ...]`.

Each cell is our log-likelihood less mclust's: first when both climb from the labels, then for the
two default fits with k given. A table is one of `simulated()` or a file such as real/crabs.
"""

import sys
import warnings

import numpy as np

from benchmarks.problems import mixture
from benchmarks.timing import PEERS, print_header, print_row, run_peer
from benchmarks.yardstick.trial import read_table
from mixtura import GaussianMixture
from mixtura.finite.covariances import COVARIANCES
from mixtura.finite.model import Model

NAMES = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV".split()  # noqa: SIM905
REAL = ("real/crabs", "real/penguins", "real/seeds", "real/wine13", "real/voles", "shapes/lsun")


def simulated():
    """Overlapping clusters, of which the second table has columns in very different units."""
    X, labels = mixture(1, 600, 5, 4, distance=6)
    return {"plain": mixture(0, 400, 3, 3, distance=5), "units": (X * [1, 100, 0.1, 5, 1], labels)}


def start_from(X, labels, name):
    """The options that start a fit where mclust starts when it is given the labels."""
    groups = [X[labels == label] for label in np.unique(labels)]
    weights = np.array([len(group) / len(X) for group in groups])
    means = np.array([group.mean(axis=0) for group in groups])
    scatters = np.array([np.cov(group.T, bias=True) for group in groups])
    structure = COVARIANCES[name]
    covariances = structure.impose(Model.of(weights, means, scatters)).covariances
    public = structure.to_public(covariances)
    return {"weights_init": weights, "means_init": means, "covariances_init": public}


def mclust(X, labels):
    """For each model: its covariance parameters, and log-likelihoods from labels and by default."""
    codes = np.unique(labels, return_inverse=True)[1]
    command = ["Rscript", PEERS / "mclust_models.R", str(codes.max() + 1), str(X.shape[1])]
    figures = np.reshape(run_peer(command, np.c_[X, codes], limit=300), (-1, 3))
    return dict(zip(NAMES, figures, strict=True))


def compare(X, labels):
    k = len(np.unique(labels))
    for name, (_, climbed, default) in mclust(X, labels).items():
        given = GaussianMixture(k, covariance_type=name, **start_from(X, labels, name)).fit(X)
        searched = GaussianMixture(k, covariance_type=name).fit(X)
        yield f"{given.log_likelihood_ - climbed:+.2f}, {searched.log_likelihood_ - default:+.1f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    made = simulated()
    tables = sys.argv[1:] or [*made, *REAL]
    columns = [list(compare(*made.get(name) or read_table(f"battery/{name}"))) for name in tables]
    print_header("Model", *tables)
    for row in zip(NAMES, *columns, strict=True):
        print_row(*row)
