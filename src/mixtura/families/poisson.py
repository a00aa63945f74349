"""x ~ Poisson(θ · exposure)."""

import numpy as np
from scipy.special import gammaincc, gammaln

from mixtura.arrays import Floats
from mixtura.families.base import Counts, register, safe_log
from mixtura.families.linear import linear


@register
class Poisson(Counts):
    name = "poisson"
    known = "exposure"
    horizon = 15.0

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        offset = x * np.log(known) - gammaln(x + 1)
        return linear((x, safe_log(theta)), (known, -theta), offset=offset)

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.where(x >= 0, gammaincc(np.maximum(x + 1, 1), theta * known), 0.0)

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.poisson(theta * known).astype(np.float64)
