"""Clusters from components: those that climb to the same mode of the density belong together."""

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Floats, Ints
from mixtura.data.rows import Rows
from mixtura.gaussian.model import Model
from mixtura.gaussian.passes import responsibilities, score

import os

_MOST_STEPS = 500
_LEVEL = float(os.environ.get("LEVEL", 1e-6))


def find_clusters(model: Model) -> Ints:
    """Each component's cluster, shape (k,), numbered from the heaviest."""
    k = len(model)
    modes = _climb(model)
    first, second = np.triu_indices(k, 1)
    joined = np.eye(k, dtype=np.bool_)
    if k > 1:
        joined[first, second] = _valley_depths(model, modes[first], modes[second]) < _LEVEL
        joined &= _within_reach(model)
    clusters = np.arange(k)
    for a, b in zip(*np.nonzero(joined), strict=True):
        clusters[clusters == clusters[b]] = clusters[a]
    names, clusters = np.unique(clusters, return_inverse=True)
    sizes = np.bincount(clusters, model.weights, len(names))
    ranks: Ints = np.argsort(np.argsort(-sizes, kind="stable"))[clusters]
    return ranks


def _climb(model: Model) -> Floats:
    """From each mean, iterate x ← (Σ r P)⁻¹ Σ r P μ, which never lowers the density."""
    k, d = model.means.shape
    points = model.means.copy()
    moving = np.arange(k)
    for _ in range(_MOST_STEPS):
        shares = responsibilities(model, Rows(points[moving]))
        offsets = model.means[:, None, :] - points[moving]
        pulls = np.einsum("ic,cid->id", shares, offsets @ model.precisions)
        stiffness = (shares @ model.precisions.reshape(k, -1)).reshape(-1, d, d)
        steps = np.linalg.solve(stiffness, pulls[..., None])[..., 0]
        points[moving] += steps
        moving = moving[np.einsum("id,id->i", steps, pulls) > 1e-12]
        if not len(moving):
            break
    return points


def _valley_depths(model: Model, starts: Floats, ends: Floats) -> Floats:
    """How far the log-density on the line between two modes falls below the lower of them."""
    along = np.linspace(0, 1, 33)[:, None, None]
    line = (starts + along * (ends - starts)).reshape(-1, model.n_columns)
    heights = score(model, Rows(line)).log_density.reshape(len(along), -1)
    depths: Floats = np.minimum(heights[0], heights[-1]) - heights.min(axis=0)
    return depths


def _within_reach(model: Model) -> np.ndarray:
    """[a, b]: could either's mean be an ordinary row of the other? A distant minority's cannot."""
    distances = np.array([(model.whiten(c, model.means) ** 2).sum(1) for c in range(len(model))])
    reach: np.ndarray = np.minimum(distances, distances.T) < chdtri(model.n_columns, 1e-4)
    return reach
