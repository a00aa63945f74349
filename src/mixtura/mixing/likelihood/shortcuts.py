"""Answer for many rows by answering for few.

Counts repeat, so only the distinct rows need an answer. Continuous rows of one scale crowd into
narrow cells, within which an answer is a polynomial in the row's position to eleven digits. Each
cell is tested for that, and its rows are answered one by one if it hides a kink or a jump.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from mixtura.arrays import Bools, Floats
from mixtura.families import Family
from mixtura.kernels.mixing.polynomials import piecewise
from mixtura.mixing.likelihood.tiling import even_runs
from mixtura.mixing.observations import Observations, is_constant

Answer = Callable[[Observations], Floats]
"""From n rows to k numbers for each, (k, n)."""

_FEWEST_ROWS, _BLOCK = 5000, 1 << 20
_WIDTHS = (1 / 16, 1 / 128, 1 / 1024)  # spreads; each is for the cells that fail the one before
_MOST_CELLS = 1 << 18
_DEGREE = 8
_NODES = (1 + chebyshev.chebpts2(_DEGREE + 1)) / 2  # with both ends, so no kink lies outside them
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES, _DEGREE)).T
_TO_TAIL = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _DEGREE))[-2:].T


def for_all_rows(answer: Answer, family: Family, rows: Observations) -> Floats:
    """`answer(rows)`, where each row's answer depends on its x and `known` alone."""
    if len(rows) < _FEWEST_ROWS:
        return answer(rows)
    if family.discrete:
        shortcut = _by_distinct_rows
    elif is_constant(rows.known):
        shortcut = _by_cells
    else:
        return answer(rows)
    result = None
    for block in even_runs(len(rows), _BLOCK):
        found = shortcut(answer, family, rows[block])
        result = np.empty((len(found), len(rows))) if result is None else result
        result[:, block] = found
    return np.asarray(result)


def _by_distinct_rows(answer: Answer, family: Family, rows: Observations) -> Floats:
    if is_constant(rows.known):
        counts = np.unique(rows.x)
        return answer(Observations.of(counts, rows.known[0]))[:, counts.searchsorted(rows.x)]
    if len(np.unique(rows.known[:_FEWEST_ROWS])) == _FEWEST_ROWS:
        return answer(rows)
    counts, known = np.unique(rows.x), np.unique(rows.known)
    pair = known.searchsorted(rows.known) * len(counts) + counts.searchsorted(rows.x)
    pairs, copies = np.unique(pair, return_inverse=True)
    distinct = Observations.of(counts[pairs % len(counts)], known[pairs // len(counts)])
    return answer(distinct)[:, copies]


def _by_cells(
    answer: Answer, family: Family, rows: Observations, widths: tuple[float, ...] = _WIDTHS
) -> Floats:
    if not widths or len(rows) < _FEWEST_ROWS // 10:
        return answer(rows)
    known = rows.known[:1]
    width = widths[0] * float(family.spread(known)[0])
    with np.errstate(all="ignore"):
        place = family.position(rows.x, rows.known) / width
        origin = np.floor(np.median(place[:: 1 + len(rows) // 99])) - _MOST_CELLS // 2
        place -= origin
    usable = (place > 1) & (place < _MOST_CELLS) & (family.fold(rows.x) == rows.x)
    place = np.where(usable, place, 0.0)
    cell = place.astype(np.intp)
    crowded = 1 + np.flatnonzero(np.bincount(cell)[1:] > 2 * len(_NODES))
    x = family.observation(family.unstabilize((origin + crowded[:, None] + _NODES) * width), known)
    valid = family.contains(x, known).all(axis=1)
    if not valid.any():
        return answer(rows)

    crowded, x = crowded[valid], x[valid]
    values = answer(Observations.of(x.ravel(), known[0])).reshape(-1, *x.shape)
    powers, smooth = _polynomials(values)
    piece = np.full(cell.max() + 1, -1)
    piece[crowded[smooth]] = np.flatnonzero(smooth)
    piece = piece[cell]
    place += np.maximum(piece, 0) - cell
    result = np.array([piecewise(each, place) for each in powers])
    if len(rest := np.flatnonzero(piece < 0)):
        result[:, rest] = _by_cells(answer, family, rows[rest], widths[1:])
    return result


def _polynomials(values: Floats) -> tuple[Floats, Bools]:
    """From values at the nodes (k, cells, nodes): their coefficients, and which cells they fit."""
    with np.errstate(all="ignore"):
        rises = values - values[..., :1]  # so that a constant stays exactly itself
        powers, tail = rises @ _TO_POWERS, np.abs(rises @ _TO_TAIL).max(axis=-1)
        size, change = np.abs(values).min(axis=-1), np.abs(rises).max(axis=-1)
        smooth = tail <= np.minimum(1e-11 * size, 1e-8 * change) + 1e-14 * size
    powers[..., 0] = values[..., 0]
    return powers, smooth.all(axis=0)
