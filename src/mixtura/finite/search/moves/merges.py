"""Merges: two neighbouring components as one."""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.evidence.prior import cost_of_one_more
from mixtura.finite.model import Model
from mixtura.finite.passes import responsibilities_by_component

_NEIGHBOURS = 2


class Merge(NamedTuple):
    pair: tuple[int, int]
    whole: Floats  # its statistics, shape (1, ·)
    gain: float  # in evidence, before any refit
    hope: float  # the gain if a refit wins back a good part of the entropy that is lost


def apply_merges(fit: Posterior, merges: list[Merge]) -> Posterior:
    rest = fit.without(*(c for merge in merges for c in merge.pair))
    return fit.with_statistics(np.concatenate([rest, *(merge.whole for merge in merges)]))


def propose_merges(fit: Posterior, rows: Block) -> list[Merge]:
    """Merges of each component with its nearest neighbours, the best first."""
    k = len(fit)
    if k < 2:
        return []
    first, second = neighbours(fit.components, _NEIGHBOURS)
    wholes = fit.with_statistics(_pooled(fit, first, second), learn=False)
    wholes = fit.with_statistics(wholes.statistics, learn=False)  # now with fitted volumes
    entropy = _overlaps(fit, rows, first, second) * fit.counts.sum() / rows.total_weight
    gains = wholes.terms - fit.terms[first] - fit.terms[second] - entropy
    gains = np.fmax(gains + cost_of_one_more(k - 1), -np.inf)  # which is what NaN becomes
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    found = pairs, wholes.statistics[:, None], gains.tolist(), (gains + entropy / 4).tolist()
    return sorted(map(Merge, *found), key=lambda merge: -merge.gain)


def disjoint(merges: list[Merge]) -> list[Merge]:
    """Those that share no component with an earlier one."""
    taken: set[int] = set()
    chosen = []
    for merge in merges:
        if taken.isdisjoint(merge.pair):
            chosen.append(merge)
            taken.update(merge.pair)
    return chosen


def neighbours(model: Model, count: int) -> tuple[Ints, Ints]:
    """The pairs of each component with the `count` whose means are nearest, as either sees it."""
    k, distances = len(model), model.mean_distances()
    distances, each = np.minimum(distances, distances.T), np.arange(k)
    if model.log_shares is not None:  # twice the root of a level's share has unit variance
        roots = 2 * np.exp(model.log_shares / 2)
        lengths = (roots**2).sum(axis=1)
        distances += lengths[:, None] + lengths - 2 * roots @ roots.T
    distances[each, each] = np.inf
    near = np.zeros((k, k), np.bool_)
    near[each[:, None], distances.argsort(axis=1)[:, : min(count, k - 1)]] = True
    first, second = ((near | near.T) & (each[:, None] < each)).nonzero()
    return first, second


def _overlaps(fit: Posterior, rows: Block, first: Ints, second: Ints) -> Floats:
    """The entropy of the rows' choice between the two components of each pair."""
    shares = responsibilities_by_component(fit.components, rows)
    weights, present, entropies = rows.counts(), shares > 1e-5, np.zeros(len(first))
    for i, (a, b) in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        if len(both := (present[a] & present[b]).nonzero()[0]):
            one, other = shares[a][both], shares[b][both]
            each = one * np.log1p(other / one) + other * np.log1p(one / other)
            entropies[i] = each @ weights[both]
    return entropies


def _pooled(fit: Posterior, first: Ints, second: Ints) -> Floats:
    """The statistics of each pair's rows together."""
    d, width = fit.prior.n_columns, fit.prior.width
    one, other = fit.statistics[first], fit.statistics[second]
    pooled = one + other
    share = one[:, :1] / np.maximum(pooled[:, :1], 1e-300)  # both may have lost all their rows
    pooled[:, 1:width] = share * one[:, 1:width] + (1 - share) * other[:, 1:width]
    apart = (one - other)[:, 1 : 1 + d]
    spread = apart**2 if fit.components.diagonal else apart[:, :, None] * apart[:, None, :]
    pooled[:, 1 + d : width] += share * (1 - share) * spread.reshape(len(pooled), -1)
    pooled[:, width] = math.nan
    return pooled
