"""The step that location families spend their time in."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import frozen
from mixtura.kernels.mixing.exponentials import parabolas


def quadratic(x: Floats, theta: Floats, offset: Floats | float, factor: Floats) -> Floats:
    """offset + factor · (x − θ)², in one pass where rows (n,) meet atoms (m, 1)."""
    if x.ndim != 1 or theta.shape[1:] != (1,):
        return np.ascontiguousarray(offset + factor * np.square(x - theta))
    rows, table = np.empty((3, len(x))), np.empty((len(theta), len(x)))
    rows[0], rows[1], rows[2] = x, offset, factor
    parabolas(rows, frozen(theta[:, 0]), table)
    return table
