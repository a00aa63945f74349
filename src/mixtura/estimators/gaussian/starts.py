"""Starts that the caller asks for: given parameters, and scikit-learn's `init_params`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.covariances import Covariance
from mixtura.finite.distribution import LEAST_WEIGHT
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, likeliest
from mixtura.finite.problem import Problem
from mixtura.finite.starts import from_memberships, rough_model

_STREAMED_SAMPLE = 100_000  # the rows that a start is made from when they are not all in memory


class Given(NamedTuple):
    """Checked parameters, with covariances stored as a model stores them."""

    k: int | None
    weights: Floats | None
    means: Floats | None
    covariances: Floats | None

    def is_empty(self) -> bool:
        return all(part is None for part in self[1:])


def read_given(estimator: Any, structure: Covariance, k: int | None, d: int) -> Given:
    """The estimator's `weights_init`, `means_init` and `covariances_init` or `precisions_init`."""
    if estimator.precisions_init is not None and estimator.covariances_init is not None:
        raise ValueError("precisions_init and covariances_init say the same; give only one.")
    inverse = estimator.precisions_init is not None
    name = "precisions_init" if inverse else "covariances_init"
    parts = estimator.weights_init, estimator.means_init, getattr(estimator, name)
    given = check_parameters(parts, ("weights_init", "means_init", name), structure, k, d)
    if not inverse or given.covariances is None:
        return given
    if structure.diagonal:
        return given._replace(covariances=1 / given.covariances)
    covariances = np.linalg.inv(given.covariances)
    return given._replace(covariances=(covariances + covariances.mT) / 2)


def check_parameters(
    parts: tuple[ArrayLike | None, ...],
    names: tuple[str, ...],
    structure: Covariance,
    k: int | None,
    d: int,
) -> Given:
    """Check weights, means and covariances, any of which may be None. They can tell k."""
    arrays = [None if part is None else np.array(part, dtype=np.float64) for part in parts]
    for array in arrays[: 2 if structure.shared else 3]:
        if k is None and array is not None:
            k = len(np.atleast_1d(array))
    if k is None:
        if arrays[2] is not None:
            raise ValueError(f"{names[2]} needs a number of components; give n_components.")
        return Given(None, None, None, None)
    shapes = (k,), (k, d), structure.public_shape(k, d)
    for name, array, shape in zip(names, arrays, shapes, strict=True):
        if array is not None and array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}; give it the shape {shape}.")
        if array is not None and not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or an infinity; give finite numbers.")

    weights, means, covariances = arrays
    if weights is not None:
        if (weights < 0).any() or abs(weights.sum() - 1) > 1e-6:
            raise ValueError(f"{names[0]} must not be negative and must sum to 1; normalise them.")
        weights = np.maximum(weights, LEAST_WEIGHT)
    if covariances is not None:
        covariances = _check_definite(structure.from_public(covariances, k, d), names[2])
    return Given(k, weights, means, covariances)


def _check_definite(shapes: Floats, name: str) -> Floats:
    k, d = shapes.shape[:2]
    model = Model.of(np.ones(k), np.zeros((k, d)), shapes)
    if model.is_valid():
        if shapes.ndim == 2:
            return shapes
        deviations = np.sqrt(model.variances)
        if (np.abs(shapes - shapes.mT) < 1e-5 * deviations[:, None] * deviations[..., None]).all():
            return (shapes + shapes.mT) / 2
    raise ValueError(f"{name} must be symmetric and positive definite; correct it.")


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
    source, random = problem.source, check_random_state(seed)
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
