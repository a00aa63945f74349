"""The classes' shares in a new scene, by maximum likelihood (Peters and Walker, 1975).

Counting predicted labels is biased towards the shares of the fitted rows wherever classes overlap.
Here the classes' densities f_c are held, and the shares π maximise Σ log Σ_c π_c f_c(x).
"""

from functools import partial

import numpy as np
from scipy.optimize import nnls

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source

_MOST_STEPS = 100
_TOLERANCE = 1e-7
_LEAST_KEPT = 0.05  # of a share in one step, so that no row is ever left without a class
_RIDGE = 1e-9


def estimate_shares(likelihoods: Source, sizes: Floats, work: int) -> tuple[Floats, Floats]:
    """The shares (c,) and their standard errors (c,), from rows whose columns are the f_c(x) up to
    a factor for each row. Each f_c was learnt from `sizes` (c,) rows."""
    c, n = likelihoods.n_columns, likelihoods.total_weight
    shares = np.full(c, 1 / c)
    for _ in range(_MOST_STEPS):
        sums: Floats = likelihoods.reduce(partial(_sums, shares, sizes), np.add, work)
        sums /= n
        information, spread = sums[0] + _RIDGE * np.eye(c), sums[1]
        # Newton's step for the log-likelihood less Σπ, whose maximum has Σπ = 1 of itself.
        lower = np.linalg.cholesky(information)
        target = nnls(lower.T, np.linalg.solve(lower, 2 * information @ shares - 1))[0]
        before, shares = shares, np.maximum(target, _LEAST_KEPT * shares)
        shares /= shares.sum()
        if np.abs(shares - before).max() < _TOLERANCE:
            break

    # At a share of zero the log-likelihood still has a slope, which bounds that share's error.
    information += np.diag(n * (1 - sums[0] @ shares) ** 2)
    inverse = np.linalg.inv(information)
    totals = inverse.sum(axis=1)
    inverse -= np.outer(totals, totals) / totals.sum()  # on the plane where Σπ = 1
    # The mean of g over a class's rows is known only as well as its fitted rows tell.
    spread -= (sums[0] * shares**2 / sizes) @ sums[0]
    variances = np.diag(inverse / n + inverse @ spread @ inverse)
    return shares, np.sqrt(variances.clip(0, 0.25))


def _sums(shares: Floats, sizes: Floats, rows: Block) -> Floats:
    """With g = f / Σπf: Σ g gᵀ, and the same with each row weighed by Σ_c P(c | x) π_c / size."""
    ratios = rows.values / (rows.values @ shares)[:, None]
    weighted = ratios.T * rows.counts()
    return np.array([weighted @ ratios, weighted * (ratios @ (shares**2 / sizes)) @ ratios])
