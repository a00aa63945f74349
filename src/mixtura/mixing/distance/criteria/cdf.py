"""Match the mixture's distribution function to the sample's, at the data.

Tied rows of a continuous family take consecutive ranks. With counts both functions jump, and
like is compared with like.
"""

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.distance.candidates import FittingPoints
from mixtura.mixing.distance.criteria.base import System
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.settings import Settings


def choi_bulgren(
    segment: Segment, points: FittingPoints, theta: Floats, settings: Settings
) -> System:
    """Σᵢ (F_G(xᵢ) − i/n)²."""
    ends = segment.above(points.estimate)
    half_a_row = 0.0 if segment.family.discrete else 0.5 / max(segment.total, len(ends))
    target = segment.share(ends) + half_a_row
    return System.scaled(segment.probability(ends, theta), target, np.sqrt(points.weight))


def cramer_von_mises(
    segment: Segment, points: FittingPoints, theta: Floats, settings: Settings
) -> System:
    """Σᵢ (F_G(xᵢ) − (i − ½)/n)²."""
    before, after = _both_sides(segment, points, theta)
    return System.scaled(
        (before + after) / 2, segment.share(points.estimate), np.sqrt(points.weight)
    )


def deely_kruse(
    segment: Segment, points: FittingPoints, theta: Floats, settings: Settings
) -> System:
    """maxᵢ of |F_G(xᵢ) − (i − 1)/n| and |F_G(xᵢ) − i/n|: the Kolmogorov distance."""
    shares = [segment.share(points.estimate, ties) for ties in (0.0, 1.0)]
    return System(np.vstack(_both_sides(segment, points, theta)), np.concatenate(shares))


def _both_sides(segment: Segment, points: FittingPoints, theta: Floats) -> tuple[Floats, Floats]:
    """P(X < x) and P(X ≤ x) at each point."""
    after = segment.probability(segment.above(points.estimate), theta)
    if not segment.family.discrete:
        return after, after
    return segment.probability(segment.below(points.estimate), theta), after
