"""Match the mixture's density to a kernel estimate, at the data (Blum and Susarla, 1977)."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.distance.candidates import FittingPoints
from mixtura.mixing.distance.criteria.base import System
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.settings import Settings

_NORMAL_REFERENCE = 1.843  # the best half-width of a box kernel for one normal, times n^(1/5)
_NARROW = 0.01


def blum_susarla(
    segment: Segment, points: FittingPoints, theta: Floats, settings: Settings
) -> System:
    """Σᵢ (f_G(xᵢ) − f̂(xᵢ))², with both densities on the stabilised scale.

    f̂ has a box kernel, as wide as suits a single component: no mixture is rougher than that.
    Counts have no density, so for them f_G is averaged over the same box.
    """
    family = segment.family
    position = family.stabilize(points.estimate)

    def box(radius: Floats) -> Floats:
        low, high = family.unstabilize(position - radius), family.unstabilize(position + radius)
        return np.append(segment.below(low), segment.above(high))

    bandwidth = _NORMAL_REFERENCE * points.spread * max(segment.total, 1.0) ** -0.2
    radius = bandwidth if family.discrete else _NARROW * bandwidth
    before, through = np.split(segment.share(box(bandwidth)), 2)
    lower, upper = np.split(segment.probability(box(radius), theta), 2)
    design, target = (upper - lower) / (2 * radius[:, None]), (through - before) / (2 * bandwidth)
    return System.scaled(design, target, np.sqrt(points.weight))
