"""Ways to cut one component's rows in two.

None depends on the columns' units, origins or order, nor on the rows' order.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dsyevd

from mixtura.arrays import Bools, Floats
from mixtura.finite.model import Model
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.crowds import best_thresholds, crowded_cell

_CHANCE = 2.5  # the z-score that is within chance in one column; more columns give more views
_HALVES_ERROR = 0.34  # √n times the standard error of the variance between a normal's halves
_FINE = 1e-3  # of a variance: a floor so low costs nothing
_MOST_AXES = 8
_ROWS_PER_AXIS = 5  # with fewer, an axis's higher moments are noise


class Outline:
    """Rows (n, d) with weights (n,), viewed along their columns, their principal axes, and their
    directions of extreme kurtosis and skewness."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        self._weights = weights
        self._total = total = float(weights.sum())
        self._shares = shares = weights / total
        # Columns are rows from here on, so that every sum runs along memory.
        centred = np.subtract(values.T, (shares @ values)[:, None], order="C")
        variances = (centred * centred) @ shares
        varied = variances > 0
        self._views = standard = centred[varied]
        standard *= (variances[varied] ** -0.5)[:, None]
        if not len(standard):
            return
        white, spreads = _principal_scores(standard, shares, total)
        self._white, self._rank = white, len(white)
        self._entropy = math.nan  # of the best normal
        if len(white) == len(variances):
            self._entropy = float(np.log(2 * math.pi * math.e * variances * spreads).sum() / 2)
        self._radii = np.einsum("ji,ji->i", white, white)
        self._fringe = shares @ self._radii**2 - self._rank * (self._rank + 2)  # Mardia's kurtosis
        self._views = _views(standard, white, self._radii, shares)
        self._found = np.empty((len(self._views), 6))
        best_thresholds(frozen(self._views), frozen(shares), total, self._found)

    def looks_normal(self, component: Model, values: Floats, floor: Floats) -> bool:
        """Is every way in which the rows' `values` differ from this one normal within chance?

        Its variances have the `floor` (d,) added, which no split could take away.
        """
        if not len(self._views) or math.isnan(self._entropy):
            return False
        n, d = self._total, self._rank
        halves, _, ends, _, skews, fourths = self._found.T.tolist()
        # Views that are chosen to point at the farthest rows gain a few d/n in their moments.
        scores = (
            (max(halves) - 2 / math.pi) * math.sqrt(n) / _HALVES_ERROR,
            math.sqrt(2 * n * max(*ends, 0)),
            (max(map(abs, skews)) - 5 * d / n) * math.sqrt(n / 6),
            (3 - min(fourths)) * math.sqrt(n / 24),
            (max(fourths) - 3 - 40 * d / n) * math.sqrt(n / 24),
            self._fringe * math.sqrt(n / (8 * d * (d + 2))),
        )
        chance = _CHANCE + math.log(d)
        if max(scores) >= chance or self._misfit(component, values, floor) >= chance:
            return False
        return self._joint_skew() < _CHANCE and not self.crowd()

    def _misfit(self, component: Model, values: Floats, floor: Floats) -> float:
        """The z-score of the likelihood that the component loses to the rows' own best normal."""
        d, white = self._rank, component.whiten(0, values)
        scatter = (white.T * self._shares) @ white
        loss = component.log_volumes[0] + scatter.trace() / 2
        if (floor > _FINE * component.variances[0]).any():
            added = component.whiten(0, component.means + np.diag(np.sqrt(floor)))
            before, after = np.linalg.slogdet([scatter, scatter + added.T @ added]).logabsdet
            loss += (np.vdot(added, added) + before - after) / 2
        by_chance = d * (d + 3) / 4  # what a pooled shape loses to the rows' own
        return float(self._total * (loss - self._entropy) - by_chance) / math.sqrt(by_chance)

    def _joint_skew(self) -> float:
        """The z-score of Mardia's skewness, the sum of all squared third moments on the longest
        axes. Overlapping clusters of different shapes show in it, and in no single view."""
        axes = self._white[:_MOST_AXES]
        thirds = np.array([(axes * axis) @ axes.T for axis in axes * self._shares])
        df = math.comb(len(axes) + 2, 3)
        ratio = self._total * float(np.vdot(thirds, thirds)) / 6 / df  # χ² over its degrees
        return (math.cbrt(ratio) - 1 + 2 / (9 * df)) * math.sqrt(4.5 * df)  # Wilson and Hilferty

    def crowd(self) -> list[Bools]:
        """The mask (n,) of the most crowded spot, if chance does not explain it."""
        if not len(self._views):
            return []
        mask, surprise = self._most_crowded
        return [mask] if surprise > math.log(self._total) else []

    def cuts(self) -> Iterator[Bools]:
        """Masks (n,), the most promising first, that each differ from all before."""
        earlier: list[Bools] = []
        for mask in self._all_cuts() if len(self._views) else ():
            least = min(size := self._shares @ mask, 1 - size)
            changes = (self._shares @ (mask ^ other) for other in earlier)
            if least * self._total > 0.5 and all(least / 4 < s < 1 - least / 4 for s in changes):
                earlier.append(mask)
                yield mask

    def _all_cuts(self) -> Iterator[Bools]:
        """Across the view that falls most clearly in two, the one with the clearest small group at
        an end, and the longest axis; core against fringe; and around the most crowded spot."""
        views, found = self._views, self._found
        halves, end = found[:, 0].argmax(), found[:, 2].argmax()
        yield views[halves] > found[halves, 1]
        yield views[end] > found[end, 3]
        yield views[0] > found[0, 1]
        if self._fringe > 0:
            yield self._radii > self._rank
        yield self._most_crowded[0]

    @cached_property
    def _most_crowded(self) -> tuple[Bools, float]:
        mask = np.zeros(len(self._weights), np.bool_)
        return mask, crowded_cell(frozen(self._white), frozen(self._weights), self._total, mask)


def _principal_scores(standard: Floats, shares: Floats, total: float) -> tuple[Floats, Floats]:
    """Unit-variance scores (r, n) on the correlation matrix's axes, and the variances (r,) that
    they had, the longest first."""
    if len(standard) == 1:
        return standard, np.ones(1)
    scaled = standard * np.sqrt(shares)
    wide = len(shares) < len(standard)  # then the rows' products have the same eigenvalues
    spreads, axes = _eigen(scaled.T @ scaled if wide else scaled @ scaled.T)
    rank = min(np.count_nonzero(spreads > 1e-9), max(int(total / _ROWS_PER_AXIS), 2))
    spreads, axes = spreads[::-1][:rank], axes[:, ::-1][:, :rank]
    axes = scaled @ axes / spreads if wide else axes / np.sqrt(spreads)
    scores: Floats = axes.T @ standard
    return scores, spreads


def _views(standard: Floats, white: Floats, radii: Floats, shares: Floats) -> Floats:
    """Unit-variance projections (·, n): axes, least and most kurtosis, skewness, and columns."""
    if len(standard) == 1:
        return standard
    weighted = white * (shares * radii)
    kurtic, skew = _eigen(weighted @ white.T)[1], weighted.sum(axis=1)
    directions = np.array([kurtic[:, 0], kurtic[:, -1], skew / (math.sqrt(skew @ skew) or 1.0)])
    return np.concatenate([white[:_MOST_AXES], directions @ white, standard])


def _eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """`numpy.linalg.eigh` without its checks, which take longer than a small matrix does."""
    spreads, axes, _ = dsyevd(matrix, lower=True)
    return spreads, axes
