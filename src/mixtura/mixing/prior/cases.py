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
    t_noise: Floats | None
    """Noise that is a mixture of t's, (3, parts, n or 1): their degrees of freedom, their scales
    over the row's `known`, and the logs of their shares."""
    shift: Floats
    stretch: Floats
    blur: Floats

    @classmethod
    def of(
        cls, family: Family, rows: Observations, t_noise: Floats | None = None,
        shift: Floats | float = 0.0, stretch: Floats | float = 1.0, blur: Floats | float = 0.0,
    ) -> "Cases":  # fmt: skip
        if t_noise is None and isinstance(family, Student):
            t_noise = np.reshape([family.df, 1.0, 0.0], (3, 1, 1))
        return cls(rows, t_noise, *(repeated(each, len(rows)) for each in (shift, stretch, blur)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Ints) -> "Cases":
        rows, t_noise = self.rows[index], self.t_noise
        if t_noise is not None and t_noise.shape[2] > 1:
            t_noise = t_noise[:, :, index]
        each = (a[:1] if a.strides == (0,) else a[index] for a in self._place)
        return Cases(rows, t_noise, *(repeated(values, len(rows)) for values in each))

    @property
    def share_a_prior(self) -> bool:
        return all(map(is_constant, self._place))

    @property
    def alike(self) -> bool:
        """Whether a row's posterior depends on its x and `known` alone."""
        return self.share_a_prior and (self.t_noise is None or self.t_noise.shape[2] == 1)

    @property
    def _place(self) -> tuple[Floats, Floats, Floats]:
        return self.shift, self.stretch, self.blur


def has_normal_terms(family: Family) -> bool:
    return type(family) in (Normal, Student)


def normal_terms(cases: Cases) -> tuple[Floats, Floats]:
    """Normal or t noise as a mixture of normal noise: sds (q, n) and log-weights (q, n or 1).

    t noise is normal noise whose precision is χ²(df) / df. Its logarithm gets an even grid.
    """
    if cases.t_noise is None:
        return cases.rows.known[None], np.zeros((1, 1))
    sds, log_weights = [], []
    # A mixture has many terms, and is itself only an estimate, so three digits will do for it.
    narrowest, step = (_NEGLECTED, 1.0) if cases.t_noise.shape[1] == 1 else (1e-3, 1.5)
    for df, factor, log_share in cases.t_noise.swapaxes(0, 1):
        half = (df[:1] if is_constant(df) else df) / 2
        low = np.log(np.maximum(gammaincinv(half, _NEGLECTED) / half, 1e-30))
        high = np.log(gammainccinv(half, narrowest) / half)
        count = math.ceil(((high - low) / np.minimum(0.8, step / np.sqrt(half))).max())
        log_precision = low + (high - low) * (np.arange(count)[:, None] + 0.5) / count
        sds.append(cases.rows.known * factor * np.exp(-log_precision / 2))
        within = log_softmax(half * (log_precision - np.exp(log_precision)), axis=0)
        log_weights.append(log_share + within)
    return np.concatenate(sds), np.concatenate(log_weights)
