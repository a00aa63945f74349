"""Non-negative fits of A · w to a target, in squares or in the largest error."""

import numpy as np
from scipy.optimize import linprog, nnls

from mixtura.arrays import Floats
from mixtura.solvers.banded import Banded, Tile, banded_least_squares
from mixtura.solvers.solution import Solution, is_optimal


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
    """Minimise max |Aw − p| over w ≥ 0, and with `simplex` also Σw = 1: a linear programme."""
    n_rows, n_columns = design.shape
    size = np.abs(target).max() or 1.0
    design, target, error = design / size, target / size, -np.ones((n_rows, 1))
    result = linprog(
        np.r_[np.zeros(n_columns), 1.0],
        A_ub=np.block([[design, error], [-design, error]]),
        b_ub=np.r_[target, -target],
        A_eq=np.r_[np.ones(n_columns), 0.0][None] if simplex else None,
        b_eq=[1.0] if simplex else None,
        options={"presolve": False},
    )
    if result.x is None:
        return Solution(least_squares(design, target, simplex=simplex).weights, False)
    return Solution(np.maximum(result.x[:-1], 0.0), bool(result.success))
