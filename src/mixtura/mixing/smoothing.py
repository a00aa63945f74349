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
from mixtura.mixing.integration import (
    KERNEL_TAILS,
    kernel_lattice,
    midpoints,
    normal_product,
    too_sharp,
)
from mixtura.mixing.npmle import solve
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.settings import Settings
from mixtura.mixing.tiling import log_table, normalize

AFFORDABLE_LOSS = 2.0
_BISECTIONS = 4


@dataclass(frozen=True)
class Prior:
    """Normal kernels with sd `bandwidth` about the atoms' positions, reflected at any bounds."""

    atoms: Atoms
    bandwidth: float = 0.0
    null: float | None = None


def smooth_prior(family: Family, rows: Rows, settings: Settings) -> Prior:
    """Bracket the bandwidth by factors of three, then bisect: the loss rises with it."""
    tol = max(0.05, 1e-8 * float(rows.weight.sum()))

    def refit(
        bandwidth: float, goal: float | None = None, start: Atoms | None = None
    ) -> tuple[Prior, float]:
        blurred = Blurred(family, bandwidth, settings.null) if bandwidth else family
        search, summit = solve(blurred, rows, settings, tol, start, goal)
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
        trial, value = refit(bandwidth, best - AFFORDABLE_LOSS)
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
    return refit(prior.bandwidth, start=prior.atoms)[0]


class Blurred(Family):
    """The family of x when θ is itself drawn from a kernel. An atom on the null stays sharp."""

    def __init__(self, base: Family, bandwidth: float, null: float | None) -> None:
        self.base, self.bandwidth, self.null = base, bandwidth, null
        vars(self).update(bounds=base.bounds, horizon=base.horizon)

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        base, rows = self.base, Rows.of(x, known)
        if type(base) is Normal:
            table = base.log_density(x, theta, np.hypot(known, self.bandwidth))
        else:
            table = np.empty(np.broadcast_shapes(theta.shape, x.shape))
            own = too_sharp(base, self.bandwidth, base.spread(known)) | (theta.shape[1] > 1)
            if own.any():
                table[:, own] = self._around_rows(rows[own], base.stabilize(theta))
            if not own.all():
                table[:, ~own] = self._on_lattice(rows[~own], base.stabilize(theta))
        if self.null is not None and (theta == self.null).any():
            sharp = self.base.log_density(x, np.array([[self.null]]), known)
            table = np.where(theta == self.null, sharp, table)
        return table

    def _on_lattice(self, rows: Rows, centre: Floats) -> Floats:
        """The midpoint rule on one lattice for all rows, which makes it a matrix product."""
        base, bandwidth = self.base, self.bandwidth
        sd = bandwidth / math.hypot(1.0, bandwidth / base.spread(rows.known).min())
        position, _ = kernel_lattice(base, centre.ravel(), bandwidth, 0.7 * sd)
        kernel = np.exp(self._log_kernel(position, centre))
        table = log_table(base, rows, base.theta_at(position)[:, None])
        scale = normalize(table)
        return np.asarray(
            np.log(kernel / kernel.sum(axis=1, keepdims=True) @ table + 1e-300) + scale
        )

    def _around_rows(self, rows: Rows, centre: Floats) -> Floats:
        """The midpoint rule over where the product of each kernel and each likelihood lives."""
        base, bandwidth = self.base, self.bandwidth
        own, spread = base.position(rows.x, rows.known), base.spread(rows.known)
        middle, sd = normal_product(centre, bandwidth, own, spread)
        position, step = midpoints(base, middle, KERNEL_TAILS * sd, 16)
        terms = log_table(base, rows, base.theta_at(position)) + self._log_kernel(position, centre)
        total = normalize(terms.reshape(len(terms), -1)).reshape(terms.shape[1:])
        return np.asarray(total + np.log(step / bandwidth) - LOG_ROOT_2PI)

    def _log_kernel(self, position: Floats, centre: Floats) -> Floats:
        terms = np.square((position - centre) / self.bandwidth) / -2
        for end in filter(math.isfinite, self.base.span):
            mirrored = -2 * (position - end) * (centre - end) / self.bandwidth**2
            if mirrored.max() > -30:
                terms += np.log1p(np.exp(mirrored))
        return terms

    def estimate(self, x: Floats, known: Floats) -> Floats:
        return self.base.estimate(x, known)

    def stabilize(self, theta: Floats) -> Floats:
        return self.base.stabilize(theta)

    def unstabilize(self, position: Floats) -> Floats:
        return self.base.unstabilize(position)

    def spread(self, known: Floats) -> Floats:
        return np.hypot(self.base.spread(known), self.bandwidth)
