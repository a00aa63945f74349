"""A smooth prior that the data cannot tell from the discrete estimate.

A few atoms fit as well as anything, but claim that every effect is one of a few values, and
intervals built on that claim are far too short. So each atom is replaced by a normal kernel on
the stabilised scale, and the mixture is refitted. The kernel is the widest whose refit loses no
more than two units of log-likelihood. A null keeps its sharp atom.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family, Normal
from mixtura.families.normal import LOG_ROOT_2PI
from mixtura.mixing.npmle import solve
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.settings import Settings
from mixtura.mixing.tiling import normalize

AFFORDABLE_LOSS = 2.0
_BISECTIONS = 4
_TAILS = 5.0  # standard deviations that a quadrature covers on each side
_MOST_POINTS = 128


@dataclass(frozen=True)
class Prior:
    """Normal kernels with sd `bandwidth` about the atoms' positions, reflected at any bounds."""

    atoms: Atoms
    bandwidth: float = 0.0
    null: float | None = None


def smooth_prior(family: Family, rows: Rows, settings: Settings) -> Prior:
    """Bracket the bandwidth by factors of three, then bisect: the loss rises with it."""
    tol = max(0.05, 1e-8 * float(rows.weight.sum()))

    def refit(bandwidth: float) -> tuple[Prior, float]:
        blurred = Blurred(family, bandwidth, settings.null) if bandwidth else family
        search, summit = solve(blurred, rows, settings, tol)
        prior = Prior(summit.point.atoms, bandwidth, settings.null)
        return prior, summit.point.value + search.likelihood.offset

    prior, best = refit(0.0)
    if (prior.atoms.support == settings.null).all():
        return prior
    spread = family.spread(rows.known)
    narrowest = 1e-3 * float(spread.min())
    widest = float(np.ptp(family.position(rows.x, rows.known)) + spread.max())
    bandwidth, too_wide, bisections = float(np.median(spread)) / 2, math.inf, 0
    while narrowest < bandwidth < widest and bisections <= _BISECTIONS:
        trial, value = refit(bandwidth)
        if value >= best - AFFORDABLE_LOSS:
            prior = trial
        else:
            too_wide = bandwidth
        if too_wide == math.inf:
            bandwidth *= 3
        elif prior.bandwidth == 0:
            bandwidth /= 3
        else:
            bandwidth, bisections = math.sqrt(prior.bandwidth * too_wide), bisections + 1
    return prior


class Blurred(Family):
    """The family of x when θ is itself drawn from a kernel. An atom on the null stays sharp."""

    def __init__(self, base: Family, bandwidth: float, null: float | None) -> None:
        self.base, self.bandwidth, self.null = base, bandwidth, null
        vars(self).update(bounds=base.bounds, horizon=base.horizon)

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        if type(self.base) is Normal:
            table = self.base.log_density(x, theta, np.hypot(known, self.bandwidth))
        else:
            table = self._integrate(x, self.base.stabilize(theta), known)
        if self.null is not None and (theta == self.null).any():
            sharp = self.base.log_density(x, np.array([[self.null]]), known)
            table = np.where(theta == self.null, sharp, table)
        return table

    def _integrate(self, x: Floats, centre: Floats, known: Floats) -> Floats:
        """The midpoint rule over where the kernel, or its product with the likelihood, lives."""
        base, bandwidth = self.base, self.bandwidth
        spread = base.spread(known)
        sharpness = math.hypot(1.0, bandwidth / spread.min())
        follow_rows = sharpness > 2 and base.horizon < math.inf
        if follow_rows:
            middle, sd = normal_product(centre, bandwidth, base.position(x, known), spread)
            position, step = midpoints(base, middle, 1.3 * _TAILS * sd, 14)
        else:
            count = min(math.ceil(2.4 * _TAILS * sharpness), _MOST_POINTS)
            position, step = midpoints(base, centre, np.array(_TAILS * bandwidth), count)
        log_mass = np.square((position - centre) / bandwidth) / -2
        for end in filter(math.isfinite, base.span):
            mirrored = -2 * (position - end) * (centre - end) / bandwidth**2
            if mirrored.max() > -30:
                log_mass += np.log1p(np.exp(mirrored))
        if follow_rows:
            log_mass += np.log(step / bandwidth) - LOG_ROOT_2PI
        else:
            log_mass -= np.log(np.exp(log_mass).sum(axis=0))
        terms = base.log_density(x, base.theta_at(position), known) + log_mass
        return normalize(terms.reshape(len(terms), -1)).reshape(terms.shape[1:])

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return self.base.estimate(x, known)

    def stabilize(self, theta: Floats) -> Floats:
        return self.base.stabilize(theta)

    def unstabilize(self, position: Floats) -> Floats:
        return self.base.unstabilize(position)

    def spread(self, known: Floats) -> Floats:
        return np.hypot(self.base.spread(known), self.bandwidth)


def normal_product(
    centre: Floats, bandwidth: float, position: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """The mean and sd of the product of a kernel and a row's likelihood, were that normal."""
    total = np.hypot(bandwidth, spread)
    return position + (centre - position) * np.square(spread / total), bandwidth * (spread / total)


def midpoints(family: Family, middle: Floats, radius: Floats, count: int) -> tuple[Floats, Floats]:
    """`count` evenly spaced positions (count, ...) within bounds about each middle, and the step."""
    middle = np.clip(middle, *family.span)
    back = np.minimum(radius, middle - family.span[0])
    step = (back + np.minimum(radius, family.span[1] - middle)) / count
    return middle - back + np.multiply.outer(np.arange(count) + 0.5, step), step
