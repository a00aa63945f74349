"""Histograms of unit-variance views, which show what moments hide: clusters in a row can have a
normal's skewness and kurtosis."""

import math

import numpy as np
from scipy.special import ndtr

from mixtura.arrays import Floats
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.crowds import add_histograms

BIN = 0.1  # standard deviations
_EDGES = BIN * np.arange(-29.5, 30)  # symmetric, so that a view's sign does not matter
_COARSE = np.r_[0, 8:54:3]  # the first fine bin of each coarse one
_COARSE_SHARES = np.diff(ndtr(np.r_[-np.inf, _EDGES[_COARSE[1:] - 1], np.inf]))
# Standard errors below the lower of a valley's two sides: for each of its bins, and in all.
_DIP, _DEEP = 3.0, 7.0
_LOW = 0.6  # the floor's root count, over that of the lower side


def histograms(views: Floats, weights: Floats) -> Floats:
    """The counts (m, 61) of views (m, n) of rows with weights (n,)."""
    counts = np.zeros((len(views), len(_EDGES) + 1))
    add_histograms(frozen(views), frozen(weights), BIN, counts)
    return counts


def misfit(counts: Floats) -> float:
    """Half the squared standard score of the worst view's Freeman–Tukey χ² against a normal."""
    seen = np.add.reduceat(counts, _COARSE, axis=1)
    expected = seen.sum(axis=1, keepdims=True) * _COARSE_SHARES
    squares = (np.sqrt(seen) + np.sqrt(seen + 1) - np.sqrt(4 * expected + 1)) ** 2
    free = len(_COARSE) - 3
    score = math.sqrt(2 * squares.sum(axis=1).max(initial=0)) - math.sqrt(2 * free - 1)
    return max(score, 0) ** 2 / 2


def valleys(counts: Floats) -> tuple[int, Floats]:
    """The view with the most in its valleys, and the sorted places of those, if there are any."""
    heights = 2 * np.sqrt(counts)  # with a standard error of 1
    heights[:, [0, -1]] = 0  # the end bins hold whole tails
    from_left = np.maximum.accumulate(heights, axis=1)
    sides = np.minimum(from_left, np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1])
    depths = np.where((sides - heights > _DIP) & (heights < _LOW * sides), sides - heights, 0)
    view = int(depths.sum(axis=1).argmax())
    places = []
    for start, stop in np.flatnonzero(np.diff(depths[view] > 0)).reshape(-1, 2) + 1:
        if np.linalg.norm(depths[view, start:stop]) > _DEEP:
            floor = heights[view, start:stop]
            lowest = start + np.flatnonzero(floor == floor.min())
            places.append((lowest[0] + lowest[-1] - len(_EDGES)) / 2 * BIN)
    return view, np.array(places)
