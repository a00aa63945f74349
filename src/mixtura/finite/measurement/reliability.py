"""How much of a component's spread is real, and what follows where that is little.

Along each axis of a component, the *reliability* f is the share of the rows' variance that is that
of the true values. Then n rows tell as much about the mean as n f true values would, and as much
about the covariance of axes a and b as n f_a f_b would. EM takes them for n in both cases, so it
moves only that share of the way in a step, and its evidence charges for a precision that is not
there.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.uncertainty import error_variances, has_errors
from mixtura.finite.model import Model

_LEAST = 1e-9  # reliability, where a component has no value of some column
_BOLDNESS = 0.75  # precise rows know more than the mean reliability says, so steps stop short
_LONGEST_STEP = 1.0  # of the logarithm of a variance


@dataclass(frozen=True)
class Reliability:
    """Of k components. A matrix is held as m blocks of side s: one of side d, or d of side 1."""

    counts: Floats  # (k, 1, 1)
    ratios: Floats  # (k, m, s)
    axes: Floats  # (k, m, s, s): their columns are one standard deviation long
    scores: Floats  # the inverse of `axes`

    @classmethod
    def of(cls, model: Model, counts: Floats, information: Floats) -> "Reliability":
        """From the `counts` (k,) and the `information` of a pass with `model`."""
        whiteners = _blocks(model.whiteners)
        lowers, counts = np.linalg.inv(whiteners), np.maximum(counts, 1e-100)[:, None, None]
        ratios, turns = np.linalg.eigh(lowers.mT @ _blocks(information) @ lowers)
        return cls(counts, (ratios / counts).clip(_LEAST, 1), lowers @ turns, turns.mT @ whiteners)

    def overcharge(self, pooling: float, volume_variance: float) -> float:
        """By how much the variational bound falls short of the evidence.

        A parameter costs half the logarithm of its posterior's precision over its prior's. This is
        the difference between that cost for true values and for the rows, summed over the means,
        the covariances, their volumes and their shared shape. `pooling` is the prior's strength.
        """
        n, pairs = self.counts[..., None], self._pairs()
        cells = (1 + np.eye(pairs.shape[-1])) / 2  # a covariance stands in its matrix twice
        saving = np.log((1 + self.counts) / (1 + self.counts * self.ratios)).sum()
        saving += (cells * np.log((pooling + n) / (pooling + n * pairs))).sum()
        # What a component's covariance tells of the prior behind it, as a number of rows.
        exact = np.broadcast_to(pooling * n / (pooling + n), pairs.shape)
        told = pooling * n * pairs / (pooling + n * pairs)
        saving += (cells * np.log((2 + exact.sum(axis=0)) / (2 + told.sum(axis=0)))).sum()
        volumes = (1 + volume_variance / 2 * np.einsum("kmss->k", rows) for rows in (exact, told))
        return float(saving + np.log(np.divide(*volumes)).sum()) / 2

    def extend(
        self, before: Model, after: Model, pooling: float, volume_variance: float
    ) -> tuple[Floats, Floats]:
        """The table that lies as far beyond an EM step as Fisher scoring would go, and by how much
        the logarithms of its variances grow on the way (k,).

        Covariances go on along a geodesic, so they stay positive semidefinite. However firmly the
        prior holds a shape, it holds the volume only as firmly as `volume_variance` says.
        """
        n, table = self.counts[..., None], after.table.copy()
        moved = self.scores @ (after.means - before.means).reshape(*self.ratios.shape, 1)
        further = _further(self.counts, self.ratios, 1.0)
        table[:, after.layout.means] += (self.axes @ (further[..., None] * moved)).reshape(
            after.means.shape
        )
        grown = self.scores @ _blocks(after.covariances - before.covariances) @ self.scores.mT
        rates, held = (
            self._pairs() ** _BOLDNESS,
            1 / pooling + after.n_columns * volume_variance / 2,
        )
        steps, turns = np.linalg.eigh(_further(n, rates, pooling) * grown)
        rate, growth = (_mean_diagonal(part) for part in (rates, grown))
        steps += (
            _further(self.counts, rate, 1 / held) - _further(self.counts, rate, pooling)
        ) * growth
        steps = steps.clip(-_LONGEST_STEP, _LONGEST_STEP)
        roots = np.exp(steps / 2)[..., None, :]
        stretch = self.axes @ (turns * roots) @ turns.mT @ self.scores
        covariances = stretch @ _blocks(after.covariances) @ stretch.mT
        table[:, after.layout.covariances] = covariances.reshape(len(table), -1)
        return table, steps.mean(axis=(1, 2))

    def predictive(self, model: Model) -> Floats:
        """Covariances of `model`, as wide as true values lie about its uncertain parameters.

        A variance that is small against the errors is often estimated as zero, which would give
        intervals of no width. So it is replaced by its mean under a flat prior on positive values,
        and the variance of the component's mean is added, as in Morris's (1983) intervals.
        """
        rows = np.maximum(self.counts * self.ratios, _LEAST)
        rows = np.maximum(rows, np.minimum(self.counts, 1.0) * 1e-6)
        error = np.sqrt(2 / (rows * self.ratios))  # of a variance, relative to it
        mills = np.exp(-0.5 / error**2 - log_ndtr(1 / error)) / math.sqrt(2 * math.pi)
        added = (self.axes * (error * mills + 1 / rows)[..., None, :]) @ self.axes.mT
        covariances: Floats = model.covariances + added.reshape(model.covariances.shape)
        return covariances

    def _pairs(self) -> Floats:
        return self.ratios[..., None] * self.ratios[..., None, :]


def favour_precise(rows: Block, variances: Floats) -> Block:
    """`rows` with the same total weight, shared out by what each tells of true `variances` (d,).

    A noisy row's true value is expected near its component's mean, whichever side it lies on. So
    only the precise rows show where a component might be cut, and what its parts would be.
    """
    if not has_errors(rows):
        return rows
    ratios = variances / (variances + error_variances(rows))
    weights = rows.counts() * np.where(np.isnan(rows.values), 0, ratios**2).sum(axis=1).clip(_LEAST)
    return rows.with_weights(weights * (rows.total_weight / weights.sum()))


def _further(n: Floats, rates: Floats, strength: float) -> Floats:
    """How many more steps like EM's are needed, under a prior that is worth `strength` rows."""
    return (strength + n) / (strength + n * rates) - 1


def _mean_diagonal(blocks: Floats) -> Floats:
    means: Floats = blocks.diagonal(0, 2, 3).mean(axis=(1, 2), keepdims=True)
    return means


def _blocks(matrices: Floats) -> Floats:
    """Whole matrices (k, d, d) or diagonals (k, d), as (k, m, s, s)."""
    return matrices[:, None] if matrices.ndim == 3 else matrices[..., None, None]
