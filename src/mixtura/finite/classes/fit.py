"""A mixture for each class, fitted to labelled and unlabelled rows together.

A row's label is one more categorical column, missing where the row has none. Its prior is so sparse
that no component holds two classes, so the ordinary search serves: it starts from one component a
class, and splits, merges and adds components as the evidence asks.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.data.block import Block, join
from mixtura.data.source import Source
from mixtura.data.views import changed
from mixtura.finite import passes
from mixtura.finite.classes.adoption import adopt, mean_distances
from mixtura.finite.classes.calibration import Calibration, calibrate
from mixtura.finite.clustering import (
    ClusterModel,
    Clusters,
    ClusterSettings,
    choose_coordinates,
    describe,
)
from mixtura.finite.components.categorical import LEVELS, Dirichlet
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.folds import as_copies, folds, validation_size
from mixtura.finite.search import budget
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.minorities import add_minorities

LABEL = "label"  # the extra that holds each row's class, counted from 0, or NaN
# Classes often differ along no principal axis, so columns are kept for as long as time allows.
MOST_COLUMNS = 512

_SPARSE = 1e-200  # the prior count of each class in a component
_NEVER = -1e4  # a log-probability that is as good as −∞, and spoils no sum
_STRAY = 0.05  # a share of a class's labels, and of those that a component would have by chance
_HELD_OUT_STEPS = 2
_EMPTY = 1e-6  # rows, which keep a weight positive


class Classes(NamedTuple):
    """The first clusters that were `found` are the classes, and any others are new."""

    found: Clusters
    calibration: Calibration
    recall: Floats  # (n_classes,): the share of its labelled rows that are right when held out


def fit_classes(
    source: Source, n_classes: int, settings: ClusterSettings, new_clusters: bool = True
) -> Classes:
    """Of checked rows with the extra `LABEL`, among which every class has a row."""
    with serial_blas():
        is_wide = source.n_columns > _most_columns(source)
        coordinates, observations, floor = choose_coordinates(source, settings, is_wide)
        labels = _Labels(coordinates.roles.prior(observations), n_classes)
        observations = changed(observations, labels.as_levels, observations.n_columns)
        rows = _sample(observations, budget.FIRST_SAMPLE, n_classes, settings.seed)
        bulk = fit_bulk(rows, settings.structure, floor, settings.df, labels.prior)
        seeds = bulk.partition(rows, rows.extras[LABEL] == np.arange(n_classes)[:, None])
        limit = max(settings.limit, n_classes)
        fit = _first_fit(rows, bulk, seeds)
        if rows.n_columns > rows.n_rows:
            fit = _with_new_clusters(rows, fit, limit, labels)
        else:
            fit = _explored(rows, fit, limit)
        if rows.n_rows < observations.n_rows:
            rows = _sample(observations, budget.LAST_SAMPLE, n_classes, settings.seed)
            fit = _explored(rows, fit, limit)
        if rows.n_rows < observations.n_rows:
            fit = refine(observations, add_minorities(observations, rows, fit, limit), budget.BRIEF)
        # A class whose rows weigh less than half of one is too light for the search to keep.
        lost = np.setdiff1d(np.arange(n_classes), labels.owners(fit))
        fit = fit.with_statistics(np.concatenate([fit.statistics, seeds[lost]]), learn=False)

        blind = labels.removed(fit)
        labelled = fit.statistics[:, -n_classes:].sum() / fit.counts.sum()
        clusters, background = adopt(
            blind, labels.hidden(rows), labels.owners(fit), labelled, new_clusters
        )
        model = ClusterModel(coordinates, blind.estimate(), clusters, background)
        recorded = as_copies(_sample(source, validation_size(source), n_classes, 0))
        held_out = _held_out(model, fit, labels, recorded)
        truth = recorded.extras[LABEL], recorded.counts(), n_classes
        calibration, recall = calibrate(held_out, priors(model), *truth)
        log_likelihood, sizes, means, variances = describe(source, model)
    found = Clusters(
        model, sizes, means, variances, log_likelihood, {}, fit.pooling, len(fit) >= limit
    )
    return Classes(found, calibration, recall)


def priors(model: ClusterModel) -> Floats:
    """Each cluster's share of the fitted rows, shape (n_clusters,)."""
    weights = np.bincount(model.clusters, model.components.weights * ~model.background)
    shares: Floats = weights / weights.sum()
    return shares


class _Exclusive(Dirichlet):
    """Under `_SPARSE` counts, a class that a component lacks would have a log-share of −10²⁰⁰."""

    def condition(self, counts: Floats) -> tuple[Floats, Floats]:
        evidence, log_shares = super().condition(counts)
        return evidence, np.maximum(log_shares, _NEVER)


