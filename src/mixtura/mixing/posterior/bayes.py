"""Bayes' rule for many rows: choose points that resolve each row's posterior, and weigh them.

A discrete prior supplies the points itself. A smooth one is laid on a lattice finer than both its
kernel and the row's likelihood. Rows that share a lattice are much the cheaper; a row gets its own
only if it is far more precise than the kernel, or lies beyond the shared lattice's ends.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family, Normal
from mixtura.mixing.likelihood.tiling import (
    even_runs,
    for_each_tile,
    log_mixture,
    log_table,
    normalize,
)
from mixtura.mixing.observations import Atoms, Observations, is_constant
from mixtura.mixing.posterior.integration import (
    KERNEL_TAILS,
    SHARPEST_SHARED,
    gauss_rules,
    kernel_lattice,
    own_points,
)
from mixtura.mixing.posterior.masses import GroupedMasses, LatticeMasses, Masses
from mixtura.mixing.posterior.smoothing import Prior

_BLOCK = 1 << 19
_FAR = 4.5  # from the nearest kernel, in standard deviations of a row drawn from it
_WIDEST_GROUP = 0.7  # spreads
_GROUP_SIZES = np.array([1, 10, 18, 28, 52])  # cells; the last holds a whole kernel

Visit = Callable[[Ints | slice, Masses], None]


@dataclass(frozen=True)
class Bayes:
    family: Family
    prior: Prior
    steps_per_sd: float
    """Of a lattice, in the posterior standard deviation within one kernel."""

    def for_each_posterior(self, rows: Observations, visit: Visit) -> None:
        """Call `visit(index of rows, their masses)` until all rows are done, on all threads."""
        if self.prior.bandwidth == 0 or not len(self._others.support):
            self._on_atoms(rows, visit)
            return
        for block in even_runs(len(rows), _BLOCK):
            plans = self._plans(rows[block])
            for plan in np.unique(plans):
                index = block.start + np.flatnonzero(plans == plan)
                self._follow(int(plan), rows[index], partial(_renumbered, visit, index))

    @cached_property
    def _others(self) -> Atoms:
        """The prior's atoms but for the null."""
        support, weights = self.prior.atoms
        return Atoms(support[support != self.prior.null], weights[support != self.prior.null])

    @cached_property
    def _centres(self) -> Floats:
        return self.family.stabilize(self._others.support)

    def _plans(self, rows: Observations) -> Ints:
        """−1 for a row that needs its own lattice. Else how often the kernel's lattice is refined
        by √2, and the index of the size of its groups, as one number."""
        family, bandwidth = self.family, self.prior.bandwidth
        spread = family.spread(rows.known[:1] if is_constant(rows.known) else rows.known)
        sharpness = np.hypot(1.0, bandwidth / spread)
        refinements = np.ceil(2 * np.log2(sharpness) - 0.3).astype(np.intp)
        cells = _WIDEST_GROUP * spread / bandwidth * self.steps_per_sd
        plans = refinements * len(_GROUP_SIZES) + _GROUP_SIZES[1:].searchsorted(cells)
        own = np.broadcast_to(bandwidth > SHARPEST_SHARED * spread, len(rows))
        if family.horizon < math.inf:  # a heavy tail reaches the kernels from anywhere
            position = family.position(rows.x, rows.known)
            own = own | (np.abs(position - self._nearest(position)) > _FAR * sharpness * spread)
        return np.where(own, -1, plans)

    def _follow(self, plan: int, rows: Observations, visit: Visit) -> None:
        if plan < 0:
            runs = even_runs(len(rows), 504)
            map_in_order(lambda run: visit(run, self._on_own_points(rows[run])), runs)
            return
        refinements, grouping = divmod(plan, len(_GROUP_SIZES))
        step = self.prior.bandwidth / 2 ** (refinements / 2) / self.steps_per_sd
        position, step = kernel_lattice(self.family, self._centres, self.prior.bandwidth, step)
        log_weights = self._log_prior(position) + math.log(step)
        if grouping:
            self._on_groups(rows, position, step, log_weights, _GROUP_SIZES[grouping], visit)
        else:
            self._on_lattice(rows, position, step, log_weights, visit)

    def _on_atoms(self, rows: Observations, visit: Visit) -> None:
        theta, log_weights = self._others.support, np.log(self._others.weights)
        if not len(theta):  # where all is null, the table keeps one empty line
            theta, log_weights = self.prior.atoms.support, np.full(1, -np.inf)

        def work(index: Ints | slice, window: slice) -> None:
            weighed = self._weigh(rows[index], theta[window, None], log_weights[window])
            visit(index, Masses(*weighed))

        for_each_tile(self.family, rows, theta, work)

    def _on_lattice(
        self, rows: Observations, position: Floats, step: float, log_weights: Floats, visit: Visit
    ) -> None:
        theta = self.family.theta_at(position)

        def work(index: Ints | slice, window: slice) -> None:
            weighed = self._weigh(rows[index], theta[window, None], log_weights[window])
            visit(index, LatticeMasses(*weighed, self.family, position[window, None], step))

        for_each_tile(self.family, rows, theta, work)

    def _on_groups(
        self,
        rows: Observations,
        position: Floats,
        step: float,
        log_weights: Floats,
        size: int,
        visit: Visit,
    ) -> None:
        family = self.family
        position, log_weights = _grouped(position, step, log_weights, size)
        nodes, node_weights = gauss_rules(position, log_weights)
        theta, node_theta = family.theta_at(position), family.theta_at(nodes)

        def work(index: Ints | slice, window: slice) -> None:
            part = rows[index]

            def look_into(group: Ints, mass: Floats) -> LatticeMasses:
                group = window.start + group
                points = theta.take(group, axis=1)
                table = log_table(family, part, points)
                table += log_weights.take(group, axis=1)
                normalize(table)
                table *= mass
                return LatticeMasses(
                    points, table, 0 * mass, family, position.take(group, axis=1), step
                )

            weighed = self._weigh(
                part, node_theta[window].reshape(-1, 1), node_weights[window].ravel()
            )
            visit(index, GroupedMasses(*weighed, family, position[0, window] - step / 2, look_into))

        for_each_tile(family, rows, theta[0], work)

    def _on_own_points(self, rows: Observations) -> Masses:
        family = self.family
        nearest = self._nearest(family.position(rows.x, rows.known))
        position, step = own_points(family, rows, nearest, self.prior.bandwidth, self.steps_per_sd)
        log_weights = self._log_prior(position) + np.log(step)
        weighed = self._weigh(rows, family.theta_at(position), log_weights)
        return LatticeMasses(*weighed, family, position, step)

    def _nearest(self, position: Floats) -> Floats:
        centres = self._centres
        return centres[((centres[1:] + centres[:-1]) / 2).searchsorted(position)]

    def _log_prior(self, position: Floats) -> Floats:
        centres, weights = [self._centres], [self._others.weights]
        for end in filter(math.isfinite, self.family.span):
            near = np.abs(centres[0] - end) < KERNEL_TAILS * self.prior.bandwidth
            centres.append(2 * end - centres[0][near])
            weights.append(weights[0][near])
        support, weight = np.concatenate(centres), np.concatenate(weights)
        order = np.argsort(support, kind="stable")
        points = Observations.of(position.ravel(), self.prior.bandwidth)
        kernels = Atoms(support[order], weight[order])
        return log_mixture(Normal(), points, kernels).reshape(position.shape)

    def _weigh(
        self, rows: Observations, theta: Floats, log_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """θ, the masses on it and the mass on the null, for `log_weights` (m,) or (m, n)."""
        (support, weights), null = self.prior.atoms, self.prior.null
        null_weight = weights[support == null].sum()
        points = theta if null_weight == 0 else np.vstack([theta, np.full(theta.shape[1], null)])
        table = log_table(self.family, rows, points)
        if log_weights.ndim > 1:
            table[: len(theta)] += log_weights
            log_weights = np.zeros(len(theta))
        if null_weight == 0:
            normalize(table, log_weights)
            return theta, table, np.zeros(len(rows))
        np.maximum(table[-1], -1e299, out=table[-1])  # if every term overflows, the null takes all
        normalize(table, np.append(log_weights, math.log(null_weight)))
        return theta, table[:-1], table[-1]


def _renumbered(visit: Visit, index: Ints, part: Ints | slice, masses: Masses) -> None:
    visit(index[part], masses)


def _grouped(
    position: Floats, step: float, log_weights: Floats, size: int
) -> tuple[Floats, Floats]:
    """Adjacent cells as the columns of tables (size, groups); a short group ends in empty cells."""
    index = np.arange(len(position))
    after_gap = np.diff(position, prepend=-np.inf) > 1.5 * step
    starts = np.flatnonzero((index - np.maximum.accumulate(index * after_gap)) % size == 0)
    cells, lasts = starts + np.arange(size)[:, None], np.append(starts[1:], len(position)) - 1
    held = np.minimum(cells, lasts)
    return position[held], np.where(cells <= lasts, log_weights[held], -np.inf)
