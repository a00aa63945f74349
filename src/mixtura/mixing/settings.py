"""What a fit is asked to do."""

from dataclasses import dataclass

from mixtura.arrays import Floats


@dataclass(frozen=True)
class Settings:
    method: str = "npmle"
    support: Floats | None = None
    """Sorted, distinct candidates for θ; None lets the method choose."""
    null: float | None = None
    empirical_null: bool = False
    """Whether the null, and the width of the noise, are to come from the data."""
    split: bool = True
    weighted: bool = True
    sup_norm: bool = False
    tol: float | None = None
    max_iter: int = 500

    def tolerance(self, n: float) -> float:
        """The optimality gap at which a fit to n rows has converged."""
        return max(1e-3, 1e-8 * n) if self.tol is None else self.tol
