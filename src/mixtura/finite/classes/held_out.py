"""What a classifier says of labelled rows while it does not know their labels."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite import passes
from mixtura.finite.classes.adoption import adopt
from mixtura.finite.classes.labels import LABEL, Labels
from mixtura.finite.classes.search import search_classes, with_every_class
from mixtura.finite.clustering import ClusterModel
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.folds import folds

_STEPS = 2
_SEARCHES = 5
_EMPTY = 1e-6  # rows, which keep a weight positive


class HeldOut(NamedTuple):
    probabilities: Floats  # (n, n_clusters)
    classes: Ints  # (n,)
    weights: Floats  # (n,)

    @classmethod
    def of(cls, probabilities: Floats, rows: Block) -> "HeldOut":
        tested = _can_be_tested(rows)
        classes = rows.extras[LABEL][tested].astype(np.intp)
        return cls(probabilities[tested], classes, rows.counts()[tested])


def by_refining(model: ClusterModel, fit: Posterior, labels: Labels, rows: Block) -> HeldOut:
    """Each of the recorded `rows` is judged once `fit` has been refined without it."""
    coordinates, speaking = model.coordinates, ~model.background
    untied = coordinates.resolution.spread(coordinates.roles.separate(rows))
    probabilities, owners = np.empty((rows.n_rows, model.n_clusters)), labels.owners(fit)
    distances = model.components.mean_distances()
    steps = _STEPS if rows.n_rows > fit.prior.n_columns else 1  # as in `search_classes`
    for held, encoded in folds(rows, coordinates, rows.extras[LABEL]):
        rest, refit = labels.as_levels((encoded if coordinates.projection else untied)[~held]), fit
        for _ in range(steps):  # `refine` would drop a component that loses its rows
            statistics = refit.observe(rest)[0]
            statistics[:, 0] += _EMPTY
            refit = refit.with_statistics(statistics)
        # A component that had its class from held-out labels alone must do without them.
        is_owned = labels.owners(refit) >= 0
        nearest = np.where(is_owned[:, None], distances, np.inf).argmin(axis=0)
        clusters = np.where(is_owned | (owners < 0), model.clusters, model.clusters[nearest])
        members = clusters[speaking, None] == np.arange(model.n_clusters)
        components = labels.removed(refit).estimate().only(speaking)
        probabilities[held] = passes.responsibilities(components, encoded[held]) @ members
    return HeldOut.of(probabilities, rows)


def by_searching(
    rows: Block, bulk: Posterior, labels: Labels, limit: int, n_clusters: int
) -> HeldOut:
    """Each row is judged after a whole search that saw it without its label.

    Among many unlabelled rows, a few labels decide where the search goes, and components form
    around single ones. Refining does not undo that, and would find nearly every label right.
    """
    tested, probabilities = _can_be_tested(rows), np.zeros((rows.n_rows, n_clusters))
    tested = tested[np.argsort(rows.extras[LABEL][tested], kind="stable")]
    blind = labels.hidden(rows)
    for fold in range(min(_SEARCHES, len(tested))):
        held, fewer = tested[fold::_SEARCHES], rows.extras[LABEL].copy()
        fewer[held] = np.nan
        extras = {**blind.extras, LABEL: fewer}
        rest = labels.as_levels(Block(rows.values, rows.weights, rows.incomplete, extras))
        fit = with_every_class(rest, bulk, labels, search_classes(rest, bulk, labels, limit))
        components, clusters, background = adopt(fit, labels, rest, new_clusters=False)
        members = clusters[~background, None] == np.arange(n_clusters)
        shares = passes.responsibilities(components.only(~background), blind[held])
        probabilities[held] = shares @ members
    return HeldOut.of(probabilities, rows)


def _can_be_tested(rows: Block) -> Ints:
    """Without its only row a class does not exist, which says nothing of the whole fit."""
    known = np.flatnonzero(~np.isnan(rows.extras[LABEL]))
    classes = rows.extras[LABEL][known].astype(np.intp)
    tested: Ints = known[np.bincount(classes)[classes] > 1]
    return tested
