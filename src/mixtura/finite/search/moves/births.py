"""Births: new components for the rows that the model cannot explain, wherever in the data.

This is Wang and Witten's remedy: a few far rows are judged among themselves, not against the many.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.evidence.prior import cost_of_one_more
from mixtura.finite.passes import farthest_rows, impute, likeliest, log_densities
from mixtura.finite.search import budget


class Birth(NamedTuple):
    statistics: Floats  # shape (1, ·)
    gain: float  # in evidence


def apply_births(fit: Posterior, births: list[Birth]) -> Posterior:
    newborn = (birth.statistics for birth in births)
    return fit.with_statistics(np.concatenate([fit.statistics, *newborn]))


def find_strays(source: Source, fit: Posterior) -> Block:
    """The rows farther from their component than any normal row should be, the farthest first."""
    d = fit.prior.n_columns
    beyond = float(chdtri(d, min(1 / source.total_weight, 0.01))) if d else math.inf
    return farthest_rows(source, fit.components, beyond, budget.MOST_STRAYS)


def propose_births(fit: Posterior, strays: Block) -> list[Birth]:
    """A component for each group of strays, the best first; or one for them all, if they are the
    fringe of the bulk. A stray widens its neighbour, so the gains are understated."""
    if not strays.n_rows:
        return []
    model, total = fit.components, fit.counts.sum()
    nearest, before = likeliest(model, strays), log_densities(model, strays)
    values = impute(model, strays) if strays.incomplete else strays.values
    weights, cost = strays.counts(), cost_of_one_more(len(fit))

    def birth(members: Ints) -> Birth:
        count = weights[members].sum()
        # The neighbour, moved to the group, centres its moments.
        guide = fit.statistics[[nearest[members[0]]]]
        guide[0, 1 : 1 + model.n_columns] = weights[members] @ values[members] / count
        born = fit.with_statistics(guide, learn=False)
        statistics = born.partition(strays[members], np.ones((1, len(members))))
        for _ in range(2):  # the first fits the volume
            born = fit.with_statistics(statistics, learn=False)
        lost = weights[members] @ before[members] + count * math.log(total)
        return Birth(statistics, float(born.terms[0] - lost - cost))

    reach = 2 * chdtri(model.n_columns, 0.001)  # two rows differ with twice their covariance
    # A group is weighed only if it would pay with every row at the peak of its neighbour's shape.
    hopes = (model.factors[:, 0] - np.log(model.weights))[nearest] - before
    waiting, births, groups = np.arange(strays.n_rows), [], 0
    while len(waiting) and (groups := groups + 1) <= budget.MOST_GROUPS:
        apart = model.whiten(nearest[waiting[0]], values[waiting])
        apart -= apart[0]
        near = np.einsum("ij,ij->i", apart, apart) < reach
        members, waiting = waiting[near], waiting[~near]
        count = weights[members].sum()
        if weights[members] @ hopes[members] + count * math.log(count / total) > cost:
            births.append(birth(members))
    paying = [one.gain for one in births if one.gain > 0]
    if len(paying) > 2 and (fringe := birth(np.arange(strays.n_rows))).gain > sum(paying):
        return [fringe]
    return sorted(births, key=lambda one: -one.gain)
