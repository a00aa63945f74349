"""What the other rows say of a standard error that was estimated on few degrees of freedom.

If the true variances follow a scaled inverse χ² distribution, each estimate is shrunk towards its
scale, and the noise is then t (Smyth, 2004). Where they do not, as when there are two kinds of
rows, that shrinks some scales far too much. So the distribution may be a mixture of a few.

A mean of three replicates must not borrow the small error of a mean of a hundred. So each scale is
first divided by the level that is usual for its degrees of freedom.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import digamma, gammaln, log_softmax, polygamma

from mixtura.arrays import Floats
from mixtura.mixing.likelihood.tiling import normalize
from mixtura.mixing.observations import is_constant, sums_by, weighted_quantiles

_MOST_PARTS = 5
_PART_DF = (1.0, 40.0)  # a narrower part would claim to know some rows' scales exactly
_MOST_DF = 1e6  # as good as any more, which would cost digits
_POOLING = 0.04  # rows whose log variance and log df agree this closely are fitted as one
_KNOT_LEVELS = np.linspace(0, 1, 5)
_SLOPE_VARIANCE, _TRUE_SCATTER = 0.25, 0.5  # both of log variances


class Level(NamedTuple):
    """How scales fall with their degrees of freedom: as 1/√(df + 1), like the error of a mean,
    times a correction whose logarithm is straight between knots in log(df + 1)."""

    knots: Floats
    corrections: Floats

    @classmethod
    def of(cls, scales: Floats, df: Floats, weight: Floats) -> "Level":
        """A ridge regression of the log variances, with one slope between each pair of knots."""
        size = _log_size(df)
        knots = np.unique(weighted_quantiles(size, weight, _KNOT_LEVELS))
        design = np.clip(size, knots[:-1, None], knots[1:, None])
        precision = weight / (polygamma(1, df / 2) + _TRUE_SCATTER)
        design -= (design @ precision / precision.sum())[:, None]
        weighted, ridge = design * precision, np.eye(len(design)) / _SLOPE_VARIANCE
        logs = _log_variances(scales, df) + size
        slopes = np.linalg.solve(weighted @ design.T + ridge, weighted @ logs)
        return cls(knots, np.append(0, np.cumsum(slopes * np.diff(knots))) / 2)

    def at(self, df: Floats) -> Floats:
        size = _log_size(df)
        correction = np.interp(size, self.knots, self.corrections)
        return np.asarray(np.exp(correction + (self.knots[0] - size) / 2))


_UNCORRECTED = Level(np.zeros(1), np.zeros(1))


@dataclass(frozen=True)
class Moderation:
    """The scaled inverse χ² distributions of the true variances. Arrays have shape (parts,)."""

    df: Floats
    scale: Floats
    weights: Floats
    level: Level = _UNCORRECTED
    """`scale` is in units of this."""

    @classmethod
    def of(cls, scales: Floats, df: Floats, weight: Floats) -> "Moderation":
        """From each row's estimated scale, its degrees of freedom and its weight."""
        scales, df, weight = (values[scales > 0] for values in (scales, df, weight))
        if weight.sum() < 3 or is_constant(scales):  # there is nothing to borrow from
            return cls(np.zeros(1), np.ones(1), np.ones(1))
        level = Level.of(scales, df, weight)
        scales = scales / level.at(df)
        best = _by_moments(scales, df, weight)
        rows = _pooled(scales, df, weight)
        value = float(rows[2] @ normalize(best._log_terms(*rows[:2])))
        for count in range(2, _MOST_PARTS + 1):
            trial, trial_value = _by_likelihood(count, *rows)
            if trial_value < value + 1 + math.log(weight.sum()):  # more than chance gains
                break
            best, value = trial, trial_value
        return replace(best, level=level)

    def moderate(self, scales: Floats, df: Floats) -> tuple[Floats, Floats]:
        """Each row's typical true scale (n,), and its noise in the form of `Cases.t_noise`."""
        level = self.level.at(df[:1] if len(df) and is_constant(df) else df)
        scales = scales / level
        if not scales.all():  # replicates tie because they are rounded, which tells no scale
            if not self.df.all():
                raise ValueError(
                    "A scale is 0, and too few different scales were fitted to say what it should "
                    "be; make it a positive number, or leave the row out."
                )
            df = df * (scales > 0)
        shape, rate = self._posterior(scales, df)
        own = np.sqrt(rate / shape)
        if len(own) == 1:
            return level * own[0], np.array([2 * shape, np.ones_like(shape), np.zeros_like(shape)])
        terms = log_softmax(self._log_terms(scales, df), axis=0)
        typical = np.exp(np.sum(np.exp(terms) * np.log(own), axis=0))
        return level * typical, np.array(np.broadcast_arrays(2 * shape, own / typical, terms))

    def _posterior(self, scales: Floats, df: Floats) -> tuple[Floats, Floats]:
        """In each part, a row's precision is gamma: shapes (parts, n or 1) and rates (parts, n)."""
        df = np.minimum(df[:1] if len(df) and is_constant(df) else df, _MOST_DF)
        own = self.df[:, None]
        return (own + df) / 2, (own * np.square(self.scale[:, None]) + df * np.square(scales)) / 2

    def _log_terms(self, scales: Floats, df: Floats) -> Floats:
        """The log of each part's weight times each row's density, up to a constant: (parts, n)."""
        (shape, rate), half = self._posterior(scales, df), self.df / 2
        own = np.log(self.weights) + half * np.log(half * np.square(self.scale)) - gammaln(half)
        return np.asarray(own[:, None] + gammaln(shape) - shape * np.log(rate))


