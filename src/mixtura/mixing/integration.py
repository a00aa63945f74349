"""Where to put the points that integrate a row's likelihood against normal kernels."""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.families import Family
from mixtura.mixing.lattice import cover

KERNEL_TAILS = 7.0  # standard deviations


def too_sharp(family: Family, bandwidth: float, spread: Floats) -> Bools:
    """Which rows are so precise that a lattice over whole kernels would be wasted on them.

    Their own few points miss a heavy tail, so families that may have one hold out longer.
    """
    return bandwidth > spread * (12 if family.horizon < math.inf else 128)


def kernel_lattice(
    family: Family, centres: Floats, bandwidth: float, step: float
) -> tuple[Floats, float]:
    """The middles of cells around the kernels, and their width. The bounds are among the borders."""
    low, high = family.span
    if math.isfinite(high - low):
        step = (high - low) / max(math.ceil((high - low) / step), 16)
    origin = next(filter(math.isfinite, family.span), 0.0) + step / 2
    position = origin + step * cover(centres - origin, KERNEL_TAILS * bandwidth, step)
    return position[(low <= position) & (position <= high)], step


def normal_product(
    centre: Floats, bandwidth: float, position: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """The mean and sd of the product of a kernel and a row's likelihood, were that normal."""
    total = np.hypot(bandwidth, spread)
    return position + (centre - position) * np.square(spread / total), bandwidth * (spread / total)


def midpoints(family: Family, middle: Floats, radius: Floats, count: int) -> tuple[Floats, Floats]:
    """`count` even positions (count, ...) within the bounds about each middle, and their step."""
    middle = np.clip(middle, *family.span)
    back = np.minimum(radius, middle - family.span[0])
    step = (back + np.minimum(radius, family.span[1] - middle)) / count
    return middle - back + np.multiply.outer(np.arange(count) + 0.5, step), step
