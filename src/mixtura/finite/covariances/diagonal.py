"""The columns are independent within a component, with a variance each or one for all."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.base import Covariance, Directions, Unconstrained, owners
from mixtura.finite.model import Model


@dataclass(frozen=True)
class Diagonal(Unconstrained):
    diagonal = True

    def n_parameters(self, k: int, d: int) -> int:
        return k * d

    def directions(self, model: Model, free: Bools) -> Directions:
        return _Stretches(model, owners(model.weights, free), np.eye(model.n_columns))


@dataclass(frozen=True)
class Spherical(Covariance):
    diagonal = spherical = True

    def estimate(self, scatters: Floats, counts: Floats, near: Floats) -> Floats:
        first, d = scatters[:, :1], scatters.shape[1]  # so that equal variances stay to the bit
        return np.repeat(first + (scatters - first).sum(axis=1, keepdims=True) / d, d, axis=1)

    def n_parameters(self, k: int, d: int) -> int:
        return k

    def directions(self, model: Model, free: Bools) -> Directions:
        d = model.n_columns
        return _Stretches(model, owners(model.weights, free), np.full((1, d), d**-0.5))


class _Stretches(Directions):
    """δσ² = √2 σ² b, for b (d,) of unit length in the span of the orthonormal rows of `basis`."""

    def __init__(self, model: Model, owners: Floats, basis: Floats) -> None:
        self._owners, self._basis, self._units = owners, basis, np.sqrt(2) * model.covariances
        self.size = owners.shape[1] * len(basis)

    def displacements(self, coordinates: Floats) -> Floats:
        own = coordinates.reshape(len(coordinates), self._owners.shape[1], len(self._basis))
        changes: Floats = self._units * (self._owners @ own @ self._basis)
        return changes

    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        return np.reshape(self._owners.T @ (self._units * gradients) @ self._basis.T, at.shape)
