"""One pass over the rows: a function from a block and a model to moments, or to scores.

For `DeviceBlock`, what is found for each row is an array on their device. Rows with measurement
errors go to `components.measured`, which works in memory.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data import progress
from mixtura.data.block import UNWEIGHTED, Block, join
from mixtura.data.device import Array, DeviceBlock, beside, namespace, on_host
from mixtura.data.source import Source
from mixtura.data.threads import map_in_order
from mixtura.data.uncertainty import has_errors
from mixtura.finite import products
from mixtura.finite.components import categorical, measured
from mixtura.finite.model import Model
from mixtura.kernels.finite.incomplete import add_missing_spread, expect_missing, find_runs
from mixtura.kernels.finite.sweep import sweep

_OFF, _NO_LABELS = np.empty((0, 0)), np.empty(0, np.intp)
_MANY_COLUMNS = 1000  # from here BLAS does as well as the fused loop, which uses the triangles
_PRODUCT_CELLS, _TURNED_CELLS = 2**20, 2**16
# Rows × components whose missing cells are held at once. Under the allocator settings of Dask's
# workers, larger arrays are paged in afresh each time, which doubles the time of a pass.
_INCOMPLETE_CELLS = 2**12


def work_per_row(model: Model) -> int:
    """Roughly the multiply-adds that a pass spends on a row."""
    return model.table.size + 30 * len(model.table)


class Sums(NamedTuple):
    """All that a pass adds up. Parts that a model has no use for are empty or zero."""

    log_likelihood: float
    moments: Floats  # as in `kernels.finite.sweep`
    tail_sums: Floats  # likewise
    levels: Floats  # (k, L): the count of each categorical level
    information: Floats = _OFF  # about each mean, if the rows have measurement errors


def total_sums(source: Source, model: Model) -> Sums:
    """Over all rows."""
    progress.visit(source.n_rows)
    work = work_per_row(model)
    if type(source) is Block and source.is_small(work):  # a search makes thousands of such passes
        return _block_sums(model, source)
    model.is_valid()  # factorise once, not in every thread
    sums = partial(_block_sums, model)
    return source.reduce(sums, _add_sums, work, portable=model.is_normal)


def total_moments(source: Source, model: Model) -> tuple[float, Floats]:
    """The log-likelihood and the moments of `total_sums`."""
    return total_sums(source, model)[:2]


def _add_sums(first: Sums, second: Sums) -> Sums:
    return Sums(*map(operator.add, first, second))


def total_log_density(source: Source, model: Model) -> float:
    """The log-likelihood alone."""
    total = partial(_block_log_density, model)
    return source.reduce(total, float.__add__, work_per_row(model), portable=model.is_normal)


def _block_log_density(model: Model, block: Block | DeviceBlock) -> float:
    return float(namespace(block.values).sum(log_densities(model, block) * block.counts()))


def farthest_rows(source: Source, model: Model, beyond: float, most: int) -> Block:
    """Up to `most` rows whose `squared_distances` are over `beyond`, the farthest first."""
    progress.visit(source.n_rows)
    farthest = partial(_farthest, model, beyond, most)
    merge = partial(_join_within, 2 * most, farthest)
    found = source.reduce(farthest, merge, work_per_row(model), portable=model.is_normal)
    return farthest(found) if found.n_rows > 1 else found


def _farthest(model: Model, beyond: float, most: int, rows: Block | DeviceBlock) -> Block:
    distances = squared_distances(model, rows)
    xp = namespace(distances)
    strays = xp.nonzero(distances > beyond)[0]
    order = xp.argsort(-xp.take(distances, strays), stable=True)
    return on_host(rows[xp.take(strays, order[: min(most, order.shape[0])])])


def in_runs(rows: Block, model: Model) -> Block:
    """The rows component by component, so that a pass can skip those that are far from a whole run.

    Rows with missing cells stay as they are, since their passes gain more from runs of like holes.
    """
    if len(model) == 1 or rows.incomplete or has_errors(rows):
        return rows
    labels = likeliest(model, rows).astype(np.int16)  # which sorts by radix
    return rows[labels.argsort(kind="stable")]


def rows_of(source: Source, model: Model, chosen: Bools) -> Block:
    """The rows whose likeliest component is one of the `chosen` (k,)."""
    progress.visit(source.n_rows)
    found = partial(_block_rows_of, model, chosen)
    return source.reduce(found, join, work_per_row(model), portable=model.is_normal)


def _block_rows_of(model: Model, chosen: Bools, rows: Block | DeviceBlock) -> Block:
    labels = likeliest(model, rows)
    xp = namespace(labels)
    wanted = xp.take(beside(labels, chosen), labels)
    return on_host(rows[xp.nonzero(wanted)[0]])


def _join_within(limit: int, thin: Callable[[Block], Block], first: Block, second: Block) -> Block:
    rows = join(first, second)
    return thin(rows) if rows.n_rows > limit else rows


def _block_sums(model: Model, block: Block | DeviceBlock) -> Sums:
    _check_width(model, block)
    if has_errors(block):
        log_likelihood, moments, levels, information = measured.sums(model, on_host(block))
        return Sums(log_likelihood, moments, np.zeros((len(model), 2)), levels, information)
    if isinstance(block, DeviceBlock):
        return Sums(*products.device_moments(model, block), _OFF, _OFF)
    plain = not block.incomplete and model.log_shares is None
    if plain and model.n_columns >= _MANY_COLUMNS and model.is_normal and not model.diagonal:
        weights = block.weights if block.weights.size else None
        found = products.product_moments(np, model, block.values, weights, _PRODUCT_CELLS)
        return Sums(found[0], found[1], _OFF, _OFF)
    moments, tail_sums = np.zeros(model.table.shape), np.zeros((len(model.table), 2))
    if plain:
        log_likelihood = sweep(
            block.values, block.weights, model.factors, model.df, _OFF,
            moments, tail_sums, _NO_LABELS, _OFF, _OFF,
        )  # fmt: skip
        return Sums(log_likelihood, moments, tail_sums, _OFF)
    log_likelihood = 0.0
    levels = _OFF if model.log_shares is None else np.zeros(model.log_shares.shape)
    for cut, runs, fills in _filled(model, block):
        values, weights = block.values[cut], block.weights[cut]
        shares = np.empty((len(values), len(model)))
        log_likelihood += sweep(
            values, weights, model.factors, model.df, fills,
            moments, tail_sums, _NO_LABELS, _OFF, shares,
        )  # fmt: skip
        if block.incomplete:
            add_missing_spread(values, runs, _flat_precisions(model), shares, moments)
        if levels.size:
            levels += categorical.count_levels(_part(block, cut), shares, levels.size // len(model))
    return Sums(log_likelihood, moments, tail_sums, levels)


def likeliest(model: Model, rows: Block | DeviceBlock) -> Ints:
    """Each row's likeliest component, shape (n,)."""
    if isinstance(rows, DeviceBlock):
        return cast(Ints, _on_device(products.likeliest, likeliest, model, rows))
    labels = np.empty(rows.n_rows, np.intp)
    _describe(model, rows, labels=labels)
    return labels


