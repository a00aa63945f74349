"""Columns that are constant, or linear functions of earlier ones: set aside, then put back.

Such a column tells nothing about clusters and makes every covariance singular. The fit runs
without it, and afterwards every component gets the same thin spread around the relation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.rows import Rows, Source
from mixtura.gaussian.floors import gaps
from mixtura.gaussian.model import Model

Result = TypeVar("Result")

_SUSPICIOUS = 1e-11  # the share of a column's variance that earlier columns leave unexplained
_EXACT = 1e-6  # the largest residual, relative to the column's spread: float32's rounding
_THIN = 1e-5  # the standard deviation put back, relative to the column's own
_CONSTANT_DEVIATION = 1e-3


@dataclass(frozen=True)
class Dependence:
    """x[dependent] = intercepts + x[kept] @ slopes, with slopes (kept, dependent)."""

    kept: Ints
    dependent: Ints
    intercepts: Floats
    slopes: Floats

    def residuals(self, rows: Rows) -> Floats:
        """Each dependent column's largest miss; NaN where a cell cannot be predicted."""
        kept = rows.values[:, self.kept]
        misses = np.abs(
            rows.values[:, self.dependent] - self.intercepts - np.nan_to_num(kept) @ self.slopes
        )
        unknowable = np.isnan(kept) @ (self.slopes != 0) & ~np.isnan(misses)
        worst: Floats = np.where(unknowable, np.nan, np.nan_to_num(misses)).max(axis=0)
        return worst

    def only(self, chosen: np.ndarray) -> "Dependence":
        """The relations of some dependent columns; the others are kept after all."""
        kept = np.union1d(self.kept, self.dependent[~chosen])
        slopes = np.zeros((len(kept), int(chosen.sum())))
        slopes[np.searchsorted(kept, self.kept)] = self.slopes[:, chosen]
        return Dependence(kept, self.dependent[chosen], self.intercepts[chosen], slopes)

    def restore(self, model: Model, diagonal: bool) -> Model:
        """A model of the kept columns as one of all columns."""
        d = len(self.kept) + len(self.dependent)
        lift, offset = np.zeros((len(self.kept), d)), np.zeros(d)
        lift[np.arange(len(self.kept)), self.kept] = 1
        lift[:, self.dependent], offset[self.dependent] = self.slopes, self.intercepts
        covariances = lift.T @ model.dense_covariances() @ lift
        covariances = (covariances + covariances.transpose(0, 2, 1)) / 2
        widest = covariances[:, self.dependent, self.dependent].max(axis=0)
        spread = np.where(widest > 0, _THIN**2 * widest, _CONSTANT_DEVIATION**2)
        covariances[:, self.dependent, self.dependent] += spread
        shapes = np.einsum("kii->ki", covariances) if diagonal else covariances
        return Model.of(model.weights, model.means @ lift + offset, shapes)


def find_dependence(source: Source, sample: Rows) -> Dependence | None:
    """Relations that `sample` suggests and every row of `source` obeys."""
    values = sample.values
    seen = ~np.isnan(values).all(axis=0)
    lowest = np.fmin.reduce(values, axis=0)
    constant = seen & (lowest == np.fmax.reduce(values, axis=0))
    complete = values[~np.isnan(values).any(axis=1)] if sample.incomplete else values
    d = source.n_columns
    slopes, intercepts = np.zeros((d, d)), np.where(constant, lowest, 0.0)
    dependent = constant.copy()
    if d > 1 and len(complete) > 2 * d:  # with fewer rows, any columns are nearly dependent
        mean = complete.mean(axis=0)
        centred = complete - mean
        scatter = centred.T @ centred
        rest = scatter.copy()
        for j in np.flatnonzero(~constant):
            if rest[j, j] > _SUSPICIOUS * scatter[j, j]:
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
    guess = Dependence(kept, suspects, intercepts[suspects], slopes[np.ix_(kept, suspects)])
    worst = np.max(source.map(guess.residuals, d * len(suspects) + 100), axis=0)
    holds = worst <= [_EXACT * _spread(values[:, j]) for j in suspects]
    return guess.only(holds) if holds.any() else None


def _spread(column: Floats) -> float:
    """The length that a column's values cover, not counting wide gaps between clusters."""
    steps = gaps(column)
    return float(steps[len(steps) // 2] * len(steps)) if len(steps) else 0.0


class KeptColumns:
    """A source that shows only some columns of another."""

    def __init__(self, source: Source, kept: Ints) -> None:
        self._source, self._kept = source, kept
        self.n_rows, self.n_columns = source.n_rows, len(kept)
        self.total_weight = source.total_weight

    def map(self, function: Callable[[Rows], Result], work_per_row: int) -> list[Result]:
        return self._source.map(lambda block: function(self._narrow(block)), work_per_row)

    def sample(self, size: int, seed: int) -> Rows:
        return self._narrow(self._source.sample(size, seed))

    def _narrow(self, rows: Rows) -> Rows:
        return Rows(rows.values.take(self._kept, axis=1), rows.weights, rows.incomplete)


def keep_columns(source: Source, kept: Ints) -> Source:
    """`source` without its other columns; rows in memory are narrowed once and for all."""
    narrowed = KeptColumns(source, kept)
    return narrowed.sample(source.n_rows, 0) if isinstance(source, Rows) else narrowed
