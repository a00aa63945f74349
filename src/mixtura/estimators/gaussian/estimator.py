"""`GaussianMixture`: maximum likelihood for normal mixtures, without losing the small clusters."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mixtura.arrays import Ints
from mixtura.data.source import Source
from mixtura.estimators.gaussian.density import GaussianDensity
from mixtura.estimators.gaussian.errors import StandardErrors, standard_errors
from mixtura.estimators.gaussian.options import make_settings
from mixtura.estimators.gaussian.presentation import GaussianPresentation
from mixtura.estimators.gaussian.record import restore, to_record
from mixtura.estimators.gaussian.starts import Given
from mixtura.estimators.gaussian_input import column_label, counted_rows, training_rows
from mixtura.finite import fit as fitting
from mixtura.finite.optimize.information import Information, StepAnalysis, analyse_steps
from mixtura.finite.problem import COVARIANCE, Problem

_BORROWED = "too few rows for a covariance of its own, so it borrows its shape"
_LONE = "a single row, which may be an outlier or a typo"
_SPIKE = "a spike: in some direction its rows are tied, so its variance there is the floor"

# Standard errors are cheap if they take this many multiply-adds: about 3 ms and 5 s.
_FREE_WORK, _CHEAP_WORK = 4e7, 5e10


class GaussianMixture(GaussianPresentation, GaussianDensity):
    """A mixture of normal distributions, with the interface of scikit-learn's class.

    Parameters
    ----------
    n_components : A number, or "auto" to search for it, up to `max_components`.
    covariance_type : "full", "tied", "diag" or "spherical".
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
    random_state : Seeds subsamples, the random starts and `sample`.
    warm_start : Whether `fit` resumes from the last fit.
    verbose, verbose_interval : Whether to print progress, and every how many steps.

    Attributes
    ----------
    n_components_, weights_ (k,), means_ (k, d), covariances_, precisions_, precisions_cholesky_ :
        The model. After a search, components are ordered by weight.
    log_likelihood_ : The total over rows at these parameters.
    lower_bound_, lower_bounds_ : The log-likelihood a row before the last step, and before each.
    converged_, n_iter_, n_passes_ : How the last climb ended, its steps, and the fit's passes.
    n_rows_ : The total weight of the rows.
    flags_ : For each component None, or why it is not a plain maximum-likelihood fit.
    notes_ : Remarks on the whole fit.
    standard_errors_ : Those of the fitted rows if they cost next to nothing, otherwise None.
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "full",
        step: float | str = "auto",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 10_000,
        max_components: int = 64,
        n_init: int = 1,
        init_params: str = "auto",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        covariances_init: ArrayLike | None = None,
        fixed: Mapping[str, Any] | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.step = step
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.max_components = max_components
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.covariances_init = covariances_init
        self.fixed = fixed
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit rows (n, d). A `sample_weight` of 3 equals three copies; `y` is ignored."""
        warm = None
        if self.warm_start is True and hasattr(self, "converged_"):
            last = self._model
            warm = Given(len(last), last.weights, last.means, last.covariances)
        rows = training_rows(self, X, sample_weight, reset=warm is None)
        counted, unit = counted_rows(rows)
        settings = make_settings(self, counted, warm)
        result = fitting.fit(counted, settings)

        self._adopt(result.model, settings.structure)
        if settings.fixed is not None:
            self._fixed = settings.fixed
        self.log_likelihood_, self.n_rows_ = float(result.log_likelihood * unit), rows.total_weight
        self.lower_bounds_ = [value / counted.total_weight for value in result.likelihoods]
        self.lower_bound_ = self.lower_bounds_[-1] if self.lower_bounds_ else -math.inf
        self.converged_, self.n_iter_ = result.converged, len(result.likelihoods)
        self.n_passes_ = math.ceil(result.passes)
        alone = result.model.weights * counted.total_weight < 1.5
        self.flags_ = [
            _BORROWED if borrowed else _SPIKE if floored else _LONE if lone else None
            for borrowed, floored, lone in zip(result.borrowed, result.floored, alone, strict=True)
        ]
        self.standard_errors_ = None
        if result.converged and not len(result.dependent):
            self.standard_errors_ = self._errors_within(_FREE_WORK, rows)
        self._remark(result)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Ints:
        """`fit`, then `predict` the same rows."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def step_analysis(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> StepAnalysis:
        """Peters and Walker's `tau`, `rho`, `optimal_step` and `rate(step)`, on the fitted rows."""
        information = self._information(self._fitted_rows(X, sample_weight))
        if not information.chart.size:
            raise ValueError("Every parameter is fixed, so there are no steps; free at least one.")
        return analyse_steps(information)

    def standard_errors(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> StandardErrors:
        """Of `weights_`, `means_` and `covariances_`, from the information in the fitted rows."""
        return self._errors(self._fitted_rows(X, sample_weight))

    def _cheap_standard_errors(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> StandardErrors | None:
        known = getattr(self, "standard_errors_", None)
        return known or self._errors_within(_CHEAP_WORK, self._fitted_rows(X, sample_weight))

    def _errors_within(self, budget: float, rows: Source) -> StandardErrors | None:
        size = self._n_parameters()
        work = 2 * size * Problem(rows, self._structure).work_per_pass(self._model) + 20 * size**3
        return self._errors(rows) if work < budget else None

    def _errors(self, rows: Source) -> StandardErrors:
        return standard_errors(self._information(rows), self._model, self._structure, self.flags_)

    def _fitted_rows(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Source:
        self._model  # noqa: B018 - refuses an unfitted mixture before it looks at X
        return training_rows(self, X, sample_weight, reset=False)

    def _information(self, rows: Source) -> Information:
        held = self._fixed.copy()
        flagged = np.array([flag is not None for flag in self.flags_])
        held[:, COVARIANCE] |= flagged.all() if self._structure.shared else flagged
        ridge = 0.0 if isinstance(self.reg_covar, str) else float(self.reg_covar)
        return Information(Problem(rows, self._structure, ridge=ridge), self._model, held)

    def _remark(self, result: fitting.Result) -> None:
        """Keep in `notes_`, and warn of, what the caller should know about the whole fit."""
        remarks: list[tuple[str, type[Warning]]] = []
        if len(result.dependent):
            names = ", ".join(column_label(self, column) for column in result.dependent)
            text = (
                f"These columns are constant or follow exactly from earlier ones: {names}. "
                "They add nothing to the fit; leave them out."
            )
            remarks.append((text, UserWarning))
        if result.at_limit:
            text = (
                f"The search stopped at its limit of {self.max_components} components; "
                "raise max_components to let it go on."
            )
            remarks.append((text, UserWarning))
        if not result.converged and self.max_iter:
            text = f"The fit did not converge in {self.max_iter} steps; raise max_iter."
            remarks.append((text, ConvergenceWarning))
        for text, category in remarks:
            self.notes_.append(text)
            warnings.warn(text, category, stacklevel=3)
        if self.verbose:
            print(f"{'Converged' if result.converged else 'Stopped'} after {self.n_iter_} steps.")

    def _to_record(self) -> dict[str, Any]:
        return to_record(self)

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "GaussianMixture":
        mixture: GaussianMixture = restore(cls, record)
        return mixture
