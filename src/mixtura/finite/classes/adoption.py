"""Components without labelled rows: each is a part of a class, or of a new cluster."""

import numpy as np
from scipy.special import gammaincc

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.finite import passes
from mixtura.finite.classes.labels import LABEL, Labels
from mixtura.finite.clusters.hierarchy import Hierarchy
from mixtura.finite.components.mixed import Components
from mixtura.finite.evidence.posterior import Posterior

_BY_CHANCE = 0.01  # the probability of having no label, from which a group may have missed them
_SHUNNED = 0.002  # and below which it has not
_DEALT = 0.75  # a component with more of its rows labelled may just be where the labels were taken
_WITHIN, _APART = 2.0, 9.0  # squared distances of a mean from a class's component
_TRAIL = 0.5  # how much further a skewed class's own tail lies, for each column after the second
_REACH = 2.0  # times the usual squared distance between the pieces of one class
_FEWEST_PIECES = 3  # that show what is usual; two may be a class and a typo


def adopt(
    fit: Posterior, labels: Labels, rows: Block, new_clusters: bool
) -> tuple[Components, Ints, Bools]:
    """The components without the column of labels, each one's class or new cluster (k,), and which
    have no say in a row's class (k,).

    A component without labels joins the first class from which no clear valley parts it. If the
    classes come in pieces too, a group also joins one that is about as near, provided that it is
    small enough to lack labels by chance.
    """
    owners, labelled = labels.owners(fit), labels.share(fit)
    rates = labels.counts(fit).sum(axis=1) / fit.counts
    known = ~np.isnan(rows.extras[LABEL]) * rows.counts() * fit.counts.sum() / rows.total_weight
    fit, rows = labels.removed(fit), labels.hidden(rows)
    clusters, model = owners.copy(), fit.estimate()
    if (owners >= 0).all():
        return model, clusters, np.zeros(len(fit), np.bool_)
    hierarchy, distances = Hierarchy.of(fit, rows), model.mean_distances()
    n_joins = len(fit) - (hierarchy.n_clusters if new_clusters else 1)
    if new_clusters:
        beyond = distances - _TRAIL * max(model.n_columns - 2, 0)
        # The search can steer a component round the labels, so they are counted as if unknown.
        met = known @ passes.responsibilities(model, rows)
        distances[:, _shunned(fit.counts, met, rates, owners, beyond)] = np.inf
    clusters = _join_nearest(clusters, np.where(distances < _WITHIN, distances, np.inf))
    for groups in hierarchy.groups[: n_joins + 1]:
        clusters = _join_nearest(clusters, np.where(groups[:, None] == groups, distances, np.inf))

    groups = hierarchy.groups[n_joins]
    apart = (owners[:, None] == owners) & (owners >= 0) & (groups[:, None] != groups)
    if np.count_nonzero(apart.any(axis=0)) >= _FEWEST_PIECES:
        gaps = np.where(apart, distances, np.inf).min(axis=0)[apart.any(axis=0)]
        is_small = (1 - labelled) ** np.bincount(groups, fit.counts)[groups] > _BY_CHANCE
        # Like the gaps, from labelled components: all is near to a wide one that gathers strays.
        is_near = (distances < _REACH * np.median(gaps)) & is_small & (owners[:, None] >= 0)
        clusters = _join_nearest(clusters, np.where(is_near, distances, np.inf))
        clusters = _join_nearest(clusters, np.where(groups[:, None] == groups, distances, np.inf))

    new = clusters < 0
    found = np.unique(groups[new], return_inverse=True)[1]
    ranks = np.argsort(np.argsort(-np.bincount(found, fit.counts[new]), kind="stable"))
    clusters[new] = owners.max() + 1 + ranks[found]
    return model, clusters, hierarchy.background(model, clusters) & (owners < 0)


def _shunned(counts: Floats, met: Floats, rates: Floats, owners: Ints, distances: Floats) -> Bools:
    """Which components (k,) lie well apart from the nearest that has labels, and are far too large
    to have `met` so few labelled rows at its rate. They need no valley to be new."""
    distances = np.where(owners[:, None] >= 0, distances, np.inf)
    near = rates[distances.argmin(axis=0)]
    # One component's rate is noisy where labels are few, so that of all classes bounds it.
    rate = np.minimum(near, np.average(rates, weights=counts * (owners >= 0)))
    is_apart = (owners < 0) & (distances.min(axis=0) > _APART)
    chance = gammaincc(met + 1, rate * counts)  # Poisson's, of so few
    shunned: Bools = is_apart & (near < _DEALT) & (chance < _SHUNNED)
    return shunned


def _join_nearest(clusters: Ints, distances: Floats) -> Ints:
    """Each component of no class takes that of the nearest one at a finite distance."""
    distances = np.where(clusters[:, None] >= 0, distances, np.inf)
    joins = (clusters < 0) & (distances.min(axis=0) < np.inf)
    return np.where(joins, clusters[distances.argmin(axis=0)], clusters)
