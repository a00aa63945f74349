"""Each component has a covariance matrix of its own."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.base import Directions, Unconstrained, owners
from mixtura.finite.model import Model


@dataclass(frozen=True)
class Full(Unconstrained):
    def n_parameters(self, k: int, d: int) -> int:
        return k * d * (d + 1) // 2

    def directions(self, model: Model, free: Bools) -> Directions:
        return _Symmetric(model, owners(model.weights, free))


class _Symmetric(Directions):
    """With Σ = LLᵀ, δΣ = √2 L B Lᵀ for a symmetric B of unit length."""

    def __init__(self, model: Model, owners: Floats) -> None:
        self._owners, self._stored = owners, model.covariances.shape
        self._lowers = np.linalg.cholesky(model.dense_covariances())
        self._rows, self._columns = np.tril_indices(model.n_columns)
        self._lengths = np.where(self._rows == self._columns, np.sqrt(2), 1.0)
        self.size = owners.shape[1] * len(self._lengths)

    def displacements(self, coordinates: Floats) -> Floats:
        m, rows, columns = len(coordinates), self._rows, self._columns
        halves = self._owners @ coordinates.reshape(m, self._owners.shape[1], len(rows))
        whitened = np.empty((m, *self._lowers.shape))
        whitened[..., rows, columns] = whitened[..., columns, rows] = halves * self._lengths
        return np.reshape(self._lowers @ whitened @ self._lowers.mT, (m, *self._stored))

    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        whitened = self._lowers.mT @ gradients.reshape(-1, *self._lowers.shape) @ self._lowers
        halves = whitened[..., self._rows, self._columns] * (2 / self._lengths)
        return np.reshape(self._owners.T @ halves, at.shape)
