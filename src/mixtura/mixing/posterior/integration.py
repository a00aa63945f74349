"""Where to put the points that integrate a row's likelihood against normal kernels."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.lattice import cover
from mixtura.mixing.likelihood.tiling import normalize
from mixtura.mixing.observations import Observations

KERNEL_TAILS = 7.0  # standard deviations
SHARPEST_SHARED = 12.0
"""A row whose spread goes into the bandwidth more often than this gets points of its own."""
_HEAVY_TAIL_POINTS = 40
_FARTHEST = 1e120  # keeps a variance finite


def kernel_lattice(
    family: Family, centres: Floats, bandwidth: float, step: float
) -> tuple[Floats, float]:
    """The middles of cells around the kernels, and their width. Any bound is a border."""
    low, high = family.span
    if math.isfinite(high - low):
        step = (high - low) / max(math.ceil((high - low) / step), 16)
    origin = next(filter(math.isfinite, family.span), 0.0) + step / 2
    position = origin + step * cover(centres - origin, KERNEL_TAILS * bandwidth, step)
    return position[(low <= position) & (position <= high)], step


def own_points(
    family: Family, rows: Observations, centre: Floats, bandwidth: float, steps_per_sd: float
) -> tuple[Floats, Floats]:
    """Positions (points, ..., n) where the product of a row's likelihood and the kernel at
    `centre` (..., n) lives, and the width of the cell about each."""
    own = family.position(np.clip(rows.x, -_FARTHEST, _FARTHEST), rows.known)
    spread, (low, high) = family.spread(rows.known), family.span
    count = round(2 * KERNEL_TAILS * steps_per_sd)
    if family.horizon == math.inf:  # cells widen outwards, to follow a heavy tail to the kernel
        radius = np.abs(centre - own) + KERNEL_TAILS * bandwidth
        first, last = (
            np.arcsinh(np.clip(end - own, -radius, radius) / spread) for end in (low, high)
        )
        u, step = _midpoints(first, last, count + _HEAVY_TAIL_POINTS)
        return own + spread * np.sinh(u), spread * np.cosh(u) * step
    total = np.hypot(bandwidth, spread)
    middle = np.clip(own + (centre - own) * np.square(spread / total), low, high)
    radius = KERNEL_TAILS * bandwidth * (spread / total)
    offset, step = _midpoints(
        np.maximum(low - middle, -radius), np.minimum(high - middle, radius), count
    )
    return middle + offset, step


def gauss_rules(position: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """Three nodes and their log-weights (groups, 3) that match five moments of each column.

    The nodes are the eigenvalues of multiplication by the position, among the quadratics.
    """
    shares = log_weights.copy()
    log_totals = normalize(shares)
    width = position[-1] - position[0] + 1e-300
    u = ((position - position[0]) / width).T[:, :, None]
    basis = np.linalg.qr(np.sqrt(shares.T)[:, :, None] * u ** np.arange(3))[0]
    nodes, vectors = np.linalg.eigh(basis.mT @ (u * basis))
    weights = np.log(np.square(vectors[:, 0]) + 1e-300) + log_totals[:, None]
    return position[0, :, None] + width[:, None] * nodes, weights


def _midpoints(low: Floats, high: Floats, count: int) -> tuple[Floats, Floats]:
    step = (high - low) / count
    return low + np.multiply.outer(np.arange(count) + 0.5, step), step
