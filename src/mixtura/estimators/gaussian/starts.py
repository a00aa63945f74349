"""Starts that the caller asks for: given parameters, completed by `init_params`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.random import RandomState

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.seeds import as_random_state
from mixtura.estimators.gaussian.parameters import Given
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, likeliest
from mixtura.finite.problem import Problem
from mixtura.finite.starts import from_memberships, rough_model

_STREAMED_SAMPLE = 100_000  # the rows that a start is made from when they are not all in memory


def starts(
    given: Given, method: str, seed: int | RandomState, count: int, problem: Problem
) -> Iterator[Model]:
    """`count` starts, each with the given parameters and the rest from `method`."""
    k, weights, means, covariances = given
    if not count or k is None:
        return
    if weights is not None and means is not None and covariances is not None:
        yield Model.of(weights, means, covariances)
        return
    source, random = problem.source, as_random_state(seed)
    rows = source if isinstance(source, Block) else source.sample(_STREAMED_SAMPLE, 0)
    rough = rough_model(problem, rows)
    complete = Block(impute(rough, rows), rows.weights) if rows.incomplete else rows
    memberships: Iterator[Floats]
    from_means = method == "auto" and means is not None
    for _ in range(1 if from_means else count):
        if method == "auto" and means is not None:
            shapes = rough.covariances[[0] * k] if covariances is None else covariances
            labels = likeliest(Model.of(np.ones(k), means, shapes), rows)
            # A mean that no row is nearest to starts with the shape of all rows.
            memberships = (m if m.any() else m + 1 / k for m in _indicators(labels, k))
        else:
            memberships = INITIALISERS.get(method, _kmeans)(complete, k, random)
        made = from_memberships(replace(problem, source=rows), rows, memberships, rough)
        if method == "auto" and means is None and weights is not None:
            made = made[made.weights.argsort()[weights.argsort().argsort()]]  # largest to largest
        yield Model.of(
            made.weights if weights is None else weights,
            made.means if means is None else means,
            made.covariances if covariances is None else covariances,
        )


def _indicators(labels: Ints, k: int) -> Iterator[Floats]:
    return ((labels == c).astype(np.float64) for c in range(k))


def _single_rows(indices: Ints, rows: Block) -> Iterator[Floats]:
    return ((np.arange(rows.n_rows) == index) / rows.counts() for index in indices)


def _kmeans(rows: Block, k: int, random: RandomState) -> Iterator[Floats]:
    from sklearn.cluster import KMeans

    if k >= rows.n_rows:  # weights can make up the number, but k-means counts rows
        return _single_rows(np.arange(k) % rows.n_rows, rows)
    clustering = KMeans(k, n_init=1, random_state=random)
    return _indicators(clustering.fit(rows.values, sample_weight=rows.counts()).labels_, k)


def _kmeans_plusplus(rows: Block, k: int, random: RandomState) -> Iterator[Floats]:
    from sklearn.cluster import kmeans_plusplus

    _, indices = kmeans_plusplus(rows.values, k, sample_weight=rows.counts(), random_state=random)
    return _single_rows(indices, rows)


def _random(rows: Block, k: int, random: RandomState) -> Iterator[Floats]:
    shares = random.uniform(size=(rows.n_rows, k))
    yield from shares.T / shares.sum(axis=1)


def _random_from_data(rows: Block, k: int, random: RandomState) -> Iterator[Floats]:
    return _single_rows(random.choice(rows.n_rows, size=k, replace=False), rows)


INITIALISERS: dict[str, Callable[[Block, int, RandomState], Iterator[Floats]]] = {
    "kmeans": _kmeans,
    "k-means++": _kmeans_plusplus,
    "random": _random,
    "random_from_data": _random_from_data,
}
