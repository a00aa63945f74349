"""The family of x when θ is itself drawn from a normal kernel on the stabilised scale.

Its density is an integral over the kernel. A kernel much narrower than a row's likelihood needs
only a few Gauss–Hermite points. A comparable one is laid on a lattice that all rows and kernels
share. One much wider is integrated where the row's likelihood lives.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mixtura.arrays import Floats
from mixtura.families import Family, Normal
from mixtura.families.normal import LOG_ROOT_2PI
from mixtura.mixing.likelihood.tiling import log_table, normalize
from mixtura.mixing.observations import Observations, run_starts
from mixtura.mixing.posterior.integration import (
    KERNEL_TAILS,
    SHARPEST_SHARED,
    kernel_lattice,
    own_points,
)

_STRETCH = 128  # points of the lattice
# Up to a bandwidth of so many spreads, each rule is good to about six digits.
_HERMITE_RULES = {0.15: hermegauss(3), 0.35: hermegauss(5)}


class Blurred(Family):
    """The family of x when θ is itself drawn from a kernel. An atom on the null stays sharp."""

    def __init__(self, base: Family, bandwidth: float, null: float | None) -> None:
        self.base, self.bandwidth, self.null = base, bandwidth, null
        vars(self).update(bounds=base.bounds, horizon=base.horizon)

    def log_density(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        base = self.base
        if type(base) is Normal:
            table = base.log_density(x, theta, np.hypot(known, self.bandwidth))
        elif rule := self._hermite_rule(known):
            table = self._around_centres(Observations.of(x, known), base.stabilize(theta), *rule)
        else:
            table = self._integrate(Observations.of(x, known), base.stabilize(theta))
        if self.null is not None and (theta == self.null).any():
            sharp = self.base.log_density(x, np.array([[self.null]]), known)
            table = np.where(theta == self.null, sharp, table)
        return table

    def _hermite_rule(self, known: Floats) -> tuple[Floats, Floats] | None:
        """Only counts are smooth across a bound, where a kernel is reflected."""
        if not self.base.discrete and any(map(math.isfinite, self.base.span)):
            return None
        width = self.bandwidth / self.base.spread(known).min()
        return next((rule for limit, rule in _HERMITE_RULES.items() if width <= limit), None)

    def _around_centres(
        self, rows: Observations, centre: Floats, nodes: Floats, weights: Floats
    ) -> Floats:
        position = np.concatenate([centre + self.bandwidth * node for node in nodes])
        low, high = self.base.span
        position = np.maximum(position, 2 * low - position)
        position = np.minimum(position, 2 * high - position)
        terms = log_table(self.base, rows, self.base.theta_at(position)).reshape(len(nodes), -1)
        return normalize(terms, np.log(weights) - LOG_ROOT_2PI).reshape(len(centre), -1)

    def _integrate(self, rows: Observations, centre: Floats) -> Floats:
        own = self.bandwidth > SHARPEST_SHARED * self.base.spread(rows.known)
        if own.all() or centre.shape[1] > 1:
            return self._around_rows(rows, centre)
        if not own.any():
            return self._on_lattice(rows, centre)
        table = np.empty((len(centre), len(rows)))
        table[:, own] = self._around_rows(rows[own], centre)
        table[:, ~own] = self._on_lattice(rows[~own], centre)
        return table

    def _on_lattice(self, rows: Observations, centre: Floats) -> Floats:
        """The midpoint rule on one lattice for all rows, which makes it a matrix product."""
        base, bandwidth = self.base, self.bandwidth
        sd = bandwidth / math.hypot(1.0, bandwidth / base.spread(rows.known).min())
        position, _ = kernel_lattice(base, centre.ravel(), bandwidth, 0.7 * sd)
        table = log_table(base, rows, base.theta_at(position)[:, None])
        scale, result = normalize(table), np.empty((len(centre), len(rows)))
        # The product is banded, so each stretch of the lattice meets only the kernels near it.
        tails = KERNEL_TAILS * bandwidth
        firsts = position.searchsorted(centre[:, 0] - tails)
        lasts = position.searchsorted(centre[:, 0] + tails, "right")
        starts = run_starts(np.maximum.accumulate(firsts) // _STRETCH)
        for run in map(slice, starts, [*starts[1:], len(centre)]):
            near = slice(firsts[run].min(), lasts[run].max())
            kernel = np.exp(self._log_kernel(position[near], centre[run]))
            np.matmul(kernel / kernel.sum(axis=1, keepdims=True), table[near], out=result[run])
        result += 1e-300
        return np.asarray(np.add(np.log(result, out=result), scale, out=result))

    def _around_rows(self, rows: Observations, centre: Floats) -> Floats:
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
