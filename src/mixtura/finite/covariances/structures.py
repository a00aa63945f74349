"""Covariance structures: which parts of the components' covariances are free."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.finite.model import Model


@dataclass(frozen=True)
class Structure:
    diagonal: bool = False  # columns are independent within a component
    shared: bool = False  # all components have one covariance
    isotropic: bool = False  # all columns have one variance

    def n_shape_parameters(self, d: int) -> int:
        """Free numbers in one covariance."""
        return 1 if self.isotropic else d if self.diagonal else d * (d + 1) // 2

    def rank(self, d: int) -> int:
        """Rows that a covariance needs beyond the one that its mean takes."""
        return 1 if self.diagonal else d

    def even_out(self, floor: Floats) -> Floats:
        """The floor (d,) that this structure can keep to."""
        return np.full_like(floor, floor.mean()) if self.isotropic else floor

    def public_shape(self, k: int, d: int) -> tuple[int, ...]:
        """The shape that scikit-learn gives covariances of this structure."""
        one = () if self.isotropic else (d,) if self.diagonal else (d, d)
        return one if self.shared else (k, *one)

    def to_public(self, stored: Floats) -> Floats:
        """A new array in scikit-learn's shape, from covariances or the like as a model has them."""
        if self.isotropic:
            stored = stored[:, 0]
        elif not self.diagonal and stored.ndim == 2:  # one column
            stored = stored[:, :, None]
        return np.array(stored[0] if self.shared else stored)

    def from_public(self, public: Floats, k: int, d: int) -> Floats:
        """The reverse of `to_public`."""
        if self.isotropic:
            public = public[..., None]
        return np.broadcast_to(public, (k, d) if self.diagonal else (k, d, d))

    def impose(self, model: Model) -> Model:
        """The model of this structure that is nearest to `model`."""
        shapes = model.variances if self.diagonal else model.dense_covariances()
        if self.isotropic:
            shapes = np.broadcast_to(shapes.mean(axis=1, keepdims=True), shapes.shape)
        return self.share(Model.of(model.weights, model.means, shapes))

    def share(self, model: Model) -> Model:
        """`model` with its covariances pooled, if this structure has only one."""
        if not self.shared:
            return model
        table, first = model.table.copy(), 1 + model.n_columns
        weights = model.weights / model.weights.sum()
        table[:, first:] = (weights[:, None] * table[:, first:]).sum(axis=0)
        return Model(table, model.n_columns)


STRUCTURES = {
    "full": Structure(),
    "tied": Structure(shared=True),
    "diag": Structure(diagonal=True),
    "spherical": Structure(diagonal=True, isotropic=True),
}
