"""What each row says about its own θ, given the distribution of all of them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import serial_blas
from mixtura.families import Family
from mixtura.mixing.likelihood.shortcuts import for_all_rows
from mixtura.mixing.observations import Observations
from mixtura.mixing.posterior.bayes import Bayes
from mixtura.mixing.posterior.masses import Masses
from mixtura.mixing.posterior.smoothing import Prior

# Sums over a lattice converge far faster than the interpolation between its points does.
_STEPS_FOR_MOMENTS, _STEPS_FOR_TAILS = 1.5, 3.5


class NoNullError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and notebooks can look at a posterior."""


class Posterior:
    """The posterior of θ for each of n rows. Every answer has shape (n,) and is worked out on
    request, in tiles, so memory stays a few numbers a row."""

    def __init__(self, family: Family, prior: Prior, rows: Observations) -> None:
        self._family, self._prior, self._rows = family, prior, rows
        self._null = 0.0 if prior.null is None else prior.null

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        kind = "smoothed" if self._prior.bandwidth else "discrete"
        return f"<Posterior of the {self._family.parameter} of {len(self)} rows, {kind} prior>"

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    def quantile(self, q: ArrayLike) -> Floats:
        """The smallest t with P(θ ≤ t) ≥ q. Several q give shape (len(q), n)."""
        levels = np.asarray(q, dtype=np.float64)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(
                f"A quantile is a probability, not {levels}; give numbers from 0 to 1."
            )
        found = self._compute(
            lambda masses, _: [self._quantile(masses, q) for q in levels.flat], levels.size
        )
        return found.reshape(*levels.shape, len(self))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval (low, high) that holds θ with probability `level`."""
        if not 0 < level < 1:
            raise ValueError(f"An interval's level lies between 0 and 1, not {level}; try 0.95.")

        def ends(masses: Masses, index: Ints | slice) -> list[Floats]:
            return [self._quantile(masses, (1 + side * level) / 2, side) for side in (-1, 1)]

        low, high = self._compute(ends, 2)
        return low, high

    def prob_above(self, threshold: ArrayLike) -> Floats:
        """P(θ > threshold), for one threshold or one for each row."""
        return self._tail(threshold, 1.0)

    def prob_below(self, threshold: ArrayLike) -> Floats:
        """P(θ < threshold), for one threshold or one for each row."""
        return self._tail(threshold, -1.0)

    @property
    def lfdr(self) -> Floats:
        """The local false discovery rate, P(θ = null)."""
        return self._error_rates[0]

    @property
    def lfsr(self) -> Floats:
        """The local false sign rate, min(P(θ ≤ null), P(θ ≥ null))."""
        return self._error_rates[1]

    @cached_property
    def svalue(self) -> Floats:
        """The expected share of wrong signs among the rows whose lfsr is no larger."""
        order = np.argsort(self.lfsr)
        ranked, weight = self.lfsr[order], self._rows.weight[order] + 1e-100
        means = np.cumsum(weight * ranked) / np.cumsum(weight)
        result = np.empty(len(self))
        result[order] = means[ranked.searchsorted(ranked, "right") - 1]
        return result

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        def moments(masses: Masses, index: Ints | slice) -> list[Floats]:
            mean = masses.total(masses.theta) + masses.at_null * self._null
            offset = masses.theta - mean
            offset *= offset
            variance = masses.total(offset) + masses.at_null * np.square(self._null - mean)
            return [mean, np.sqrt(variance)]

        mean, sd = self._compute(moments, 2, _STEPS_FOR_MOMENTS)
        return mean, sd

    @cached_property
    def _error_rates(self) -> tuple[Floats, Floats]:
        if self._prior.null is None:
            raise NoNullError(
                "lfdr, lfsr and s-values need a null value, without which they overstate "
                "discoveries; fit again with null=0.0, or whichever value means no effect."
            )

        def rates(masses: Masses, index: Ints | slice) -> list[Floats]:
            above, below = (masses.beyond(np.array(self._null), side) for side in (1, -1))
            return [masses.at_null, masses.at_null + np.minimum(above, below)]

        lfdr, lfsr = np.minimum(self._compute(rates, 2), 1.0)
        return lfdr, np.maximum(lfdr, lfsr)

    def _tail(self, threshold: ArrayLike, side: float) -> Floats:
        limits = np.asarray(threshold, dtype=np.float64)
        if limits.shape not in ((), (len(self),)) or np.isnan(limits).any():
            raise ValueError("The threshold is not usable; give one number, or one for each row.")

        def tail(masses: Masses, index: Ints | slice) -> list[Floats]:
            limit = limits[index] if limits.ndim else limits
            null_counts = side * self._null > side * limit
            return [masses.beyond(limit, side) + masses.at_null * null_counts]

        return np.asarray(np.minimum(self._compute(tail, 1, by_row=limits.ndim > 0)[0], 1.0))

    def _quantile(self, masses: Masses, level: float, widen: int = 0) -> Floats:
        def invert(levels: Floats | float) -> Floats:
            reachable = np.minimum(levels, (1 - masses.at_null) * (1 - 1e-13))
            return masses.invert(np.maximum(reachable, 1e-300), widen)

        if not masses.at_null.any():
            return invert(level)
        before = masses.beyond(np.array(self._null), -1)
        lower, upper = level < before, level > before + masses.at_null
        value = invert(level - upper * masses.at_null)
        beside = np.where(lower, np.minimum(value, self._null), np.maximum(value, self._null))
        return np.where(lower | upper, beside, self._null)

    def _compute(
        self,
        answer: Callable[[Masses, Ints | slice], Sequence[Floats]],
        count: int,
        steps_per_sd: float = _STEPS_FOR_TAILS,
        by_row: bool = False,
    ) -> Floats:
        """`count` numbers for each row. Unless `by_row`, `answer` makes no use of the index."""
        bayes = Bayes(self._family, self._prior, steps_per_sd)

        def answers(rows: Observations) -> Floats:
            result = np.empty((count, len(rows)))

            def visit(index: Ints | slice, masses: Masses) -> None:
                result[:, index] = answer(masses, index)

            bayes.for_each_posterior(rows, visit)
            return result

        with serial_blas():
            if by_row:
                return answers(self._rows)
            return for_all_rows(answers, self._family, self._rows)
