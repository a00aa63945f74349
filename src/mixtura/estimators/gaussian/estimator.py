"""`GaussianMixture`: maximum likelihood for normal mixtures, without losing the small clusters."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, namespace
from mixtura.data.inputs import Columns, Reader, Training
from mixtura.data.seeds import Seed, as_random_state
from mixtura.data.uncertainty import ERRORS, Errors, require_errors
from mixtura.data.weights import read_weights
from mixtura.estimators import clusters
from mixtura.estimators.base import Estimator, FromFit
from mixtura.estimators.gaussian import inference
from mixtura.estimators.gaussian.assignment import ASSIGNABLE, Assignable, assign, changes
from mixtura.estimators.gaussian.fitted import GaussianFit, StandardErrors
from mixtura.estimators.gaussian.fitting import fit_gaussian, not_converged
from mixtura.estimators.gaussian.options import Options
from mixtura.estimators.gaussian.parameters import check_model, structure_named
from mixtura.estimators.rules import check_count
from mixtura.estimators.true_values import TrueValues
from mixtura.finite import distribution, passes
from mixtura.finite.model import Model
from mixtura.finite.optimize.information import StepAnalysis, analyse_steps
from mixtura.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan


class GaussianMixture(Options, Estimator[GaussianFit]):
    """A mixture of normal distributions, with the interface of scikit-learn's class.

    Everywhere, `X` has shape (n, d), and a NaN cell is missing at random. Answers for each row
    are lazy for Dask input, and stay on the device of a device array. `errors` are the rows'
    measurement errors: standard errors (n, d), covariances (n, d, d), or the names of a scan's
    columns. With them, the mixture is that of the true values.

    Parameters
    ----------
    n_components : A number, or "auto" to search for it, up to `max_components`.
    covariance_type : "full", "tied", "diag", "spherical", or one of mclust's 14, such as "VEV".
    step : "auto" for quasi-Newton steps, "optimal" for 2/(1 + τ), or ε in (0, 2); 1 is plain EM.
    tol : "auto" stops when under 0.01 of log-likelihood is left to gain in total. A number stops
        when a step gains less than that a row.
    reg_covar : "auto" floors variances at the data's rounding and lends shapes to components with
        too few rows. A number is added to every variance instead.
    max_iter : The most steps of a climb.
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
    lower_bound_, lower_bounds_ : The log-likelihood a row before the last step, and before each.
    converged_, n_iter_, n_passes_ : How the last climb ended, its steps, and the fit's passes.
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
        """Fit rows (n, d). A `sample_weight` of 3 equals three copies; `y` is ignored."""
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

    def outlier_pvalue(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """For each row, the share of ordinary new rows that would look at least as unusual.

        A row is unusual if it is far from every component, or near only to rare ones. The shares
        are calibrated on the fitted rows, each held out in its turn. The result has shape (n,).
        """
        fitted = self._current()
        found = fitted.reader.for_each_row(fitted.outliers.pvalue, X, {ERRORS: errors}, False)
        return cast(Floats, found)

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

    def posterior(self, X: ArrayLike, *, errors: Errors) -> TrueValues:
        """Each row's true values, given its `errors`: their `mean`, `sd` and `interval(level)`."""
        fitted = self._current()
        return TrueValues(fitted.true_values, fitted.reader, X, errors)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """New rows (n_samples, d), grouped by component, and their components."""
        model = self._current().model
        check_count("n_samples", n_samples)
        return distribution.draw(model, n_samples, as_random_state(self.random_state))

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The mixture of some columns, given by position or name, in that order."""
        fitted = self._current()
        named = [columns] if isinstance(columns, int | np.integer | str) else columns
        chosen = _positions(fitted.columns, named)
        return self._derived(distribution.marginal(fitted.model, chosen), chosen)

    def conditional(self, given: Mapping[int | str, float]) -> Self:
        """The mixture of the other columns, where columns have values: `{"waiting": 80}`."""
        if not isinstance(given, Mapping):
            raise ValueError("Give a dictionary from columns to their values, such as {0: 1.5}.")
        fitted, values = self._current(), np.array(list(given.values()), dtype=np.float64)
        known = _positions(fitted.columns, given)
        rest = np.setdiff1d(np.arange(fitted.columns.count), known)
        if not len(rest):
            raise ValueError("Every column is given a value; leave at least one column free.")
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError(f"The given values are {values}; give one finite number a column.")
        return self._derived(distribution.conditional(fitted.model, known, values), rest)

    def pdf(self, x: ArrayLike) -> Floats:
        """The density of rows (n, d), or of a list of values if the model has one column."""
        fitted = self._current()
        reader = Reader(fitted.kind, fitted.columns, vector=fitted.columns.count == 1)
        rows = [x] if np.isscalar(x) else x
        return cast(Floats, reader.for_each_row(partial(_densities, fitted.model), rows))

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x), for a model of one column."""
        return distribution.cdf(self._one_column("cdf"), _values(x))[()]

    def quantile(self, q: ArrayLike) -> Floats:
        """The inverse of `cdf`, for levels from 0 to 1."""
        levels = _values(q)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError("A quantile's level is a probability; give numbers from 0 to 1.")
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

    def plot(
        self, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None,
        *, kind: str | None = None, figure: "Figure | None" = None, errors: Errors = None,
    ) -> "Figure":  # fmt: skip
        """A Matplotlib figure of the model over the rows X: a "density", "pairs" of columns or a
        "heatmap", by default whichever suit. Pass `figure=plt.figure()` to use pyplot."""
        return clusters.plot(self._current(), X, sample_weight, kind, figure, errors)

    def label(
        self, X: "Scan | Floats", out: str | PathLike[str], *, errors: Errors = None
    ) -> list[str]:
        """Write a scan's or an array's rows to the table `out`, each followed by its component,
        cluster, that cluster's probability and its log-density. Returns notes on the writing."""
        return clusters.label(self._current(), X, out, errors)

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _positions(columns: Columns, chosen: Iterable[int | str]) -> Ints:
    d, names = columns.count, list(columns.names or ())
    positions = []
    for column in chosen:
        if isinstance(column, Integral) and -d <= int(column) < d:
            positions.append(int(column) % d)
        elif isinstance(column, str) and column in names:
            positions.append(names.index(column))
        else:
            choices = f" or one of {names}" * bool(names)
            raise ValueError(f"There is no column {column!r}; give 0 to {d - 1}{choices}.")
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"The columns are {list(chosen)}; name one or more, each once.")
    return np.array(positions)


def _densities(model: Model, rows: Block | DeviceBlock) -> Floats:
    return cast(Floats, namespace(rows.values).exp(passes.log_densities(model, rows)))


def _values(x: ArrayLike) -> Floats:
    """Numbers of any shape, with one column taken as a list."""
    values = np.asarray(x, dtype=np.float64)
    return values[:, 0] if values.shape[1:] == (1,) else values
