"""x ~ Gamma(shape, scale θ), and the exponential distribution with mean θ."""

import math
from typing import ClassVar

import numpy as np
from scipy.special import gammainc, xlogy

from mixtura.arrays import Bools, Floats
from mixtura.families.base import Scales, register
from mixtura.families.linear import linear


@register
class Gamma(Scales):
    name = "gamma"
    parameter = "scale"
    constant: ClassVar[str | None] = "shape"
    values = "positive numbers"

    def __init__(self, shape: float) -> None:
        self.shape = shape

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        offset = xlogy(self.shape - 1, x) - math.lgamma(self.shape)
        return linear((x, -1 / theta), (np.array(-self.shape), np.log(theta)), offset=offset)

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.asarray(gammainc(self.shape, np.maximum(x, 0.0) / theta))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.gamma(self.shape, theta)

    def contains(self, x: Floats, known: Floats) -> Bools:
        return x >= 0 if self.shape == 1 else x > 0

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return x / self.shape

    def observation(self, estimate: Floats, known: Floats) -> Floats:
        return estimate * self.shape

    def spread(self, known: Floats) -> Floats:
        """However small the shape, the likelihood falls steeply on one side."""
        return np.full_like(known, min(1 / math.sqrt(self.shape), 1.5))


@register
class Exponential(Gamma):
    name = "exponential"
    parameter = "mean"
    constant = None

    def __init__(self) -> None:
        super().__init__(shape=1.0)
