"""Piecewise polynomials on pieces of unit width."""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import frozen, kernel

STENCIL = 12
_BARYCENTRIC = np.array([(-1.0) ** k * math.comb(STENCIL - 1, k) for k in range(STENCIL)])


def piecewise(powers: Floats, place: Floats) -> Floats:
    """Σₖ powers[j, k] · (place − j)ᵏ with j = ⌊place⌋; the end pieces reach on for ever."""
    result = np.empty(place.shape)
    _horner(frozen(powers), frozen(place).ravel(), result.reshape(-1))
    return result


@kernel
def _horner(powers: Floats, place: Floats, result: Floats) -> None:
    n_pieces, n_powers = powers.shape
    for i in range(len(place)):
        piece = int(min(place[i], n_pieces - 1)) if place[i] > 0 else 0
        offset, value = place[i] - piece, powers[piece, n_powers - 1]
        for k in range(n_powers - 2, -1, -1):
            value = value * offset + powers[piece, k]
        result[i] = value


@kernel
def interpolate(
    first: Ints, offset: Floats, lattice: Floats, points: Floats, transposed: bool
) -> None:
    """points ← P · lattice, or lattice += Pᵀ · points, where P is Lagrange interpolation.

    Point i lies offset[i] steps past lattice[first[i]], the first of the values that it uses.
    """
    factors = np.empty(STENCIL)
    for i in range(len(points)):
        total, value = 0.0, 0.0
        for k in range(STENCIL):
            factors[k] = _BARYCENTRIC[k] / (offset[i] - k if offset[i] != k else 1e-100)
            total += factors[k]
        if transposed:
            value = points[i] / total
            for k in range(STENCIL):
                lattice[first[i] + k] += factors[k] * value
        else:
            for k in range(STENCIL):
                value += factors[k] * lattice[first[i] + k]
            points[i] = value / total
