"""`GaussianMixture`: maximum likelihood for normal mixtures, without losing the small clusters."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, namespace
from mixtura.data.inputs import Reader, Training
from mixtura.data.seeds import Seed, as_random_state
from mixtura.data.uncertainty import ERRORS, Errors, require_errors
from mixtura.data.weights import read_weights
from mixtura.estimators.base import FromFit
from mixtura.estimators.cluster_base import ClusterEstimator
from mixtura.estimators.gaussian import inference
from mixtura.estimators.gaussian.arguments import (
    as_levels,
    as_numbers,
    column_positions,
    given_cells,
)
from mixtura.estimators.gaussian.assignment import ASSIGNABLE, Assignable, assign, changes
from mixtura.estimators.gaussian.fitted import GaussianFit, StandardErrors
from mixtura.estimators.gaussian.fitting import fit_gaussian, not_converged
from mixtura.estimators.gaussian.options import Options
from mixtura.estimators.gaussian.parameters import check_model, structure_named
from mixtura.estimators.rules import check_count
from mixtura.finite import distribution, passes
from mixtura.finite.model import Model
from mixtura.finite.optimize.information import StepAnalysis, analyse_steps
from mixtura.report.summary import Summary


class GaussianMixture(Options, ClusterEstimator[GaussianFit]):
    """A mixture of normal distributions, with the interface of scikit-learn's class.

    Everywhere, `X` has shape (n, d), and a NaN cell is missing at random. Answers for each row
    are lazy for Dask input, and stay on the device of a device array. `errors` are the rows'
    measurement errors: standard errors (n, d), covariances (n, d, d), or the names of a scan's
    columns. With them, the mixture is that of the true values.

    Parameters
    ----------
    n_components : A number, or "auto" to search for it, up to `max_components`.
    covariance_type : "full", "tied", "diag", "spherical", or one of mclust's 14, such as "VEV".
        "auto" blends each component's own covariance with a shared one, as far as the rows ask.
    step : "auto" for quasi-Newton steps, "optimal" for 2/(1 + τ), or ε in (0, 2); 1 is plain EM.
    tol : "auto" stops when under 0.01 of log-likelihood is left to gain in total. A number stops
        when a step gains less than that for each row.
    reg_covar : "auto" adds nothing. It only keeps a component from collapsing on tied values, by
        what those stand for, and lends a shape to one with too few rows; `flags_` tells of both.
        A number is added to every variance instead.
    max_iter : The most steps from one start.
    n_init : The number of starts; the best is kept.
    init_params : "auto" searches; or "kmeans", "k-means++", "random" or "random_from_data".
    weights_init, means_init, precisions_init, covariances_init : A start, used as given.
    fixed : Parameters held at their start: `{"means": [0], "covariances": True}`.
    weight_type : What `sample_weight` means: "frequency", "sampling", or "auto" to tell from it.
    random_state : Seeds subsamples, the random starts and `sample`.
    warm_start : Whether `fit` resumes from the last fit.
    verbose, verbose_interval : Whether to print progress, and every how many steps.

    Attributes
    ----------
    n_components_, weights_ (k,), means_ (k, d), covariances_, precisions_, precisions_cholesky_ :
        The model. After a search, components are ordered by weight.
    clusters_ : Each component's cluster. Components that climb to one mode share one.
    log_likelihood_ : The total over rows at these parameters.
    lower_bound_, lower_bounds_ : The mean log-likelihood before the last step, and before each.
    converged_, n_iter_, n_passes_ : Whether the final steps converged, their number, and how often
        the whole fit visited each row.
    n_rows_ : The total weight of the rows.
    flags_ : For each component None, or why it is not a plain maximum-likelihood fit.
    notes_ : Remarks on the whole fit.
    standard_errors_ : Those of the fitted rows if they cost next to nothing, otherwise None.

    Examples
    --------
    >>> X = [[0.1], [0.2], [0.4], [0.3], [9.0], [9.3], [9.1]]
    >>> GaussianMixture(2).fit(X).predict([[0.0], [10.0]])
    array([0, 1])
    """

    weights_ = Assignable("weights")
    means_ = Assignable("means")
    covariances_ = Assignable("covariances")
    precisions_ = Assignable("precisions")
    precisions_cholesky_ = Assignable("precisions_cholesky")
    n_components_ = FromFit[int]("n_components")
    clusters_ = FromFit[Ints]("clusters")
    flags_ = FromFit[list[str | None]]("flags")
    notes_ = FromFit[list[str]]("notes")
    standard_errors_ = FromFit[StandardErrors | None]("errors")
    log_likelihood_ = FromFit[float]("history.log_likelihood")
    lower_bound_ = FromFit[float]("history.lower_bound")
    lower_bounds_ = FromFit[list[float]]("history.lower_bounds")
    converged_ = FromFit[bool]("history.converged")
    n_iter_ = FromFit[int]("history.n_iter")
    n_passes_ = FromFit[int]("history.n_passes")
    n_rows_ = FromFit[float]("history.weighting.total_weight")

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Self:
        """Fit rows (n, d). `weight_type` says what `sample_weight` means; `y` is ignored."""
        warm = self._current() if self.warm_start and hasattr(self, "converged_") else None
        reader = warm.reader if warm else Reader(GaussianFit.kind)
        training = reader.training(X, sample_weight, {ERRORS: errors}, self.weight_type)
        fitted = fit_gaussian(self, training, warm)
        for note in fitted.notes:
            category = ConvergenceWarning if note == not_converged(self.max_iter) else UserWarning
            warnings.warn(note, category, stacklevel=2)
        return self._adopt(fitted)

    def fit_predict(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Ints:
        """`fit`, then `predict` the same rows."""
        # A subclass written for scikit-learn's class has a `fit` that takes no weights.
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        noise = {} if errors is None else {ERRORS: errors}
        self.fit(X, y, **weights, **noise)
        return self.predict(X, **noise)

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
        random_state: Seed = None,
    ) -> Self:
        """A model with weights (k,), means (k, d) and covariances shaped as `covariances_` is.

        For one column, the means and variances may be plain lists.
        """
        structure = structure_named(covariance_type)
        if np.ndim(means) < 2:
            means = np.reshape(means, (-1, 1))
            if np.size(covariances) == math.prod(shape := structure.public_shape(len(means), 1)):
                covariances = np.reshape(covariances, shape)
        model = check_model(weights, means, covariances, structure)
        mixture = cls(len(model), covariance_type=covariance_type, random_state=random_state)
        return mixture._adopt(GaussianFit.given(model, covariance_type))

    def predict(self, X: ArrayLike, *, errors: Errors = None) -> Ints:
        """Each row's likeliest component, shape (n,)."""
        return cast(Ints, self._for_each_row(passes.likeliest, X, errors))

    def predict_cluster(self, X: ArrayLike, *, errors: Errors = None) -> Ints:
        """The cluster of each row's likeliest component, shape (n,); see `clusters_`."""
        fitted = self._current()
        return cast(Ints, fitted.reader.for_each_row(fitted.groups, X, {ERRORS: errors}))

    def predict_proba(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """Each row's probability of belonging to each component, shape (n, k)."""
        return cast(Floats, self._for_each_row(passes.responsibilities, X, errors))

    def score_samples(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """Each row's log-density, shape (n,)."""
        return cast(Floats, self._for_each_row(passes.log_densities, X, errors))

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
        return passes.total_log_density(rows, fitted.model) / rows.total_weight

    def bic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, errors: Errors = None
    ) -> float:
        """−2 log L + p log n, with p the free parameters. Lower is better."""
        log_likelihood, n_rows = self._total_score(X, sample_weight, errors)
        return -2 * log_likelihood + self._current().n_parameters * math.log(n_rows)

    def aic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, errors: Errors = None
    ) -> float:
        """−2 log L + 2p. Lower is better."""
        log_likelihood, _ = self._total_score(X, sample_weight, errors)
        return -2 * log_likelihood + 2 * self._current().n_parameters

    def impute(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """A copy of `X` with each NaN replaced by its mean given the rest of its row."""
        return cast(Floats, self._for_each_row(passes.impute, X, errors))

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """New rows (n_samples, d), grouped by component, and their components."""
        model = self._current().model
        check_count("n_samples", n_samples)
        return distribution.draw(model, n_samples, as_random_state(self.random_state))

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The mixture of some columns, given by position or name, in that order."""
        fitted = self._current()
        chosen = column_positions(fitted.columns, columns)
        return self._derived(distribution.marginal(fitted.model, chosen), chosen)

    def conditional(self, given: Mapping[int | str, float]) -> Self:
        """The mixture of the other columns, where columns have values: `{"waiting": 80}`."""
        fitted = self._current()
        known, values = given_cells(fitted.columns, given)
        rest = np.setdiff1d(np.arange(fitted.columns.count), known)
        return self._derived(distribution.conditional(fitted.model, known, values), rest)

    def pdf(self, x: ArrayLike) -> Floats:
        """The density of rows (n, d), or of a list of values if the model has one column."""
        fitted = self._current()
        reader = Reader(fitted.kind, fitted.columns, vector=fitted.columns.count == 1)
        rows = [x] if np.isscalar(x) else x
        return cast(Floats, reader.for_each_row(partial(_densities, fitted.model), rows))

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x), for a model of one column."""
        return distribution.cdf(self._one_column("cdf"), as_numbers(x))[()]

    def quantile(self, q: ArrayLike) -> Floats:
        """The inverse of `cdf`, for levels from 0 to 1."""
        levels = as_levels(q)
        found = distribution.quantile(self._one_column("quantile"), levels.ravel())
        return found.reshape(levels.shape)[()]

    def step_analysis(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, errors: Errors = None
    ) -> StepAnalysis:
        """Peters and Walker's `tau`, `rho`, `optimal_step` and `rate(step)`, on the fitted rows."""
        rows = self._fitted_rows(X, sample_weight, errors).counted()
        information = inference.information(self._current(), rows)
        if not information.chart.size:
            raise ValueError("Every parameter is fixed, so there are no steps; free at least one.")
        return analyse_steps(information)

    def standard_errors(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, errors: Errors = None
    ) -> StandardErrors:
        """Of `weights_`, `means_` and `covariances_`, from the information in the fitted rows."""
        rows = self._fitted_rows(X, sample_weight, errors)
        return inference.standard_errors(self._current(), rows)

    def summary(
        self,
        X: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: Errors = None,
    ) -> Summary:
        """Clusters, components and flags, as text that a notebook shows as tables.

        Standard errors are shown if `fit` got them for free, or if it takes only seconds to get
        them from the fitted rows, given again as `X`.
        """
        fitted = self._current()
        if X is not None and fitted.errors is None:
            rows = self._fitted_rows(X, sample_weight, errors)
            fitted = inference.with_errors(fitted, rows, inference.CHEAP_WORK)
        return fitted.summary()

    def _current(self) -> GaussianFit:
        """The fitted value, made anew if the caller has changed a parameter since."""
        attributes = vars(self)
        if not attributes.keys().isdisjoint(ASSIGNABLE):
            old = attributes.get("_fitted")
            if changed := changes(attributes, old):
                new = assign(changed, old, self.covariance_type)
                stale = changes(attributes, new)
                kept = {name: value for name, value in attributes.items() if name not in stale}
                self.__dict__ = kept | {"_fitted": new}
        return super()._current()

    def _for_each_row(
        self,
        answer: Callable[[Model, Block | DeviceBlock], Floats | Ints],
        X: ArrayLike,
        errors: Errors,
    ) -> object:
        fitted = self._current()
        return fitted.reader.for_each_row(partial(answer, fitted.model), X, {ERRORS: errors})

    def _total_score(
        self, X: ArrayLike, sample_weight: ArrayLike | None, errors: Errors
    ) -> tuple[float, float]:
        """The log-likelihood and the number of observations, with sampling weights rescaled."""
        fitted = self._current()
        rows, _ = fitted.reader.checked(X, sample_weight, {ERRORS: errors})
        rows = read_weights(rows, self.weight_type).counted(rows)
        return passes.total_log_density(rows, fitted.model), rows.total_weight

    def _fitted_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, errors: Errors
    ) -> Training:
        fitted = self._current()
        require_errors(fitted.is_deconvolved, errors)
        return fitted.reader.training(X, sample_weight, {ERRORS: errors}, self.weight_type)

    def _one_column(self, method: str) -> Model:
        model = self._current().model
        if model.n_columns > 1:
            raise ValueError(
                f"{method} needs a model of one column, and this has {model.n_columns}; "
                "take a marginal first."
            )
        return model

    def _derived(self, model: Model, columns: Ints) -> Self:
        fitted = self._current()
        kind, structure = fitted.covariance_type, fitted.structure
        if structure.relaxed != structure:  # its constraints need not hold in a part of the columns
            kind = "diag" if structure.diagonal else "full"
        mixture = type(self)(len(model), covariance_type=kind, random_state=self.random_state)
        return mixture._adopt(GaussianFit.given(model, kind, fitted.columns.select(columns)))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self) or "means_" in vars(self)


def _densities(model: Model, rows: Block | DeviceBlock) -> Floats:
    return cast(Floats, namespace(rows.values).exp(passes.log_densities(model, rows)))
