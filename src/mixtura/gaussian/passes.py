"""One pass over the rows: a function from a block and a model to moments, or to scores."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.rows import UNWEIGHTED, Rows, Source
from mixtura.data.threads import map_in_order
from mixtura.gaussian.model import Model
from mixtura.gaussian.products import product_moments
from mixtura.kernels.incomplete import add_missing_spread, expect_missing, find_runs
from mixtura.kernels.sweep import sweep

_OFF, _NO_LABELS = np.empty((0, 0)), np.empty(0, np.intp)
_MANY_COLUMNS = 1000  # from here BLAS does as well as the fused loop, which uses the triangles
_PRODUCT_CELLS = 2**20
_INCOMPLETE_CELLS = 2**16  # rows × components whose missing cells are held at once


def work_per_row(model: Model) -> int:
    """Roughly the multiply-adds that a pass spends on a row."""
    return model.table.size + 30 * len(model.table)


def total_moments(source: Source, model: Model) -> tuple[float, Floats]:
    """The log-likelihood and the moments table of `kernels.sweep`, over all rows."""
    model.is_valid()  # factorise once, not in every thread
    parts = source.map(partial(block_moments, model), work_per_row(model))
    log_likelihood, moments = parts[0]
    for more_likelihood, more_moments in parts[1:]:
        log_likelihood += more_likelihood
        moments += more_moments
    return log_likelihood, moments


def block_moments(model: Model, block: Rows) -> tuple[float, Floats]:
    """`total_moments` of one block."""
    if model.n_columns >= _MANY_COLUMNS and not model.diagonal and not block.incomplete:
        weights = block.weights if block.weights.size else None
        return product_moments(np, model, block.values, weights, _PRODUCT_CELLS)
    moments = np.zeros(model.table.shape)
    if not block.incomplete:
        return sweep(
            block.values, block.weights, model.factors, _OFF, moments, _NO_LABELS, _OFF, _OFF
        ), moments
    log_likelihood = 0.0
    for cut, runs, fills in _filled(model, block):
        values, weights = block.values[cut], block.weights[cut]
        shares = np.empty((len(values), len(model)))
        log_likelihood += sweep(
            values, weights, model.factors, fills, moments, _NO_LABELS, _OFF, shares
        )
        add_missing_spread(values, runs, model.precisions, shares, moments)
    return log_likelihood, moments


def likeliest(model: Model, rows: Rows) -> Ints:
    """Each row's likeliest component, shape (n,)."""
    labels = np.empty(rows.n_rows, np.intp)
    _describe(model, rows, labels=labels)
    return labels


def log_densities(model: Model, rows: Rows) -> Floats:
    """Each row's log-density, shape (n,)."""
    scores = np.empty((rows.n_rows, 1))
    _describe(model, rows, scores=scores)
    return scores[:, 0]


def responsibilities(model: Model, rows: Rows) -> Floats:
    """Each row's probability of belonging to each component, shape (n, k)."""
    probabilities = np.empty((rows.n_rows, len(model)))
    _describe(model, rows, probabilities=probabilities)
    return probabilities


def squared_distances(model: Model, rows: Rows) -> Floats:
    """Each row's squared Mahalanobis distance from its likeliest component, shape (n,)."""
    labels, scores = np.empty(rows.n_rows, np.intp), np.empty((rows.n_rows, 2))
    _describe(model, rows, labels, scores)
    distances: Floats = 2 * (model.factors[:, 0][labels] - scores[:, 1])
    if rows.incomplete:  # the observed cells' distance is that of the row as its component fills it
        for cut, _, fills in _filled(model, rows):
            distances[cut] += 2 * fills[labels[cut], np.arange(len(labels[cut]))]
    return distances


def impute(model: Model, rows: Rows) -> Floats:
    """The rows (n, d) with each NaN replaced by its mean given the rest of its row."""
    completed = rows.values.copy()
    for cut, _, fills in _filled(model, rows):
        part = completed[cut]
        row, column = np.nonzero(np.isnan(part))
        shares = np.empty((len(part), len(model)))
        sweep(rows.values[cut], UNWEIGHTED, model.factors, fills, _OFF, _NO_LABELS, _OFF, shares)
        part[row, column] = np.einsum("ic,ci->i", shares[row], fills[:, len(part) :])
    return completed


def _describe(
    model: Model,
    rows: Rows,
    labels: Ints = _NO_LABELS,
    scores: Floats = _OFF,
    probabilities: Floats = _OFF,
) -> None:
    factors = model.factors

    def describe_block(block: slice) -> None:
        parts = _filled(model, rows[block]) if rows.incomplete else [(slice(None), None, _OFF)]
        for cut, _, fills in parts:
            outputs = labels[block][cut], scores[block][cut], probabilities[block][cut]
            sweep(rows.values[block][cut], UNWEIGHTED, factors, fills, _OFF, *outputs)

    map_in_order(describe_block, rows.cuts(work_per_row(model)))


def _filled(model: Model, block: Rows) -> Iterator[tuple[slice, Ints, Floats]]:
    """Cut a block small, and give each part's runs of like rows and expected missing cells."""
    means = model.means.copy()
    size = max(_INCOMPLETE_CELLS // len(model), 256)
    for start in range(0, block.n_rows, size):
        cut = slice(start, start + size)
        runs = find_runs(block.values[cut])
        yield cut, runs, expect_missing(block.values[cut], runs, means, model.precisions)
