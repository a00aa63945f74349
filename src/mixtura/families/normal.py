"""x ~ N(θ, scale²)."""

import math

import numpy as np
from scipy.special import ndtr

from mixtura.arrays import Floats
from mixtura.families.base import Family, register
from mixtura.families.quadratic import quadratic

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@register
class Normal(Family):
    name = "normal"
    parameter = "mean"
    known = "scale"
    horizon = 10.5

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return quadratic(x, theta, -LOG_ROOT_2PI - np.log(known), -0.5 / (known * known))

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.asarray(ndtr((x - theta) / known))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.normal(theta, known)

    def spread(self, known: Floats) -> Floats:
        return known
