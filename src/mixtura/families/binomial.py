"""x ~ Binomial(trials, θ)."""

import numpy as np
from scipy.special import betainc, betaln

from mixtura.arrays import Bools, Floats
from mixtura.families.base import Counts, register, safe_log
from mixtura.families.linear import linear


@register
class Binomial(Counts):
    name = "binomial"
    parameter = "probability"
    known = "trials"
    values = "whole numbers from 0 to the row's number of trials"
    bounds = (0.0, 1.0)
    horizon = 15.0

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        offset = -np.log1p(known) - betaln(x + 1, known - x + 1)
        return linear((x, safe_log(theta)), (known - x, safe_log(1 - theta)), offset=offset)

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        inside = betainc(np.maximum(known - x, 1), np.maximum(x + 1, 1), 1 - theta)
        return np.where(x >= known, 1.0, np.where(x >= 0, inside, 0.0))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return random.binomial(known.astype(np.int64), theta).astype(np.float64)

    def contains(self, x: Floats, known: Floats) -> Bools:
        return super().contains(x, known) & (x <= known)

    def stabilize(self, theta: Floats) -> Floats:
        return 2 * np.arcsin(np.sqrt(np.clip(theta, 0.0, 1.0)))

    def unstabilize(self, position: Floats) -> Floats:
        return np.square(np.sin(np.clip(position, 0.0, np.pi) / 2))
