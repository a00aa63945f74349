"""The density as a landscape: the height of each component, and the passes between neighbours.

In many columns a slightly wider component is far lower, so the true density hides whole classes on
the flanks of tighter ones. Heights are therefore taken as if there were two columns:

    h(x) = Σ_c n_c |Σ_c|^(−1/d) (1 + δ_c(x)/ν)^(−(ν + 2)/2),

with δ_c the squared Mahalanobis distance. In one or two columns this is the density itself.
"""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.components.student import MOST_DF
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, responsibilities
from mixtura.finite.search.moves.merges import mean_distances, neighbours

# A tight component's height above its surroundings is lowered by CORE times its rows over theirs,
# since a large one is just their core, and by CLUMP over the root of its rows, for chance.
CORE, CLUMP = 35.0, 12.0
# Among up to so many components, a difference in shape parts two as a valley would.
FEW = 4
_SHAPE_COLUMNS, _TOWER_COLUMNS = 8, 3  # the most that a shape and a tower's volume count for
_NEIGHBOURS = 8
# Points on a ridge: shares of the way to its bend, but within so many deviations of a mean.
_SHARES = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.85, 1])
_DEVIATIONS = np.array([0, 1, 2, 3, 4, 5.5, np.inf])
_CHECKED = 2.0  # the depth from which a valley needs no check against the rows
_BANDWIDTH = 0.5  # of that check, in standard deviations


class Landscape(NamedTuple):
    """Logarithms of heights."""

    peaks: Floats  # (k,): at each component's mean
    passes: Floats  # (k, k): the lowest on the ridge between two means; −∞ if not neighbours
    towers: Floats  # (k,): how far a small, tight component rises above those that it stands on


def survey(model: Model, counts: Floats, widths: Floats, rows: Block) -> Landscape:
    """For components with these `counts` (k,), each of whose covariances is multiplied by its
    entry of `widths` (k,). `rows` are a sample of those that they were fitted to."""
    k, d = model.means.shape
    if k == 1:
        return Landscape(np.zeros(1), np.full((1, 1), -np.inf), np.zeros(1))
    hills = _hills(model, counts, widths)
    heights = np.log(counts) - (model.log_volumes + d / 2 * np.log(widths)) * 2 / max(d, 2)
    first, second = neighbours(hills, _NEIGHBOURS)
    # The ridge between two hills bends at μ₁ + Σ₁ w, where w is Fisher's discriminant.
    apart = hills.means[second] - hills.means[first]
    shapes = hills.dense_covariances()
    directions = np.asarray(
        np.linalg.solve(shapes[first] + shapes[second], apart[..., None]), float
    )
    bends = (shapes[first] @ directions)[..., 0]
    near, far = (
        np.sqrt((leg * directions[..., 0]).sum(axis=1).clip(1e-12))
        for leg in (bends, apart - bends)
    )
    there = hills.means[first, None] + _along(near) * bends[:, None]
    back = hills.means[second, None] - _along(far)[:, -2::-1] * (apart - bends)[:, None]
    ridges = np.concatenate([there, back], axis=1)

    df, points = min(model.df, MOST_DF), ridges.reshape(-1, hills.n_columns)
    profile = np.full(len(points), -np.inf)
    for c in range(k):
        white = hills.whiten(c, points)
        fall = (df + min(max(d, 1), 2)) / 2 * np.log1p(np.einsum("ij,ij->i", white, white) / df)
        np.logaddexp(profile, heights[c] - fall, out=profile)
    profiles = profile.reshape(len(first), -1)
    peaks, lowest = np.empty(k), profiles.argmin(axis=1)
    peaks[first], peaks[second] = profiles[:, 0], profiles[:, -1]
    lows = profiles.min(axis=1)
    depths = np.minimum(peaks[first], peaks[second]) - lows
    doubtful = np.flatnonzero((depths > 0) & (depths < _CHECKED) & directions[:, :d].any((1, 2)))
    if len(doubtful):
        valleys = ridges[doubtful, lowest[doubtful], :d]
        pairs = np.column_stack([first, second])[doubtful]
        # The check's own smoothing halves a ripple. In more columns, an excess is mostly skew.
        trust = 0.5 + 3 / max(d, 2)
        lows[doubtful] += trust * _excess(model, rows, pairs, directions[doubtful, :d, 0], valleys)
    # The part of the Bhattacharyya distance that is due to shapes. Pieces of one population are
    # alike; a tight class between two wide ones has no valley beside it, and is told apart by this.
    joint = np.linalg.slogdet(math.pi * (shapes[first] + shapes[second])).logabsdet / 2
    unlike = joint - (hills.log_volumes[first] + hills.log_volumes[second]) / 2
    lows -= unlike * min(_SHAPE_COLUMNS / max(d, 1), 1) * min(FEW / k, 1) ** 2
    passes = np.full((k, k), -np.inf)
    passes[first, second] = passes[second, first] = lows
    return Landscape(peaks, passes, _towers(model, counts))


