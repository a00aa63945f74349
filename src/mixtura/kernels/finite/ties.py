"""Spread a column's tied values over what they stand for."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import helper, kernel

# The columns of a table of pieces, which is sorted by value. A value has one or two pieces, and
# SHARE adds up along them to 1. A piece is ORIGIN + SCALE · Φ⁻¹(p), for p from FIRST to LAST.
VALUE, SHARE, ORIGIN, SCALE, FIRST, LAST, STEP, LOW, HIGH = range(9)
_CHUNK = 64


@kernel
def spread_column(
    values: Floats, column: int, pieces: Floats, tolerance: float, scores: Floats, seed: int
) -> None:
    """Replace each cell of `values` (n, d) in this column that has pieces by a draw from them.

    `scores` holds Φ⁻¹ at equal steps from 0 to 1. A draw depends on its place and `seed` alone.
    """
    keys, found = pieces[:, VALUE].copy(), np.empty(_CHUNK, np.uint64)
    stream = (column << 32) + (seed << 48)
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
                cells[i] = _draw(pieces, found[i], scores, stream + start + i)


@helper
def _draw(pieces: Floats, first: np.uint64, scores: Floats, place: int) -> float:
    bits = np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    at = first + np.uint64(pieces[first, SHARE] * 65536 <= np.int64(bits >> np.uint64(48)))
    along = np.int64((bits >> np.uint64(16)) & np.uint64(0xFFFFFFFF)) * 2.0**-32
    share = pieces[at, FIRST] + along * (pieces[at, LAST] - pieces[at, FIRST])
    knot = min(int(share * (len(scores) - 1)), len(scores) - 2)
    low, high = scores[np.uint64(knot)], scores[np.uint64(knot + 1)]
    score = low + (share * (len(scores) - 1) - knot) * (high - low)
    return float(pieces[at, ORIGIN] + pieces[at, SCALE] * score)
