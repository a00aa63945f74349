"""The data that the Gaussian benchmarks and tests share."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Planted(NamedTuple):
    X: np.ndarray
    labels: np.ndarray
    n_major: int  # labels from here up are minorities


def _factor(random, d):
    """A covariance factor with random axes of lengths from 0.5 to 2."""
    return np.linalg.svd(random.normal(size=(d, d)))[0] * 2 ** random.uniform(-1, 1, d)


def _draw(random, means, factors, labels):
    X = random.normal(size=(len(labels), means.shape[1]))
    for c, (mean, factor) in enumerate(zip(means, factors, strict=True)):
        X[labels == c] = mean + X[labels == c] @ factor.T
    return X


def mixture(seed, n, d, k, distance):
    """n rows from k normals of unequal weights and shapes, about `distance` apart."""
    random = np.random.default_rng(seed)
    means = random.normal(size=(k, d)) * distance / np.sqrt(2 * d)
    labels = random.choice(k, n, p=random.dirichlet(np.full(k, 8.0)))
    return _draw(random, means, [_factor(random, d) for _ in range(k)], labels), labels


def embedded(seed, n, d, k):
    """A wide table, like embeddings or gene expression: k clusters in ten hidden columns, each of
    which shows in all d, under noise."""
    hidden, labels = mixture(seed, n, 10, k, distance=12)
    random = np.random.default_rng(seed)
    return hidden @ random.normal(0, 0.2, (10, d)) + random.normal(size=(n, d)), labels


def planted(seed, n, d, n_major, minorities, distance):
    """Majors at least 5 standard deviations apart, and minorities of the given sizes that lie
    `distance` standard deviations or more from every other cluster."""
    random = np.random.default_rng(seed)
    factors = [_factor(random, d) for _ in range(n_major + len(minorities))]
    means = [np.zeros(d)]
    for c in range(1, len(factors)):
        heading = random.normal(size=d)
        path = np.linspace(0, 400, 4001)[:, None] * heading / np.linalg.norm(heading)
        clearances = [
            np.linalg.norm((path - mean) @ np.linalg.inv(factor).T, axis=1)
            for mean, factor in zip(means, factors, strict=False)
        ]
        clear = np.min(clearances, axis=0) >= (5 if c < n_major else distance)
        means.append(path[clear.argmax()])
    majors = random.choice(n_major, n, p=random.dirichlet(np.full(n_major, 8.0)))
    labels = random.permutation(np.r_[majors, np.repeat(range(n_major, len(means)), minorities)])
    labels = labels.astype(int)
    return Planted(_draw(random, np.array(means), factors, labels), labels, n_major)


def real_tables(*names):
    """A title and the measurements of each file in the folder MIXTURA_DATA, if that is set."""
    for name in names if "MIXTURA_DATA" in os.environ else ():
        path = Path(os.environ["MIXTURA_DATA"], f"{name}.csv")
        header = path.read_text().partition("\n")[0].split(",")
        columns = [j for j, column in enumerate(header) if column != "label"]
        X = np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns)
        yield f"{name}, {len(X):,} × {X.shape[1]}", X


def even_start(X, k, kind):
    """Starting values for any library: equal weights, unit covariances, means near the centre."""
    d = X.shape[1]
    units = {"full": [np.eye(d)] * k, "tied": np.eye(d), "diag": np.ones((k, d))}
    return {
        "weights_init": np.full(k, 1 / k),
        "means_init": np.nan_to_num(X[:k]) / np.sqrt(d),
        "precisions_init": units.get(kind, np.ones(k)),
    }


def kept(found, problem):
    """For each minority: does one found label match it with an F1 score of 0.8 or more?"""
    sizes = np.bincount(found)
    matches = []
    for c in range(problem.n_major, problem.labels.max() + 1):
        common = np.bincount(found[problem.labels == c], minlength=len(sizes))
        matches.append(bool((2 * common / (sizes + common.sum())).max() >= 0.8))
    return matches
