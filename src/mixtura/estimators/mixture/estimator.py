"""`Mixture`: the groups in a table, from whatever model it takes to find them."""

import warnings
from dataclasses import replace
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from mixtura.arrays import Floats, Ints, Objects
from mixtura.data.block import Block
from mixtura.data.inputs import Reader
from mixtura.data.opening import as_source
from mixtura.data.seeds import as_random_state
from mixtura.data.source import Answer
from mixtura.data.uncertainty import ERRORS, Errors, require_errors
from mixtura.estimators.base import FromFit
from mixtura.estimators.cluster_base import ClusterEstimator
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.fitting import fit_mixture
from mixtura.estimators.mixture.options import Options
from mixtura.estimators.mixture.stability import N_RESAMPLES, stability
from mixtura.estimators.rules import check_count
from mixtura.finite.passes import work_per_row
from mixtura.report.summary import Summary

_MOST_LABELS = 2**24  # of rows that are not in memory


class Mixture(Options, ClusterMixin, ClusterEstimator[MixtureFit]):
    """Find the clusters in a table, small ones included.

    A cluster is one or more components, each a Student t distribution in the measured columns
    with its own shares of the levels of any categorical ones. The number of components, their
    tails, how much their covariances share and each column's scale are chosen by the evidence.

    `X` has shape (n, d), or (n,) for one column. A frame may have categorical, text and boolean
    columns. A NaN cell is missing at random. `errors` are the rows' measurement errors: standard
    errors (n, d), covariances (n, d, d), or the names of a scan's columns. With them, the clusters
    are those of the true values, and their components are normal.

    Parameters
    ----------
    n_clusters : A number, or "auto" for as many as the rows show.
    covariance_type : "auto" (or "full") lets each component have its own covariance, as far as
        its rows support one. "tied", "diag" and "spherical" restrict it, as in `GaussianMixture`.
    tails : "auto" fits the degrees of freedom; or "normal", or a number above 2.
    min_cluster_size : Groups of fewer rows are no clusters, and their rows get the label −1.
    max_components : Where the search for components stops.
    weight_type : What `sample_weight` means: "frequency", "sampling", or "auto" to tell from it.
    random_state : Seeds the search, `stability` and `sample`. With None, fits are still repeatable.

    Attributes
    ----------
    n_clusters_ : The number of clusters. They are numbered from the largest.
    labels_ : Each fitted row's cluster. It is not saved, and is None for over 2²⁴ rows that are
        not in memory; use `predict` or `label` for those.
    cluster_centers_ : The mean of each cluster's rows, shape (n_clusters_, d).
    evidence_ : A dictionary from each number of clusters that was weighed to its log-evidence.
    n_components_, weights_ (k,), means_ (k, d), covariances_ (k, d, d) : The components, with the
        means and covariances of their rows in the columns' own units.
    clusters_ : Each component's cluster, shape (k,).
    df_ : The degrees of freedom of the tails, which are infinite for normal components.
    log_likelihood_, n_rows_ : The total over the fitted rows, and their total weight.
    notes_ : What the fit warned of.

    Examples
    --------
    >>> x = [1.0, 1.3, 0.8, 1.1, 0.9, 1.2, 1.05, 0.95, 9.0, 9.2, 8.9]
    >>> Mixture().fit(x).labels_
    array([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1])
    """

    labels_: Ints | None
    n_clusters_ = FromFit[int]("n_clusters")
    cluster_centers_ = FromFit[Floats]("centres")
    evidence_ = FromFit[dict[int, float]]("evidence")
    n_components_ = FromFit[int]("n_components")
    weights_ = FromFit[Floats]("weights")
    means_ = FromFit[Floats]("means")
    covariances_ = FromFit[Floats]("covariances")
    clusters_ = FromFit[Ints]("clusters")
    df_ = FromFit[float]("model.components.df")
    log_likelihood_ = FromFit[float]("log_likelihood")
    n_rows_ = FromFit[float]("weighting.total_weight")
    notes_ = FromFit[list[str]]("notes")

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Self:
        """Find the clusters. A `sample_weight` of 3 equals three copies; `y` is ignored."""
        reader = Reader(MixtureFit.kind, vector=True, categories=True)
        training = reader.training(X, sample_weight, {ERRORS: errors}, self.weight_type)
        fitted, labels = fit_mixture(self, training), None
        if training.n_given <= _MOST_LABELS or isinstance(training.rows, Block):
            rows, _ = fitted.reader.checked(X, None, {ERRORS: errors})
            work = work_per_row(fitted.model.components)
            labels = np.concatenate(list(rows.map(fitted.labels, work)))
        for note in fitted.notes:
            warnings.warn(note, stacklevel=2)
        return self._adopt(fitted, labels_=labels)

    def fit_predict(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Ints:
        """`fit`, then `predict` the same rows."""
        # A subclass may have a `fit` that takes only X and y.
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        noise = {} if errors is None else {ERRORS: errors}
        labels = self.fit(X, y, **weights, **noise).labels_
        # Other input, such as Dask's, gets its labels where its rows are.
        if labels is not None and as_source(X, levels=self._current().columns.levels) is None:
            return labels.copy()
        return self.predict(X, errors=errors)

    def predict(self, X: ArrayLike, *, errors: Errors = None) -> Ints:
        """Each row's likeliest cluster, shape (n,), or −1 if that group is too small."""
        return cast(Ints, self._for_each_row(self._current().labels, X, errors))

    def predict_proba(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """Each row's probability of each cluster, shape (n, n_clusters_).

        What a row lacks of 1 belongs to the groups that are under `min_cluster_size`.
        """
        return cast(Floats, self._for_each_row(self._current().probabilities, X, errors))

    def score_samples(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """Each row's log-density in the columns' own units, shape (n,)."""
        return cast(Floats, self._for_each_row(self._current().model.log_densities, X, errors))

    def score(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> float:
        """The mean log-density of a row."""
        fitted = self._current()
        rows, _ = fitted.reader.checked(X, sample_weight, {ERRORS: errors})
        work = work_per_row(fitted.model.components)
        return rows.reduce(fitted.total_log_density, float.__add__, work) / rows.total_weight

    def sample(self, n_samples: int = 1) -> tuple[Floats | Objects, Ints]:
        """New rows (n_samples, d) that could have been recorded, and their clusters.

        If the fit had categorical, text or boolean columns, the rows are an array of objects.
        """
        fitted = self._current()
        check_count("n_samples", n_samples)
        values, found = fitted.model.draw(n_samples, as_random_state(self.random_state))
        rows = values.astype(object) if fitted.columns.levels else values
        for column, levels in fitted.columns.levels.items():
            rows[:, column] = np.array(levels, dtype=object)[values[:, column].astype(np.intp)]
        return rows, fitted.as_labels(found)

    def stability(
        self,
        X: ArrayLike,
        sample_weight: ArrayLike | None = None,
        n_resamples: int = N_RESAMPLES,
        *,
        errors: Errors = None,
    ) -> Floats:
        """For each cluster, how often it returns when the fitted rows `X` are resampled.

        The search is run again on `n_resamples` random sets of 80% of the rows, and each time all
        rows are labelled. A cluster returns if a new one shares three quarters of the rows that
        are in either. The result has shape (n_clusters_,) and lies from 0 to 1.
        """
        fitted = self._current()
        check_count("n_resamples", n_resamples)
        weight_type = "sampling" if fitted.weighting.sampling else "frequency"
        require_errors(fitted.is_deconvolved, errors)
        training = fitted.reader.training(X, sample_weight, {ERRORS: errors}, weight_type)
        return stability(fitted, self, training, n_resamples)

    def summary(
        self,
        X: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Summary:
        """The clusters and the evidence for them, as text that a notebook shows as tables.

        Given the fitted rows again as `X`, it also shows each cluster's `stability`.
        """
        fitted = self._current()
        if X is not None:
            fitted = replace(fitted, stability=self.stability(X, sample_weight, errors=errors))
        return fitted.summary()

    def _for_each_row(self, answer: Answer, X: ArrayLike, errors: Errors) -> object:
        return self._current().reader.for_each_row(answer, X, {ERRORS: errors}, portable=False)
