"""Products and Cholesky factors of small matrices, where LAPACK would cost more than the work."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import helper


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@helper
def cholesky(matrix: Floats, size: int) -> bool:
    """Overwrite the lower half of `matrix[:size, :size]` with L; False if it is not definite."""
    for a in range(size):
        for b in range(a + 1):
            rest = matrix[a, b]
            for j in range(np.uintp(b)):
                rest -= matrix[a, j] * matrix[b, j]
            if b < a:
                matrix[a, b] = rest / matrix[b, b]
            elif 0.0 < rest < math.inf:
                matrix[a, a] = math.sqrt(rest)
            else:
                return False
    return True


@helper
def invert_lower(lower: Floats, size: int, inverse: Floats) -> None:
    """Write L⁻¹, zeros included, to `inverse[:size, :size]`."""
    for a in range(size):
        for j in range(size):
            inverse[a, j] = 0.0
        scale = 1.0 / lower[a, a]
        for b in range(a):
            multiple = lower[a, b] * scale
            for j in range(np.uintp(b + 1)):
                inverse[a, j] -= multiple * inverse[b, j]
        inverse[a, a] = scale


@helper
def transposed_product(left: Floats, right: Floats, size: int, product: Floats) -> None:
    """Write `left.T @ right` for the leading `size` rows and columns."""
    for a in range(size):
        for j in range(size):
            product[a, j] = 0.0
        for b in range(size):
            multiple = left[b, a]
            if multiple != 0.0:
                for j in range(np.uintp(size)):
                    product[a, j] += multiple * right[b, j]
