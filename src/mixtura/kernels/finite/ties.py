"""Spread a column's tied values over what they stand for, and hash rows to find their copies."""

import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Floats
from mixtura.kernels.compiler import helper, kernel

# The columns of a table of pieces, which is sorted by value. A value has one or two pieces, and
# SHARE adds up along them to 1. A piece is ORIGIN + SCALE · Φ⁻¹(p), for p from FIRST to LAST.
VALUE, SHARE, ORIGIN, SCALE, FIRST, LAST, STEP, LOW, HIGH = range(9)
_CHUNK = 64
MIXER = np.uint64(0xD6E8FEB86659FD93)
_INFINITY = np.float64(np.inf).view(np.uint64)


@kernel
def spread_column(
    values: Floats, column: int, pieces: Floats, tolerance: float, scores: Floats
) -> None:
    """Replace each cell of `values` (n, d) in this column that has pieces by a draw from them.

    `scores` holds Φ⁻¹ at equal steps from 0 to 1. A piece's draws come in mirrored pairs, so
    that they add next to no chance skew or kurtosis of their own.
    """
    keys, found = pieces[:, VALUE].copy(), np.empty(_CHUNK, np.uint64)
    mirrors = np.empty(len(pieces))
    mirrors[:] = -1.0
    stream = column << 32
    for start in range(0, len(values), _CHUNK):
        # A binary search without branches, for many cells at once so that their loads overlap.
        cells = values[start : start + _CHUNK, column]
        found[:], size = 0, len(keys)
        while size > 1:
            half = np.uint64(size >> 1)
            for i in range(len(cells)):
                below = keys[found[i] + half - np.uint64(1)] < cells[i] - tolerance
                found[i] += half * np.uint64(below)
            size -= size >> 1
        for i in range(len(cells)):
            if abs(keys[found[i]] - cells[i]) <= tolerance:
                cells[i] = _draw(pieces, found[i], scores, mirrors, stream + start + i)


@helper
def _draw(pieces: Floats, first: np.uint64, scores: Floats, mirrors: Floats, place: int) -> float:
    bits = np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * MIXER
    at = first + np.uint64(pieces[first, SHARE] * 65536 <= np.int64(bits >> np.uint64(48)))
    along = np.int64((bits >> np.uint64(16)) & np.uint64(0xFFFFFFFF)) * 2.0**-32
    along, mirrors[at] = (along, 1 - along) if mirrors[at] < 0 else (mirrors[at], -1.0)
    share = pieces[at, FIRST] + along * (pieces[at, LAST] - pieces[at, FIRST])
    knot = min(int(share * (len(scores) - 1)), len(scores) - 2)
    low, high = scores[np.uint64(knot)], scores[np.uint64(knot + 1)]
    score = low + (share * (len(scores) - 1) - knot) * (high - low)
    return float(pieces[at, ORIGIN] + pieces[at, SCALE] * score)


@kernel
def hash_rows(bits: NDArray[np.uint64], hashes: NDArray[np.uint64]) -> None:
    """Σ term(cell j) · MIXER^j, from the `bits` (n, d) of the cells, so that no column's unit can
    drown another's. Both zeros have one term, and so have all NaNs."""
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(bits.shape[1] - 1, -1, -1):
            size = bits[i, j] << np.uint64(1) >> np.uint64(1)
            cell = min(size, _INFINITY) if size == 0 or size > _INFINITY else bits[i, j]
            total = total * MIXER + (cell ^ (cell >> np.uint64(32))) * MIXER
        hashes[i] = total
