"""Match the mixture's distribution function to the sample's, at the data.

Tied rows of a continuous family take consecutive ranks. With counts both functions jump, and
like is compared with like.
"""

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.blocks import Block
from mixtura.mixing.candidates import Points
from mixtura.mixing.criteria.base import System
from mixtura.mixing.settings import Settings


def choi_bulgren(block: Block, points: Points, theta: Floats, settings: Settings) -> System:
    """Σᵢ (F_G(xᵢ) − i/n)²."""
    ends = block.above(points.estimate)
    half_a_row = 0.0 if block.family.discrete else 0.5 / max(block.total, len(ends))
    target = block.share(ends) + half_a_row
    return System.scaled(block.probability(ends, theta), target, np.sqrt(points.weight))


def cramer_von_mises(block: Block, points: Points, theta: Floats, settings: Settings) -> System:
    """Σᵢ (F_G(xᵢ) − (i − ½)/n)²."""
    before, after = _both_sides(block, points, theta)
    return System.scaled((before + after) / 2, block.share(points.estimate), np.sqrt(points.weight))


def deely_kruse(block: Block, points: Points, theta: Floats, settings: Settings) -> System:
    """maxᵢ of |F_G(xᵢ) − (i − 1)/n| and |F_G(xᵢ) − i/n|: the Kolmogorov distance."""
    shares = [block.share(points.estimate, ties) for ties in (0.0, 1.0)]
    return System(np.vstack(_both_sides(block, points, theta)), np.concatenate(shares))


def _both_sides(block: Block, points: Points, theta: Floats) -> tuple[Floats, Floats]:
    """P(X < x) and P(X ≤ x) at each point."""
    after = block.probability(block.above(points.estimate), theta)
    if not block.family.discrete:
        return after, after
    return block.probability(block.below(points.estimate), theta), after
