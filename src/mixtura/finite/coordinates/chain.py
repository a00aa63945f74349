"""The whole way from recorded rows to a mixture's coordinates: roles, resolution, projection."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.coordinates.projection import Projection
from mixtura.finite.coordinates.roles import Roles
from mixtura.finite.model import Model
from mixtura.finite.passes import likeliest
from mixtura.finite.prepare.resolution import Resolution


@dataclass(frozen=True)
class Coordinates:
    roles: Roles
    resolution: Resolution
    projection: Projection | None

    def encode(self, rows: Block) -> Block:
        """Recorded rows in the mixture's coordinates, each tied value amid its interval."""
        rows = self.roles.separate(rows)
        if self.resolution.has_ties:
            rows = rows.with_values(self.resolution.centre(rows.values))
        return self.projection.project(rows) if self.projection else rows

    def log_jacobian(self, rows: Block, encoded: Block, model: Model) -> Floats:
        """What turns each `encoded` row's log-density into that of the recorded row, shape (n,)."""
        jacobian = self.roles.log_jacobian(rows.values)
        columns = enumerate(self.resolution.columns)
        massed = [(j, column) for j, column in columns if len(column.pieces) and not column.is_even]
        if massed and not self.projection:
            values, nearest = self.roles.separate(rows).values, likeliest(model, encoded)
            precisions = model.whiteners**2 if model.diagonal else (model.whiteners**2).sum(axis=1)
            for j, column in massed:
                jacobian += column.widening(values[:, j], precisions[nearest, j])
        if self.projection:
            measured = rows.values[:, self.roles.measured]
            jacobian += self.projection.log_jacobian(measured, encoded.values)
        return jacobian

    def draw(self, model: Model, components: Ints, random: np.random.RandomState) -> Floats:
        """Rows (n, d) that could have been recorded, from these `components` (n,) of `model`."""
        n, roles = len(components), self.roles
        draws = random.standard_normal((n, model.n_columns))
        if model.df < np.inf:
            draws /= np.sqrt(random.chisquare(model.df, (n, 1)) / model.df)
        values = np.empty((n, roles.n_columns))
        level_columns = roles.level_columns()
        for c, lower in enumerate(np.linalg.cholesky(model.dense_covariances())):
            rows = np.flatnonzero(components == c)
            draws[rows] = model.means[c] + draws[rows] @ lower.T
            for i, (j, levels) in enumerate(zip(roles.categorical, roles.levels, strict=True)):
                assert model.log_shares is not None
                shares = np.exp(model.log_shares[c, level_columns == i][:-1])
                values[rows, j] = random.choice(levels, len(rows), p=shares / shares.sum())
        if self.projection:
            draws = self.projection.restore(draws, random)
        return roles.join(self.resolution.record(draws), values)

    def typical_rows(self, model: Model) -> Floats:
        """A row near each component's middle, in the columns' own units, shape (k, d)."""
        means = self.projection.restore(model.means) if self.projection else model.means
        return self.roles.join(means, np.zeros((len(model), self.roles.n_columns)))

    def typical_variances(self, model: Model, rows: Floats) -> Floats:
        """The variances (k, d) that the model implies near `rows` (k, d), to first order."""
        roles, variances = self.roles, np.zeros(rows.shape)
        fitted = self.projection.variances(model) if self.projection else model.variances
        slopes = np.hypot(rows[:, roles.measured], roles.log_units)
        variances[:, roles.measured] = fitted * np.where(roles.log_units > 0, slopes, 1) ** 2
        return variances

    def covariances(self, model: Model) -> Floats:
        """Those of the measured columns on their fitted scales, shape (k, m, m)."""
        covariances = model.dense_covariances() / (1 - 2 / model.df)
        if self.projection:
            return self.projection.covariances(model.means, covariances)
        return covariances
