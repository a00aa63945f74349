"""The two-loop recursion of L-BFGS (Nocedal, 1980), with Peters and Walker's Q as its start."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel
from mixtura.kernels.finite.triangles import dot

# A state and a secant have these three rows: Θ, the gradient g, and M(Θ) − Θ ≈ Q g.
POSITION, GRADIENT, ASCENT = range(3)

_MOST = 4.0  # times Q, along the directions that no secant has explored


@kernel
def newton_step(secants: Floats, count: int, state: Floats, step: Floats) -> float:
    """Write H g to `step` (p,) and return the gain ½ gᵀH g that it promises.

    `secants` (m, 3, p) is a ring of the last m of `count` differences between states (3, p).
    Q is never applied: it is linear, so the ascents' differences are Q times the gradients'.
    """
    m, _, size = secants.shape
    used = min(count, m)
    gradient = state[GRADIENT].copy()
    shares, curvatures = np.empty(used), np.empty(used)
    for j in range(size):
        step[j] = state[ASCENT, j]
    for age in range(used):
        secant = secants[(count - 1 - age) % m]
        curvatures[age] = -dot(secant[POSITION], secant[GRADIENT])
        share = shares[age] = dot(secant[POSITION], gradient) / curvatures[age]
        for j in range(size):
            gradient[j] += share * secant[GRADIENT, j]
            step[j] += share * secant[ASCENT, j]
    if used:
        newest = secants[(count - 1) % m]
        stretch = min(max(curvatures[0] / dot(newest[GRADIENT], newest[ASCENT]), 1.0), _MOST)
        for j in range(size):
            step[j] *= stretch
    for age in range(used - 1, -1, -1):
        secant = secants[(count - 1 - age) % m]
        share = shares[age] + dot(secant[GRADIENT], step) / curvatures[age]
        for j in range(size):
            step[j] += share * secant[POSITION, j]
    return 0.5 * dot(state[GRADIENT], step)
