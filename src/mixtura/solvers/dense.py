"""Non-negative fits of A · w to a target, in squares or in the largest error."""

from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.optimize import OptimizeResult, linprog, nnls

from mixtura.arrays import Bools, Floats
from mixtura.solvers.banded import Banded, Tile
from mixtura.solvers.quadratic import banded_least_squares
from mixtura.solvers.solution import Solution, is_optimal

_SPACING, _ROUNDS, _FEW_WEIGHTS = 8, 12, 24
_FEASIBILITY = 1e-7  # that of HiGHS


def least_squares(design: Floats, target: Floats, *, simplex: bool) -> Solution:
    """Minimise ‖Aw − p‖² over w ≥ 0, and with `simplex` also Σw = 1.

    On the simplex Aw − p = (A − p1ᵀ)w, which is homogeneous in w. So the non-negative minimiser
    of ‖(A − p1ᵀ)w‖² + (1ᵀw − 1)² is the answer up to its sum, with no penalty to tune.
    """
    if not simplex:
        tile = Tile(slice(0, len(target)), slice(0, design.shape[1]), design.T)
        return banded_least_squares(Banded.of([tile], design.shape[1]), target)
    centred = design - target[:, None]
    design = np.vstack([centred / (np.abs(centred).max() or 1.0), np.ones(design.shape[1])])
    target = np.r_[np.zeros(len(target)), 1.0]
    weights, _ = nnls(design, target, maxiter=30 * design.shape[1])
    optimal = is_optimal(
        weights, design.T @ (target - design @ weights), np.abs(design.T @ target).max()
    )
    return Solution(weights / weights.sum(), optimal)


def least_maximum(design: Floats, target: Floats, *, simplex: bool) -> Solution:
    """Minimise max |Aw − p| over w ≥ 0, and with `simplex` also Σw = 1: a linear programme.

    Where few weights are positive, few equations bind. It is then solved on a selection of both,
    which grows until no other equation is off by more and no other weight would help.
    """
    size = np.abs(target).max() or 1.0
    design, target = design / size, target / size
    near = least_squares(design, target, simplex=simplex).weights
    rows, columns = _summits(np.abs(design @ near - target)), near > 0
    rows[::_SPACING] = columns[::_SPACING] = True
    rounds_left = _ROUNDS if np.count_nonzero(near) <= _FEW_WEIGHTS else 0
    while True:
        if (rounds_left := rounds_left - 1) < 0:
            rows[:] = columns[:] = True
        result = _linear_programme(design[np.ix_(rows, columns)], target[rows], simplex)
        if result.x is None:
            return Solution(near, False)
        weights = np.zeros(len(near))
        weights[columns] = np.maximum(result.x[:-1], 0.0)
        excess = np.where(rows, 0.0, np.abs(design @ weights - target) - result.fun)
        above, below = np.split(result.ineqlin.marginals, 2)
        gain = np.where(columns, 0.0, (above - below) @ design[rows] + result.eqlin.marginals.sum())
        if max(excess.max(), gain.max()) <= _FEASIBILITY:
            return Solution(weights, bool(result.success))
        rows |= _summits(excess) & (excess > _FEASIBILITY)
        columns |= _summits(gain) & (gain > _FEASIBILITY)


def _linear_programme(design: Floats, target: Floats, simplex: bool) -> OptimizeResult:
    """Its variables are the weights and, last, the largest error."""
    n_columns, error = design.shape[1], -np.ones((len(design), 1))
    solve = partial(
        linprog,
        np.r_[np.zeros(n_columns), 1.0],
        A_ub=np.block([[design, error], [-design, error]]),
        b_ub=np.r_[target, -target],
        A_eq=np.r_[np.ones(n_columns), 0.0][None] if simplex else None,
        b_eq=[1.0] if simplex else None,
        options={"presolve": False},
    )
    result = solve()
    # The simplex method is the faster, but can lose its way among nearly equal columns.
    return result if result.success else solve(method="highs-ipm")


def _summits(values: Floats) -> Bools:
    """Which values are the highest of their neighbourhood."""
    return np.asarray(values == maximum_filter1d(values, 5))
