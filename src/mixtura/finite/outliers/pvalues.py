"""From surprises to p-values.

A p-value is the share of rows whose surprise was as great while they were held out of the fit,
which needs no assumption about their distribution (Vovk, 2015).
"""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite import distribution
from mixtura.finite.components.categorical import LEVELS
from mixtura.finite.components.mixed import Components
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.folds import as_copies, folds
from mixtura.finite.model import Model
from mixtura.finite.outliers.surprise import DF, Views, estimate_views, surprise, views_of

_KNOTS = 200
_GREATEST = 10  # surprises, whose spacing says how heavy the tail is
_CAUTION = 1.15  # on that spacing, which is too close because the search saw those rows
_FURTHER = np.geomspace(0.5, 1e-12, 40)  # knots beyond the rows, as shares of their least p-value
_DRAWS, _DRAWN_CELLS = 50_000, 2**22


@dataclass(frozen=True)
class Outliers:
    """In these `views`, ordinary new rows reach each of the rising `surprises` (m,) with the
    probabilities `pvalues` (m,)."""

    views: Views
    surprises: Floats
    pvalues: Floats

    @classmethod
    def of_rows(
        cls, model: Model, rows: Block, coordinates: Coordinates | None = None
    ) -> "Outliers":
        """From recorded rows, whose weights count observations, and the model fitted to them."""
        rows = as_copies(rows)
        columns = coordinates.roles.level_columns() if coordinates else np.empty(0, np.intp)
        surprises, weights = np.empty(rows.n_rows), rows.counts()
        is_new = np.empty((rows.n_rows, len(np.unique(columns))), np.bool_)
        for held, encoded in folds(rows, coordinates):
            rest = encoded[~held] if rows.n_rows > 1 else encoded
            surprises[held] = surprise(estimate_views(model, rest), encoded[held])
            if len(columns):
                seen = np.append(rest.extras[LEVELS], len(columns))  # the last is a missing cell
                is_new[held] = ~np.isin(encoded.extras[LEVELS][held], seen)

        # A new level lifts any row to the surprise that is as rare as new levels are in its column.
        knots, pvalues = _tabulate(surprises, weights)
        rates = (weights @ is_new + 1) / (weights.sum() + 1)
        lifts = np.interp(-rates, -pvalues, knots)
        encoded = coordinates.encode(rows) if coordinates else rows
        views = estimate_views(model, encoded, lifts[columns])
        return cls(views, *_tabulate(surprises + is_new @ lifts, weights))

    @classmethod
    def of_normals(cls, model: Model) -> "Outliers":
        """For a normal mixture whose rows are not at hand, its own draws stand in for them."""
        n = min(_DRAWS, _DRAWN_CELLS // model.n_columns)
        rows = Block(distribution.draw(model, n, np.random.RandomState(0))[0])
        views = views_of(Components(model.table, model.layout))
        return cls(views, *_tabulate(surprise(views, rows), rows.counts()))

    def pvalue(self, rows: Block) -> Floats:
        """For rows in the model's coordinates, shape (n,). It keeps falling past the last knot."""
        surprises = surprise(self.views, rows)
        logarithms = np.interp(surprises, self.surprises, np.log(self.pvalues))
        logarithms -= np.maximum(surprises - self.surprises[-1], 0)
        pvalues: Floats = np.exp(np.maximum(logarithms, -700))
        return pvalues


def _tabulate(surprises: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Rising surprises, and the share of rows that reach each, counting a new one."""
    distinct, which = np.unique(surprises, return_inverse=True)
    reached = np.bincount(which, weights)[::-1].cumsum()[::-1]
    further = _further(distinct, reached)
    # No surprise is negative, and rows that are less surprising than all these still have an order.
    distinct, pvalues = np.r_[-1.0, distinct], np.r_[1.0, reached / (reached[0] + 1)]
    levels = np.r_[
        np.geomspace(1, pvalues[-1], _KNOTS // 2), np.linspace(0, pvalues[1], _KNOTS // 2)
    ]
    kept = np.unique(np.searchsorted(-pvalues, -levels).clip(max=len(pvalues) - 1))
    return np.r_[distinct[kept], further], np.r_[pvalues[kept], pvalues[-1] * _FURTHER]


def _further(surprises: Floats, reached: Floats) -> Floats:
    """The surprises reached by the shares `_FURTHER` of the rows that pass the greatest one.

    Under any power law, the logarithm of distance has an exponential tail. Its scale is the mean
    excess of the m greatest (Hill, 1975), and no less than that of the views' own tails. Since m
    rows leave it unsure, an excess passes x with the chance (1 + x / (m scale))⁻ᵐ.
    """
    # In the two views together, surprise is about DF log(1 + squared distance / DF).
    rises = (surprises[-_GREATEST - 1 :] - surprises[0]) / DF + 1e-3
    logarithms = rises + np.log(-np.expm1(-rises))
    m, above = max(len(rises) - 1, 1), reached[len(reached) - len(rises) + 1 :]
    scale = max(_CAUTION * above @ np.diff(logarithms) / above.max(initial=1e-300), 2 / DF)
    logarithms = logarithms[-1] + m * scale * (_FURTHER ** (-1 / m) - 1)
    further: Floats = surprises[0] + DF * np.logaddexp(0, logarithms)
    return further
