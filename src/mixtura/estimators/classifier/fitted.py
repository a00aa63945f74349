"""The fitted value of a `MixtureClassifier`: a mixture whose first clusters are the classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, islice
from typing import ClassVar, NamedTuple

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.columns import Columns, Level
from mixtura.data.inputs import Reader
from mixtura.data.source import Source
from mixtura.data.views import changed
from mixtura.data.weights import read_weights
from mixtura.estimators import clusters
from mixtura.estimators.mixture import fitted as mixture
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.saving import Record
from mixtura.finite.classes.calibration import Calibration, Calibrations
from mixtura.finite.classes.fit import priors
from mixtura.finite.classes.shares import estimate_shares
from mixtura.finite.passes import work_per_row
from mixtura.report.class_summary import summarise_classes
from mixtura.report.summary import Summary, level_name

Labels = np.ndarray[tuple[int, ...], np.dtype[np.generic]]

_SAMPLE = 10_000  # rows


class Shares(NamedTuple):
    """The share of a scene's rows that has each of the `labels`, and its standard error."""

    labels: Labels
    shares: Floats
    standard_errors: Floats


@dataclass(frozen=True, eq=False)
class ClassifierFit:
    kind: ClassVar[str] = "MixtureClassifier"

    mixture: MixtureFit
    levels: tuple[Level, ...]  # the classes
    n_labelled: Floats  # (classes,)
    calibrations: Calibrations
    sizes: Floats  # (clusters,): the labelled rows that would have taught as much about each
    recall: Floats  # (classes,): the share of its labelled rows that are right when held out

    @property
    def columns(self) -> Columns:
        return self.mixture.columns

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.kind, self.columns)

    @cached_property
    def classes(self) -> Labels:
        return _as_array(self.levels)

    @cached_property
    def labels(self) -> Labels:
        """The classes, then "new 1", "new 2" and so on, or among numbers −1, −2 and so on."""
        are_numbers = not any(isinstance(level, str | bool) for level in self.levels)
        names = (-number if are_numbers else f"new {number}" for number in count(1))
        unused = (name for name in names if name not in self.levels)
        n_new = self.mixture.n_clusters - len(self.levels)
        return _as_array((*self.levels, *islice(unused, n_new)))

    @property
    def new_clusters(self) -> Labels:
        return self.labels[len(self.levels) :]

    @cached_property
    def names(self) -> list[str]:
        return [level_name(label) for label in self.labels.tolist()]

    @cached_property
    def pictured(self) -> MixtureFit:
        return replace(self.mixture, titles=tuple(self.names))

    @cached_property
    def priors(self) -> Floats:
        return priors(self.mixture.model)

    def probabilities(self, rows: Block) -> Floats:
        """Of each class and each new cluster."""
        guess = np.pad(self.n_labelled, (0, len(self.new_clusters))) / self.n_labelled.sum()
        return self.calibrations.mean.apply(self._uncalibrated(rows), self.priors, guess)

    def _uncalibrated(self, rows: Block) -> Floats:
        model = self.mixture.model
        parts = [model.probabilities(part) for part in model.slices(rows)]
        return np.concatenate([np.empty((0, model.n_clusters)), *parts])

    def class_probabilities(self, rows: Block) -> Floats:
        return self.probabilities(rows)[:, : len(self.levels)]

    def predict(self, rows: Block) -> Labels:
        labels: Labels = self.labels[self.probabilities(rows).argmax(axis=1)]
        return labels

    def answers(self, fitted: clusters.ClusterFit, rows: Block) -> clusters.Answers:
        """Those of the mixture, with each row's class in place of its cluster."""
        found, probabilities = clusters.answers(fitted, rows), self.probabilities(rows)
        groups = probabilities.argmax(axis=1)
        # Tempering can change a row's class, and so the component that it is said to come from.
        if len(moved := np.flatnonzero(groups != found.pop("cluster"))):
            found["component"][moved] = self.mixture.components_in(groups[moved], rows[moved])
        del found["probability"]
        labels = self.labels if self.labels.dtype.kind == "i" else np.array(self.names)
        return {"class": labels[groups], "probability": probabilities.max(axis=1), **found}

    def shares(self, rows: Source, weight_type: str) -> Shares:
        """Of checked rows."""
        counted = read_weights(rows, weight_type).counted(rows)
        _, likeliest, softer = self.calibrations
        shares, errors = self._shares(counted, likeliest)
        # The calibration is itself unsure, by as much as a softer one moves the shares of a sample.
        sample = counted.sample(_SAMPLE, 0)
        here, there = (self._shares(sample, one)[0] for one in (likeliest, softer))
        return Shares(self.labels, shares, np.maximum(errors, np.abs(there - here)))

    def _shares(self, rows: Source, calibration: Calibration) -> tuple[Floats, Floats]:
        likelihoods = changed(rows, partial(self._likelihoods, calibration), len(self.labels))
        return estimate_shares(likelihoods, self.sizes, work_per_row(self.mixture.model.components))

    def _likelihoods(self, calibration: Calibration, rows: Block) -> Block:
        probabilities = calibration.apply(self._uncalibrated(rows), self.priors, self.priors)
        return Block(probabilities / self.priors, rows.weights)

    def summary(self) -> Summary:
        fit, facts = self.mixture.clustering(), self.mixture.facts()
        parts = self.names, self.n_labelled, self.recall
        return summarise_classes(fit, self.columns.count, facts, *parts)

    def record(self) -> Mapping[str, object]:
        return {
            **self.mixture.record(),
            "classes": self.levels,
            "n_labelled": self.n_labelled,
            "calibrations": self.calibrations,
            "effective_sizes": self.sizes,
            "recall": self.recall,
        }


def restore(record: Record, names: tuple[str, ...] | None) -> ClassifierFit:
    """The reverse of `ClassifierFit.record`; ValueError if its entries do not fit together."""
    fitted = mixture.restore(record, names)
    levels: tuple[Level, ...] = record.items("classes", Level)
    pairs = record.floats("calibrations", (3, 2)).tolist()
    calibrations = Calibrations(*(Calibration(*pair) for pair in pairs))
    sizes, shape = record.floats("effective_sizes", (fitted.n_clusters,)), (len(levels),)
    if not 0 < len(levels) <= fitted.n_clusters == fitted.model.n_clusters:
        raise ValueError("its classes do not match its clusters")
    is_valid = all(one.temperature > 0 and 0 <= one.doubt < 1 for one in calibrations)
    if not (is_valid and (sizes > 0).all()):
        raise ValueError("its calibration of probabilities is not valid")
    n_labelled, recall = record.floats("n_labelled", shape), record.floats("recall", shape)
    return ClassifierFit(fitted, levels, n_labelled, calibrations, sizes, recall)


def _as_array(labels: tuple[Level, ...]) -> Labels:
    """NumPy would write numbers among text as text."""
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)
