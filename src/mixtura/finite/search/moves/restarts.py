"""Fresh starts from k-means, for layouts that no chain of local moves need reach.

Which clusters k-means sees depends on its units. Standardised columns show groups along the long
axes; whitened ones show those that differ across them, as species do in a table of sizes.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.components.categorical import indicators
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.passes import impute
from mixtura.finite.search import budget
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.centres import move_centres, seed_centres

_CANDIDATES = 4


class Restarts:
    """k-means on `rows`, standardised, half whitened or whitened by the one component `bulk`."""

    def __init__(self, rows: Block, bulk: Posterior) -> None:
        self._rows, self._bulk = rows, bulk

    @cached_property
    def _views(self) -> list[Floats]:
        model, rows = self._bulk.components, self._rows
        if not model.n_columns and model.log_shares is not None:
            return [indicators(rows, model.log_shares.shape[1])]
        values = impute(model, rows) if rows.incomplete else rows.values
        deviations = np.sqrt(model.variances[0])
        standard = (values - model.means[0]) / deviations
        if model.n_columns < 2 or model.diagonal:
            return [standard]
        spreads, axes = np.linalg.eigh(model.covariances[0] / np.outer(deviations, deviations))
        return [standard, *(standard @ (axes / np.abs(spreads) ** power) for power in (0.5, 0.25))]

    def propose(self, k: int) -> Iterator[Floats]:
        """The statistics of up to k groups, for each choice of units that gives other groups."""
        rows, seen = self._rows, set[bytes]()
        for seed, points in enumerate(self._views):
            labels = kmeans(points, rows.counts(), k, seed)
            order, ends = labels.argsort(kind="stable"), np.bincount(labels).cumsum().tolist()
            groups = [order[start:end] for start, end in pairwise([0, *ends]) if end > start]
            layout = b" ".join(sorted(group.tobytes() for group in groups))
            if layout not in seen:
                seen.add(layout)
                yield self._bulk.of_groups(rows[group] for group in groups)


def kmeans(points: Floats, weights: Floats, k: int, seed: int) -> Ints:
    """Labels (n,) from greedy k-means++ and a few steps of Lloyd's iteration.

    Rows are drawn in the order of their distance from the origin, so their own order is immaterial.
    """
    order = np.einsum("ij,ij->i", points, points).argsort()
    columns, weights = frozen(points.take(order, axis=0).T), frozen(weights[order])
    centres, (found, labels) = np.empty((k, len(columns))), np.empty((2, len(order)), np.intp)
    seed_centres(columns, weights, _draws(k, seed), centres)
    move_centres(columns, weights, budget.KMEANS_STEPS, centres, found)
    labels[order] = found
    return np.asarray(labels)


@lru_cache(maxsize=64)
def _draws(k: int, seed: int) -> Floats:
    return frozen(np.random.default_rng(seed).random((k, _CANDIDATES)))
