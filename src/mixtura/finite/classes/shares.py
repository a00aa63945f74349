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


def effective_sizes(probabilities: Floats, rows: Block, counts: Floats, labelled: Floats) -> Floats:
    """The labelled rows that would teach as much about each class (c,) as its `counts` (c,) of rows
    did, of which `labelled` (c,) have labels. `probabilities` (n, c) are those of some `rows`.

    If the densities were known, an unlabelled row would hold the part R = var P(c | x) / π(1 − π)
    of a labelled one's information on the share (Hill, 1963). It loses about as much again for
    each of the two means and the spread that must be learnt too, which leaves R⁴.
    """
    shares = rows.counts() / rows.total_weight
    means = shares @ probabilities
    kept = shares @ (probabilities - means) ** 2 / np.maximum(means * (1 - means), 1e-300)
    return np.maximum(labelled + np.maximum(counts - labelled, 0) * kept**4, 1)


def estimate_shares(likelihoods: Source, sizes: Floats, work: int) -> tuple[Floats, Floats]:
    """The shares (c,) and their standard errors (c,), from rows whose columns are the f_c(x) up to
    a factor for each row. Each f_c was learnt from the worth of `sizes` (c,) labelled rows."""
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

    # The mean of g over a class's rows is known only as well as its fitted rows tell.
    spread -= (sums[0] * shares**2 / sizes) @ sums[0]
    # At a share of zero the log-likelihood still has a slope, which bounds that share's error as
    # far as it is beyond the noise of the scene and of the densities.
    curvatures, squares = information.diagonal(), (1 - sums[0] @ shares) ** 2
    beyond = np.sqrt(1 + squares / (curvatures / n + spread.diagonal().clip(0)))
    of_scene = _inverse_on_plane(information + np.diag(n * squares)) / n
    pull = _inverse_on_plane(information + np.diag(curvatures * (beyond - 1)))
    return shares, np.sqrt(np.diag(of_scene + pull @ spread @ pull).clip(0, 0.25))


def _inverse_on_plane(information: Floats) -> Floats:
    """The plane is that where Σπ = 1."""
    inverse = np.linalg.inv(information)
    totals = inverse.sum(axis=1)
    within: Floats = inverse - np.outer(totals, totals) / totals.sum()
    return within


def _sums(shares: Floats, sizes: Floats, rows: Block) -> Floats:
    """With g = f / Σπf: Σ g gᵀ, and the same with each row weighed by Σ_c P(c | x) π_c / size."""
    ratios = rows.values / (rows.values @ shares)[:, None]
    weighted = ratios.T * rows.counts()
    return np.array([weighted @ ratios, weighted * (ratios @ (shares**2 / sizes)) @ ratios])