def typical_df(t_noise: Floats, weight: Floats) -> float:
    """Of the one t whose true scale is as uncertain, in logarithms, as the rows' is on average."""
    df, factor, log_share = t_noise
    each = np.sum(np.exp(log_share) * (polygamma(1, df / 2) + np.square(2 * np.log(factor))), 0)
    return 2 * _inverse_trigamma(float(np.sum(each * weight) / weight.sum()))


def _inverse_trigamma(variance: float) -> float:
    """The shape of the gamma distribution whose logarithm has this variance."""
    return math.exp(brentq(lambda log: polygamma(1, math.exp(log)) - variance, -10, 300))


def _log_size(df: Floats) -> Floats:
    return np.log1p(np.minimum(df, _MOST_DF))


def _log_variances(scales: Floats, df: Floats) -> Floats:
    """Unbiased estimates of the logarithms of the true variances."""
    return np.asarray(2 * np.log(scales) - digamma(df / 2) + np.log(df / 2))


def _by_moments(scales: Floats, df: Floats, weight: Floats) -> Moderation:
    """One part, which matches the mean and variance of the log variances."""
    n, logs = float(weight.sum()), _log_variances(scales, df)
    mean = float(weight @ logs) / n
    excess = weight @ np.square(logs - mean) / (n - 1) - weight @ polygamma(1, df / 2) / n
    half = (n - 1) * float(weight @ df) / n / 2  # the other rows know no more than this
    if excess > polygamma(1, half):
        half = _inverse_trigamma(excess)
    scale = math.exp((mean + digamma(half) - math.log(half)) / 2)
    return Moderation(np.array([2 * half]), np.array([scale]), np.ones(1))


def _pooled(scales: Floats, df: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    logs = np.log(scales / scales.min())
    cell = np.round(2 * logs / _POOLING) + 1j * np.round(np.log(df) / _POOLING)
    group = np.unique(cell, return_inverse=True)[1]
    total = sums_by(group, weight)
    return sums_by(group, weight * scales) / total, sums_by(group, weight * df) / total, total


def _by_likelihood(
    count: int, scales: Floats, df: Floats, weight: Floats
) -> tuple[Moderation, float]:
    """The likeliest mixture of so many parts, and its log-likelihood."""
    n, centres = weight.sum(), weighted_quantiles(scales, weight, (np.arange(count) + 0.5) / count)

    def mixture(logs: Floats) -> Moderation:
        part_df, factors, weights = logs.reshape(3, count)
        return Moderation(np.exp(part_df), centres * np.exp(factors), np.exp(log_softmax(weights)))

    def loss(logs: Floats) -> tuple[float, Floats]:
        parts = mixture(logs)
        shares, (shape, rate) = parts._log_terms(scales, df), parts._posterior(scales, df)
        value = float(weight @ normalize(shares))
        half = parts.df[:, None] / 2
        own_rate = half * np.square(parts.scale[:, None])
        by_rate = half - shape * own_rate / rate
        by_df = by_rate + half * (digamma(shape) - digamma(half) + np.log(own_rate / rate))
        by_weight = shares - parts.weights[:, None]
        slopes = np.concatenate([shares * by_df, 2 * shares * by_rate, by_weight]) @ weight
        return -value / n, -slopes / n

    bounds = np.repeat([np.log(_PART_DF), (-30, 30), (-9, 9)], count, axis=0)
    start = np.repeat([math.log(6), 0, 0], count)
    found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-12, options={"gtol": 1e-5})
    return mixture(found.x), -n * float(found.fun)
