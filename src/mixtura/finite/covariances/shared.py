"""All components have one covariance, of any other structure."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.base import Covariance, Directions
from mixtura.finite.model import Model


@dataclass(frozen=True)
class Shared(Covariance):
    form: Covariance  # of the one covariance

    shared = True

    @property
    def diagonal(self) -> bool:
        return self.form.diagonal

    @property
    def spherical(self) -> bool:
        return self.form.spherical

    def estimate(self, scatters: Floats, counts: Floats, near: Floats) -> Floats:
        total, first = counts.sum(keepdims=True), scatters[:1]
        pooled = first
        if np.count_nonzero(scatters != first):  # an average of equals would round them
            pooled = ((counts / total) @ scatters.reshape(len(counts), -1)).reshape(first.shape)
        one = self.form.estimate(pooled, total, near[:1])
        return scatters if one is first else one.repeat(len(counts), axis=0)

    def n_parameters(self, k: int, d: int) -> int:
        return self.form.n_parameters(min(k, 1), d)

    def directions(self, model: Model, free: Bools) -> Directions:
        one = self.form.directions(model[[0]].weighing(1.0), np.array([free.any()]))
        return _Together(one, len(model))


class _Together(Directions):
    """The directions of one component, taken by all k at once."""

    def __init__(self, one: Directions, k: int) -> None:
        self._one, self._k, self.size = one, k, one.size

    def displacements(self, coordinates: Floats) -> Floats:
        return self._one.displacements(coordinates).repeat(self._k, axis=1)

    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        return self._one.slopes(gradients.sum(axis=1, keepdims=True), at)

    def changes(self, coordinates: Floats) -> Floats:
        return self._one.changes(coordinates).repeat(self._k, axis=1)
