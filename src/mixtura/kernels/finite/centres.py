"""k-means: greedy k-means++ (Arthur and Vassilvitskii, 2007), then Lloyd's iteration."""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import helper, kernel

_STRETCH = 64  # rows whose chances of being drawn are summed at once
_SETTLED = 0.02  # the move of a centre, in the rows' units, that ends the iteration


@helper
def _squares(columns: Floats, centres: Floats, c: int, squares: Floats) -> None:
    """Write each row's squared distance from centre c."""
    for i in range(len(squares)):
        squares[i] = 0.0
    for j in range(len(columns)):
        centre = centres[c, j]
        for i in range(len(squares)):
            squares[i] += (columns[j, i] - centre) * (columns[j, i] - centre)


@kernel
def seed_centres(columns: Floats, weights: Floats, draws: Floats, centres: Floats) -> None:
    """Write to `centres` (k, d) rows of `columns` (d, n). Each is the best of a few candidates,
    which the uniform `draws` (k, ·) pick by their squared distance from the centres before."""
    d, n = columns.shape
    nearest, squares, chances = np.empty(n), np.empty(n), np.empty(n)
    stretches = np.empty(n // _STRETCH + 1)
    for i in range(n):
        nearest[i], chances[i] = math.inf, weights[i]
    for c in range(len(centres)):
        total = 0.0
        for s in range(len(stretches)):
            part = 0.0
            for i in range(np.uintp(s * _STRETCH), np.uintp(min(s * _STRETCH + _STRETCH, n))):
                part += chances[i]
            total += part
            stretches[s] = total
        least, best = math.inf, 0
        for turn in range(draws.shape[1] + 1):  # the last turn takes the best
            row = best
            if turn < draws.shape[1]:
                wanted, s = draws[c, turn] * total, 0
                while stretches[s] < wanted and s + 1 < len(stretches):
                    s += 1
                row = min(s * _STRETCH, n - 1)
                wanted -= stretches[s - 1] if s else 0.0
                while chances[row] < wanted and row + 1 < n:
                    wanted, row = wanted - chances[row], row + 1
            for j in range(d):
                centres[c, j] = columns[j, row]
            _squares(columns, centres, c, squares)
            left = 0.0
            for i in range(n):
                left += weights[i] * (squares[i] if squares[i] < nearest[i] else nearest[i])
            if left < least:
                least, best = left, row
        for i in range(n):
            nearest[i] = squares[i] if squares[i] < nearest[i] else nearest[i]
            chances[i] = weights[i] * nearest[i]


@kernel
def move_centres(
    columns: Floats, weights: Floats, steps: int, centres: Floats, labels: Ints
) -> None:
    """Move `centres` (k, d) by up to so many `steps`, and write each row's nearest to `labels`."""
    d, n = columns.shape
    k = len(centres)
    nearest, squares, sums = np.empty(n), np.empty(n), np.empty((k, d + 1))
    moved = math.inf
    for step in range(steps + 1):
        for i in range(n):
            nearest[i], labels[i] = math.inf, 0
        for c in range(k):
            _squares(columns, centres, c, squares)
            for i in range(n):
                nearer = squares[i] < nearest[i]
                labels[i] += nearer * (c - labels[i])
                nearest[i] = squares[i] if nearer else nearest[i]
            for j in range(d + 1):
                sums[c, j] = 0.0
        if step == steps or moved < _SETTLED:
            return
        for i in range(n):
            sums[labels[i], d] += weights[i]
            for j in range(d):
                sums[labels[i], j] += weights[i] * columns[j, i]
        moved = 0.0
        for c in range(k):
            for j in range(d if sums[c, d] > 0.0 else 0):
                shift = sums[c, j] / sums[c, d] - centres[c, j]
                centres[c, j] += shift
                moved = abs(shift) if abs(shift) > moved else moved
