"""What each row says about its own θ, given the distribution of all of them."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from mixtura.arrays import Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.data.deferred import Deferred
from mixtura.mixing.likelihood.shortcuts import for_all_rows
from mixtura.mixing.likelihood.tiling import log_table, own_log_density
from mixtura.mixing.observations import Observations
from mixtura.mixing.posterior.bayes import for_each_posterior
from mixtura.mixing.posterior.grids import FOR_QUANTILES, FOR_SUMS, Rule
from mixtura.mixing.posterior.masses import Masses
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.distribution import Prior, check_level, check_quantiles

_RANK_DRAWS, _RANKED_VALUES = 2000, 1 << 22
_PLAUSIBLE = 2.0  # log-likelihood units

Seed = int | np.random.Generator | np.random.RandomState | None


class NoNullError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and notebooks can look at a posterior."""


class Posterior:
    """The posterior of θ for each of n rows, from `NonparametricMixture.posterior`.

    Every answer has shape (n,) unless it says otherwise. It is worked out on request, in tiles, so
    memory stays a few numbers a row.

    Examples
    --------
    >>> import numpy as np
    >>> from mixtura import NonparametricMixture
    >>> x = np.random.default_rng(0).normal(0, 2**0.5, 5000)  # θ and the noise both have sd 1
    >>> NonparametricMixture().fit(x).posterior([2.0]).mean.round(1)
    array([1.])
    """

    def __init__(
        self, prior: Prior, cases: Cases, caveat: str | None = None,
        without_null: "Deferred[Posterior] | None" = None,
    ) -> None:  # fmt: skip
        """`caveat` is a reason to distrust the error rates, of which they then warn."""
        self._prior, self._cases, self._caveat = prior, cases, caveat
        self._without_null = without_null
        self._null = 0.0 if prior.null is None else prior.null

    def __len__(self) -> int:
        return len(self._cases)

    def __repr__(self) -> str:
        kind = "smoothed" if len(self._prior.kernels.weights) else "discrete"
        return (
            f"<Posterior of the {self._prior.family.parameter} of {len(self)} rows, {kind} prior>"
        )

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    def quantile(self, q: ArrayLike) -> Floats:
        """The smallest t with P(θ ≤ t) ≥ q. Several q give shape (len(q), n)."""
        levels = check_quantiles(q)
        found = self._compute(
            lambda masses, _: [self._quantile(masses, q) for q in levels.flat], levels.size
        )
        return found.reshape(*levels.shape, len(self))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval (low, high) that holds θ with probability `level`.

        With a null it is widened to hold also if the null rows are in truth only close to it.
        """
        check_level(level)
        family, rows = self._prior.family, self._cases.rows
        ends = self.quantile([(1 - level) / 2, (1 + level) / 2])
        if self._without_null:
            low, high = self._without_null.get().interval(level)
            ends = np.array([np.minimum(ends[0], low), np.maximum(ends[1], high)])
        for end, bound, edge in zip(ends, family.bounds, family.span, strict=True):
            if math.isfinite(edge) and len(self._prior.kernels.weights):
                # θ may sit exactly on a bound, which the data cannot tell from its neighbourhood.
                low, high = family.stabilize(ends)
                near = np.flatnonzero(
                    np.abs(family.stabilize(end) - edge) < self._prior.beside * (high - low)
                )
                if len(near):
                    there = log_table(family, rows[near], np.array([[bound]]))[0]
                    end[near[there > own_log_density(family, rows[near]) - _PLAUSIBLE]] = bound
        return ends[0], ends[1]

    def prob_above(self, threshold: ArrayLike) -> Floats:
        """P(θ > threshold), for one threshold or one for each row."""
        return self._tail(threshold, 1.0)

    def prob_below(self, threshold: ArrayLike) -> Floats:
        """P(θ < threshold), for one threshold or one for each row."""
        return self._tail(threshold, -1.0)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Floats:
        """Independent draws of every row's θ, shape (n_samples, n)."""
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples is {n_samples!r}; give a whole number from 1 up.")
        seed = np.random.default_rng(random_state).integers(2**62)

        def draws(masses: Masses, index: Ints | slice) -> Floats:
            # Tiles are done in any order, so each has its own stream, named by its first row.
            first = index.start if isinstance(index, slice) else index[0]
            random = np.random.default_rng([seed, first])
            theta = masses.draw(n_samples, random)
            return np.where(random.random(theta.shape) < masses.at_null, self._null, theta)

        return self._compute(draws, n_samples, by_row=True)

    def rank_interval(self, level: float = 0.95, random_state: Seed = 0) -> tuple[Ints, Ints]:
        """The interval (low, high) that holds the rank of each row's θ among these rows' θ.

        Rank 1 is the smallest. It is found from draws; rows that tie take all their ranks.
        """
        check_level(level)
        fewest = math.ceil(2 / (1 - level) - 1.001)
        draws = self.sample(
            max(min(_RANK_DRAWS, _RANKED_VALUES // len(self)), fewest), random_state
        )
        # A new draw falls below the j-th smallest of m with probability j / (m + 1).
        j = max(int((1 - level) / 2 * (len(draws) + 1) + 1e-9), 1)
        ends = []
        for method, place in (("min", j - 1), ("max", len(draws) - j)):
            ranks = np.empty(draws.shape, np.int32)
            for line, theta in zip(ranks, draws, strict=True):
                line[:] = rankdata(theta, method)
            ranks.partition(place, axis=0)
            ends.append(ranks[place].astype(np.intp))
        return ends[0], ends[1]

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
        ranked, weight = self.lfsr[order], self._cases.rows.weight[order] + 1e-100
        means = np.cumsum(weight * ranked) / np.cumsum(weight)
        result = np.empty(len(self))
        result[order] = means[ranked.searchsorted(ranked, "right") - 1]
        return result

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        def moments(masses: Masses, index: Ints | slice) -> list[Floats]:
            mean = masses.total(masses.theta) + masses.at_null * self._null
            to_null = np.sqrt(masses.at_null) * (self._null - mean)
            return [mean, np.hypot(np.sqrt(masses.squares_about(mean)), to_null)]

        mean, sd = self._compute(moments, 2, FOR_SUMS)
        return mean, sd

    @cached_property
    def _error_rates(self) -> tuple[Floats, Floats]:
        if self._prior.null is None:
            raise NoNullError(
                "lfdr, lfsr and s-values need a null value, without which they overstate "
                "discoveries; fit again with null=0.0, or whichever value means no effect."
            )
        if self._caveat:
            warnings.warn(self._caveat, UserWarning, stacklevel=4)

        def rates(masses: Masses, index: Ints | slice) -> list[Floats]:
            return [masses.at_null, masses.at_null + masses.lesser_side(self._null)]

        lfdr, lfsr = np.minimum(self._compute(rates, 2, FOR_SUMS), 1.0)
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

    def _quantile(self, masses: Masses, level: float) -> Floats:
        def invert(levels: Floats | float) -> Floats:
            reachable = np.minimum(levels, (1 - masses.at_null) * (1 - 1e-13))
            return masses.invert(np.maximum(reachable, 1e-300))

        if not masses.at_null.any():
            return invert(level)
        before = masses.beyond(np.array(self._null), -1)
        lower, upper = level < before, level > before + masses.at_null
        value = invert(level - upper * masses.at_null)
        beside = np.where(lower, np.minimum(value, self._null), np.maximum(value, self._null))
        return np.where(lower | upper, beside, self._null)

    def _compute(
        self,
        answer: Callable[[Masses, Ints | slice], Sequence[Floats] | Floats],
        count: int,
        rule: Rule = FOR_QUANTILES,
        by_row: bool = False,
    ) -> Floats:
        """`count` numbers for each row. Unless `by_row`, `answer` makes no use of the index."""
        family, cases = self._prior.family, self._cases

        def answers(some: Cases) -> Floats:
            result = np.empty((count, len(some)))

            def visit(index: Ints | slice, masses: Masses) -> None:
                result[:, index] = answer(masses, index)

            for_each_posterior(self._prior, some, rule, visit)
            return result

        def answers_alike(rows: Observations) -> Floats:
            place = cases.shift[0], cases.stretch[0], cases.blur[0]
            return answers(Cases.of(family, rows, cases.t_noise, *place))

        with serial_blas():
            if by_row or not cases.alike:
                return answers(cases)
            return for_all_rows(answers_alike, family, cases.rows)
