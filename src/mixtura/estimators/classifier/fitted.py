"""The fitted value of a `MixtureClassifier`: a mixture whose first clusters are the classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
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
from mixtura.finite.classes.calibration import Calibration
from mixtura.finite.classes.fit import priors
from mixtura.finite.classes.shares import estimate_shares
from mixtura.finite.passes import work_per_row
from mixtura.report.class_summary import summarise_classes
from mixtura.report.summary import Summary, level_name

Labels = np.ndarray[tuple[int, ...], np.dtype[np.generic]]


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
    calibration: Calibration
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
    def priors(self) -> Floats:
        return priors(self.mixture.model)

    def probabilities(self, rows: Block) -> Floats:
        """Of each class and each new cluster."""
        model = self.mixture.model
        parts = [model.probabilities(part) for part in model.slices(rows)]
        found = np.concatenate([np.empty((0, model.n_clusters)), *parts])
        return self.calibration.apply(found, self.priors)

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
        likelihoods = changed(counted, self._likelihoods, len(self.labels))
        fitted = self.mixture.weighting
        sizes = np.maximum(self.priors * fitted.total_weight / fitted.unit, 1)
        work = work_per_row(self.mixture.model.components)
        return Shares(self.labels, *estimate_shares(likelihoods, sizes, work))

    def _likelihoods(self, rows: Block) -> Block:
        return Block(self.probabilities(rows) / self.priors, rows.weights)

    def summary(self) -> Summary:
        fit, facts = self.mixture.clustering(), self.mixture.facts()
        parts = self.names, self.n_labelled, self.recall
        return summarise_classes(fit, self.columns.count, facts, *parts)

    def record(self) -> Mapping[str, object]:
        return {
            **self.mixture.record(),
            "classes": self.levels,
            "n_labelled": self.n_labelled,
            **self.calibration._asdict(),
            "recall": self.recall,
        }


def restore(record: Record, names: tuple[str, ...] | None) -> ClassifierFit:
    """The reverse of `ClassifierFit.record`; ValueError if its entries do not fit together."""
    fitted = mixture.restore(record, names)
    levels: tuple[Level, ...] = record.items("classes", Level)
    calibration, shape = Calibration(*map(record.number, Calibration._fields)), (len(levels),)
    if not 0 < len(levels) <= fitted.n_clusters == fitted.model.n_clusters:
        raise ValueError("its classes do not match its clusters")
    if not (calibration.temperature > 0 and 0 <= calibration.doubt < 1):
        raise ValueError("its calibration of probabilities is not valid")
    n_labelled, recall = record.floats("n_labelled", shape), record.floats("recall", shape)
    return ClassifierFit(fitted, levels, n_labelled, calibration, recall)


def _as_array(labels: tuple[Level, ...]) -> Labels:
    """NumPy would write numbers among text as text."""
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)
