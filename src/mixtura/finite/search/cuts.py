"""The ways in which a normal can misfit one component's rows, and a cut in two for each.

None depends on the columns' units, origins or order, nor on the rows' order.
"""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.search.histograms import BIN, histograms, misfit, valleys
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.crowds import crowded_cell

_ROWS_PER_AXIS = 5  # with fewer, an axis's higher moments are noise
_FEWEST_TO_CLEAR = 200  # with fewer rows, even a wide gap may not show in the moments


class Outline:
    """The higher moments and histograms of rows (n, d) that are not all equal, with weights (n,).

    `floor` (d,) is the variance of each column's rounding.
    """

    def __init__(self, values: Floats, weights: Floats, floor: Floats) -> None:
        self._total = total = float(weights.sum())
        shares = weights / total
        # Columns are rows from here on, so that every sum runs along memory.
        centred = np.subtract(values.T, (shares @ values)[:, None], order="C")
        variances = (centred * centred) @ shares
        standard = centred[variances > 0] / np.sqrt(variances[variances > 0])[:, None]
        self._white, spreads = _principal_scores(standard, shares, total)
        self._radii = np.einsum("ji,ji->i", self._white, self._white)
        d = len(spreads)
        self._fringe = float(shares @ self._radii**2) - d * (d + 2) * (total - 1) / (total + 1)
        self._entropy = math.nan  # a row's loss under the best normal
        if len(spreads) == len(variances):
            self._entropy = np.log(2 * math.pi * math.e * variances * spreads).sum() / 2

        self._views = _views(standard, self._white, self._radii, shares)
        squares = self._views * self._views
        self._skews, self._fourths = (squares * self._views) @ shares, (squares * squares) @ shares
        # Coarse rounding leaves a column's bins empty, and those of axes that mix few columns.
        fine = (floor < (BIN / 2) ** 2 * variances)[variances > 0]
        self._counts = histograms(self._views, weights)
        if not fine.all():
            self._counts[np.flatnonzero(~fine) if fine.any() or d > 2 else slice(None)] = 0
        self._parted, self._valleys = valleys(self._counts)
        self._crowd = np.zeros(len(values), np.bool_)
        self._surprise = crowded_cell(frozen(self._white), frozen(weights), total, self._crowd)

    def is_one_even_hump(self) -> bool:
        """Is no view parted, skewed or flat-topped beyond chance?"""
        n, d = self._total, len(self._white)
        # In simulations, views that are chosen to point at the farthest rows gain a few d/n.
        skew = max(np.abs(self._skews).max() - 5 * d / n, 0)
        flatness = max(3 - self._fourths.min(), 0)
        return not self._valleys.size and self._is_chance(n * skew**2 / 12, n * flatness**2 / 48)

    def looks_normal(self, log_likelihood: float) -> bool:
        """Is every misfit within chance? That of the shape shows in the rows' `log_likelihood`
        under their component."""
        n, d = self._total, len(self._white)
        if math.isnan(self._entropy) or self._surprise > math.log(n):
            return False
        by_chance = d * (d + 3) / 4
        lost = max(-n * self._entropy - log_likelihood - by_chance, 0)
        tails = max(self._fourths.max() - 3 - 40 * d / n, 0)
        return self.is_one_even_hump() and self._is_chance(
            min(lost, lost**2 / by_chance / 2),
            n * tails**2 / 48,
            misfit(self._counts),
            n * self._fringe**2 / (16 * d * (d + 2)),  # Mardia's kurtosis
        )

    def _is_chance(self, *misfits: float) -> bool:
        """Each misfit is half the square of a standard score."""
        limit = 2.2 + 0.4 * min(len(self._white), 20)
        return self._total >= _FEWEST_TO_CLEAR and bool(max(misfits) < limit)

    def cuts(self) -> list[list[Bools]]:
        """Distinct partitions into masks (n,): first at all valleys if there are several, then
        in two."""
        skews, views = self._skews, self._views
        humps = self._fourths - skews**2  # 1 for two points, 3 for a normal
        twin, lopsided = humps.argmin(), np.abs(skews).argmax()
        # Two points with a given skewness lie on either side of half of it.
        masks = [
            views[twin] > skews[twin] / 2,
            self._white[0] > 0,
            views[lopsided] * np.sign(skews[lopsided]) > max(abs(skews[lopsided]) / 2, 1.2),
            self._radii > (len(self._white) if self._fringe > 0 else math.inf),
            self._crowd,
        ]
        parts = []
        if self._valleys.size:
            groups = np.searchsorted(self._valleys, views[self._parted])
            parts = [groups == group for group in range(len(self._valleys) + 1)]
            masks = [*sorted([parts[0], parts[-1]], key=np.count_nonzero), *masks]
        uncut = np.zeros(len(self._crowd), np.bool_)
        halves = [
            [mask, ~mask]
            for i, mask in enumerate(masks)
            if not any(_same(mask, other) for other in [uncut, *masks[:i]])
        ]
        return [parts, *halves] if len(parts) > 2 else halves


def _same(one: Bools, other: Bools) -> bool:
    return np.count_nonzero(one != other) in (0, len(one))


def _principal_scores(standard: Floats, shares: Floats, total: float) -> tuple[Floats, Floats]:
    """Unit-variance scores (r, n) on the correlation matrix's axes, and the variances (r,) that
    they had, the longest first."""
    d, n = standard.shape
    if d == 1:
        return standard, np.ones(1)
    scaled = standard * np.sqrt(shares)
    if n < d:
        axes, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        spreads = lengths**2
    else:
        spreads, axes = np.linalg.eigh(scaled @ scaled.T)
        spreads, axes = spreads[::-1], axes[:, ::-1]
    rank = min(np.count_nonzero(spreads > 1e-9), max(int(total / _ROWS_PER_AXIS), 2))
    return (axes[:, :rank] / np.sqrt(spreads[:rank])).T @ standard, spreads[:rank]


def _views(standard: Floats, white: Floats, radii: Floats, shares: Floats) -> Floats:
    """Unit-variance projections (·, n): columns, axes, least and most kurtosis, and skewness."""
    if len(standard) == 1:
        return standard
    weighted = white * np.sqrt(shares * radii)
    kurtic = np.linalg.eigh(weighted @ weighted.T)[1][:, [0, -1]]
    skew = white @ (shares * radii)
    directions = np.column_stack([kurtic, skew / (np.linalg.norm(skew) or 1.0)])
    return np.concatenate([standard, white[:4], directions.T @ white])
