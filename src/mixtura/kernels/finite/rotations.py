"""Plane rotations that turn the axes of covariances towards their scatters."""

import math

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel


@kernel
def turn_axes(turned: Floats, costs: Floats, axes: Floats) -> None:
    """Turn each pair of axes once, by the angle that minimises Σ `costs` · diag `turned`.

    `turned` (k, d, d) holds DᵀSD for each scatter S, and `costs` is (k, d). `axes` holds D, one
    (1, d, d) for all components or (k, d, d) for each. Both `turned` and `axes` are updated.
    In the angle θ the sum is p cos 2θ + q sin 2θ plus a constant.
    """
    k, d = costs.shape
    size = k // len(axes)
    for group in range(len(axes)):
        members = range(group * size, (group + 1) * size)
        for a in range(d):
            for b in range(a):
                p = q = 0.0
                for c in members:
                    p += (costs[c, a] - costs[c, b]) * (turned[c, a, a] - turned[c, b, b]) / 2
                    q += (costs[c, a] - costs[c, b]) * turned[c, a, b]
                if p <= 0.0 and q * q <= -1e-24 * p:  # at the minimum: the gain is q² / 2|p|
                    continue
                angle = math.atan2(-q, -p) / 2
                cos, sin = math.cos(angle), math.sin(angle)
                for j in range(d):
                    x, y = axes[group, j, a], axes[group, j, b]
                    axes[group, j, a], axes[group, j, b] = cos * x + sin * y, cos * y - sin * x
                for c in members:
                    for j in range(d):
                        x, y = turned[c, a, j], turned[c, b, j]
                        turned[c, a, j], turned[c, b, j] = cos * x + sin * y, cos * y - sin * x
                    for j in range(d):
                        x, y = turned[c, j, a], turned[c, j, b]
                        turned[c, j, a], turned[c, j, b] = cos * x + sin * y, cos * y - sin * x
