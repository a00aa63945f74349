"""Confidence limits for P(θ ≤ t), by F-localisation (Ignatiadis and Wager, 2022).

The true distribution of x lies within a Dvoretzky–Kiefer–Wolfowitz band of the sample's, for which
the fitted one stands in here. The limits are the extremes of P(θ ≤ t) over all distributions of θ
that keep within that band: two linear programmes for each t.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.observations import Atoms, weighted_quantiles

_CHECKS, _NOISE_LEVELS = 48, 8


def cdf_bounds(
    family: Family, fitted: Atoms, known: Atoms, band: float, t: Floats
) -> tuple[Floats, Floats]:
    """`fitted` is the prior on a fine grid, which the distributions that are tried share."""
    levels = weighted_quantiles(*known, (np.arange(_NOISE_LEVELS) + 0.5) / _NOISE_LEVELS)
    position, noise = family.stabilize(fitted.support), np.median(family.spread(levels))
    centres = weighted_quantiles(position, fitted.weights, np.linspace(0.002, 0.998, _CHECKS))
    places = np.r_[centres + noise * np.resize([0, -1, 1], _CHECKS), position[::8]]
    estimates = family.unstabilize(np.unique(places))[:, None]

    def below(theta: Floats) -> Floats:
        """P(a row's estimate ≤ each of `estimates` | θ), shape (estimates, θ)."""
        tables = []
        for level in np.unique(levels):
            x = family.observation(estimates, level)
            x = np.floor(x) if family.discrete else x
            tables.append(np.mean(levels == level) * family.folded_cdf(x, theta, level))
        return np.asarray(np.sum(tables, axis=0))

    table = below(fitted.support)
    centre = table @ fitted.weights
    limits = np.r_[centre - band, 1.0], np.r_[centre + band, 1.0]
    low, high = np.zeros(len(t)), np.ones(len(t))
    for index, point in enumerate(t):
        if not family.bounds[0] <= point < family.bounds[1] or np.isinf(point):
            low[index] = high[index] = point >= family.bounds[1]
            continue
        # Mass at t itself may count on either side, since it could as well lie just above.
        beside = np.full(
            2, max(point, 1e-300) if np.isinf(family.span[0]) and point == 0 else point
        )
        design = np.vstack([np.hstack([table, below(beside)]), np.ones(table.shape[1] + 2)])
        counted = np.r_[fitted.support <= point, 1.0, 0.0]
        for ends, sign in ((low, 1.0), (high, -1.0)):
            constraints = LinearConstraint(design, *limits)
            result = milp(sign * counted, bounds=Bounds(0, 1), constraints=constraints)
            if result.success:
                ends[index] = sign * result.fun
    return np.clip(low.round(7), 0.0, 1.0), np.clip(high.round(7), 0.0, 1.0)  # as HiGHS solves
