"""Ways to cut one component's rows in two.

None depends on the columns' units, origins or order, nor on the rows' order.
"""

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.crowds import best_thresholds, crowded_cell

_MOST_AXES = 8
_ROWS_PER_AXIS = 5  # with fewer, an axis's higher moments are noise


def propose_cuts(values: Floats, weights: Floats) -> list[Bools]:
    """Distinct masks (n,) for rows (n, d) with weights (n,).

    The rows are viewed along their columns, principal axes, and directions of extreme kurtosis
    and skewness. The cuts are across the view that falls most clearly in two, the one with the
    clearest small group at an end, and the longest axis; core against fringe; and around the most
    crowded spot.
    """
    total = float(weights.sum())
    shares = weights / total
    # Columns are rows from here on, so that every sum runs along memory.
    centred = np.subtract(values.T, (shares @ values)[:, None], order="C")
    variances = (centred * centred) @ shares
    varied = variances > 0
    if not varied.any():
        return []
    standard = centred[varied] / np.sqrt(variances[varied])[:, None]
    white = _principal_scores(standard, shares, total)
    radii = np.einsum("ji,ji->i", white, white)
    views = _views(standard, white, radii, shares)
    found = np.empty((len(views), 4))
    best_thresholds(frozen(views), frozen(shares), found)
    halves, end = found[:, 0].argmax(), found[:, 2].argmax()
    masks = [views[halves] > found[halves, 1], views[end] > found[end, 3], views[0] > found[0, 1]]
    d = len(white)
    if shares @ radii**2 > d * (d + 2):
        masks.append(radii > d)
    masks.append(np.zeros(len(values), np.bool_))
    crowded_cell(frozen(white), frozen(weights), total, masks[-1])

    distinct: list[Bools] = []
    for mask in masks:
        sizes = [shares @ mask, *(shares @ (mask != other) for other in distinct)]
        least = min(sizes[0], 1 - sizes[0])
        if least * total > 0.5 and all(min(size, 1 - size) > least / 4 for size in sizes):
            distinct.append(mask)
    return distinct


def _principal_scores(standard: Floats, shares: Floats, total: float) -> Floats:
    """Unit-variance scores (r, n) on the correlation matrix's axes, the longest first."""
    if len(standard) == 1:
        return standard
    scaled = standard * np.sqrt(shares)
    spreads, axes = np.linalg.eigh(scaled @ scaled.T)
    spreads, axes = spreads[::-1], axes[:, ::-1]
    rank = min(np.count_nonzero(spreads > 1e-9), max(int(total / _ROWS_PER_AXIS), 2))
    scores: Floats = (axes[:, :rank] / np.sqrt(spreads[:rank])).T @ standard
    return scores


def _views(standard: Floats, white: Floats, radii: Floats, shares: Floats) -> Floats:
    """Unit-variance projections (·, n): axes, least and most kurtosis, skewness, and columns."""
    if len(standard) == 1:
        return standard
    weighted = white * np.sqrt(shares * radii)
    kurtic = np.linalg.eigh(weighted @ weighted.T)[1][:, [0, -1]]
    skew = white @ (shares * radii)
    directions = np.column_stack([kurtic, skew / (np.linalg.norm(skew) or 1.0)])
    return np.concatenate([white[:_MOST_AXES], directions.T @ white, standard])
