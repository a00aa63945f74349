"""A criterion turns a segment of rows into a system A · w ≈ p for the weights of the candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.distance.candidates import FittingPoints
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.settings import Settings


class System(NamedTuple):
    design: Floats
    """A, of shape (equations, candidates)."""
    target: Floats
    """p, of shape (equations,)."""

    @classmethod
    def scaled(cls, design: Floats, target: Floats, factors: Floats) -> "System":
        """Each equation times its factor, in the memory of `design`."""
        return cls(np.multiply(design, factors[:, None], out=design), target * factors)


@dataclass(frozen=True)
class Criterion:
    system: Callable[[Segment, FittingPoints, Floats, Settings], System]
    simplex: bool = True
    """Whether Σw = 1 constrains the fit. If not, the weights are normalised afterwards."""
    sup_norm: bool | None = False
    """Whether the largest error is minimised instead of the squares; None leaves it to the user."""
    reach: float | None = None
    """How many spreads from its point an equation looks, if all are local. Without the simplex,
    the system is then banded, and a segment of any width is solved in full detail."""
