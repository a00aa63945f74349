"""Climb to the maximum of the likelihood over all mixing distributions.

Each round takes two Newton steps. The first is Wang's (2007): add the peaks of the gradient
function as atoms, and solve for all weights. That alone reaches the maximum, but creeps up on each
atom with a pair of near twins. So the second merges twins and moves atoms and weights together,
which converges quadratically and is kept if it does no harm.

Both maximise Σᵢ log f_G(xᵢ) − n Σⱼ wⱼ over w ≥ 0. Its maximum has Σw = 1 by itself, and without
that constraint the Hessian is banded: atoms far apart never meet.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mixtura.arrays import Floats, Ints
from mixtura.data import progress
from mixtura.mixing.likelihood.matrix import Likelihood, floored
from mixtura.mixing.npmle.gradient import Curve, PeakFinder
from mixtura.mixing.observations import Atoms, sums_by
from mixtura.solvers.banded import Banded, Hessian, Tile
from mixtura.solvers.quadratic import minimize_by_products, minimize_nonnegative

# Distances are in standard deviations of the rows nearby.
_WIDEST_MERGE, _TWINS, _NARROWEST_MERGE = 0.3, 0.03, 0.002
_LONGEST_MOVE = 0.3
_STENCIL = 0.004
_PATIENCE = 12
_FIRST_ROUNDS, _MANY_ATOMS = 3, 2000
_FEW_NEIGHBOURS, _MOST_LONE = 64, 160
_ABANDONED = 100.0  # D over n: some row has a hundredth of the density that it could earn alone


@dataclass(frozen=True)
class Iterate:
    """A mixing distribution, with each row's scaled density and the log-likelihood they give."""

    atoms: Atoms
    density: Floats
    value: float
    """Less a constant, which would cost digits."""

    @classmethod
    def of(cls, likelihood: Likelihood, atoms: Atoms, density: Floats | None = None) -> "Iterate":
        """Drop empty atoms, and scale the weights to sum to one, which always gains."""
        density = likelihood.density(atoms) if density is None else density
        kept, total = atoms.weights > 0, atoms.weights.sum()
        density = floored(density / total)
        value = float(likelihood.weight @ np.log(density))
        return cls(Atoms(atoms.support[kept], atoms.weights[kept] / total), density, value)


@dataclass(frozen=True)
class Ascent:
    search: PeakFinder
    point: Iterate
    peaks: Curve
    n_iter: int

    @property
    def gap(self) -> float:
        return max(float(self.peaks.height.max()), 0.0)


def climb(search: PeakFinder, start: Atoms, tol: float, max_iter: int) -> Ascent:
    """Iterate until max D ≤ tol with no twins left, or until nothing more is gained."""
    ascent = _ascend(search, start, tol, max_iter)
    if not search.free or ascent.gap > tol:
        return ascent
    merged = _merge(search, ascent.point, _TWINS)
    if merged is ascent.point:
        return ascent
    # One merge that did harm stops all merging, so others that would not are tried once more.
    again = _ascend(search, merged.atoms, tol, _PATIENCE)
    return replace(again, n_iter=ascent.n_iter) if again.gap <= tol else ascent


def _ascend(search: PeakFinder, start: Atoms, tol: float, max_iter: int) -> Ascent:
    likelihood = search.likelihood
    point = Iterate.of(likelihood, start)
    noise = 1e-13 * likelihood.total
    slack = (0.01 * tol / likelihood.total) ** 2  # what a lone row gains from closing such a gap
    radius, stride = _WIDEST_MERGE, _LONGEST_MOVE
    tidy, lowest, idle = True, np.inf, 0
    for n_iter in range(max_iter):
        progress.advance("Fitting")
        # A large start has atoms enough, and its first step takes the most memory.
        ample = n_iter == 0 and len(start.support) > 2 * _MANY_ATOMS
        extra = np.empty(0) if ample and search.free else search.rough_peaks(point.density)
        direction = _Directions.of(likelihood, point, extra)
        if tidy and direction.slopes.max() <= tol:
            del direction  # its columns are the largest thing in memory
            peaks = search.exact_peaks(point.density, point.atoms.support)
            if peaks.height.max() <= tol:
                return Ascent(search, point, peaks, n_iter)
            direction = _Directions.of(likelihood, point, peaks.theta[peaks.height > 0])

        before, gap = point.value, direction.slopes.max()
        if gap > _ABANDONED * likelihood.total:
            point, extra = _rescue(likelihood, point, direction), direction.theta
            del direction
            direction = _Directions.of(likelihood, point, extra)
        point = _reweigh(likelihood, point, direction, noise, slack)
        del direction
        # Most of a large start's atoms are about to drop out, and are not worth moving.
        if search.free and (n_iter >= _FIRST_ROUNDS or len(point.atoms.support) < _MANY_ATOMS):
            merged = _merge(search, point, radius)
            moved = _slide(search, merged, stride, slack)
            if moved.value < point.value - noise:
                moved = _slide(search, moved, stride, slack)
            accepted, had_twins = moved.value >= point.value - noise, merged is not point
            point, tidy = moved if accepted else point, accepted or not had_twins
            stride = min(2 * stride, _LONGEST_MOVE) if accepted else stride / 3
        stalled = point.value < before + 1e-3 * tol and gap > lowest / 2
        if stalled or not tidy:  # a merge may be undoing what the first step does
            radius = max(radius / 2, _NARROWEST_MERGE)
        idle, lowest = idle + 1 if stalled else 0, min(lowest, gap)
        if idle == _PATIENCE:
            break
    return Ascent(search, point, search.exact_peaks(point.density, point.atoms.support), n_iter + 1)


