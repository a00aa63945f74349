"""Check weights, means and covariances that come from a caller or a file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.finite.covariances import COVARIANCES, Covariance, Pooled
from mixtura.finite.distribution import LEAST_WEIGHT
from mixtura.finite.model import Model

PARTS = ("weights", "means", "covariances")


class Given(NamedTuple):
    """Checked parameters, with covariances stored as a model stores them."""

    k: int | None
    weights: Floats | None
    means: Floats | None
    covariances: Floats | None

    def is_empty(self) -> bool:
        return all(part is None for part in self[1:])


def structure_named(name: object) -> Covariance:
    if isinstance(name, str) and name == "auto":
        return Pooled()
    if not isinstance(name, str) or name not in COVARIANCES:
        raise ValueError(
            f"There is no covariance type {name!r}; choose from auto, {', '.join(COVARIANCES)}."
        )
    return COVARIANCES[name]


def check_model(
    weights: ArrayLike,
    means: ArrayLike,
    shapes: ArrayLike,
    structure: Covariance,
    names: tuple[str, ...] = PARTS,
) -> Model:
    """A whole model, of the size that `means` (k, d) has."""
    if np.ndim(means) != 2:
        raise ValueError(f"{names[1]} has shape {np.shape(means)}; give one row a component.")
    parts = [np.asarray(part, dtype=np.float64) for part in (weights, means, shapes)]
    given = check_parameters(tuple(parts), names, structure, *parts[1].shape)
    return Model.of(*(part for part in given[1:] if part is not None))


def check_parameters(
    parts: tuple[ArrayLike | None, ...],
    names: tuple[str, ...],
    structure: Covariance,
    k: int | None,
    d: int,
) -> Given:
    """Check weights, means and shapes, any of which may be None. They can tell k.

    The shapes are covariances, unless their name says that they are precisions or their factors.
    """
    arrays = [None if part is None else np.array(part, dtype=np.float64) for part in parts]
    for array in arrays[: 2 if structure.shared else 3]:
        if k is None and array is not None:
            k = len(np.atleast_1d(array))
    if k is None:
        if arrays[2] is not None:
            raise ValueError(f"{names[2]} needs a number of components; give n_components.")
        return Given(None, None, None, None)
    sizes = (k,), (k, d), structure.public_shape(k, d)
    for name, array, size in zip(names, arrays, sizes, strict=True):
        if array is not None and array.shape != size:
            raise ValueError(f"{name} has shape {array.shape}; give it the shape {size}.")
        if array is not None and not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or an infinity; give finite numbers.")

    weights, means, shapes = arrays
    if weights is not None:
        if (weights < 0).any() or abs(weights.sum() - 1) > 1e-6:
            raise ValueError(f"{names[0]} must not be negative and must sum to 1; normalise them.")
        weights = np.maximum(weights, LEAST_WEIGHT)
    if shapes is not None:
        shapes = _as_covariances(structure.from_public(shapes, k, d), names[2])
    return Given(k, weights, means, shapes)


def _as_covariances(shapes: Floats, name: str) -> Floats:
    is_diagonal = shapes.ndim == 2
    if name.startswith("precisions_cholesky"):
        shapes = shapes**2 if is_diagonal else shapes @ shapes.mT
    if not _is_definite(shapes):
        raise ValueError(f"{name} must be symmetric and positive definite; correct it.")
    if name.startswith("precisions"):
        shapes = 1 / shapes if is_diagonal else np.linalg.inv(shapes).astype(np.float64)
    return shapes if is_diagonal else (shapes + shapes.mT) / 2


def _is_definite(shapes: Floats) -> bool:
    k, d = shapes.shape[:2]
    model = Model.of(np.ones(k), np.zeros((k, d)), shapes)
    if not model.is_valid() or shapes.ndim == 2:
        return model.is_valid()
    sds = np.sqrt(model.variances)
    return bool((np.abs(shapes - shapes.mT) < 1e-5 * sds[:, None] * sds[..., None]).all())
