"""x ~ χ² with `df` degrees of freedom and non-centrality θ."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import chndtr, hyp0f1, ive, ndtr

from mixtura.arrays import Bools, Floats
from mixtura.families.base import Family, register
from mixtura.kernels.mixing.polynomials import piecewise

_MAX_DF = 2000  # beyond it, neither form in `_bessel_term` stays within floating point
_TABLE_END = 20.0
_KNOTS_PER_UNIT = 1024


@register
class NoncentralChi2(Family):
    name = "noncentral-chi2"
    parameter = "non-centrality"
    constant = "df"
    values = "positive numbers"
    bounds = (0.0, math.inf)
    horizon = 15.0

    def __init__(self, df: float) -> None:
        if df > _MAX_DF:
            raise ValueError(
                f"The {self.name} family takes df up to {_MAX_DF}, not {df:g}; "
                "with so many degrees of freedom, fit the normal family to √x."
            )
        self.df = df

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        half, root_x, root_theta = self.df / 2, np.sqrt(x), np.sqrt(theta)
        terms = _bessel_term(half)(root_x * root_theta)
        terms -= np.square(root_x - root_theta) / 2
        terms += (half - 1) * np.log(x) - half * math.log(2) - math.lgamma(half)
        return terms

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        if self.df == 1:  # a squared z-value, for which this is five times as fast
            root_x, root_theta = np.sqrt(np.maximum(x, 0.0)), np.sqrt(theta)
            return np.asarray(ndtr(root_x - root_theta) - ndtr(-root_x - root_theta))
        return np.asarray(chndtr(np.maximum(x, 0.0), self.df, theta))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.noncentral_chisquare(self.df, theta)

    def contains(self, x: Floats, known: Floats) -> Bools:
        return x > 0

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return x - self.df

    def observation(self, estimate: Floats, known: Floats) -> Floats:
        return estimate + self.df

    def stabilize(self, theta: Floats) -> Floats:
        return np.sqrt(np.maximum(theta + self.df, 0.0))

    def unstabilize(self, position: Floats) -> Floats:
        return np.square(np.maximum(position, 0.0)) - self.df


@lru_cache(maxsize=8)
def _bessel_term(half: float) -> Callable[[Floats], Floats]:
    """r ↦ log ₀F₁(; half; r²/4) − r, as a spline in log(1 + r): Bessel functions are slow."""
    knots = np.arange(_TABLE_END * _KNOTS_PER_UNIT + 1) / _KNOTS_PER_UNIT
    r = np.expm1(knots)
    small = r < max(half, 1.0)
    near, far = r[small], r[~small]
    values = np.r_[
        np.log(hyp0f1(half, near**2 / 4)) - near,
        np.log(ive(half - 1, far)) + math.lgamma(half) - (half - 1) * np.log(far / 2),
    ]
    cubics = CubicSpline(np.arange(len(knots)), values).c
    cubics[:2, -1] = 0.0  # the function tends to a straight line, which the last piece extends
    powers = np.ascontiguousarray(cubics[::-1].T)
    return lambda r: piecewise(powers, np.log1p(r) * _KNOTS_PER_UNIT)
