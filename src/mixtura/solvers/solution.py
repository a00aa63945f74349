"""What a solver returns, and the check that its answer is the optimum."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats

_OPTIMALITY = 1e-7


class Solution(NamedTuple):
    weights: Floats
    optimal: bool


def is_optimal(weights: Floats, descent: Floats, size: float) -> bool:
    """Whether no weight can usefully rise, nor a positive one fall; `size` scales `descent`."""
    violation = np.where(weights > 0, np.abs(descent), descent)
    return bool(violation.max() <= _OPTIMALITY * size)
