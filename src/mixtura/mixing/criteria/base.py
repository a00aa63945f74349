"""A criterion turns a block of rows into a system A · w ≈ p for the weights of the candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mixtura.arrays import Floats
from mixtura.mixing.blocks import Block
from mixtura.mixing.candidates import Points
from mixtura.mixing.settings import Settings


class System(NamedTuple):
    design: Floats
    """A, of shape (equations, candidates)."""
    target: Floats
    """p, of shape (equations,)."""

    def scaled(self, factors: Floats) -> "System":
        return System(self.design * factors[:, None], self.target * factors)


@dataclass(frozen=True)
class Criterion:
    system: Callable[[Block, Points, Floats, Settings], System]
    simplex: bool = True
    """Whether Σw = 1 constrains the fit. If not, the weights are normalised afterwards."""
    sup_norm: bool | None = False
    """Whether the largest error is minimised instead of the squares; None leaves it to the user."""
