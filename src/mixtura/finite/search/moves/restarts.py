"""Fresh starts from k-means, for layouts that no chain of local moves need reach.

Which clusters k-means sees depends on its units. Standardised columns show groups along the long
axes; whitened ones show those that differ across them, as species do in a table of sizes.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, likeliest, total_moments
from mixtura.finite.search import budget

_CANDIDATES = 4


class Restarts:
    """k-means on `rows`, standardised, half whitened or whitened by the one component `bulk`."""

    def __init__(self, rows: Block, bulk: Posterior) -> None:
        self._rows, self._bulk = rows, bulk

    @cached_property
    def _views(self) -> list[Floats]:
        model, rows = self._bulk.components, self._rows
        values = impute(model, rows) if rows.incomplete else rows.values
        deviations = np.sqrt(model.variances[0])
        standard = (values - model.means[0]) / deviations
        if model.n_columns < 2 or model.diagonal:
            return [standard]
        spreads, axes = np.linalg.eigh(model.covariances[0] / np.outer(deviations, deviations))
        return [standard, *(standard @ (axes / np.abs(spreads) ** power) for power in (0.5, 0.25))]

    def propose(self, k: int) -> Iterator[Floats]:
        """The statistics of up to k groups, for each choice of units."""
        for seed, points in enumerate(self._views):
            labels = kmeans(points, self._rows.counts(), k, seed)
            yield self._bulk.partition(self._rows, labels == np.unique(labels)[:, None])


def kmeans(points: Floats, weights: Floats, k: int, seed: int) -> Ints:
    """Labels (n,) from greedy k-means++ and a few steps of Lloyd's iteration.

    Rows are drawn in the order of their distance from the origin, so their own order is immaterial.
    """
    lengths = np.einsum("ij,ij->i", points, points)
    order = lengths.argsort()
    draws = np.random.default_rng(seed).random((k, _CANDIDATES))
    centres, nearest = np.empty((k, points.shape[1])), np.full(len(points), np.inf)
    for c in range(k):
        chances = np.cumsum((weights * nearest if c else weights)[order])
        chosen = order[np.searchsorted(chances, draws[c] * chances[-1])]
        squares = lengths - 2 * points[chosen] @ points.T + lengths[chosen, None]
        after = np.minimum(nearest, np.maximum(squares, 0))
        best = (after @ weights).argmin()
        centres[c], nearest = points[chosen[best]], after[best]
    # With equal weights and tiny variances, an EM step is a step of k-means.
    rows, variance = Block(points, weights), 1e-3 * (nearest @ weights) / weights.sum() + 1e-12
    model = Model.of(np.ones(k), centres, np.full(centres.shape, variance))
    for _ in range(budget.KMEANS_STEPS):
        moments = model.with_table(total_moments(rows, model)[1])
        shifts = moments.means / np.maximum(moments.weights[:, None], 1e-300)
        model = Model.of(model.weights, model.means + shifts, model.covariances)
        if np.abs(shifts).max(initial=0) < 0.02:
            break
    return likeliest(model, rows)
