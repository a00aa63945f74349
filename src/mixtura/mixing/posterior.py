"""What each row says about its own θ, given the distribution of all of them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import serial_blas
from mixtura.families import Family
from mixtura.kernels.columns import locate_levels
from mixtura.mixing.masses import Masses, for_each_posterior
from mixtura.mixing.rows import Rows
from mixtura.mixing.smoothing import Prior

# Sums over a lattice converge far faster than the interpolation between its points does.
_STEPS_FOR_MOMENTS, _STEPS_FOR_TAILS = 1.5, 3.5


class NoNullError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and notebooks can look at a posterior."""


class Posterior:
    """The posterior of θ for each of n rows. Every answer has shape (n,) and is worked out on
    request, in tiles, so memory stays a few numbers a row."""

    def __init__(self, family: Family, prior: Prior, rows: Rows) -> None:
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
            lambda masses, _: self._quantiles(masses, levels.ravel()), levels.size
        )
        return found.reshape(*levels.shape, len(self))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval (low, high) that holds θ with probability `level`."""
        if not 0 < level < 1:
            raise ValueError(f"An interval's level lies between 0 and 1, not {level}; try 0.95.")
        tails = np.array([1 - level, 1 + level]) / 2
        low, high = self._compute(lambda masses, _: self._quantiles(masses, tails, widen=True), 2)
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
        return np.asarray(means[ranked.searchsorted(self.lfsr, "right") - 1])

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        def moments(masses: Masses, index: Ints | slice) -> list[Floats]:
            mean = _dot(masses.theta, masses.mass) + masses.at_null * self._null
            offset = masses.theta - mean
            offset *= offset
            variance = _dot(offset, masses.mass) + masses.at_null * np.square(self._null - mean)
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
            above, below = (self._beyond(masses, np.array(self._null), side) for side in (1, -1))
            return [masses.at_null, np.minimum(masses.at_null + np.minimum(above, below), 1.0)]

        lfdr, lfsr = self._compute(rates, 2)
        return lfdr, lfsr

    def _tail(self, threshold: ArrayLike, side: float) -> Floats:
        limits = np.asarray(threshold, dtype=np.float64)
        if limits.shape not in ((), (len(self),)) or np.isnan(limits).any():
            raise ValueError("The threshold is not usable; give one number, or one for each row.")

        def tail(masses: Masses, index: Ints | slice) -> list[Floats]:
            limit = limits[index] if limits.ndim else limits
            null_counts = side * self._null > side * limit
            return [np.minimum(self._beyond(masses, limit, side) + masses.at_null * null_counts, 1)]

        return np.asarray(self._compute(tail, 1, by_row=limits.ndim > 0)[0])

    def _beyond(self, masses: Masses, limit: Floats, side: float) -> Floats:
        """The mass above (side 1) or below (side −1) a limit, the null's left out."""
        if masses.position is None:
            part = np.where(side * masses.theta > side * limit, 1.0, 0.0)
        else:
            with np.errstate(divide="ignore", over="ignore"):
                border = self._family.stabilize(np.clip(limit, *self._family.bounds))
                part = np.clip(0.5 + side * (masses.position - border) / masses.step, 0.0, 1.0)
        return _dot(part, masses.mass)

    def _quantiles(self, masses: Masses, levels: Floats, widen: bool = False) -> list[Floats]:
        if not masses.at_null.any():
            return [self._invert(masses, np.full(len(masses.at_null), q), widen) for q in levels]
        before = self._beyond(masses, np.array(self._null), -1)
        found = []
        for level in levels:
            lower, upper = level < before, level > before + masses.at_null
            value = self._invert(masses, level - upper * masses.at_null, widen)
            beside = np.where(lower, np.minimum(value, self._null), np.maximum(value, self._null))
            found.append(np.where(lower | upper, beside, self._null))
        return found

    def _invert(self, masses: Masses, level: Floats, widen: bool) -> Floats:
        """Where the cumulative mass, the null's left out, reaches each row's level."""
        state = np.zeros((3, len(level)))
        state[0] = np.maximum(np.minimum(level, (1 - masses.at_null) * (1 - 1e-13)), 1e-300)
        locate_levels(masses.mass, state)
        cell = np.minimum(state[1].astype(np.intp), len(masses.mass) - 1), np.arange(len(level))
        if masses.position is None:
            return np.asarray(masses.theta[cell[0], 0])
        fraction = np.minimum((state[0] - state[2]) / np.maximum(masses.mass[cell], 1e-300), 1.0)
        middle, step = (
            np.broadcast_to(a, masses.mass.shape)[cell] for a in (masses.position, masses.step)
        )
        position = middle + (fraction - 0.5) * step
        if widen:  # θ may sit exactly on a bound, where a smooth prior has no mass
            (low, high), lower = self._family.span, level < 0.5
            position = np.where(lower & (position - low < step / 2), low, position)
            position = np.where(~lower & (high - position < step / 2), high, position)
        return self._family.theta_at(position)

    def _compute(
        self,
        answer: Callable[[Masses, Ints | slice], Sequence[Floats]],
        count: int,
        steps_per_sd: float = _STEPS_FOR_TAILS,
        by_row: bool = False,
    ) -> Floats:
        """`count` numbers for each row. Unless `by_row`, equal rows get equal answers."""
        rows, copies = (self._rows, slice(None)) if by_row else self._distinct
        result = np.empty((count, len(rows)))

        def visit(index: Ints | slice, masses: Masses) -> None:
            result[:, index] = answer(masses, index)

        with serial_blas():
            for_each_posterior(self._family, self._prior, rows, steps_per_sd, visit)
        return result[:, copies]

    @cached_property
    def _distinct(self) -> tuple[Rows, Ints | slice]:
        """Counts repeat: the distinct rows, and which of them each row is."""
        rows = self._rows
        if not self._family.discrete:
            return rows, slice(None)
        counts, which_count = np.unique(rows.x, return_inverse=True)
        known, which_known = np.unique(rows.known, return_inverse=True)
        pairs, copies = np.unique(which_known * len(counts) + which_count, return_inverse=True)
        return Rows.of(counts[pairs % len(counts)], known[pairs // len(counts)]), copies


def _dot(values: Floats, mass: Floats) -> Floats:
    """Σⱼ values[j] · mass[j] for each row, where `values` is (m, 1) or (m, n)."""
    return np.asarray(
        values[:, 0] @ mass if values.shape[1] == 1 else np.einsum("jn,jn->n", values, mass)
    )