def covers(model: Model) -> Bools:
    """[a, b]: is the mean of component b an ordinary row of another component a? Shape (k, k)."""
    d = model.n_columns
    return (mean_distances(model) < d + 2 * math.sqrt(2 * d)) & ~np.eye(len(model), dtype=np.bool_)


def _towers(model: Model, counts: Floats) -> Floats:
    heights = np.log(counts) - model.log_volumes * min(_TOWER_COLUMNS / max(model.n_columns, 1), 1)
    falls = np.where(covers(model), mean_distances(model) / 2, np.inf)
    beneath = np.logaddexp.reduce(heights[:, None] - falls, axis=0)
    surroundings = np.maximum(counts @ covers(model), 1e-3)
    towers = heights - beneath.clip(heights - 20) - CORE * counts / surroundings
    rises: Floats = np.maximum(towers - CLUMP / np.sqrt(counts), 0)
    return rises


def _along(lengths: Floats) -> Floats:
    """Shares (m, ·, 1) of the way along legs that are so many deviations long (m,)."""
    return np.minimum(_SHARES, _DEVIATIONS / lengths[:, None])[..., None]


def _hills(model: Model, counts: Floats, widths: Floats) -> Model:
    """The components as normals. Twice the root of a level's share has unit variance, so categories
    become further columns; two components that differ in one flag are 2.8 deviations apart."""
    shapes = model.dense_covariances() * widths[:, None, None]
    if model.log_shares is None:
        return Model.of(counts, model.means, shapes)
    roots = 2 * np.exp(model.log_shares / 2)
    if roots.shape[1] > len(roots):  # k points span no more than k dimensions
        roots = np.linalg.qr(roots.T).R.T
    d, means = model.n_columns, np.column_stack([model.means, roots])
    joint = np.tile(np.eye(means.shape[1]), (len(model), 1, 1))
    joint[:, :d, :d] = shapes
    return Model.of(counts, means, joint)


def _excess(model: Model, rows: Block, pairs: Ints, directions: Floats, valleys: Floats) -> Floats:
    """For each of the `pairs` (m, 2), seen along its direction (m, d): how much fuller its valley
    (m, d) is than the model says, relative to its two peaks, as a logarithm.

    Components that tile a flat population leave ripples that its rows do not have.
    """
    shares = responsibilities(model, rows).T * rows.counts()
    values = impute(model, rows) if rows.incomplete else rows.values
    counts, shapes = shares.sum(axis=1), model.dense_covariances()
    members = [np.flatnonzero(share > 0.01 * rows.counts()) for share in shares]
    excess = np.empty(len(pairs))
    for i, (pair, direction) in enumerate(zip(pairs, directions, strict=True)):
        centres, variances = model.means[pair] @ direction, shapes[pair] @ direction @ direction
        places = np.array([centres[0], valleys[i] @ direction, centres[1]])[:, None]
        window = _BANDWIDTH**2 * variances.min()
        seen = sum(
            np.exp(-((values[members[c]] @ direction - places) ** 2) / (2 * window))
            @ shares[c, members[c]]
            for c in pair
        )
        spreads = window + variances
        expected = np.exp(-((centres - places) ** 2) / (2 * spreads)) * np.sqrt(window / spreads)
        ratios = np.log((seen + 2) / (expected @ counts[pair] + 2))  # two rows steady small counts
        excess[i] = ratios[1] - (ratios[0] + ratios[2]) / 2
    return np.maximum(excess, 0)
