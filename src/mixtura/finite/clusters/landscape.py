"""The density as a landscape: the height of each component, and the ridges between neighbours.

A ridge shows a border in two ways. It may fall to a *pass* below both its ends. Or it may *sag*
below the straight line between them, as it does where a small class sits on a large one's flank.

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
from mixtura.finite.clusters.row_check import RowCheck
from mixtura.finite.components.student import MOST_DF
from mixtura.finite.model import Model
from mixtura.finite.search.moves.merges import neighbours

_NEIGHBOURS = 8
# Points on a ridge: shares of the way to its bend, but within so many deviations of a mean.
_SHARES = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.85, 1])
_DEVIATIONS = np.array([0, 1, 2, 3, 4, 5.5, np.inf])
_CHECKED = 3.0  # the depth from which a dip needs no check against the rows


class Landscape(NamedTuple):
    """Logarithms of heights."""

    peaks: Floats  # (k,): at each component's mean
    passes: Floats  # (k, k): the lowest on the ridge between two means; −∞ if not neighbours
    sags: Floats  # (k, k): beyond what one skewed population has; ∞ if not neighbours
    towers: Floats  # (k,): how far a small, tight component rises above those that it stands on


def survey(model: Model, counts: Floats, widths: Floats, rows: Block) -> Landscape:
    """For components with these `counts` (k,), each of whose covariances is multiplied by its
    entry of `widths` (k,). `rows` are a sample of those that they were fitted to."""
    k, d = model.means.shape
    if k == 1:
        return Landscape(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1))
    hills = _hills(model, counts, widths)
    first, second = neighbours(hills, _NEIGHBOURS)
    ridges, directions = _ridges(hills, first, second)
    heights = np.log(counts) - (model.log_volumes + d / 2 * np.log(widths)) * 2 / max(d, 2)
    profiles = _profiles(hills, heights, min(model.df, MOST_DF), min(d, 2), ridges)
    peaks, starts, ends = np.empty(k), profiles[:, 0], profiles[:, -1]
    peaks[first], peaks[second] = starts, ends
    way = np.einsum("mpj,mj->mp", ridges - ridges[:, :1], directions)
    chords = starts[:, None] + (ends - starts)[:, None] * way / way[:, -1:].clip(1e-12)
    check, pairs = RowCheck(model, rows), np.column_stack([first, second])

    def deepest(dips: Floats, trust: float) -> Floats:
        """Of each ridge's `dips` (m, ·), less the part that the rows do not show."""
        depths, places = dips.max(axis=1), dips.argmax(axis=1)
        i = np.flatnonzero((depths > 0) & (depths < _CHECKED) & directions[:, :d].any(axis=1))
        excess = check.excess(pairs[i], directions[i, :d], ridges[i, places[i], :d])
        depths[i] -= trust * excess
        return np.asarray(depths)

    lower = np.minimum(starts, ends)
    trust = rules.TRUST + rules.TRUST_IN_A_PLANE * 2 / max(d, 2)
    passes, sags = np.full((k, k), -np.inf), np.full((k, k), np.inf)
    valleys = deepest(lower[:, None] - profiles, trust)
    passes[first, second] = passes[second, first] = lower - valleys
    sags[first, second] = sags[second, first] = (
        deepest(chords - profiles, rules.TRUST_AGAINST_SAGS * trust) - rules.SAG
    )
    return Landscape(peaks, passes, sags, _towers(model, counts))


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


def covers(model: Model) -> Bools:
    """[a, b]: is the mean of component b an ordinary row of another component a? Shape (k, k)."""
    d = model.n_columns
    return (model.mean_distances() < d + 2 * math.sqrt(2 * d)) & ~np.eye(len(model), dtype=np.bool_)


def _towers(model: Model, counts: Floats) -> Floats:
    heights = np.log(counts) - model.log_volumes * min(
        rules.TOWER_COLUMNS / max(model.n_columns, 1), 1
    )
    covering = covers(model)
    falls = np.where(covering, model.mean_distances() / 2, np.inf)
    beneath = np.logaddexp.reduce(heights[:, None] - falls, axis=0)
    surroundings = np.maximum(counts @ covering, 1e-3)
    towers = heights - beneath.clip(heights - 20) - rules.CORE * counts / surroundings
    rises: Floats = np.maximum(towers - rules.CLUMP / np.sqrt(counts), 0)
    return rises


def _hills(model: Model, counts: Floats, widths: Floats) -> Model:
    """The components as normals. The root of a level's share has a constant variance, so categories
    become further columns."""
    shapes = model.dense_covariances() * widths[:, None, None]
    if model.log_shares is None:
        return Model.of(counts, model.means, shapes)
    roots = rules.LEVELS_APART / math.sqrt(2) * np.exp(model.log_shares / 2)
    if roots.shape[1] > len(roots):  # k points span no more than k dimensions
        roots = np.linalg.qr(roots.T).R.T
    d, means = model.n_columns, np.column_stack([model.means, roots])
    joint = np.tile(np.eye(means.shape[1]), (len(model), 1, 1))
    joint[:, :d, :d] = shapes
    return Model.of(counts, means, joint)
