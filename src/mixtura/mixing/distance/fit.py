"""Minimum-distance estimates: solve each segment's system, and scale it to the segment's share."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.distance.candidates import (
    DENSE_LIMIT,
    FittingPoints,
    candidates,
    fitting_points,
)
from mixtura.mixing.distance.criteria import CRITERIA
from mixtura.mixing.distance.criteria.base import Criterion
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.likelihood.tiling import even_runs
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.settings import Settings
from mixtura.solvers.banded import Banded, Tile
from mixtura.solvers.dense import least_maximum, least_squares
from mixtura.solvers.quadratic import banded_least_squares
from mixtura.solvers.solution import Solution

_TILE_POINTS = 96
_HEAVY_TAIL_HORIZON = 50.0  # spreads


def minimize_distance(family: Family, rows: Observations, settings: Settings) -> tuple[Atoms, bool]:
    """The estimate, and whether every segment's solution met its optimality conditions."""
    whole = Segment.of(family, rows)
    starts = whole.cuts() if settings.split else np.zeros(1, np.intp)
    stops = np.append(starts[1:], len(rows))
    # A segment of one value has one candidate, and there can be as many such segments as rows.
    single = (whole.estimate[starts] == whole.estimate[stops - 1]) & (settings.support is None)
    totals = np.add.reduceat(whole.rows.weight, starts)
    supports = [np.clip(whole.estimate[starts[single]], *family.bounds)]
    weights, optimal = [totals[single]], True
    for start, stop, total in zip(starts[~single], stops[~single], totals[~single], strict=True):
        theta, solution = _solve(whole.part(start, stop), CRITERIA[settings.method], settings)
        found = solution.weights if solution.weights.any() else np.ones(len(theta))
        supports.append(theta)
        weights.append(found * (total / found.sum()))
        optimal &= solution.optimal
    return Atoms.pooled(np.concatenate(supports), np.concatenate(weights)), optimal


def _solve(segment: Segment, criterion: Criterion, settings: Settings) -> tuple[Floats, Solution]:
    sup_norm = settings.sup_norm if criterion.sup_norm is None else criterion.sup_norm
    local = criterion.reach is not None and not (criterion.simplex or sup_norm)
    points = fitting_points(segment, limit=None if local else DENSE_LIMIT)
    theta = candidates(segment, points, settings.support)
    if len(theta) == 1:
        return theta, Solution(np.ones(1), True)
    if len(points.estimate) > DENSE_LIMIT:
        return theta, _solve_banded(segment, points, theta, criterion, settings)
    solver = least_maximum if sup_norm else least_squares
    return theta, solver(
        *criterion.system(segment, points, theta, settings), simplex=criterion.simplex
    )


def _solve_banded(
    segment: Segment, points: FittingPoints, theta: Floats, criterion: Criterion, settings: Settings
) -> Solution:
    """Without a global constraint, a run of points involves only the candidates near it."""
    family = segment.family
    atoms, position = family.stabilize(theta), family.stabilize(points.estimate)
    horizon = (
        min(family.horizon, _HEAVY_TAIL_HORIZON) + (criterion.reach or 0)
    ) * segment.spread.max()
    tiles, targets, first_row = [], [], 0
    for run in even_runs(len(position), _TILE_POINTS):
        first, last = atoms.searchsorted([position[run][0] - horizon, position[run][-1] + horizon])
        window = slice(min(first, len(atoms) - 1), min(max(last, first + 1), len(atoms)))
        part, target = criterion.system(segment, points.part(run), theta[window], settings)
        tiles.append(Tile(slice(first_row, first_row + len(target)), window, part.T))
        targets.append(target)
        first_row += len(target)
    return banded_least_squares(Banded.of(tiles, len(theta)), np.concatenate(targets))
