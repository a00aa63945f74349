"""Match the mixture's probabilities of short intervals to the sample's (Wang and Witten, 1999)."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.distance.candidates import FittingPoints
from mixtura.mixing.distance.criteria.base import System
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.settings import Settings

INTERVAL = 3.0  # spreads


def intervals(segment: Segment, points: FittingPoints, theta: Floats, settings: Settings) -> System:
    """‖Aw − p‖ over the intervals [x − 3, x] and [x, x + 3] of each point, on the stabilised scale.

    As published, every row has its own two intervals and all count alike, so the noise of a large
    cluster drowns a small one nearby. Weighting divides each by its noise, √(count + ½).
    """
    family, centre = segment.family, points.estimate
    position, length = family.stabilize(centre), INTERVAL * points.spread
    low, high = family.unstabilize(position - length), family.unstabilize(position + length)
    starts, stops = segment.below(np.append(low, centre)), segment.above(np.append(centre, high))
    ends, which = np.unique(np.append(starts, stops), return_inverse=True)
    start, stop = which.reshape(2, -1)
    probability, share = segment.probability(ends, theta), segment.share(ends)
    design, target = probability[stop], share[stop] - share[start]
    design -= probability[start]
    if settings.weighted:
        return System.scaled(design, target, 1 / np.sqrt(target * segment.total + 0.5))
    return System.scaled(design, target, np.sqrt(np.tile(points.weight, 2)))
