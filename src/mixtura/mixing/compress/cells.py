"""Replace the rows of each occupied cell by a few weighted nodes.

Everything a fit needs is a sum Σ wᵢ g(rowᵢ) of some smooth g. Within a small cell g is almost a
polynomial, so Chebyshev nodes whose weights reproduce the rows' moments give the same sum to
about twelve digits. A cell with few distinct rows keeps them, so an isolated row stays itself and
an empty stretch costs nothing. Some weights may be negative.

Cells lie on a lattice that does not depend on the data, and nodes are rows. Hence two summaries
merge by being summarised together, which is how blocks of rows are combined.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.kernels.compiler import frozen
from mixtura.kernels.mixing.chebyshev import add_moments
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.likelihood.interpolation import chebyshev_coefficients, chebyshev_nodes
from mixtura.mixing.observations import Observations, is_constant, run_starts

_BLOCK = 1 << 17
_PHASE = 0.381966  # keeps round numbers off the borders of cells


class Mesh(NamedTuple):
    """The size of a cell, and its number of nodes along the estimate and along `known`."""

    width: float
    """Along the estimate, in spreads."""
    along: int
    height: float = 1.0
    """Along `known`, in doublings."""
    across: int = 1


@dataclass(frozen=True)
class Cells:
    rows: Observations
    """The kept rows and the nodes, which together stand for the data."""
    patches: Observations
    """The nodes again, cell after cell, each with its cell's whole weight."""
    shape: tuple[int, int]
    """The nodes in one patch."""

    def error(self, values: Floats, first: int = 0) -> Floats:
        """Bound the error of Σ wᵢ g(rowᵢ), from g (..., nodes) on whole patches from `first` on.

        The error at any row of a cell is that of interpolating g there, which is at most twice
        the sum of the Chebyshev coefficients left out. They fall geometrically, so the last
        ones kept foretell that sum, here with a margin of four.
        """
        along, across = self.shape
        weight = np.abs(self.patches.weight[first : first + values.shape[-1] : along * across])
        values = values.reshape(*values.shape[:-1], -1, along, across)
        tail = _tail(chebyshev_coefficients(along)[-4:] @ values)
        if across > 1:
            tail += _tail(chebyshev_coefficients(across)[-4:] @ values.swapaxes(-1, -2))
        return np.asarray(tail @ weight)


def _tail(coefficients: Floats) -> Floats:
    """From the last four coefficients (..., 4, lines) of each line of nodes in a cell."""
    sizes = np.abs(coefficients).max(axis=-1)
    before, last = sizes[..., 0] + sizes[..., 1], sizes[..., 2] + sizes[..., 3]
    return np.asarray(8 * last * np.minimum(last / (before + 1e-300), 1.0))


def summarize(family: Family, rows: Observations | Stream, mesh: Mesh) -> Cells:
    """Reduce blocks of rows on all threads, then merge the blocks."""
    if isinstance(rows, Stream):
        # A cell that holds nodes must end as a patch, or its error would go unbounded.
        return _reduce(family, rows.reduced(partial(_nodes_of, family, mesh)), mesh, crowd=0.99)
    if len(rows) > _BLOCK:
        parts = map_in_order(partial(_nodes_of, family, mesh), rows.blocks(_BLOCK))
        rows = Observations.join(parts)
    return _reduce(family, rows, mesh)


def _nodes_of(family: Family, mesh: Mesh, rows: Observations) -> Observations:
    return _reduce(family, rows, mesh).rows


def into_cells(
    family: Family, rows: Observations, mesh: Mesh, common: bool
) -> tuple[Observations, Floats, Ints]:
    """The distinct rows cell after cell, their estimates, and the first row of each cell."""
    rows = _merge_ties(_sort(family, rows, mesh, common))
    estimate = family.estimate(rows.x, rows.known)
    position = family.stabilize(estimate)
    if common:
        starts = run_starts(np.floor(position / (mesh.width * family.spread(rows.known[:1]))))
    else:
        level = _level(rows.known, mesh)
        width = mesh.width * family.spread(np.exp2((level + 0.5 - _PHASE) * mesh.height))
        starts = run_starts(level, np.floor(position / width + _PHASE))
    return rows, estimate, starts


def _reduce(family: Family, rows: Observations, mesh: Mesh, crowd: float = 1.5) -> Cells:
    """A cell gets nodes if it has more than `crowd` times as many rows."""
    common = is_constant(rows.known)
    rows, estimate, starts = into_cells(family, rows, mesh, common)
    shape = (mesh.along, 1 if common else mesh.across)
    sizes = np.diff(starts, append=len(rows))
    crowded = sizes > crowd * shape[0] * shape[1]
    if not crowded.any():
        return Cells(rows, rows[:0], shape)
    ranges = np.column_stack([starts, starts + sizes])[crowded]
    boxes = np.column_stack([*_box(estimate, starts), *_box(rows.known, starts)])[crowded]
    moments = np.zeros((len(ranges), *shape))
    across = estimate if common else rows.known  # never read if common
    add_moments(frozen(estimate), frozen(across), frozen(rows.weight), ranges, boxes, moments)

    centre, radius, known_centre, known_radius = boxes.T[:, :, None, None]
    estimates, known = np.broadcast_arrays(
        centre + radius * chebyshev_nodes(shape[0])[:, None],
        known_centre + known_radius * chebyshev_nodes(shape[1]),
    )
    x, known = family.observation(estimates, known).ravel(), known.ravel()
    weights = chebyshev_coefficients(shape[0]).T @ moments @ chebyshev_coefficients(shape[1])
    nodes = Observations(x, known, weights.ravel())
    patches = Observations(x, known, np.repeat(moments[:, 0, 0], shape[0] * shape[1]))
    return Cells(Observations.join([rows[np.repeat(~crowded, sizes)], nodes]), patches, shape)


def _level(known: Floats, mesh: Mesh) -> Floats:
    return np.floor(np.log2(known) / mesh.height + _PHASE)


def _sort(family: Family, rows: Observations, mesh: Mesh, common: bool) -> Observations:
    """Order the rows by their level of `known`, then by their estimate."""
    x = family.fold(rows.x)
    if common and is_constant(rows.weight):
        return Observations.of(np.sort(x), rows.known[0], rows.weight[0])
    estimate = family.estimate(x, rows.known)
    order = np.lexsort((rows.known, estimate)) if family.discrete else np.argsort(estimate)
    if not common:
        order = order[np.argsort(_level(rows.known, mesh).astype(np.int32)[order], kind="stable")]
    return Observations(x, rows.known, rows.weight)[order]


def _merge_ties(rows: Observations) -> Observations:
    starts = run_starts(rows.x) if is_constant(rows.known) else run_starts(rows.x, rows.known)
    if len(starts) == len(rows):
        return rows
    first = rows[starts]
    return Observations(first.x, first.known, np.add.reduceat(rows.weight, starts))


def _box(values: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The centre and radius of the values in each cell."""
    if values.strides == (0,):
        return values[starts], np.zeros(len(starts))
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return low + (high - low) / 2, (high - low) / 2
