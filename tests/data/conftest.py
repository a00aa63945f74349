import numpy as np
import pytest

from benchmarks.problems import Planted, planted


@pytest.fixture(scope="session")
def problem():
    """Too many rows to be fetched whole, sorted by cluster, with a cluster of 10 in the middle."""
    X, labels, n_major = planted(0, 80_000, 3, 2, [10], distance=15)
    order = np.argsort(np.where(labels == n_major, 0.5, labels), kind="stable")
    X, labels = X[order], labels[order]
    X.flags.writeable = False
    return Planted(X, labels, n_major)


@pytest.fixture(scope="session")
def untidy(problem):
    """The same rows with missing cells, empty rows, and weights of which some are zero."""
    random = np.random.default_rng(1)
    X = np.where(random.random(problem.X.shape) < 0.05, np.nan, problem.X)
    X[100:200] = np.nan
    return X, random.choice([0, 0.5, 1], len(X), p=[0.1, 0.1, 0.8])
