"""The ways in which a normal can misfit one component's rows, and a cut in two for each.

None depends on the columns' units, origins or order, nor on the rows' order.
"""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.kernels.compiler import frozen
from mixtura.kernels.crowds import crowded_cell

_ROWS_PER_AXIS = 5  # with fewer, an axis's higher moments are noise
_FEWEST_TO_CLEAR = 200  # with fewer rows, even a wide gap may not show in the moments


class Outline:
    """The higher moments of rows (n, d) with weights (n,), which must not all be equal."""

    def __init__(self, values: Floats, weights: Floats) -> None:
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
        self._crowd = np.zeros(len(values), np.bool_)
        self._surprise = crowded_cell(frozen(self._white), frozen(weights), total, self._crowd)

    def looks_normal(self, log_likelihood: float = math.inf) -> bool:
        """Is every misfit within chance? Each is half the square of a standard score.

        `log_likelihood`, that of the rows under their component, shows a shape that fits badly.
        """
        n, d = self._total, len(self._white)
        if n < _FEWEST_TO_CLEAR or math.isnan(self._entropy) or self._surprise > math.log(n):
            return False
        by_chance = d * (d + 3) / 4
        lost = max(-n * self._entropy - log_likelihood - by_chance, 0)
        # In simulations, a view that is chosen to point at the farthest rows gains this much.
        skew = max(np.abs(self._skews).max() - 5 * d / n, 0)
        kurtosis = max(self._fourths.max() - 3 - 40 * d / n, 3 - self._fourths.min(), 0)
        misfits = (
            min(lost, lost**2 / by_chance / 2),
            n * skew**2 / 12,
            n * kurtosis**2 / 48,
            n * self._fringe**2 / (16 * d * (d + 2)),  # Mardia's kurtosis
        )
        return bool(max(misfits) < 2.2 + 0.4 * min(d, 20))

    def cuts(self) -> list[Bools]:
        """Distinct masks (n,)."""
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
        uncut = np.zeros(len(self._crowd), np.bool_)
        return [
            mask
            for i, mask in enumerate(masks)
            if not any(_same(mask, other) for other in [uncut, *masks[:i]])
        ]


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
