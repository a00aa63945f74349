"""Rows together with all that bears on their posteriors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaincinv, log_softmax

from mixtura.arrays import Floats, Ints
from mixtura.families import Family, Normal, Student
from mixtura.mixing.observations import Observations, is_constant, repeated

_NEGLECTED = 1e-7  # of each tail of the precision behind a t distribution


@dataclass(frozen=True)
class Cases:
    """A row's prior is that of shift + stretch · position + N(0, blur²). Arrays have shape (n,)."""

    rows: Observations
    df: Floats
    """The degrees of freedom of t noise; infinite for any other."""
    shift: Floats
    stretch: Floats
    blur: Floats

    @classmethod
    def of(
        cls, family: Family, rows: Observations, df: Floats | None = None,
        shift: Floats | float = 0.0, stretch: Floats | float = 1.0, blur: Floats | float = 0.0,
    ) -> "Cases":  # fmt: skip
        common = family.df if isinstance(family, Student) else math.inf
        each = (common if df is None else df, shift, stretch, blur)
        return cls(rows, *(repeated(values, len(rows)) for values in each))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Ints) -> "Cases":
        rows = self.rows[index]
        each = (a[:1] if a.strides == (0,) else a[index] for a in self._own)
        return Cases(rows, *(repeated(values, len(rows)) for values in each))

    @property
    def alike(self) -> bool:
        """Whether a row's posterior depends on its x and `known` alone."""
        return all(map(is_constant, self._own))

    @property
    def _own(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.df, self.shift, self.stretch, self.blur


def has_normal_terms(family: Family) -> bool:
    return type(family) in (Normal, Student)


def normal_terms(cases: Cases) -> tuple[Floats, Floats]:
    """Normal or t noise as a mixture of normal noise: sds (q, n) and log-weights (q, n or 1).

    t noise is normal noise whose precision is χ²(df) / df. Its logarithm gets an even grid.
    """
    if np.isinf(cases.df[0]):
        return cases.rows.known[None], np.zeros((1, 1))
    half = (cases.df[:1] if is_constant(cases.df) else cases.df) / 2
    low = np.log(np.maximum(gammaincinv(half, _NEGLECTED) / half, 1e-30))
    high = np.log(gammainccinv(half, _NEGLECTED) / half)
    count = math.ceil(((high - low) / np.minimum(0.8, 1 / np.sqrt(half))).max())
    log_precision = low + (high - low) * (np.arange(count)[:, None] + 0.5) / count
    log_weights = log_softmax(half * (log_precision - np.exp(log_precision)), axis=0)
    return cases.rows.known * np.exp(-log_precision / 2), log_weights
