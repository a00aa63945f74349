"""Clusters from components: those that climb to the same mode of the density belong together."""

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import log_densities, responsibilities

_MOST_STEPS = 500
# A mode that stands less than this above its pass, in log-density, is a ripple of the fit: two
# equal normals must be 2.8 standard deviations apart to make a deeper valley.
_RIPPLE = 0.3


def find_clusters(model: Model) -> Ints:
    """Each component's cluster, shape (k,), numbered from the heaviest."""
    modes = _climb(model)
    peaks = log_densities(model, Block(modes))
    first, second = np.nonzero(np.triu(_within_reach(model), 1))
    passes = np.array(
        [_pass(model, modes[a], modes[b]) for a, b in zip(first, second, strict=True)]
    )
    # A cluster is named after its highest mode. Joining from the highest pass down keeps a ripple
    # from bridging two real clusters.
    clusters = np.arange(len(model))
    for pair in np.argsort(-passes, kind="stable"):
        lower, higher = sorted(clusters[[first[pair], second[pair]]], key=lambda c: peaks[c])
        heights = peaks[[lower, higher]] - passes[pair]
        weights = [model.weights[clusters == c].sum() for c in (lower, higher)]
        # A tight minority on a large cluster's flank may be the higher peak, yet is not its summit.
        if heights[int(weights[0] > 5 * weights[1] and heights[0] > 1e-6)] < _RIPPLE:
            clusters[clusters == lower] = higher
    clusters = np.unique(clusters, return_inverse=True)[1]
    sizes = np.bincount(clusters, model.weights)
    ranks: Ints = np.argsort(np.argsort(-sizes, kind="stable"))[clusters]
    return ranks


def _climb(model: Model) -> Floats:
    """From each mean, iterate x ← (Σ r P)⁻¹ Σ r P μ, which never lowers the density."""
    k, d = model.means.shape
    points = model.means.copy()
    moving = np.arange(k)
    for _ in range(_MOST_STEPS):
        shares = responsibilities(model, Block(points[moving]))
        offsets = model.means[:, None, :] - points[moving]
        pulls = np.einsum("ic,cid->id", shares, offsets @ model.precisions)
        stiffness = (shares @ model.precisions.reshape(k, -1)).reshape(-1, d, d)
        steps = np.linalg.solve(stiffness, pulls[..., None])[..., 0]
        points[moving] += steps
        moving = moving[np.einsum("id,id->i", steps, pulls) > 1e-12]
        if not len(moving):
            break
    return points


def _pass(model: Model, start: Floats, end: Floats) -> float:
    """The lowest log-density on the line between two modes."""
    line = start + np.linspace(0, 1, 65)[:, None] * (end - start)
    return float(log_densities(model, Block(line)).min())


def _within_reach(model: Model) -> np.ndarray:
    """[a, b]: could either's mean be an ordinary row of the other? A distant minority's cannot."""
    distances = np.array([(model.whiten(c, model.means) ** 2).sum(1) for c in range(len(model))])
    # A very light component may be just the last few rows of its neighbour's tail.
    chances = np.minimum(np.minimum.outer(model.weights, model.weights) / 100, 1e-4)
    reach: np.ndarray = np.minimum(distances, distances.T) < chdtri(model.n_columns, chances)
    return reach
