"""x ~ N(0, θ²)."""

import math

import numpy as np
from scipy.special import erf, ndtr

from mixtura.arrays import Floats
from mixtura.families.base import Scales, register
from mixtura.families.normal import LOG_ROOT_2PI


@register
class NormalScale(Scales):
    name = "normal-scale"
    parameter = "standard deviation"

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        terms = x * (math.sqrt(0.5) / theta)
        terms *= terms
        return np.subtract(-LOG_ROOT_2PI - np.log(theta), terms, out=terms)

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.asarray(ndtr(x / theta))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.normal(0.0, theta)

    def fold(self, x: Floats) -> Floats:
        return np.abs(x)

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return np.abs(x)

    def folded_cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.asarray(erf(x * (math.sqrt(0.5) / theta)))

    def spread(self, known: Floats) -> Floats:
        return np.full_like(known, math.sqrt(0.5))
