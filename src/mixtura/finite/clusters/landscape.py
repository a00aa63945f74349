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
from mixtura.finite.clusters import rules
from mixtura.finite.components.student import MOST_DF
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, responsibilities
from mixtura.finite.search.moves.merges import neighbours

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
    first, second = neighbours(hills, _NEIGHBOURS)
    ridges, directions = _ridges(hills, first, second)
    heights = np.log(counts) - (model.log_volumes + d / 2 * np.log(widths)) * 2 / max(d, 2)
    profiles = _profiles(hills, heights, min(model.df, MOST_DF), min(d, 2), ridges)
    peaks, lows = np.empty(k), profiles.min(axis=1)
    peaks[first], peaks[second] = profiles[:, 0], profiles[:, -1]

    depths = np.minimum(peaks[first], peaks[second]) - lows
    doubtful = np.flatnonzero((depths > 0) & (depths < _CHECKED) & directions[:, :d].any(axis=1))
    if len(doubtful):
        valleys = ridges[doubtful, profiles[doubtful].argmin(axis=1), :d]
        pairs = np.column_stack([first, second])[doubtful]
        trust = rules.TRUST + rules.TRUST_IN_A_PLANE * 2 / max(d, 2)
        lows[doubtful] += trust * _excess(model, rows, pairs, directions[doubtful, :d], valleys)
    weight = min(rules.SHAPE_COLUMNS / max(d, 1), 1) * min(rules.FEW / k, 1) ** 2
    passes = np.full((k, k), -np.inf)
    passes[first, second] = passes[second, first] = lows - weight * _unlike(hills, first, second)
    return Landscape(peaks, passes, _towers(model, counts))


def _ridges(hills: Model, first: Ints, second: Ints) -> tuple[Floats, Floats]:
    """Points (m, ·, d) on the way between each pair's means, and its Fisher direction w (m, d).

    The highest way between two hills bends at about μ₁ + Σ₁ w.
    """
    apart, shapes = hills.means[second] - hills.means[first], hills.dense_covariances()
    solved = np.linalg.solve(shapes[first] + shapes[second], apart[..., None])
    out, directions = (shapes[first] @ solved)[..., 0], np.asarray(solved[..., 0], np.float64)

    def along(legs: Floats) -> Floats:
        lengths = np.sqrt((legs * directions).sum(axis=1).clip(1e-12))
        points: Floats = (
            np.minimum(_SHARES, _DEVIATIONS / lengths[:, None])[..., None] * legs[:, None]
        )
        return points

    there = hills.means[first, None] + along(out)
    back = hills.means[second, None] - along(apart - out)[:, -2::-1]
    return np.concatenate([there, back], axis=1), directions


def _profiles(hills: Model, heights: Floats, df: float, columns: int, ridges: Floats) -> Floats:
    """log h at the points (m, ·, d) of `ridges`, where the hills have these log `heights` (k,)."""
    points = ridges.reshape(-1, hills.n_columns)
    profile = np.full(len(points), -np.inf)
    for c, height in enumerate(heights):
        white = hills.whiten(c, points)
        fall = (df + columns) / 2 * np.log1p(np.einsum("ij,ij->i", white, white) / df)
        np.logaddexp(profile, height - fall, out=profile)
    return profile.reshape(len(ridges), -1)


def _unlike(hills: Model, first: Ints, second: Ints) -> Floats:
    """The part of each pair's Bhattacharyya distance that is due to their shapes.

    Pieces of one population are alike. A tight class between two wide ones has no valley beside it,
    and is told apart by this.
    """
    shapes, volumes = hills.dense_covariances(), hills.log_volumes
    joint = np.linalg.slogdet(math.pi * (shapes[first] + shapes[second])).logabsdet / 2
    unlike: Floats = joint - (volumes[first] + volumes[second]) / 2
    return unlike


def covers(model: Model) -> Bools:
    """[a, b]: is the mean of component b an ordinary row of another component a? Shape (k, k)."""
    d = model.n_columns
    return (model.mean_distances() < d + 2 * math.sqrt(2 * d)) & ~np.eye(len(model), dtype=np.bool_)


def _towers(model: Model, counts: Floats) -> Floats:
    heights = np.log(counts) - model.log_volumes * min(
        rules.TOWER_COLUMNS / max(model.n_columns, 1), 1
    )
    falls = np.where(covers(model), model.mean_distances() / 2, np.inf)
    beneath = np.logaddexp.reduce(heights[:, None] - falls, axis=0)
    surroundings = np.maximum(counts @ covers(model), 1e-3)
    towers = heights - beneath.clip(heights - 20) - rules.CORE * counts / surroundings
    rises: Floats = np.maximum(towers - rules.CLUMP / np.sqrt(counts), 0)
    return rises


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
