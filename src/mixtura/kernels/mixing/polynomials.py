"""Piecewise polynomials on pieces of unit width."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import frozen, kernel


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
