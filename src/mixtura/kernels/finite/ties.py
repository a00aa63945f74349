"""Spread a column's tied values over what they stand for."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel

# The columns of a table of pieces, which is sorted by value. A value has one or two pieces, and
# SHARE adds up along them to 1. A piece is ORIGIN + SCALE · Φ⁻¹(p), for p from FIRST to LAST.
VALUE, SHARE, ORIGIN, SCALE, FIRST, LAST, STEP, LOW, HIGH = range(9)


@kernel
def spread_column(
    values: Floats, column: int, pieces: Floats, tolerance: float, scores: Floats, seed: int
) -> None:
    """Replace each cell of `values` (n, d) in this column that has pieces by a draw from them.

    `scores` holds Φ⁻¹ at equal steps from 0 to 1. A draw depends on its place and `seed` alone.
    """
    m = len(pieces)
    for i in range(len(values)):
        least = values[i, column] - tolerance
        at, size = 0, m
        while size > 1:  # a binary search without branches
            half = size >> 1
            at += half * (pieces[at + half - 1, VALUE] < least)
            size -= half
        if not abs(pieces[at, VALUE] - values[i, column]) <= tolerance:
            continue
        bits = np.uint64(i + (column << 32) + (seed << 48) + 1) * np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
        while pieces[at, SHARE] * 65536 <= np.int64(bits >> np.uint64(48)):
            at += 1
        along = np.int64((bits >> np.uint64(16)) & np.uint64(0xFFFFFFFF)) / 2**32
        place = pieces[at, FIRST] + along * (pieces[at, LAST] - pieces[at, FIRST])
        place *= len(scores) - 1
        knot = int(place)
        score = scores[knot] + (place - knot) * (scores[knot + 1] - scores[knot])
        values[i, column] = pieces[at, ORIGIN] + pieces[at, SCALE] * score
