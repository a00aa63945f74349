"""Quantiles of many mixtures of normal distributions, one in each column of a table."""

import math

import numpy as np
from scipy.special import erfcx

from mixtura.arrays import Floats
from mixtura.kernels.compiler import frozen, kernel
from mixtura.kernels.lanes import WIDE, exp, if_above, load, log, repeat, sqrt, store, total

# For z ≥ 0, P(Z > z) = exp(−z² / 2) · t · polynomial(t) to ten digits, where t = 4 / (4 + z).
_T = (1 + np.polynomial.chebyshev.chebpts1(15)) / 2
_POWERS = np.polyfit(_T, erfcx((4 / _T - 4) / math.sqrt(2)) / (2 * _T), len(_T) - 1)
_ROOT_2PI = math.sqrt(2 * math.pi)
_NEGLIGIBLE, _CLOSE = 1e-14, 1e-5  # relative to the tail; a last step squares the second


def normal_quantiles(mean: Floats, sd: Floats, mass: Floats, level: Floats) -> Floats:
    """The t at which Σⱼ mass[j, i] · Φ((t − mean[j, i]) / sd[j, i]) reaches level[i]."""
    n = len(level)
    columns = np.minimum(np.arange(n + -n % WIDE), n - 1) if n % WIDE else slice(None)
    result = np.array(level[None, columns], order="C")
    _invert(frozen(mean[:, columns]), frozen(sd[:, columns]), frozen(mass[:, columns]), result)
    return result[0, :n]


@kernel
def _invert(mean: Floats, sd: Floats, mass: Floats, level: Floats) -> None:
    """Newton's method on the logarithm of the nearer tail, kept within a bracket by bisection."""
    for i in range(0, level.shape[1], WIDE):
        whole, centre = repeat(1e-300, WIDE), repeat(0.0, WIDE)
        for j in range(len(mass)):
            whole += load(mass, j, i, WIDE)
            centre += load(mass, j, i, WIDE) * load(mean, j, i, WIDE)
        centre, goal = centre / whole, load(level, 0, i, WIDE)
        side = if_above(whole, 2.0 * goal, 1.0, -1.0)  # an upper tail is mirrored
        goal = if_above(side, 0.0, goal, whole - goal)
        goal = if_above(goal, 1e-280, goal, 1e-280)
        # From here on, all is measured from the centre.
        low, high, variance = repeat(0.0, WIDE), repeat(0.0, WIDE), repeat(0.0, WIDE)
        for j in range(len(mass)):
            counts = if_above(load(mass, j, i, WIDE), _NEGLIGIBLE * goal, 1.0, 0.0)
            offset = counts * side * (load(mean, j, i, WIDE) - centre)
            width = counts * load(sd, j, i, WIDE)
            low = if_above(low, offset - 9.0 * width, offset - 9.0 * width, low)
            high = if_above(offset + 9.0 * width, high, offset + 9.0 * width, high)
            variance += load(mass, j, i, WIDE) * (offset * offset + width * width)
        depth = log(1.0 + whole / (2.0 * goal))
        t, moving = -0.8 * sqrt(variance / whole * 2.0 * depth), repeat(1.0, WIDE)
        t = if_above(t, low, t, 0.5 * low)
        for _ in range(200):
            tail, slope = repeat(1e-290, WIDE), repeat(1e-290, WIDE)
            for j in range(len(mass)):
                inverse = 1.0 / load(sd, j, i, WIDE)
                z = (t - side * (load(mean, j, i, WIDE) - centre)) * inverse
                size = if_above(z, 0.0, z, -1.0 * z)
                size = if_above(size, 37.0, 37.0, size)
                u, ratio = 4.0 / (4.0 + size), repeat(0.0, WIDE)
                for power in _POWERS:
                    ratio = (ratio + power) * u
                bell = load(mass, j, i, WIDE) * exp(-0.5 * size * size)
                tail += if_above(z, 0.0, load(mass, j, i, WIDE) - bell * ratio, bell * ratio)
                slope += bell * inverse
            low, high = if_above(goal, tail, t, low), if_above(goal, tail, high, t)
            miss, middle = log(goal) - log(tail), 0.5 * (low + high)
            unsettled = if_above(miss * miss, _CLOSE * _CLOSE, 1.0, 0.0)
            fallback = if_above(unsettled, 0.0, middle, t)
            step = t + miss * _ROOT_2PI * tail / slope
            step = if_above(step, low, if_above(high, step, step, fallback), fallback)
            t = if_above(moving, 0.0, step, t)  # so that no column's answer depends on the others
            moving *= if_above(middle, low, if_above(high, middle, unsettled, 0.0), 0.0)
            if total(moving) == 0:
                break
        store(level, 0, i, centre + side * t)
