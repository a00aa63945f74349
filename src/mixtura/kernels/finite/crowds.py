"""Count whitened rows in cells, to find where they crowd together and where they thin out."""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.kernels.compiler import kernel

_WIDTHS = (1.0, 0.5, 0.25, 0.12, 0.05, 0.01)  # of grid cells, in standard deviations
_POOLED_ROWS = 3.0  # that the variance within both sides of a cut counts for on each
_BINS, _BIN = 101, 0.1  # a histogram of five standard deviations each way
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio spreads keys evenly


@kernel
def crowded_cell(columns: Floats, weights: Floats, total: float, crowd: Bools) -> float:
    """Mark the rows of the grid cell whose count most exceeds its expectation, chance clumps aside,
    and return the log-likelihood ratio of that count.

    `columns` (d, n) are whitened, and `weights` (n,) sum to `total`. Cells are centred on the
    origin, so an axis's sign does not matter.
    """
    d, n = columns.shape
    bits = 2
    while 1 << bits < 2 * n:
        bits += 1
    keys, counts = np.empty(1 << bits, np.uint64), np.empty(1 << bits)
    radii, slots = np.empty(1 << bits), np.empty(n, np.intp)
    row_keys, row_radii = np.empty(n, np.uint64), np.empty(n)
    best = 0.0
    for width in _WIDTHS:
        for slot in range(len(counts)):
            counts[slot] = 0.0
        for i in range(n):
            row_keys[i], row_radii[i] = _MIXER, 0.0
        for j in range(d):
            for i in range(n):
                level = np.rint(columns[j, i] * (1 / width))
                key = (row_keys[i] + np.uint64(np.int32(level))) * _MIXER
                row_keys[i] = key ^ (key >> np.uint64(29))
                row_radii[i] += level * level
        for i in range(n):
            key = row_keys[i]
            slot = int(np.intp((key * _MIXER) >> np.uint64(64 - bits)))
            while counts[slot] > 0.0 and keys[slot] != key:
                slot = (slot + 1) & (len(counts) - 1)
            keys[slot], radii[slot], slots[i] = key, row_radii[i] * width * width, slot
            counts[slot] += weights[i]

        chosen, occupied = -1, False
        at_origin = math.log(total) + d * math.log(width / math.sqrt(2 * math.pi))
        for slot in range(len(counts)):
            if counts[slot] >= 4.0:
                occupied = True
                others = counts[slot] - 1  # a cell is looked at for one row; the rest are evidence
                excess = max(math.log(others) - at_origin + radii[slot] / (2 + width**2 / 6), 0.0)
                surprise = others * (excess - 1 + math.exp(-excess))  # Poisson log-likelihood ratio
                if surprise > best and (surprise > math.log(total) or 10 * others > total):
                    best, chosen = surprise, slot
        for i in range(n if chosen >= 0 else 0):
            crowd[i] = slots[i] == chosen
        if not occupied and width < _WIDTHS[0]:  # smaller cells would hardly hold more
            break
    return best


@kernel
def best_thresholds(views: Floats, shares: Floats, total: float, found: Floats) -> None:
    """Write to `found` (m, 6) two cuts of each standardised view (m, n), as a score and a place,
    and then its third and fourth moments.

    The first leaves the least variance within its two sides (Otsu, 1979). The second is the
    likeliest as two normals (Kittler and Illingworth, 1986), and so favours a group that lies apart
    at one end. The rows' `shares` (n,) are of a `total` weight.
    """
    counts, sums, squares = np.empty(_BINS), np.empty(_BINS), np.empty(_BINS)
    steady = _POOLED_ROWS / total
    for j in range(len(views)):
        for b in range(_BINS):
            counts[b] = sums[b] = squares[b] = 0.0
        third = fourth = 0.0
        for i in range(len(shares)):
            cube = shares[i] * views[j, i] * views[j, i] * views[j, i]
            third, fourth = third + cube, fourth + cube * views[j, i]
        found[j, 4], found[j, 5] = third, fourth
        for i in range(len(shares)):
            place = views[j, i] * (1 / _BIN) + _BINS / 2
            slot = np.int32(min(place, _BINS - 1.0) if place > 0.0 else 0.0)
            counts[slot] += shares[i]
            sums[slot] += shares[i] * views[j, i]
            squares[slot] += shares[i] * views[j, i] * views[j, i]
        found[j, 0] = found[j, 2] = -math.inf
        found[j, 1] = found[j, 3] = left = moment = square = 0.0
        for b in range(_BINS - 1):
            left, moment, square = left + counts[b], moment + sums[b], square + squares[b]
            if counts[b] > 0.0 and left < 1 - 1e-12:
                between = moment * moment / (left * (1 - left))
                within, likelihood = max(1 - between, 1e-12), 0.0
                for share, second in ((left, square), (1 - left, 1 - square)):
                    scatter = max(second - moment * moment / share, 0.0)
                    variance = (scatter + steady * within) / (share + steady)
                    likelihood += share * math.log(share / math.sqrt(variance))
                    likelihood += (share - scatter / variance) / 2
                if between > found[j, 0]:
                    found[j, 0], found[j, 1] = between, (b + 1 - _BINS / 2) * _BIN
                if likelihood > found[j, 2]:
                    found[j, 2], found[j, 3] = likelihood, (b + 1 - _BINS / 2) * _BIN
