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
from mixtura.estimators.classifier.labels import MINUS_ONE
from mixtura.estimators.mixture import fitted as mixture
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.saving import Record
from mixtura.finite.classes.calibration import Calibration, Calibrations
from mixtura.finite.classes.fit import ClassModel, priors
from mixtura.finite.classes.labels import LABEL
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

    mixture: MixtureFit  # of a `ClassModel`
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

    def predict(self, rows: Block) -> Labels:
        labels: Labels = self.labels[self.mixture.model.labels(rows)]
        return labels

    def class_probabilities(self, rows: Block) -> Floats:
        return self.mixture.model.probabilities(rows)[:, : len(self.levels)]

    def answers(self, fitted: clusters.ClusterFit, rows: Block) -> clusters.Answers:
        """Those of the mixture, with each row's class in place of its cluster."""
        found = clusters.answers(fitted, rows)
        labels = self.labels if self.labels.dtype.kind == "i" else np.array(self.names)
        first = {"class": labels[found.pop("cluster")], "probability": found.pop("probability")}
        return first | found

    def accuracy(self, rows: Source, levels: tuple[Level, ...]) -> float:
        """Among the checked rows that have a label. Their extra `LABEL` indexes `levels`."""
        positions = {label: j for j, label in enumerate(self.labels.tolist())}
        classes = [
            np.nan if level in MINUS_ONE and level not in self.levels else positions.get(level, -1)
            for level in levels
        ]
        work = work_per_row(self.mixture.model.components)
        sums: Floats = rows.reduce(partial(self._hits, np.array([*classes, np.nan])), np.add, work)
        right, tested = sums
        if not tested:
            raise ValueError("No row has a label to score against; give the rows' true classes.")
        return float(right / tested)

    def _hits(self, classes: Floats, rows: Block) -> Floats:
        truth = classes[np.nan_to_num(rows.extras[LABEL], nan=-1).astype(np.intp)]
        is_right, counts = truth == self.mixture.model.labels(rows), rows.counts()
        return np.array([counts @ is_right, counts @ ~np.isnan(truth)])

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
        model = ClassModel.of(self.mixture.model, calibration, self.priors)
        likelihoods = changed(rows, partial(self._likelihoods, model), len(self.labels))
        return estimate_shares(likelihoods, self.sizes, work_per_row(model.components))

    def _likelihoods(self, model: ClassModel, rows: Block) -> Block:
        return Block(model.probabilities(rows) / self.priors, rows.weights)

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
    model = ClassModel.of(fitted.model, calibrations.mean, n_labelled)
    fitted = replace(fitted, found=replace(fitted.found, model=model))
    return ClassifierFit(fitted, levels, n_labelled, calibrations, sizes, recall)


def _as_array(labels: tuple[Level, ...]) -> Labels:
    """NumPy would write numbers among text as text."""
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)
