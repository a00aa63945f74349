"""Chebyshev moments of the rows in each cell."""

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import helper, kernel

_CHUNK = 128


@helper
def _polynomials(values: Floats, centre: float, radius: float, table: Floats) -> None:
    """table[k, i] = table[0, i] · T_k((values[i] − centre) / radius)."""
    factor = 1 / radius if radius > 0 else 0.0
    for k in range(1, len(table)):
        row, last, before = table[k], table[k - 1], table[max(k - 2, 0)]
        twice, minus = (factor, 0.0) if k == 1 else (2 * factor, 1.0)
        for i in range(len(values)):
            row[i] = twice * (values[i] - centre) * last[i] - minus * before[i]


@kernel
def add_moments(
    u: Floats, v: Floats, weight: Floats, ranges: Ints, boxes: Floats, moments: Floats
) -> None:
    """moments[c, j, k] += Σ weight · T_j(u) · T_k(v) over the rows ranges[c, 0] to ranges[c, 1].

    boxes[c] holds the centre and radius of u, then of v, which map the cell onto [−1, 1]².
    """
    along = np.empty((moments.shape[1], _CHUNK))
    across = np.empty((moments.shape[2], _CHUNK))
    for cell in range(len(ranges)):
        for start in range(ranges[cell, 0], ranges[cell, 1], _CHUNK):
            stop = min(start + _CHUNK, ranges[cell, 1])
            for i in range(stop - start):
                along[0, i], across[0, i] = weight[start + i], 1.0
            _polynomials(u[start:stop], boxes[cell, 0], boxes[cell, 1], along)
            _polynomials(v[start:stop], boxes[cell, 2], boxes[cell, 3], across)
            for j in range(len(along)):
                for k in range(len(across)):
                    total = 0.0
                    for i in range(stop - start):
                        total += along[j, i] * across[k, i]
                    moments[cell, j, k] += total