class _Directions(NamedTuple):
    """The atoms and the points that might join them, with their columns and their D."""

    theta: Floats
    columns: Banded
    slopes: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, point: Iterate, extra: Floats) -> "_Directions":
        theta = np.union1d(point.atoms.support, extra)
        columns = likelihood.at(theta)
        return cls(theta, columns, likelihood.gradient(columns, point.density))


def _rescue(likelihood: Likelihood, point: Iterate, directions: _Directions) -> Iterate:
    """Give rows that a step has left behind an atom, which Newton's method would only double."""
    theta = directions.theta[directions.slopes > _ABANDONED * likelihood.total]
    weights = np.append(point.atoms.weights, np.full(len(theta), 0.3 / likelihood.total))
    trial = Iterate.of(likelihood, Atoms.pooled(np.append(point.atoms.support, theta), weights))
    return trial if trial.value > point.value else point


def _reweigh(
    likelihood: Likelihood, point: Iterate, directions: _Directions, noise: float, slack: float
) -> Iterate:
    """A Newton step in the weights, with backtracking."""
    support, columns, slopes = directions
    weights = np.zeros(len(support))
    weights[support.searchsorted(point.atoms.support)] = point.atoms.weights
    curvature = likelihood.weight / point.density**2
    hessian = columns.gram(curvature)
    row_sums, diagonal = columns.coreless_sums(curvature)
    hessian.add_smooth(row_sums)
    if len(lone := _lone(row_sums, diagonal)):
        hessian.add_among(lone, columns.coreless_gram(curvature, lone))
    product = partial(columns.gram_times, curvature)
    target = _solve(columns, product, hessian, slopes, weights, slack)
    change = columns.times(target) - point.density
    # The quadratic model charges little for abandoning a row, and Newton's method would then
    # need one step for each doubling of that row's density.
    abandoned = change <= -0.95 * point.density
    length = 0.9 if abandoned.any() else 1.0
    if length < 1 and len(support) > _MANY_ATOMS:
        # A shorter step drops no atom at all. So only those that explain such rows hold back.
        explained = weights * columns.transpose_times(abandoned / point.density)
        held = np.where(explained > 0.01, np.maximum(target, 0.1 * weights), target)
        trial = Iterate.of(likelihood, Atoms(support, held), columns.times(held))
        if trial.value >= point.value:
            return trial
    for _ in range(30):
        atoms = Atoms(support, target if length == 1 else weights + length * (target - weights))
        trial = Iterate.of(likelihood, atoms, point.density + length * change)
        if trial.value >= point.value - noise:
            return trial
        length /= 2
    return point


def _lone(row_sums: Floats, diagonal: Floats) -> Ints:
    """The atoms with the fewest neighbours, as in a tail. Imprecise rows alone may decide on them,
    so the Hessian's smooth stand-in for those rows will not do."""
    few = np.flatnonzero(row_sums < _FEW_NEIGHBOURS * diagonal)
    return np.sort(few[np.argsort(row_sums[few] / diagonal[few])[:_MOST_LONE]])


def _solve(
    columns: Banded, product: Callable[[Floats], Floats], hessian: Hessian, slopes: Floats,
    start: Floats, slack: float,
) -> Floats:  # fmt: skip
    """`product` multiplies by the true Hessian, from which `hessian` differs if columns are cut."""
    if columns.is_cut:
        return minimize_by_products(product, hessian, slopes, start, slack)
    return minimize_nonnegative(hessian, slopes, start, slack)


