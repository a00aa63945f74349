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
from mixtura.mixing.integration import SHARPEST_SHARED, kernel_lattice, own_points
from mixtura.mixing.npmle import solve
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.settings import Settings
from mixtura.mixing.tiling import log_table, normalize

AFFORDABLE_LOSS = 2.0
_BISECTIONS = 4
_CENTRES_AT_ONCE = 96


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
        base = self.base
        if type(base) is Normal:
            table = base.log_density(x, theta, np.hypot(known, self.bandwidth))
        else:
            centres = np.array_split(base.stabilize(theta), 1 + len(theta) // _CENTRES_AT_ONCE)
            table = np.vstack([self._integrate(Rows.of(x, known), part) for part in centres])
        if self.null is not None and (theta == self.null).any():
            sharp = self.base.log_density(x, np.array([[self.null]]), known)
            table = np.where(theta == self.null, sharp, table)
        return table

    def _integrate(self, rows: Rows, centre: Floats) -> Floats:
        own = self.bandwidth > SHARPEST_SHARED * self.base.spread(rows.known)
        if own.all() or centre.shape[1] > 1:
            return self._around_rows(rows, centre)
        if not own.any():
            return self._on_lattice(rows, centre)
        table = np.empty((len(centre), len(rows)))
        table[:, own] = self._around_rows(rows[own], centre)
        table[:, ~own] = self._on_lattice(rows[~own], centre)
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
        position, step = own_points(self.base, rows, centre, self.bandwidth, 1.2)
        terms = log_table(self.base, rows, self.base.theta_at(position))
        terms += self._log_kernel(position, centre) + np.log(step / self.bandwidth) - LOG_ROOT_2PI
        return normalize(terms.reshape(len(terms), -1)).reshape(terms.shape[1:])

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
