"""The climb of a wide table whose covariances are all held, with no d × d work in any step.

If a mean moves by δ from μ, a row's squared distance changes by δᵀPδ − 2 (x − μ)ᵀPδ, where P is the
precision. So the distances are found once, and a step takes one product of the rows with k vectors.
"""

import math

import numpy as np
from scipy.linalg.blas import dtrmm, dtrmv

from mixtura.arrays import Floats
from mixtura.data import progress
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Climb, Effort
from mixtura.finite.problem import Iterate

_MOST_STEPS = 200
_SETTLED = 1e-7  # the share of the tolerance that a last step gains
_EMPTY = 1e-15  # the count given to a component without rows


def climb_means(rows: Block, start: Model, effort: Effort) -> Climb:
    """EM on the weights and means, for complete rows that are few against k·d.

    The point that it returns has only the counts for moments, and no step leads on from it.
    """
    counts, centre = rows.counts(), start.weights @ start.means
    values, origins = rows.values - centre, start.means - centre
    uppers = start.whiteners.mT  # the order in which BLAS reads them without a copy
    joints = np.empty((len(start), rows.n_rows))
    for c, upper in enumerate(uppers):
        white = dtrmm(1.0, upper, (values - origins[c]).T, trans_a=True, overwrite_b=True)
        joints[c] = -start.log_volumes[c] - np.einsum("ji,ji->i", white, white) / 2

    weights, shifts = start.weights / start.weights.sum(), np.zeros(origins.shape)
    likelihoods, pulls = list[float](), np.zeros(origins.shape)
    while True:
        progress.visit(rows.n_rows)
        offsets = np.log(weights) - np.einsum("cj,cj->c", origins + shifts / 2, pulls)
        log_densities, shares = _normalised(joints + pulls @ values.T + offsets[:, None])
        likelihood, shares = float(log_densities @ counts), shares * counts
        sizes = shares.sum(axis=1) + _EMPTY
        gain = likelihood - likelihoods[-1] if likelihoods else math.inf
        if likelihoods and effort.watch:
            effort.watch(len(likelihoods), likelihood)
        settled = gain < _SETTLED * effort.remaining
        if settled or len(likelihoods) >= min(effort.max_steps, _MOST_STEPS):
            break
        likelihoods.append(likelihood)
        weights = sizes / sizes.sum()
        shifts = (shares @ values - (sizes[:, None] - _EMPTY) * origins) / sizes[:, None]
        for c, upper in enumerate(uppers):
            pulls[c] = dtrmv(upper, dtrmv(upper, shifts[c], trans=True))

    model = start.with_table(start.table.copy())
    model.weights[:], model.means[:] = weights, start.means + shifts
    point = Iterate(model, likelihood, sizes[:, None], model, np.empty((3, 0)))
    return Climb(point, likelihoods, settled)


def _normalised(joints: Floats) -> tuple[Floats, Floats]:
    """The rows' log-densities (n,) and responsibilities (k, n), from log joint densities (k, n)."""
    tops = joints.max(axis=0)
    shares = np.exp(joints - tops)
    densities = shares.sum(axis=0)
    return tops + np.log(densities), shares / densities