def log_densities(model: Model, rows: Block | DeviceBlock) -> Floats:
    """Each row's log-density, shape (n,)."""
    if isinstance(rows, DeviceBlock):
        return cast(Floats, _on_device(products.log_densities, log_densities, model, rows))
    scores = np.empty((rows.n_rows, 1))
    _describe(model, rows, scores=scores)
    return scores[:, 0]


def responsibilities(model: Model, rows: Block | DeviceBlock) -> Floats:
    """Each row's probability of belonging to each component, shape (n, k)."""
    if isinstance(rows, DeviceBlock):
        return cast(Floats, _on_device(products.responsibilities, responsibilities, model, rows))
    probabilities = np.empty((rows.n_rows, len(model)))
    _describe(model, rows, probabilities=probabilities)
    return probabilities


def responsibilities_by_component(model: Model, rows: Block) -> Floats:
    """The same with shape (k, n), turned piece by piece so that each piece stays in the cache."""
    size = max(_TURNED_CELLS // len(model), 256)
    if rows.n_rows <= size:
        return np.ascontiguousarray(responsibilities(model, rows).T)
    shares = np.empty((len(model), rows.n_rows))

    def turn(cut: slice) -> None:
        shares[:, cut] = responsibilities(model, rows[cut]).T

    model.is_valid()
    map_in_order(turn, [slice(start, start + size) for start in range(0, rows.n_rows, size)])
    return shares


def squared_distances(model: Model, rows: Block | DeviceBlock) -> Floats:
    """Each row's squared Mahalanobis distance from its likeliest component, shape (n,)."""
    if isinstance(rows, DeviceBlock):
        return cast(Floats, _on_device(products.squared_distances, squared_distances, model, rows))
    if not model.is_normal:  # distances depend on neither tails nor categories
        return squared_distances(model.with_table(model.table), rows)
    labels, scores = np.empty(rows.n_rows, np.intp), np.empty((rows.n_rows, 2))
    _describe(model, rows, labels, scores)
    if has_errors(rows):
        return scores[:, 1]
    distances: Floats = 2 * (model.factors[:, 0][labels] - scores[:, 1])
    if rows.incomplete:  # the observed cells' distance is that of the row as its component fills it
        for cut, _, fills in _filled(model, rows):
            distances[cut] += 2 * fills[labels[cut], np.arange(len(labels[cut]))]
    return distances


def impute(model: Model, rows: Block | DeviceBlock) -> Floats:
    """The rows (n, d) with each NaN replaced by its mean given the rest of its row."""
    if isinstance(rows, DeviceBlock):
        return cast(Floats, _on_device(products.impute, impute, model, rows))
    if has_errors(rows):
        return measured.impute(model, rows)
    completed = rows.values.copy()
    for cut, _, fills in _filled(model, rows):
        part = completed[cut]
        row, column = np.nonzero(np.isnan(part))
        shares = np.empty((len(part), len(model)))
        inputs = rows.values[cut], UNWEIGHTED, model.factors, model.df, fills
        sweep(*inputs, _OFF, _OFF, _NO_LABELS, _OFF, shares)
        part[row, column] = np.einsum("ic,ci->i", shares[row], fills[:, len(part) :])
    return completed


def _check_width(model: Model, rows: Block | DeviceBlock) -> None:
    """The kernels index the model by the rows' columns, and would read past it without a word."""
    if rows.n_columns != model.n_columns:
        raise ValueError(f"The rows have {rows.n_columns} columns, the model {model.n_columns}.")


def _on_device(
    there: Callable[[Model, DeviceBlock], Array],
    in_memory: Callable[[Model, Block], Array],
    model: Model,
    rows: DeviceBlock,
) -> Array:
    if has_errors(rows):
        return beside(rows.values, in_memory(model, on_host(rows)))
    return there(model, rows)


def _describe(
    model: Model,
    rows: Block,
    labels: Ints = _NO_LABELS,
    scores: Floats = _OFF,
    probabilities: Floats = _OFF,
) -> None:
    _check_width(model, rows)
    factors, plain = model.factors, not rows.incomplete and model.log_shares is None

    if plain and not rows.extras and rows.is_small(work_per_row(model)):
        outputs = labels, scores, probabilities
        sweep(rows.values, UNWEIGHTED, factors, model.df, _OFF, _OFF, _OFF, *outputs)
        return

    def describe_block(block: slice) -> None:
        parts = [(slice(None), None, _OFF)] if plain else _filled(model, rows[block])
        for cut, _, fills in parts:
            outputs = labels[block][cut], scores[block][cut], probabilities[block][cut]
            sweep(
                rows.values[block][cut], UNWEIGHTED, factors, model.df, fills, _OFF, _OFF, *outputs
            )

    def describe_measured(block: slice) -> None:
        measured.describe(model, rows[block], labels[block], scores[block], probabilities[block])

    describe = describe_measured if has_errors(rows) else describe_block
    map_in_order(describe, rows.cuts(work_per_row(model)))


def _flat_precisions(model: Model) -> Floats:
    return model.precisions.reshape(len(model), -1)


def _part(block: Block, cut: slice) -> Block:
    return block if cut.start == 0 and cut.stop >= block.n_rows else block[cut]


def _filled(model: Model, block: Block) -> Iterator[tuple[slice, Ints, Floats]]:
    """Cut a block small, and give each part's runs of like rows and its `fills` for `sweep`: what
    its categories and missing cells add to the log-density, then those cells' expected values."""
    _check_width(model, block)
    means = model.means.copy()
    size = max(_INCOMPLETE_CELLS // len(model), 256)
    for start in range(0, block.n_rows, size):
        cut = slice(start, start + size)
        values = block.values[cut]
        runs, fills = _NO_LABELS, np.zeros((len(model), len(values)))
        if block.incomplete:
            runs = find_runs(values)
            fills = expect_missing(values, runs, means, _flat_precisions(model))
        if model.log_shares is not None:
            fills[:, : len(values)] += categorical.log_density(model.log_shares, _part(block, cut))
        yield cut, runs, fills
