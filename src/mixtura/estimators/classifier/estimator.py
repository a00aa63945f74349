"""`MixtureClassifier`: a mixture for each class, from labelled and unlabelled rows together."""

import warnings
from os import PathLike
from typing import TYPE_CHECKING, Self, cast

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from mixtura.arrays import Floats
from mixtura.data.columns import Level, Levels
from mixtura.data.inputs import Extras, Reader
from mixtura.data.source import Answer, ExternalSource
from mixtura.estimators import clusters
from mixtura.estimators.base import Estimator, FromFit
from mixtura.estimators.classifier.fitted import ClassifierFit, Labels, Shares
from mixtura.estimators.classifier.fitting import Options, fit_classifier
from mixtura.estimators.classifier.labels import coded
from mixtura.finite.classes.labels import LABEL
from mixtura.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan


class MixtureClassifier(Options, ClassifierMixin, Estimator[ClassifierFit]):
    """Classify rows by a mixture for each class, which unlabelled rows help to fit.

    The components are those of `Mixture`, and `X` is as there: it may have NaN cells, and in a
    frame categorical, text and boolean columns.

    Parameters
    ----------
    new_clusters : Whether unlabelled rows that fit no class become new clusters. If not, each
        such group joins the nearest class.
    covariance_type, tails, max_components, weight_type, random_state : As in `Mixture`.

    Attributes
    ----------
    classes_ : The labels of the classes, sorted.
    new_clusters_ : The labels of any new clusters, the largest first: "new 1", "new 2" and so on,
        or −1, −2 and so on if the classes are numbers.
    priors_ : The share of the fitted rows in each class, and then in each new cluster.
    recall_ : The share of each class's labelled rows that are right while they are held out.
    n_components_ : The number of components in all.
    notes_ : What the fit warned of.

    Examples
    --------
    >>> X = [[1.0], [1.3], [0.8], [1.1], [0.9], [9.0], [9.2], [8.9], [9.1], [8.7]]
    >>> y = [0, 0, -1, -1, -1, 1, 1, -1, -1, -1]
    >>> MixtureClassifier().fit(X, y).predict([[1.2], [8.8]])
    array([0, 1])
    """

    classes_ = FromFit[Labels]("classes")
    new_clusters_ = FromFit[Labels]("new_clusters")
    priors_ = FromFit[Floats]("priors")
    n_components_ = FromFit[int]("mixture.n_components")
    recall_ = FromFit[Floats]("recall")
    notes_ = FromFit[list[str]]("mixture.notes")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit all rows. `y` is −1, NaN, None or "" where a row has no label, except that −1 is a
        class if the only other label is 1, if one is lower, or if the others are 0 and 1 and its
        rows lie beyond theirs. For a scan, `y` names a column."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None; give labels.")
        reader = Reader(ClassifierFit.kind, categories=True)
        rows, extras, levels = _with_labels(X, y, None)
        training = reader.training(rows, sample_weight, extras, self.weight_type)
        fitted = fit_classifier(self, training, levels)
        for note in fitted.mixture.notes:
            warnings.warn(note, stacklevel=2)
        return self._adopt(fitted)

    def predict(self, X: ArrayLike) -> Labels:
        """Each row's likeliest class or new cluster, shape (n,)."""
        return cast(Labels, self._for_each_row(self._current().predict, X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of each of the `classes_`, shape (n, classes).

        What a row lacks of 1 belongs to the new clusters.
        """
        return cast(Floats, self._for_each_row(self._current().class_probabilities, X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the labelled rows that are given their class. `y` is as for `fit`, and
        −1 is no label unless it was a class there."""
        fitted = self._current()
        rows, extras, levels = _with_labels(X, y, fitted.columns.levels)
        return fitted.accuracy(fitted.reader.checked(rows, sample_weight, extras)[0], levels)

    def class_shares(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Shares:
        """How much of a new scene `X` belongs to each class and new cluster.

        The classes must look as they did in the fit, but may be as rare or common as they like.
        The result has `labels`, `shares` and `standard_errors`.
        """
        fitted = self._current()
        return fitted.shares(fitted.reader.checked(X, sample_weight)[0], self.weight_type)

    def outlier_pvalue(self, X: ArrayLike) -> Floats:
        """For each row, the share of ordinary new rows that would look at least as unusual."""
        return cast(Floats, self._for_each_row(self._current().mixture.outlier_pvalue, X))

    def summary(self) -> Summary:
        """The classes and any new clusters, as text that a notebook shows as tables."""
        return self._current().summary()

    def plot(
        self, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None,
        *, kind: str | None = None, figure: "Figure | None" = None,
    ) -> "Figure":  # fmt: skip
        """As `Mixture.plot`, with the classes under their names."""
        return clusters.plot(self._current().pictured, X, sample_weight, kind, figure)

    def label(self, X: "Scan | Floats", out: str | PathLike[str]) -> list[str]:
        """Write a scan's or an array's rows to the table `out`, each followed by its class and
        other results. Returns notes on the writing."""
        fitted = self._current()
        return clusters.label(fitted.mixture, X, out, answer=fitted.answers)

    def _for_each_row(self, answer: Answer, X: ArrayLike) -> object:
        return self._current().reader.for_each_row(answer, X, portable=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _with_labels(
    X: object, y: ArrayLike, categories: Levels | None
) -> tuple[object, Extras, tuple[Level, ...]]:
    """The rows, their extras, and the levels among which the extra `LABEL` holds positions."""
    if not isinstance(X, ExternalSource):
        codes, levels = coded(y)
        return X, {LABEL: codes}, levels
    if not isinstance(y, str):
        raise ValueError(
            "The labels of a scan must be one of its columns; give that column's name as y."
        )
    scan = cast("Scan", X.with_roles(**{LABEL: y})).with_levels(categories)
    return scan, None, scan.role_levels(LABEL)[0]
