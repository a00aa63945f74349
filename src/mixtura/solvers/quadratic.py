"""Quadratic programmes over non-negative variables, with a banded Hessian."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.mixing.active_set import improve_window
from mixtura.solvers.banded import Banded, Hessian
from mixtura.solvers.solution import Solution, is_optimal

_MAX_SWEEPS = 60


def minimize_nonnegative(
    hessian: Hessian, descent: Floats, start: Floats, slack: float, window: int = 96
) -> Floats:
    """The x ≥ 0 that minimises ½ dᵀHd − descentᵀd, where d = x − start, to about `slack`.

    Up to `window` variables are solved exactly. More are swept in overlapping windows, which
    converges quickly because distant variables hardly interact, and costs in proportion to them.
    """
    x, descent = start.copy(), descent.copy()
    size = len(x)
    if size <= 2 * window:
        improve_window(hessian.matrix, hessian.band, descent, x, 0, size, slack)
        return x

    firsts = range(0, size - window // 2, window // 2)
    unsettled = np.ones(len(firsts), dtype=bool)
    neighbours = 1 + 2 * hessian.band // window
    total = 0.0
    for _ in range(_MAX_SWEEPS):
        for index in np.flatnonzero(unsettled):
            first, last = firsts[index], min(firsts[index] + window, size)
            fall = improve_window(hessian.matrix, hessian.band, descent, x, first, last, slack)
            total += fall
            if fall > slack + 1e-14 * total:
                unsettled[max(index - neighbours, 0) : index + neighbours + 1] = True
            unsettled[index] = False
    return x


def banded_least_squares(design: Banded, target: Floats) -> Solution:
    """Minimise ‖Aw − p‖² over w ≥ 0."""
    hessian, descent = design.gram(np.ones(len(target))), design.transpose_times(target)
    window = min(max(2 * hessian.band, 256), 1024)
    slack = 1e-20 * float(target @ target)
    weights = minimize_nonnegative(hessian, descent, np.zeros(len(descent)), slack, window)
    remaining = design.transpose_times(target - design.times(weights))
    return Solution(weights, is_optimal(weights, remaining, float(np.abs(descent).max())))
