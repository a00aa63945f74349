"""A mixture for each class, fitted to labelled and unlabelled rows together."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.data.block import Block, join
from mixtura.data.source import Source
from mixtura.data.views import changed
from mixtura.finite.classes import held_out
from mixtura.finite.classes.adoption import adopt
from mixtura.finite.classes.calibration import Calibration, Calibrations, calibrate
from mixtura.finite.classes.labels import LABEL, Labels
from mixtura.finite.classes.search import explored, search_classes, with_every_class
from mixtura.finite.classes.shares import effective_sizes
from mixtura.finite.clustering import (
    ClusterModel,
    Clusters,
    ClusterSettings,
    choose_coordinates,
    describe,
)
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.evidence.posterior import refine
from mixtura.finite.folds import as_copies, validation_size
from mixtura.finite.search import budget
from mixtura.finite.search.minorities import add_minorities

# Classes often differ along no principal axis, so columns are kept for as long as time allows.
MOST_COLUMNS = 512
_MANY_LABELS = 50  # for each component, from which no single one can steer the search


@dataclass(frozen=True)
class ClassModel(ClusterModel):
    """Its probabilities are calibrated, and so are the labels, counts and pictures made of them."""

    calibration: Calibration
    guess: Floats  # (n_clusters,): what could be said of a row without the model

    @classmethod
    def of(cls, model: ClusterModel, calibration: Calibration, labelled: Floats) -> "ClassModel":
        """`labelled` (n_classes,) counts each class's labels."""
        guess = np.pad(labelled, (0, model.n_clusters - len(labelled))) / labelled.sum()
        parts = model.coordinates, model.components, model.clusters, model.background
        return cls(*parts, calibration, guess)

    def probabilities(self, rows: Block) -> Floats:
        plain = super().probabilities
        parts = [np.empty((0, self.n_clusters)), *map(plain, self.slices(rows))]
        return self.calibration.apply(np.concatenate(parts), priors(self), self.guess)

    def labels(self, rows: Block) -> Ints:
        labels: Ints = self.probabilities(rows).argmax(axis=1)
        return labels


class Classes(NamedTuple):
    """The first clusters that were `found` are the classes, and any others are new."""

    found: Clusters
    calibrations: Calibrations
    sizes: Floats  # (n_clusters,): the labelled rows that would have taught as much about each
    recall: Floats  # (n_classes,): the share of its labelled rows that are right when held out


def fit_classes(
    source: Source, n_classes: int, settings: ClusterSettings, new_clusters: bool = True
) -> Classes:
    """Of checked rows with the extra `LABEL`, among which every class has a row."""
    with serial_blas():
        seen = source.sample(budget.FIRST_SAMPLE, 0)
        rate = float(np.average(~np.isnan(seen.extras[LABEL]), weights=seen.counts()))
        rate = max(rate, 1 / seen.n_rows)  # a sample may miss every label
        # In more columns than half the rows, an unlabelled row so shapes the first component that
        # takes it that it never leaves, so then most rows need labels.
        is_wide = source.n_columns > min(MOST_COLUMNS, np.inf if rate > 0.5 else source.n_rows / 2)
        coordinates, observations, floor = choose_coordinates(source, settings, is_wide)
        labels = Labels(coordinates.roles.prior(observations), n_classes, rate)
        observations = changed(observations, labels.as_levels, observations.n_columns)
        rows = first = _sample(observations, budget.FIRST_SAMPLE, n_classes, settings.seed)
        bulk = fit_bulk(rows, settings.structure, floor, settings.df, labels.prior)
        limit = max(settings.limit, n_classes)
        fit = search_classes(rows, bulk, labels, limit)
        if rows.n_rows < observations.n_rows:
            rows = _sample(observations, budget.LAST_SAMPLE, n_classes, settings.seed)
            fit = explored(rows, fit, limit)
        if rows.n_rows < observations.n_rows:
            fit = refine(observations, add_minorities(observations, rows, fit, limit), budget.BRIEF)
        fit = with_every_class(first, bulk, labels, fit)
        model = ClusterModel(coordinates, *adopt(fit, labels, rows, new_clusters))

        if labels.share(fit) < min(0.5, _MANY_LABELS * len(fit) / fit.counts.sum()):
            held = held_out.by_searching(first, bulk, labels, limit, model.n_clusters)
        else:
            recorded = as_copies(_sample(source, validation_size(source), n_classes, 0))
            held = held_out.by_refining(model, fit, labels, recorded)
        calibrations, recall = calibrate(held, priors(model), n_classes)
        shares = priors(model)
        labelled = np.bincount(model.clusters, labels.counts(fit).sum(axis=1)).astype(np.float64)
        probabilities = calibrations.likeliest.apply(model.probabilities(seen), shares, shares)
        worth = effective_sizes(probabilities, seen, shares * fit.counts.sum(), labelled)
        log_likelihood, sizes, means, variances = describe(source, model)
    found = Clusters(
        model, sizes, means, variances, log_likelihood, {}, fit.pooling, len(fit) >= limit
    )
    return Classes(found, calibrations, worth, recall)


def priors(model: ClusterModel) -> Floats:
    """Each cluster's share of the fitted rows, shape (n_clusters,)."""
    weights = np.bincount(model.clusters, model.components.weights * ~model.background)
    shares: Floats = weights / weights.sum()
    return shares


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
