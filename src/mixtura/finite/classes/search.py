"""The search for the classes' components. It starts from one a class, and splits, merges and adds
components as the evidence asks."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.classes.labels import LABEL, Labels
from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.passes import squared_distances
from mixtura.finite.search import budget
from mixtura.finite.search.greedy import Greedy

_ANCHORING = 10  # labels a class; with fewer, a new component can take a whole class's rows
_FAR = 0.2  # the share of unlabelled rows from which a new cluster is started


def search_classes(rows: Block, bulk: Posterior, labels: Labels, limit: int) -> Posterior:
    """`bulk` is one component for all the `rows`, which have their labels as levels."""
    seeds = _seeds(rows, bulk, labels)
    if rows.n_columns <= rows.n_rows:
        return explored(rows, _first_fit(rows, bulk, seeds, budget.REFIT), limit)
    # Here a row hardly ever leaves its component, and every step costs the cube of the columns.
    fit = _first_fit(rows, bulk, seeds, budget.BRIEF)
    is_supervised = not np.isnan(rows.extras[LABEL]).any()
    return fit if is_supervised else _with_new_clusters(rows, fit, limit, labels)


def with_every_class(rows: Block, bulk: Posterior, labels: Labels, fit: Posterior) -> Posterior:
    """A class whose rows weigh less than half of one is too light for the search to keep."""
    lost = np.setdiff1d(np.arange(labels.n_classes), labels.owners(fit))
    seeds = _seeds(rows, bulk, labels)[lost] if len(lost) else fit.statistics[:0]
    return fit.with_statistics(np.concatenate([fit.statistics, seeds]), learn=False)


def _seeds(rows: Block, bulk: Posterior, labels: Labels) -> Floats:
    return bulk.partition(rows, rows.extras[LABEL] == np.arange(labels.n_classes)[:, None])


def _first_fit(rows: Block, bulk: Posterior, seeds: Floats, patience: Patience) -> Posterior:
    """One component a class. Few labels say little of a shape, so that of all rows is tried too.
    So is one more component for the unlabelled rows that the labelled ones explain least, before a
    class can stretch to cover them."""
    starts = [seeds.copy()]
    if (unlabelled := np.isnan(rows.extras[LABEL])).any():
        shapes = slice(1 + bulk.prior.n_columns, bulk.prior.width)
        starts.append(seeds.copy())
        starts[1][:, shapes] = bulk.statistics[:, shapes] / 2
        starts[1][:, 0] = rows.total_weight / len(seeds)
    if unlabelled.any() and np.count_nonzero(~unlabelled) >= _ANCHORING * len(seeds):
        distances = squared_distances(bulk.with_statistics(seeds.copy()).components, rows)
        far = unlabelled & (distances >= np.quantile(distances[unlabelled], 1 - _FAR))
        starts.append(np.concatenate([seeds, bulk.partition(rows, far[None])]))
    fits = (refine(rows, bulk.with_statistics(s), patience, keep_all=True) for s in starts)
    return max(fits, key=lambda fit: fit.evidence)


def explored(rows: Block, start: Posterior, limit: int) -> Posterior:
    search = Greedy(rows, start, limit)
    search.explore()
    return search.fit


def _with_new_clusters(rows: Block, fit: Posterior, limit: int, labels: Labels) -> Posterior:
    """Add components for as long as each is one without labels.

    In more columns than rows, any cut of a class leaves the shared covariance one more direction in
    which no row varies. The evidence rewards that, and would cut every class into single rows.
    """
    while len(fit) < limit:
        larger = explored(rows, fit, len(fit) + 1)
        if (labels.owners(larger) < 0).sum() <= (labels.owners(fit) < 0).sum():
            break
        fit = larger
    return fit
