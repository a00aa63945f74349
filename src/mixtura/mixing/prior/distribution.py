"""The prior as users see it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.observations import Atoms
from mixtura.mixing.prior.bands import cdf_bounds
from mixtura.mixing.prior.kernels import Kernels
from mixtura.mixing.prior.trend import Trend

NO_KERNELS = Kernels(np.empty(0), np.empty(0), np.empty(0))
_GRID = 120


@dataclass(frozen=True, repr=False)
class Prior:
    """The distribution of θ that posteriors start from: `NonparametricMixture.prior_`.

    It is a mixture of normal kernels on the family's stabilised scale, reflected at any bounds of
    θ, and of a point mass at the null. With a fixed `support` it has point masses only. Where the
    prior varies with precision or covariates, its methods describe that of a typical row.

    Examples
    --------
    >>> import numpy as np
    >>> from mixtura import NonparametricMixture
    >>> x = np.random.default_rng(0).normal(0, 5**0.5, 5000)  # θ has sd 2, and the noise 1
    >>> prior = NonparametricMixture().fit(x).prior_
    >>> print(f"{prior.cdf(2.0):.2f}")
    0.83
    """

    family: Family
    kernels: Kernels
    atoms: Atoms
    """The point masses. Their weights and those of the kernels sum to one."""
    null: float | None
    known: Atoms
    """The distribution of the fitted rows' scale, exposure or trials."""
    n: float
    """The effective number of fitted rows."""
    trend: Trend = Trend()  # noqa: RUF009 (it is frozen)
    beside: float = 0.2
    """An interval that ends within this share of its length from a bound of θ is extended to it."""

    def __repr__(self) -> str:
        sizes = f"{len(self.kernels.weights)} kernels, {len(self.atoms.weights)} point masses"
        return f"<Prior of the {self.family.parameter}: {sizes}>"

    def pdf(self, t: ArrayLike) -> Floats:
        """The density at each t, in the shape of t. Point masses are left out."""
        theta, (low, high) = _checked(t), self.family.bounds
        inside = np.isfinite(theta) & (low < theta) & (theta < high)
        result = np.zeros(theta.shape)
        if len(self.kernels.weights) and inside.any():
            points = theta[inside]
            step = 1e-6 * np.minimum(np.minimum(points - low, high - points), 1 + np.abs(points))
            after, before = points + step, points - step
            slope = (self.family.stabilize(after) - self.family.stabilize(before)) / (
                after - before
            )
            kernels = self.kernels.mirrored(self.family.span).moved(np.zeros(1), np.ones(1))
            log_density = kernels.log_density(self.family.stabilize(points)[:, None])[:, 0]
            result[inside] = slope * np.exp(log_density) * self._normalizer
        return result[()]

    def cdf(self, t: ArrayLike) -> Floats:
        """P(θ ≤ t) for each t, in the shape of t."""
        theta, family = _checked(t), self.family
        with np.errstate(divide="ignore"):
            position = family.stabilize(np.clip(theta.ravel(), *family.bounds))
        smooth = self._smooth_below(position) * self._normalizer
        points = np.append(0.0, np.cumsum(self.atoms.weights))
        total = smooth + points[self.atoms.support.searchsorted(theta.ravel(), "right")]
        return np.asarray(np.clip(total, 0.0, 1.0).reshape(theta.shape))[()]

    def quantile(self, q: ArrayLike) -> Floats:
        """The smallest t with P(θ ≤ t) ≥ q, for each q."""
        levels = check_quantiles(q)
        centres, widths, _ = self.kernels.mirrored(self.family.span)
        position = centres + widths * np.linspace(-8, 8, 321)[:, None]
        support = self.atoms.support
        points = [self.family.theta_at(position.ravel()), support, np.nextafter(support, -math.inf)]
        theta = np.unique(np.concatenate(points))
        return np.asarray(np.interp(levels, np.maximum.accumulate(self.cdf(theta)), theta))[()]

    def cdf_interval(self, t: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """Confidence limits (low, high) for the true P(θ ≤ t), which hold for all t at once.

        They assume nothing about the shape of the true distribution. Noise hides its details, so
        they are wide unless the rows are precise or t lies in a gap.
        """
        check_level(level)
        theta, family = _checked(t), self.family
        grid = self.quantile((np.arange(_GRID) + 0.5) / _GRID)
        if len(self.kernels.weights):
            tails = np.geomspace(0.5 / (self.n + 1), 0.5 / _GRID, 12)
            ends = family.stabilize(self.quantile(np.r_[tails, 1 - tails]))
            noise = family.spread(self.known.support).max()
            even = np.linspace(ends.min() - 3 * noise, ends.max() + 3 * noise, _GRID // 2)
            grid = np.r_[grid, family.theta_at(np.r_[ends, even])]
        grid = np.union1d(grid, self.atoms.support)
        weights = np.diff(np.r_[0.0, self.cdf((grid[1:] + grid[:-1]) / 2), 1.0])
        band = math.sqrt(math.log(2 / (1 - level)) / (2 * self.n))
        low, high = cdf_bounds(family, Atoms(grid, weights), self.known, band, theta.ravel())
        estimate = self.cdf(theta)
        low, high = low.reshape(theta.shape), high.reshape(theta.shape)
        return np.minimum(low, estimate), np.maximum(high, estimate)

    def _smooth_below(self, position: Floats) -> Floats:
        kernels = self.kernels.mirrored(self.family.span)
        return kernels.below(position) - kernels.below(np.array(self.family.span[:1]))

    @property
    def _normalizer(self) -> float:
        """Between two bounds, one reflection in each loses a little of a very wide kernel."""
        kept = self._smooth_below(np.array(self.family.span[1:]))[0]
        return float(self.kernels.weights.sum() / kept) if kept else 1.0


def check_quantiles(q: ArrayLike) -> Floats:
    levels = np.asarray(q, dtype=np.float64)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"A quantile is a probability, not {levels}; give numbers from 0 to 1.")
    return levels


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"An interval's level lies between 0 and 1, not {level}; try 0.95.")


def _checked(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if np.isnan(array).any():
        raise ValueError("A value is missing (NaN); give numbers.")
    return array
