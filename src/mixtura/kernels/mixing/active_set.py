"""Lawson and Hanson's active-set method, on a banded quadratic, one window at a time."""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import helper, kernel

_RIDGE = 1e-13  # relative to the diagonal: neighbouring columns may agree to rounding


@helper
def _factorize(
    matrix: Floats, band: int, free: Ints, size: int, factor: Floats, row: int, column: int
) -> None:
    """Cholesky's factor of matrix[free, free], known already before `row` and before `column`."""
    for a in range(row, size):
        i = free[a]
        for b in range(column, a + 1):
            value = matrix[i, free[b]] if abs(i - free[b]) < band else 0.0
            for c in range(b):
                value -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = value / factor[b, b]
            else:
                factor[a, a] = math.sqrt(abs(value) + _RIDGE * abs(matrix[i, i]))


@helper
def _newton_step(descent: Floats, free: Ints, size: int, factor: Floats, step: Floats) -> None:
    """Solve factor · factorᵀ · step = descent[free]."""
    for a in range(size):
        value = descent[free[a]]
        for c in range(a):
            value -= factor[a, c] * step[c]
        step[a] = value / factor[a, a]
    for a in range(size - 1, -1, -1):
        step[a] /= factor[a, a]
        value = step[a]
        for c in range(a):
            step[c] -= factor[a, c] * value


@helper
def _account(
    matrix: Floats, band: int, descent: Floats, i: int, change: float, start: int, stop: int
) -> None:
    """Bring descent[start:stop] up to date with a change of variable i."""
    # Unsigned indices need no test for wrapping round, so the loop is vectorised.
    for j in range(max(i - band + 1, start), min(i + band, stop)):
        descent[np.uintp(j)] -= change * matrix[i, np.uintp(j)]


@kernel
def improve_window(
    matrix: Floats, band: int, descent: Floats, x: Floats, start: int, stop: int, slack: float
) -> float:
    """Minimise a quadratic over x[start:stop] ≥ 0 in place, and return how much it fell.

    `matrix` is its Hessian, read only where |i − j| < band; `descent` is minus its gradient at x
    and is kept up to date. A variable leaves zero if it alone would gain more than `slack`.
    """
    width = stop - start
    free = np.empty(width, np.intp)
    step, moved = np.empty(width), np.empty(width)
    factor = np.empty((width, width))
    size, fall, newest, refused = 0, 0.0, -1, -1
    for i in range(start, stop):
        moved[i - start] = 0.0
        if matrix[i, i] == 0 and descent[i] < 0:  # a column of zeros only costs
            x[i] = 0.0
        elif x[i] > 0 and matrix[i, i] != 0:
            free[size] = i
            size += 1

    row = column = zero = int(np.intp(0))  # for a literal, Numba would compile a helper twice
    for _ in range(6 * width):
        _factorize(matrix, band, free, size, factor, row, column)
        _newton_step(descent, free, size, factor, step)
        length, blocking = 1.0, -1
        for a in range(size):
            if x[free[a]] + length * step[a] < 0:
                length, blocking = -x[free[a]] / step[a], a
        for a in range(size):
            i = free[a]
            change = -x[i] if a == blocking else max(length * step[a], -x[i])
            fall += change * (descent[i] - change * matrix[i, i] / 2)
            x[i] += change
            moved[i - start] += change
            _account(matrix, band, descent, i, change, start, stop)
        if blocking >= 0:
            if free[blocking] == newest and length == 0:  # only rounding made it look useful
                refused = newest
            size -= 1
            free[blocking] = free[size]
            for c in range(blocking):
                factor[blocking, c] = factor[size, c]
            row, column = blocking, blocking
            continue

        newest, best = -1, slack
        for i in range(start, stop):
            if x[i] == 0 and i != refused and descent[i] > 0 and matrix[i, i] > 0:
                gain = descent[i] * descent[i] / (2 * matrix[i, i])
                if gain > best:
                    newest, best = i, gain
        if newest < 0 or size == width:
            break
        free[size] = newest
        row, column = size, 0
        size += 1

    for i in range(start, stop):
        if moved[i - start] != 0:
            _account(matrix, band, descent, i, moved[i - start], zero, start)
            _account(matrix, band, descent, i, moved[i - start], stop, len(x))
    return fall
