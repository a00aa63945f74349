"""Births: new components for the rows that the model cannot explain, wherever in the data.

This is Wang and Witten's remedy: a few far rows are judged among themselves, not against the many.
"""

import math

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.evidence.prior import cost_of_one_more
from mixtura.finite.passes import farthest_rows, impute, likeliest, log_densities
from mixtura.finite.search import budget


def find_strays(source: Source, fit: Posterior) -> Block:
    """The rows farther from their component than any normal row should be, the farthest first."""
    d = fit.prior.n_columns
    beyond = float(chdtri(d, min(1 / source.total_weight, 0.01))) if d else math.inf
    return farthest_rows(source, fit.components, beyond, budget.MOST_STRAYS)


def propose_births(fit: Posterior, strays: Block) -> list[tuple[float, Floats]]:
    """For each group of strays, the evidence that it gains as a component, and its statistics.

    The best come first. A stray widens its neighbour, so the gains are understated.
    """
    if not strays.n_rows:
        return []
    model, k, total = fit.components, len(fit), fit.counts.sum()
    nearest, before = likeliest(model, strays), log_densities(model, strays)
    values = impute(model, strays) if strays.incomplete else strays.values
    reach = 2 * chdtri(model.n_columns, 0.001)  # two rows differ with twice their covariance
    waiting, weights = np.arange(strays.n_rows), strays.counts()
    births: list[tuple[float, Floats]] = []
    while len(waiting) and len(births) < budget.MOST_GROUPS:
        apart = model.whiten(nearest[waiting[0]], values[waiting])
        apart -= apart[0]
        near = np.einsum("ij,ij->i", apart, apart) < reach
        members, waiting = waiting[near], waiting[~near]
        count = weights[members].sum()
        # The neighbour, moved to the group, centres its moments.
        guide = fit.statistics[[nearest[members[0]]]]
        guide[0, 1 : 1 + model.n_columns] = weights[members] @ values[members] / count
        parent = fit.with_statistics(guide, learn=False)
        born = parent.partition(strays[members], np.ones((1, len(members))))
        born = fit.with_statistics(born, learn=False).statistics
        gain = fit.with_statistics(born, learn=False).terms[0] - weights[members] @ before[members]
        gain -= cost_of_one_more(k, total) + count * math.log(total)
        births.append((float(gain), born))
    return sorted(births, key=lambda birth: -birth[0])
