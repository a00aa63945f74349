"""Ways to cut one component's rows in two, each aimed at a way in which a normal can misfit.

None depends on the columns' units, origins or order, nor on the rows' order.
"""

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.kernels.compiler import frozen
from mixtura.kernels.crowds import crowded_cell

_ROWS_PER_AXIS = 5  # with fewer, an axis's higher moments are noise


def propose_cuts(values: Floats, weights: Floats) -> list[Bools]:
    """Distinct masks (n,) of rows (n, d) with weights (n,)."""
    total = weights.sum()
    shares = weights / total
    centred = values - shares @ values
    deviations = np.sqrt(shares @ centred**2)
    standard = centred[:, deviations > 0] / deviations[deviations > 0]
    if not standard.size:
        return []
    white = _principal_scores(standard, shares, total)
    radii = np.einsum("ij,ij->i", white, white)

    views = _views(standard, white, radii, shares)
    squares = views * views
    skews = shares @ (squares * views)
    humps = shares @ (squares * squares) - skews**2  # 1 for two points, 3 for a normal
    twin, lopsided = humps.argmin(), np.abs(skews).argmax()
    crowd = np.zeros(len(values), np.bool_)
    crowded_cell(frozen(white), frozen(weights), total, crowd)
    # Two points with a given skewness lie on either side of half of it.
    masks = [
        views[:, twin] > skews[twin] / 2,
        white[:, 0] > 0,
        views[:, lopsided] * np.sign(skews[lopsided]) > max(abs(skews[lopsided]) / 2, 1.2),
        radii > white.shape[1],
        crowd,
    ]
    uncut = np.zeros(len(values), np.bool_)
    return [
        mask
        for i, mask in enumerate(masks)
        if not any(_same(mask, other) for other in [uncut, *masks[:i]])
    ]


def _same(one: Bools, other: Bools) -> bool:
    return np.count_nonzero(one != other) in (0, len(one))


def _principal_scores(standard: Floats, shares: Floats, total: float) -> Floats:
    """Unit-variance scores (n, r) on the correlation matrix's axes, the longest first."""
    n, d = standard.shape
    if d == 1:
        return standard
    scaled = standard * np.sqrt(shares)[:, None]
    if n < d:
        _, lengths, transposed = np.linalg.svd(scaled, full_matrices=False)
        spreads, axes = lengths**2, transposed.T
    else:
        spreads, axes = np.linalg.eigh(scaled.T @ scaled)
        spreads, axes = spreads[::-1], axes[:, ::-1]
    rank = min(np.count_nonzero(spreads > 1e-9), max(int(total / _ROWS_PER_AXIS), 2))
    scores: Floats = standard @ (axes[:, :rank] / np.sqrt(spreads[:rank]))
    return scores


def _views(standard: Floats, white: Floats, radii: Floats, shares: Floats) -> Floats:
    """Unit-variance projections: columns, axes, least and most kurtosis, and skewness."""
    if standard.shape[1] == 1:
        return standard
    weighted = white * (shares * radii)[:, None]
    kurtic = np.linalg.eigh(weighted.T @ white)[1][:, [0, -1]]
    skew = (shares * radii) @ white
    directions = np.column_stack([kurtic, skew / (np.linalg.norm(skew) or 1.0)])
    return np.concatenate([standard, white[:, :4], white @ directions], axis=1)
