"""How unusual a row is: a score that counts rare clusters as unusual, calibrated on the rows.

A small cluster has its own component, so its rows have a high density. The score therefore leaves
the components' volumes out:

    surprise(x) = −log Σ_c w_c Q_c(x),

where w_c is a component's share of the rows and Q_c the chance that one of them lies as far out as
x. A p-value is the share of rows whose surprise was as great while they were held out of the fit,
which needs no assumption about their distribution (Vovk, 2015).
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite import distribution
from mixtura.finite.components import categorical
from mixtura.finite.components.mixed import Components
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.folds import as_copies, folds
from mixtura.finite.model import Model
from mixtura.finite.passes import squared_distances, total_sums

_DF = 10  # of the tails in Q_c; lighter ones let distance drown a cluster's rarity
_MOST_WIDENING = 4.0  # of the typical covariance over a tight component's own
_UNSEEN = 0.01  # rows of a categorical level that a component has not shown
_KNOTS = 200
_DRAWS, _DRAWN_CELLS = 50_000, 2**22
_TINY = 1e-300


@dataclass(frozen=True)
class Outliers:
    """Distances are measured by the components of `reference`. Ordinary new rows reach each of the
    rising `surprises` (m,) with the probabilities `pvalues` (m,)."""

    reference: Components
    surprises: Floats
    pvalues: Floats

    @classmethod
    def of_rows(
        cls, model: Model, rows: Block, coordinates: Coordinates | None = None
    ) -> "Outliers":
        """From recorded rows, whose weights count observations, and the model fitted to them."""
        rows = as_copies(rows)
        surprises = np.empty(rows.n_rows)
        for held, encoded in folds(rows, coordinates):
            rest = encoded[~held] if rows.n_rows > 1 else encoded
            surprises[held] = _surprise(_reference(model, rest), encoded[held])
        reference = _reference(model, coordinates.encode(rows) if coordinates else rows)
        return cls(reference, *_tabulate(surprises, rows.counts()))

    @classmethod
    def of_normals(cls, model: Model) -> "Outliers":
        """For a normal mixture whose rows are not at hand, its own draws stand in for them."""
        n = min(_DRAWS, _DRAWN_CELLS // model.n_columns)
        rows = Block(distribution.draw(model, n, np.random.RandomState(0))[0])
        reference = Components(model.table, model.layout)
        return cls(reference, *_tabulate(_surprise(reference, rows), rows.counts()))

    def pvalue(self, rows: Block) -> Floats:
        """For rows in the model's coordinates, shape (n,).

        Beyond the greatest surprise that was seen, it falls as the model's probability does.
        """
        surprises = _surprise(self.reference, rows)
        logarithms = np.interp(surprises, self.surprises, np.log(self.pvalues))
        pvalues: Floats = np.exp(logarithms - np.maximum(surprises - self.surprises[-1], 0))
        return pvalues


def _reference(model: Model, rows: Block) -> Components:
    """The components of `model`, estimated from `rows`, with covariances drawn halfway to the
    typical one. Otherwise a wide component that gathers stray rows would make them ordinary."""
    sums, d = total_sums(rows, model), model.n_columns
    moments = model.with_table(sums.moments)
    counts = moments.weights if model.df == math.inf else sums.tail_sums[:, 0]
    shifts = moments.means / np.maximum(moments.weights[:, None], _TINY)
    products = (
        shifts * moments.means if model.diagonal else shifts[:, None] * moments.means[..., None]
    )
    scatters, freedom = moments.covariances - products, np.maximum(counts - 1, 0)

    # The model's variances steady few rows, and keep tied values from making the scatter singular.
    variances = model.weights @ model.variances / model.weights.sum()
    typical = scatters.sum(axis=0) / (freedom.sum() + d)
    lack = variances - (typical if model.diagonal else typical.diagonal())
    lack = np.maximum(lack, variances * d / (freedom.sum() + d))
    typical += lack if model.diagonal else np.diag(lack)

    each = (-1,) + (1,) * typical.ndim
    scales = np.minimum(_MOST_WIDENING * (model.variances / variances).mean(axis=1), 1)
    targets = scales.reshape(each) * typical
    own = (scatters + d * targets) / (freedom + d).reshape(each)
    weights = np.maximum(counts / counts.sum(), _TINY)
    normal = Model.of(weights, model.means + shifts, (own + targets) / 2)
    log_shares = None
    if model.log_shares is not None:
        pseudo_counts = sums.levels.sum(axis=0) / counts.sum() + _UNSEEN
        log_shares = np.log((sums.levels + pseudo_counts) / (counts[:, None] + 1 + _UNSEEN))
    return Components(normal.table, normal.layout, log_shares=log_shares)


def _surprise(reference: Components, rows: Block) -> Floats:
    """Shape (n,). Distances are those of a row's observed cells, and allow for any errors."""
    observed = np.maximum(np.count_nonzero(rows.values == rows.values, axis=1), 1)
    total = np.zeros(rows.n_rows)
    for c, weight in enumerate(reference.weights):
        chances = _tail(np.maximum(squared_distances(reference[[c]], rows), 0), observed)
        if reference.log_shares is not None:
            chances *= np.exp(categorical.log_density(reference.log_shares[[c]], rows)[0])
        total += weight * chances
    surprises: Floats = -np.log(np.maximum(total, _TINY))
    return surprises


def _tail(distances: Floats, observed: Ints) -> Floats:
    """The chance that a Student t row of so many cells has a greater squared distance.

    For even degrees of freedom it is the tail of a negative binomial series. Far out, where the
    subtraction has no digits left, the tail's first term is nearly all of it.
    """
    x, half = _DF / (_DF + distances), observed / 2
    term, tail = (1 - x) ** half, np.full(len(x), 1 - 1e-13)
    for j in range(_DF // 2):
        tail -= term
        term *= x * ((half + j) / (j + 1))
    chances: Floats = np.fmax(tail, term)
    return chances


def _tabulate(surprises: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Some of the distinct surprises, and the share of rows that reach each, counting a new one."""
    distinct, which = np.unique(surprises, return_inverse=True)
    reached = np.bincount(which, weights)[::-1].cumsum()[::-1]
    # No surprise is negative, and rows that are less surprising than all these still have an order.
    distinct, pvalues = np.r_[-1.0, distinct], np.r_[1.0, reached / (reached[0] + 1)]
    levels = np.r_[
        np.geomspace(1, pvalues[-1], _KNOTS // 2), np.linspace(0, pvalues[1], _KNOTS // 2)
    ]
    kept = np.unique(np.searchsorted(-pvalues, -levels).clip(max=len(pvalues) - 1))
    return distinct[kept], pvalues[kept]
