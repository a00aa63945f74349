"""x = θ + scale · t, where t has Student's distribution with `df` degrees of freedom."""

import math

import numpy as np
from scipy.special import betaln, ndtr, stdtr, stdtrit

from mixtura.arrays import Floats
from mixtura.families.base import Family, register
from mixtura.families.quadratic import quadratic
from mixtura.kernels.mixing.exponentials import log_one_plus


@register
class Student(Family):
    name = "t"
    parameter = "location"
    known = "scale"
    constant = "df"

    def __init__(self, df: float) -> None:
        self.df = df

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        width = known * math.sqrt(self.df)
        terms = quadratic(x, theta, 0.0, 1 / (width * width))
        log_one_plus(terms.reshape(1, -1))
        terms *= -(self.df + 1) / 2
        terms -= np.log(width) + betaln(0.5, self.df / 2)
        return terms

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        return np.asarray(stdtr(self.df, (x - theta) / known))

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        return theta + known * random.standard_t(self.df, theta.shape)

    def spread(self, known: Floats) -> Floats:
        """The width of the density's peak: the variance may be infinite."""
        return known * math.sqrt(self.df / (self.df + 1))

    @property
    def reach(self) -> float:
        return float(stdtrit(self.df, ndtr(3.0))) * math.sqrt(1 + 1 / self.df)