def _merge(search: PeakFinder, point: Iterate, radius: float) -> Iterate:
    """Replace each chain of atoms less than `radius` apart by one at their centre of mass."""
    support, weights = point.atoms
    resolution = search.grid.resolution(support)
    apart = np.diff(support) > radius * np.minimum(resolution[1:], resolution[:-1])
    if search.likelihood.null is not None:
        is_null = support == search.likelihood.null
        apart |= is_null[1:] | is_null[:-1]
    if apart.all():
        return point
    group = np.append(0, np.cumsum(apart))
    first, total = support[np.append(True, apart)], sums_by(group, weights)
    centre = first + sums_by(group, weights * (support - first[group])) / total
    return Iterate.of(search.likelihood, Atoms(centre, total))


def _slide(search: PeakFinder, point: Iterate, stride: float, slack: float) -> Iterate:
    """A Newton step in the atoms' places and weights together.

    To first order, an atom that moves by at most r is a non-negative mixture of the two columns
    f − r f′ and f + r f′. So bounds on both moves and weights become plain non-negativity.
    """
    likelihood, (support, weights) = search.likelihood, point.atoms
    low, high = likelihood.family.bounds
    resolution = search.grid.resolution(support)
    longest = np.where(support == likelihood.null, 0.0, stride * resolution)
    back, forth = np.minimum(longest, support - low), np.minimum(longest, high - support)
    stencil, slope, bend = _differences(support, _STENCIL * resolution, low, high)
    nearby = likelihood.at(stencil)
    mix = np.array([1.0, 0, 0]) + np.stack([-back, forth], axis=1)[:, :, None] * slope[:, None]
    columns = _mixed(nearby, mix)

    curvature = likelihood.weight / point.density**2
    hessian = columns.gram(curvature)
    row_sums, diagonal = nearby.coreless_sums(curvature)[:, ::3]
    hessian.add_smooth(np.repeat(row_sums, 2) * 2 / 3)
    if len(lone := _lone(row_sums / 3, diagonal)):
        among = nearby.coreless_gram(curvature, (3 * lone[:, None] + np.arange(3)).ravel())
        mixer = block_diag(*mix[lone])
        hessian.add_among((2 * lone[:, None] + np.arange(2)).ravel(), mixer @ among @ mixer.T)
    heights = likelihood.gradient(nearby, point.density).reshape(-1, 3)
    stiffness = np.abs((heights * bend).sum(axis=1)) / weights
    pairs = np.arange(2 * len(support)).reshape(-1, 2)
    arms = np.stack([-back, forth], axis=1)
    springs = stiffness[:, None, None] * arms[:, :, None] * arms[:, None]
    hessian.matrix[pairs[:, :, None], pairs[:, None]] += springs

    def product(change: Floats) -> Floats:
        image = nearby.gram_times(curvature, (change.reshape(-1, 1, 2) @ mix).ravel())
        return np.ravel(mix @ image.reshape(-1, 3, 1) + springs @ change.reshape(-1, 2, 1))

    share = np.divide(forth, back + forth, out=np.ones(len(support)), where=longest > 0)
    start = (weights[:, None] * np.stack([share, 1 - share], axis=1)).ravel()
    slopes = (mix @ heights[:, :, None]).ravel()
    halves = _solve(nearby, product, hessian, slopes, start, slack).reshape(-1, 2)

    weights = halves.sum(axis=1)
    kept = weights > 0
    if not kept.any():
        return point
    moved = np.clip(support[kept] + (halves * arms).sum(axis=1)[kept] / weights[kept], low, high)
    return Iterate.of(likelihood, Atoms.pooled(moved, weights[kept]))


def _differences(
    theta: Floats, step: Floats, low: float, high: float
) -> tuple[Floats, Floats, Floats]:
    """Three points (m, 3) about each θ, and the factors that give f′(θ) and f″(θ) from them."""
    first = np.where(theta - step < low, theta + 2 * step, theta - step)
    second = np.where(theta + step > high, theta - 2 * step, theta + step)
    a, b = first - theta, second - theta
    bend = np.stack([2 / (a * b), 2 / (a * (a - b)), 2 / (b * (b - a))], axis=1)
    slope = -bend * np.stack([a + b, b, a], axis=1) / 2
    return np.stack([theta, first, second], axis=1), slope, bend


def _mixed(matrix: Banded, mix: Floats) -> Banded:
    """Combine each atom's three columns into two, by `mix` (m, 2, 3), within the cores."""
    cores = matrix.cores or matrix.windows
    windows = [slice(core.start // 3 * 2, core.stop // 3 * 2) for core in cores]

    def tile(index: int) -> Tile:
        (rows, values), core = matrix.core(index), cores[index]
        n = values.shape[1]
        values = mix[core.start // 3 : core.stop // 3] @ values.reshape(len(values) // 3, 3, n)
        return Tile(rows, windows[index], values.reshape(-1, n))

    return Banded((matrix.shape[0], 2 * len(mix)), windows, tile, matrix.entries)
