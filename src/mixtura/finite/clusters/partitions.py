"""For more clusters than the rows show: cut up the large ones as k-means does.

The evidence lets spare components drift together, until some are the likeliest for no row.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.block import Block
from mixtura.finite.components.categorical import LEVELS
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.passes import likeliest
from mixtura.finite.search.moves.restarts import Restarts

_MOST_ROUNDS = 4


def partitions(rows: Block, labels: Ints, k: int, bulk: Posterior) -> Iterator[Posterior]:
    """Fits of k unrefined components, each inside one group of `labels` (n,).

    A chip of a group may still lose its rows to its neighbours. Then the rest are cut again.
    """
    if categories := bulk.prior.categories:  # left to the evidence, all shares could be the same
        prior = replace(bulk.prior, categories=categories.times(1))
        bulk = Posterior(prior, bulk.statistics.copy(), bulk.shared, bulk.components.df, False)
    for _ in range(_MOST_ROUNDS):
        fits = _cut(rows, labels, k, bulk)
        yield from fits
        if not fits:
            return
        labels = likeliest(fits[0].predictive(), rows)
        if len(np.unique(labels)) == k:
            return


def _cut(rows: Block, labels: Ints, k: int, bulk: Posterior) -> list[Posterior]:
    """The fits from several ways to cut the groups into k parts in all, the best first."""
    groups = [rows[labels == label] for label in np.unique(labels)]
    # Tied rows share a label, so each different row counts once.
    cells = (group.values if group.n_columns else group.extras[LEVELS] for group in groups)
    sizes = np.array([len(np.unique(own, axis=0)) for own in cells])
    parts = np.ones(len(groups), np.intp)
    for _ in range(k - len(groups)):
        parts[((sizes - 1) / parts).argmax()] += 1
    pairs = zip(groups, parts.tolist(), strict=True)
    cuts = [list(Restarts(group, bulk).propose(n)) for group, n in pairs]
    # Some groups have fewer different cuts than others.
    turns = range(max(map(len, cuts)))
    starts = (np.concatenate([own[turn % len(own)] for own in cuts]) for turn in turns)
    fits = (bulk.with_statistics(start).settled() for start in starts if len(start) == k)
    return sorted(fits, key=lambda fit: -fit.evidence)
