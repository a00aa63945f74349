"""Cross-validation without a new search: each row is judged by parameters that never saw it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.coordinates.projection import Projection
from mixtura.finite.prepare.repeats import collapsed

N_FOLDS = 10
_MOST_ROWS, _MOST_CELLS = 20_000, 2**21
_POWER_STEPS = 8


def validation_size(source: Source) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // source.n_columns, 200))


def rows_to_validate(source: Source) -> Block:
    """A bounded sample, which later changes to the caller's arrays do not reach."""
    rows = source.sample(validation_size(source), 0)
    return rows[np.arange(rows.n_rows)] if rows is source else rows


def as_copies(rows: Block) -> Block:
    """The rows in an order of their own, with those that count several times written out, so that
    the copies fall in different folds however they were given."""
    rows = collapsed(rows)
    most = min(max(2 * _MOST_ROWS // rows.n_rows, 1), N_FOLDS)
    copies = np.where(rows.weights % 1 == 0, np.minimum(rows.weights, most), 1).astype(np.intp)
    return rows.with_weights(rows.weights / copies)[np.repeat(np.arange(rows.n_rows), copies)]


def folds(
    rows: Block, coordinates: Coordinates | None, strata: Floats | None = None
) -> Iterator[tuple[Bools, Block]]:
    """For each fold: which rows are held out (n,), and all rows in coordinates chosen without them.

    Each of the `strata` (n,) is dealt evenly among the folds.
    """
    order = np.random.default_rng(0).permutation(rows.n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    fold_of = np.argsort(order) % N_FOLDS
    encoded = coordinates.encode(rows) if coordinates else rows
    for fold in range(min(N_FOLDS, rows.n_rows)):
        held = fold_of == fold
        if coordinates and coordinates.projection:
            kept = replace(coordinates, projection=None).encode(rows[~held])
            projection = _followed(coordinates.projection, kept)
            encoded = replace(coordinates, projection=projection).encode(rows)
        yield held, encoded


def _followed(projection: Projection, rows: Block) -> Projection:
    """The principal axes of other `rows`, by subspace iteration, turned to match the old ones."""
    standard = np.nan_to_num((rows.values - projection.centre) / projection.deviations)
    shares = rows.counts() / rows.total_weight
    shift, axes = shares @ standard, projection.axes
    standard -= shift
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(standard.T @ (shares[:, None] * (standard @ axes))).Q
    left, _, right = np.linalg.svd(axes.T @ projection.axes)
    centre = projection.centre + shift * projection.deviations
    return replace(projection, centre=centre, axes=axes @ left @ right)