@dataclass(frozen=True)
class _Labels:
    """The classes, as a last column of levels after those of any other `categories`."""

    categories: Dirichlet | None
    n_classes: int

    @property
    def prior(self) -> Dirichlet:
        others = self.categories or Dirichlet(np.empty(0), np.empty(0, np.intp))
        column = np.full(self.n_classes, others.columns.max(initial=-1) + 1)
        counts = np.full(self.n_classes, _SPARSE)
        return _Exclusive(np.r_[others.pseudo_counts, counts], np.r_[others.columns, column])

    def as_levels(self, rows: Block) -> Block:
        first = len(self.categories.columns) if self.categories else 0
        others = rows.extras.get(LEVELS, np.empty((rows.n_rows, 0)))
        own = first + np.nan_to_num(rows.extras[LABEL], nan=self.n_classes)
        levels = np.column_stack([np.where(others < first, others, first + self.n_classes), own])
        return Block(rows.values, rows.weights, rows.incomplete, {**rows.extras, LEVELS: levels})

    def hidden(self, rows: Block) -> Block:
        """The reverse of `as_levels`."""
        first = len(self.categories.columns) if self.categories else 0
        extras = {LEVELS: np.minimum(rows.extras[LEVELS][:, :-1], first)} if first else {}
        return Block(rows.values, rows.weights, rows.incomplete, extras)

    def removed(self, fit: Posterior) -> Posterior:
        """The same components, which no longer know of labels."""
        prior = replace(fit.prior, categories=self.categories)
        statistics = fit.statistics[:, : -self.n_classes].copy()
        return Posterior(prior, statistics, fit.shared, fit.components.df, learn=False)

    def owners(self, fit: Posterior) -> Ints:
        """Each component's class (k,), or −1 if it has no labelled rows but a stray one."""
        counts = fit.statistics[:, -self.n_classes :]
        owners, own = counts.argmax(axis=1), counts.max(axis=1)
        by_chance = fit.counts * counts.sum() / fit.counts.sum()
        is_stray = own <= _STRAY * np.minimum(counts.sum(axis=0)[owners], by_chance)
        is_largest = (own == counts.max(axis=0)[owners]) & (own > 0)
        return np.where(is_largest | ~(is_stray | (own < 0.5)), owners, -1)


def _most_columns(source: Source) -> float:
    """That are fitted as they are. In more columns than half the rows, an unlabelled row so shapes
    the first component that takes it that it never leaves, so then most rows need labels."""
    rows = source.sample(budget.FIRST_SAMPLE, 0)
    is_supervised = np.isnan(rows.extras[LABEL]) @ rows.counts() < rows.total_weight / 2
    return MOST_COLUMNS if is_supervised else min(MOST_COLUMNS, source.n_rows / 2)


def _sample(source: Source, size: int, n_classes: int, seed: int) -> Block:
    """About `size` rows, with enough of every class however few are labelled."""
    if source.n_rows <= 1.5 * size:
        return source.sample(source.n_rows, seed)
    rows = source.sample(size, seed)
    seen = np.count_nonzero(rows.extras[LABEL] == np.arange(n_classes)[:, None], axis=1)
    if not len(scarce := np.flatnonzero(seen < budget.WELL_SEEN)):
        return rows
    first = partial(_first_of_each, scarce)
    found = source.reduce(first, partial(_first_of_both, scarce), 10 * len(scarce))
    return join(rows[~np.isin(rows.extras[LABEL], scarce)], found)


def _first_of_each(classes: Ints, rows: Block) -> Block:
    found = [np.flatnonzero(rows.extras[LABEL] == c)[: budget.WELL_SEEN] for c in classes]
    return rows[np.concatenate(found)]


def _first_of_both(classes: Ints, first: Block, second: Block) -> Block:
    return _first_of_each(classes, join(first, second))


def _first_fit(rows: Block, bulk: Posterior, seeds: Floats) -> Posterior:
    """One component a class. Few labels say little of a shape, so that of all rows is tried too."""
    starts = [seeds.copy()]
    if np.isnan(rows.extras[LABEL]).any():
        shapes = slice(1 + bulk.prior.n_columns, bulk.prior.width)
        starts.append(seeds.copy())
        starts[1][:, shapes] = bulk.statistics[:, shapes] / 2
        starts[1][:, 0] = rows.total_weight / len(seeds)
    fits = (refine(rows, bulk.with_statistics(s), budget.REFIT, keep_all=True) for s in starts)
    return max(fits, key=lambda fit: fit.evidence)


def _explored(rows: Block, start: Posterior, limit: int) -> Posterior:
    search = Greedy(rows, start, limit)
    search.explore()
    return search.fit


def _with_new_clusters(rows: Block, fit: Posterior, limit: int, labels: _Labels) -> Posterior:
    """Add components for as long as each is one without labels.

    In more columns than rows, any cut of a class leaves the shared covariance one more direction in
    which no row varies. The evidence rewards that, and would cut every class into single rows.
    """
    while len(fit) < limit:
        larger = _explored(rows, fit, len(fit) + 1)
        if (labels.owners(larger) < 0).sum() <= (labels.owners(fit) < 0).sum():
            break
        fit = larger
    return fit


def _held_out(model: ClusterModel, fit: Posterior, labels: _Labels, rows: Block) -> Floats:
    """Each row's probabilities (n, n_clusters) once `fit` has been refined without that row."""
    coordinates, speaking = model.coordinates, ~model.background
    untied = coordinates.resolution.spread(coordinates.roles.separate(rows))
    probabilities, owners = np.empty((rows.n_rows, model.n_clusters)), labels.owners(fit)
    distances = mean_distances(model.components)
    for held, encoded in folds(rows, coordinates, rows.extras[LABEL]):
        rest, refit = labels.as_levels((encoded if coordinates.projection else untied)[~held]), fit
        for _ in range(_HELD_OUT_STEPS):  # `refine` would drop a component that loses its rows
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
    return probabilities
