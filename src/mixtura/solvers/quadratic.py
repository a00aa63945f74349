"""Quadratic programmes over non-negative variables, with a banded Hessian."""

from collections.abc import Callable

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.mixing.active_set import improve_window
from mixtura.solvers.banded import Banded, Hessian
from mixtura.solvers.solution import Solution, is_optimal

_MAX_SWEEPS, _MOST_ROUNDS = 60, 8
_ROUGH, _ENOUGH = 1e-6, 1e-4  # shares of the gain that one round, and all rounds, may leave
_FAR = 1.0  # a gain so large that the quadratic is itself only a rough model


def minimize_nonnegative(
    hessian: Hessian, descent: Floats, start: Floats, slack: float, window: int = 96,
    precision: float = 1e-14,
) -> Floats:  # fmt: skip
    """The x ≥ 0 that minimises ½ dᵀHd − descentᵀd, where d = x − start, to about `slack`.

    Up to `window` variables are solved exactly. More are swept in overlapping windows, which
    converges quickly because distant variables hardly interact, and costs in proportion to them.
    A window is settled once it gains less than `precision` times all that has been gained.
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
            if fall > slack + precision * total:
                unsettled[max(index - neighbours, 0) : index + neighbours + 1] = True
            unsettled[index] = False
    return x


def minimize_by_products(
    product: Callable[[Floats], Floats], near: Hessian, descent: Floats, start: Floats, slack: float
) -> Floats:
    """The same, for an H that is too wide to hold: `product` gives H · d, and `near` resembles it.

    Each round solves the programme of `near` with the true gradient, and Anderson's acceleration
    combines the answers so far, so that their errors cancel.
    """
    x, slope, best, most = start, descent, start, 0.0
    scale, targets, moves = np.sqrt(np.abs(near.matrix.diagonal()[: len(x)])), [], []
    for index in range(_MOST_ROUNDS):
        target = minimize_nonnegative(near, slope, x, slack, precision=_ROUGH)
        hope = slope @ (target - x)
        if hope < slack + _ENOUGH * most or (index == 0 and hope > _FAR):
            return target
        targets.append(target)
        moves.append(scale * (target - x))
        shares = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=1e-8)[0]
        x = np.maximum(target - shares @ np.diff(targets, axis=0), 0.0) * (target > 0)
        slope = descent - product(x - start)
        if (gain := (descent + slope) @ (x - start) / 2) > most:
            best, most = x, gain
    return best if most else targets[0]


def banded_least_squares(design: Banded, target: Floats) -> Solution:
    """Minimise ‖Aw − p‖² over w ≥ 0."""
    hessian, descent = design.gram(np.ones(len(target))), design.transpose_times(target)
    window = min(max(2 * hessian.band, 256), 1024)
    slack = 1e-20 * float(target @ target)
    weights = minimize_nonnegative(hessian, descent, np.zeros(len(descent)), slack, window)
    remaining = design.transpose_times(target - design.times(weights))
    return Solution(weights, is_optimal(weights, remaining, float(np.abs(descent).max())))
