"""Exact collinearity: columns that are constant, or linear functions of earlier ones.

Such a column tells nothing about clusters and makes every covariance singular. The fit runs
without it, and afterwards every component gets the same thin spread around the relation.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, beside, namespace, to_host
from mixtura.data.source import Source
from mixtura.data.uncertainty import noisy_columns, take_columns
from mixtura.data.views import View
from mixtura.finite.model import Model

_LEAST_TOLERANCE = 1e-11  # 1 − R² of a column on the earlier ones
_LARGEST_RESIDUAL = 1e-6  # relative to the column's spread: float32's rounding
_RESIDUAL_DEVIATION = 1e-5  # put back, relative to the column's own standard deviation
_CONSTANT_DEVIATION = 1e-3


@dataclass(frozen=True)
class Collinearity:
    """x[dependent] = intercepts + x[kept] @ slopes, with slopes (kept, dependent)."""

    kept: Ints
    dependent: Ints
    intercepts: Floats
    slopes: Floats

    def residuals(self, rows: Block | DeviceBlock) -> Floats:
        """Each dependent column's largest miss; NaN where a cell cannot be predicted."""
        if not rows.n_rows:
            return np.zeros(len(self.dependent))
        xp, near = namespace(rows.values), partial(beside, rows.values)
        kept, given = (xp.take(rows.values, near(j), axis=1) for j in (self.kept, self.dependent))
        missing = xp.isnan(kept)
        misses = xp.abs(
            given - near(self.intercepts) - xp.where(missing, 0.0, kept) @ near(self.slopes)
        )
        unknowable = xp.astype(missing, xp.float64) @ near(np.abs(self.slopes)) > 0
        misses = xp.where(xp.isnan(given), 0.0, xp.where(unknowable, xp.nan, misses))
        worst: Floats = to_host(xp.max(misses, axis=0))
        return worst

    def only(self, chosen: np.ndarray) -> "Collinearity":
        """The relations of some dependent columns; the others are kept after all."""
        kept = np.union1d(self.kept, self.dependent[~chosen])
        slopes = np.zeros((len(kept), int(chosen.sum())))
        slopes[np.searchsorted(kept, self.kept)] = self.slopes[:, chosen]
        return Collinearity(kept, self.dependent[chosen], self.intercepts[chosen], slopes)

    def restore(self, model: Model, diagonal: bool) -> Model:
        """A model of the kept columns as one of all columns."""
        d = len(self.kept) + len(self.dependent)
        lift, offset = np.zeros((len(self.kept), d)), np.zeros(d)
        lift[np.arange(len(self.kept)), self.kept] = 1
        lift[:, self.dependent], offset[self.dependent] = self.slopes, self.intercepts
        covariances = lift.T @ model.dense_covariances() @ lift
        covariances = (covariances + covariances.transpose(0, 2, 1)) / 2
        widest = covariances[:, self.dependent, self.dependent].max(axis=0)
        spread = np.where(widest > 0, _RESIDUAL_DEVIATION**2 * widest, _CONSTANT_DEVIATION**2)
        covariances[:, self.dependent, self.dependent] += spread
        shapes = np.einsum("kii->ki", covariances) if diagonal else covariances
        return Model.of(model.weights, model.means @ lift + offset, shapes)


def find_collinearity(source: Source, sample: Block) -> Collinearity | None:
    """Relations that `sample` suggests and every row of `source` obeys."""
    values, columns = sample.values, np.ascontiguousarray(sample.values.T)
    lowest = np.fmin.reduce(columns, axis=1)
    constant = lowest == np.fmax.reduce(columns, axis=1)
    complete = values[~np.isnan(values).any(axis=1)] if sample.incomplete else values
    d = source.n_columns
    slopes, intercepts = np.zeros((d, d)), np.where(constant, lowest, 0.0)
    dependent = constant.copy()
    if d > 1 and len(complete) > 2 * d:  # with fewer rows, any columns are nearly dependent
        mean = complete.mean(axis=0)
        centred = complete - mean
        scatter = centred.T @ centred
        rest = scatter.copy()
        for j in () if _has_full_rank(scatter) else np.flatnonzero(~constant):
            if rest[j, j] > _LEAST_TOLERANCE * scatter[j, j]:
                rest -= np.outer(rest[j], rest[j] / rest[j, j])
                continue
            dependent[j] = True
            earlier = np.flatnonzero(~dependent[:j])
            scales = np.sqrt(np.diag(scatter))[earlier]
            solution = np.linalg.lstsq(centred[:, earlier] / scales, centred[:, j])[0]
            slopes[earlier, j] = solution / scales
            intercepts[j] = mean[j] - mean @ slopes[:, j]
    if not dependent.any() or dependent.all():
        return None

    kept, suspects = np.flatnonzero(~dependent), np.flatnonzero(dependent)
    guess = Collinearity(kept, suspects, intercepts[suspects], slopes[np.ix_(kept, suspects)])
    worst: Floats = source.reduce(guess.residuals, np.maximum, d * len(suspects) + 100, True)
    holds = worst <= [_LARGEST_RESIDUAL * _covered_length(values[:, j]) for j in suspects]
    holds &= ~noisy_columns(source)[suspects]  # errors keep a covariance from being singular
    return guess.only(holds) if holds.any() else None


def _has_full_rank(scatter: Floats) -> bool:
    """Does every column keep some variance that the earlier ones do not explain?"""
    lower, failed = dpotrf(scatter, lower=True)
    return not failed and bool((np.diag(lower) ** 2 > _LEAST_TOLERANCE * np.diag(scatter)).all())


def _covered_length(column: Floats) -> float:
    """The length that a column's values cover, not counting wide gaps between clusters."""
    values = np.sort(column)
    gaps = np.diff(values)
    gaps = gaps[gaps > 1e-14 * np.abs(values[1:])]
    return float(np.median(gaps) * len(gaps)) if len(gaps) else 0.0


def keep_columns(source: Source, kept: Ints) -> Source:
    """`source` without its other columns; rows in memory are narrowed once and for all."""
    if isinstance(source, Block):
        return take_columns(source, kept)
    narrow = partial(take_columns, kept=kept)
    return View(source, narrow, source.n_rows, len(kept), source.total_weight)
