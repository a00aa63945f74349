"""A fresh start for k given: k-means, the one layout that no chain of local moves need reach."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import impute
from mixtura.finite.problem import Problem
from mixtura.finite.starts import from_memberships

_CANDIDATES, _ROUNDS = 4, 12


def scattered(problem: Problem, rows: Block, model: Model, attempt: int) -> Model | None:
    """As many components as `model` has, from greedy k-means++ and a few rounds of k-means.

    Columns count in units of the model's own spread, and rows are drawn in the order of their
    distance from the centre, so that neither units nor orders matter. None if a group is empty.
    """
    k, weights = len(model), rows.counts()
    values = impute(model, rows) if rows.incomplete else rows.values
    points = (values - model.weights @ model.means) / np.sqrt(model.weights @ model.variances)
    lengths = np.einsum("ij,ij->i", points, points)
    order = lengths.argsort()

    def distances(centres: Floats) -> Floats:
        squares: Floats = lengths - 2 * centres @ points.T + (centres**2).sum(axis=1)[:, None]
        return np.maximum(squares, 0)

    draws = np.random.default_rng(attempt).random((k, _CANDIDATES))
    centres, nearest = np.empty((k, rows.n_columns)), np.full(rows.n_rows, np.inf)
    for c in range(k):
        chances = np.cumsum((weights * nearest if c else weights)[order])
        candidates = points[order[np.searchsorted(chances, draws[c] * chances[-1])]]
        after = np.minimum(nearest, distances(candidates))
        best = (after @ weights).argmin()
        centres[c], nearest = candidates[best], after[best]
    for _ in range(_ROUNDS):
        members = distances(centres).argmin(axis=0) == np.arange(k)[:, None]
        counts = members @ weights
        if not counts.all():
            return None
        before, centres = centres, (members * weights) @ points / counts[:, None]
        if np.abs(centres - before).max() < 0.02:
            break
    return from_memberships(problem, rows, members, model[[int(model.weights.argmax())]])
