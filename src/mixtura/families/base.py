"""What a family of components F(x; θ) must say about itself.

Only `log_density` is required. The other defaults describe a location family with noise of about
one unit. Arguments are arrays that broadcast against each other; `known` holds each row's scale,
exposure or number of trials, and is 1 in a family that has none.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from mixtura.arrays import Bools, Floats

CONSTANTS = ("df", "shape")


class Family(ABC):
    name: ClassVar[str] = "custom"
    parameter: ClassVar[str] = "parameter"
    """What θ is called in summaries and plots."""
    known: ClassVar[str | None] = None
    """The argument of `fit` that may differ by row: "scale", "exposure" or "trials"."""
    constant: ClassVar[str | None] = None
    """The one of `CONSTANTS` that `__init__` takes, and keeps under the same name."""
    discrete: ClassVar[bool] = False
    values: ClassVar[str] = "finite numbers"
    """Completes the message "this family takes ..." for a row that `contains` rejects."""
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The range of θ."""
    horizon: ClassVar[float] = math.inf
    """The distance, in spreads, at which a row's likelihood has fallen by a factor of e⁵⁵."""

    @abstractmethod
    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        """log f(x; θ), every constant included, as a new array."""

    def cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        """P(X ≤ x). Without it, only the likelihood method is available."""
        raise ValueError(f"The {self.name} family has no cdf; add that method to its class.")

    def sample(self, theta: Floats, known: Floats, random: np.random.Generator) -> Floats:
        """One observation for each θ."""
        raise ValueError(f"The {self.name} family cannot sample; add that method to its class.")

    def contains(self, x: Floats, known: Floats) -> Bools:
        """Which of these finite values the family can produce."""
        return np.ones(x.shape, dtype=bool)

    def fold(self, x: Floats) -> Floats:
        """x without what says nothing about θ, such as its sign in a symmetric scale family."""
        return x

    def estimate(self, x: Floats, known: Floats) -> Floats:
        """Roughly the θ that a row points to by itself. It rises with `fold(x)`."""
        return x

    def observation(self, estimate: Floats, known: Floats) -> Floats:
        """The inverse of `estimate`."""
        return estimate

    def folded_cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        """P(fold(X) ≤ x)."""
        return self.cdf(x, theta, known)

    def stabilize(self, theta: Floats) -> Floats:
        """θ as a position on a scale where the noise of `estimate` does not depend on θ."""
        return theta

    def unstabilize(self, position: Floats) -> Floats:
        """The inverse of `stabilize`."""
        return position

    def spread(self, known: Floats) -> Floats:
        """Roughly the standard deviation of a row's position."""
        return np.ones_like(known)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The range of positions."""
        with np.errstate(divide="ignore"):
            low, high = self.stabilize(np.array(self.bounds, dtype=np.float64))
        return float(low), float(high)

    @property
    def has_cdf(self) -> bool:
        return type(self).cdf is not Family.cdf

    @property
    def reach(self) -> float:
        """The distance, in spreads, that leaves as little in a tail as 3 leaves in a normal's."""
        return 3.0

    def position(self, x: Floats, known: Floats) -> Floats:
        """Each row's estimate on the stabilised scale."""
        with np.errstate(divide="ignore"):
            return self.stabilize(self.estimate(x, known))

    def theta_at(self, position: Floats) -> Floats:
        """The valid θ nearest to each position."""
        theta = self.unstabilize(position)
        if self.bounds == Family.bounds:
            return theta
        (low, high), (first, last) = self.bounds, self.span
        return np.where(position <= first, low, np.where(position >= last, high, theta))

    def __repr__(self) -> str:
        constant = f"{self.constant}={getattr(self, self.constant)}" if self.constant else ""
        return f"{type(self).__name__}({constant})"


class Counts(Family):
    """Counts whose variance is about their mean, so that 2√x has unit noise.

    Large counts are fitted faster if `log_density` is smooth between the integers, as it is
    when written with `gammaln`. `cdf` is asked only about whole numbers.
    """

    parameter = "rate"
    discrete = True
    values = "whole numbers from 0 up"
    bounds = (0.0, math.inf)

    def contains(self, x: Floats, known: Floats) -> Bools:
        return np.asarray((x >= 0) & (x == np.floor(x)))

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return x / known

    def observation(self, estimate: Floats, known: Floats) -> Floats:
        return estimate * known

    def stabilize(self, theta: Floats) -> Floats:
        return 2 * np.sqrt(np.maximum(theta, 0.0))

    def unstabilize(self, position: Floats) -> Floats:
        return np.square(np.maximum(position, 0.0) / 2)

    def spread(self, known: Floats) -> Floats:
        return 1 / np.sqrt(known)


class Scales(Family):
    """Families in which θ multiplies the observation, so that log θ is a location."""

    bounds = (0.0, math.inf)

    def stabilize(self, theta: Floats) -> Floats:
        return np.log(theta)

    def unstabilize(self, position: Floats) -> Floats:
        return np.exp(np.clip(position, -700.0, 700.0))


FAMILIES: dict[str, type[Family]] = {}

Kind = TypeVar("Kind", bound=type[Family])


def register(family: Kind) -> Kind:
    """Make a family available by its `name`, to the estimator and to saved models."""
    if family.constant not in (None, *CONSTANTS):
        raise ValueError(
            f"A saved model has no place for the constant {family.constant!r} of the "
            f"{family.name} family; call it {' or '.join(CONSTANTS)}."
        )
    FAMILIES[family.name] = family
    return family


def safe_log(theta: Floats) -> Floats:
    """log θ, finite at zero, so that 0 · log 0 = 0 and no row is ever quite impossible."""
    return np.log(np.maximum(theta, 1e-300))
