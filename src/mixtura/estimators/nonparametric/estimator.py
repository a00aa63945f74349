"""`NonparametricMixture`: the distribution of a parameter that differs from row to row."""

import warnings
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Floats, Ints
from mixtura.data.deferred import Deferred
from mixtura.data.source import Source
from mixtura.estimators.nonparametric import input as check
from mixtura.estimators.nonparametric import sources
from mixtura.estimators.nonparametric.arguments import Known, MixingArguments, by_role
from mixtura.estimators.nonparametric.options import check_switch, make_family, make_settings
from mixtura.estimators.nonparametric.presentation import MixingPresentation
from mixtura.estimators.nonparametric.record import restore, to_record
from mixtura.families import Family
from mixtura.mixing.diagnostics import Finding, dependence, model_findings, shortfall
from mixtura.mixing.likelihood import marginal
from mixtura.mixing.methods import estimate
from mixtura.mixing.npmle.certificate import log_likelihood
from mixtura.mixing.posterior.answers import Posterior
from mixtura.mixing.posterior.smoothing import Prior, smooth_prior


class NonparametricMixture(MixingPresentation, MixingArguments, DensityMixin, BaseEstimator):
    """Estimate G in f_G(x) = ∫ f(x; θ) dG(θ), where the family f is known and G is arbitrary.

    Parameters
    ----------
    family : "normal", "poisson", "binomial", "noncentral-chi2", "exponential", "gamma", "t",
        "normal-scale", or a `mixtura.families.Family`.
    method : "npmle", "measure", "measure-normalized", "choi-bulgren", "cramer-von-mises",
        "deely-kruse" or "blum-susarla".
    scale : The noise of every row (normal and t), unless `fit` is given one. Otherwise 1.
    df, shape : The constant of the t and non-central χ² families, and of the gamma family.
    null : The θ that means no effect. It gets an atom, and posteriors get error rates.
    support : The only values of θ that may get weight.
    split : Whether the distance methods fit distant groups of rows separately.
    weighted : Whether the measure methods divide each interval by its noise.
    norm : "squares", or "sup" for the largest error, in the measure methods.
    tol, max_iter : The NPMLE's optimality gap, by default max(0.001, 1e-8 · n), and its rounds.
    random_state : Seeds `sample`. Fitting uses no random numbers.

    Attributes
    ----------
    support_, weights_ : The sorted atoms of G and their positive weights, shape (m,).
    log_likelihood_ : The total over rows, every constant included.
    optimality_gap_ : No G (on `support`, if given) has a log-likelihood higher by more. With
        `null`, this is the likelihood that includes the pseudo-counts of the null atom.
    converged_, n_iter_ : Whether the method's own optimum was reached, and in how many rounds.
    family_, n_rows_, total_weight_ : The family as an object, and the size of the data.
    known_ : The scale, exposure or trials that all rows shared, or None if they differed.

    `X` has shape (n,) or (n, 1). Wherever `scale`, `exposure` or `trials` is taken, it is a number
    or one for each row; after `fit`, leaving it out means `known_`. `X` may also be a memmap, a
    Dask array or a `scan` of files, with which those and `sample_weight` name columns.
    """

    def __init__(
        self,
        family: str | Family = "normal",
        *,
        method: str = "npmle",
        scale: float | None = None,
        df: float | None = None,
        shape: float | None = None,
        null: float | None = None,
        support: ArrayLike | None = None,
        split: bool = True,
        weighted: bool = True,
        norm: str = "squares",
        tol: float | None = None,
        max_iter: int = 500,
        random_state: Any = None,
    ) -> None:
        self.family = family
        self.method = method
        self.scale = scale
        self.df = df
        self.shape = shape
        self.null = null
        self.support = support
        self.split = split
        self.weighted = weighted
        self.norm = norm
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(
        self, X: ArrayLike | Source, y: object = None, sample_weight: ArrayLike | None = None,
        *, scale: Known = None, exposure: Known = None, trials: Known = None,
    ) -> Self:  # fmt: skip
        """Estimate G. A `sample_weight` of 3 equals three copies of the row; `y` is ignored."""
        family = make_family(vars(self))
        settings = make_settings(vars(self), family)
        given = by_role(scale, exposure, trials, sample_weight)
        data, name = sources.training_data(family, X, given, {"scale": self.scale})
        fit, rows = estimate(family, data.rows, settings), data.sample

        self.family_, (self.support_, self.weights_) = family, map(np.copy, fit.atoms)
        self.log_likelihood_, self._certificate = fit.log_likelihood, fit.certificate
        self.converged_, self.n_iter_ = fit.converged, fit.n_iter
        self.n_rows_, self.total_weight_, self.known_ = data.n_rows, data.total_weight, data.known
        self._typical_known, sketch = marginal.typical_known(rows), fit.sketch
        # Refits begin at the fit if it explains every row, as only a free NPMLE is sure to.
        start = fit.atoms if settings.method == "npmle" and settings.support is None else None
        self._prior = Deferred(lambda: smooth_prior(family, sketch.get(), settings, start))
        self._checks = Deferred(lambda: model_findings(family, sketch.get(), settings, start))
        self._findings = [*shortfall(fit, settings), *dependence(family, rows, fit.atoms)]
        self._null, self.n_features_in_ = settings.null, 1
        self.__dict__.pop("feature_names_in_", None)
        if name is not None:
            self.feature_names_in_ = np.array([name], dtype=object)
        if not fit.converged:
            warnings.warn(self._findings[0].text, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def optimality_gap_(self) -> float:
        check_is_fitted(self)
        return self._certificate.get().gap

    def posterior(
        self, X: ArrayLike, smooth: bool = True, sample_weight: ArrayLike | None = None,
        *, scale: Known = None, exposure: Known = None, trials: Known = None,
    ) -> Posterior:  # fmt: skip
        """Each row's θ given its x. `smooth=False` takes the fitted atoms as the prior; the
        default takes a smooth prior that fits as well, whose intervals can be trusted.
        `sample_weight` concerns only the s-values."""
        check_switch("smooth", smooth)
        rows = self._rows(X, by_role(scale, exposure, trials, sample_weight)).copy()
        prior = self._prior.get() if smooth else Prior(self._atoms, 0.0, self._null)
        return Posterior(self.family_, prior, rows)

    def score_samples(
        self, X: ArrayLike, *, scale: Known = None, exposure: Known = None, trials: Known = None
    ) -> Floats:
        """log f_G(x), shape (n,)."""
        given = by_role(scale, exposure, trials)
        return cast(Floats, self._each_row(marginal.log_pdf, X, given))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None,
        *, scale: Known = None, exposure: Known = None, trials: Known = None,
    ) -> float:  # fmt: skip
        """The mean log-likelihood of a row."""
        given = by_role(scale, exposure, trials, sample_weight)
        rows = self._anywhere(X, given)
        return log_likelihood(self.family_, rows, self._atoms) / rows.total_weight

    def predict(
        self, X: ArrayLike, *, scale: Known = None, exposure: Known = None, trials: Known = None
    ) -> Ints:
        """The index in `support_` of each row's most probable atom, shape (n,)."""
        given = by_role(scale, exposure, trials)
        return cast(Ints, self._each_row(marginal.likeliest_atoms, X, given))

    def predict_proba(
        self, X: ArrayLike, *, scale: Known = None, exposure: Known = None, trials: Known = None
    ) -> Floats:
        """The probability that each row came from each atom, shape (n, m)."""
        given = by_role(scale, exposure, trials)
        return cast(Floats, self._each_row(marginal.responsibilities, X, given))

    def pdf(
        self, X: ArrayLike, *, scale: Known = None, exposure: Known = None, trials: Known = None
    ) -> Floats:
        """f_G(x), shape (n,). Without `known_`, it is averaged over the fitted rows' values."""
        cases = self._cases(X, by_role(scale, exposure, trials))
        return np.asarray(
            sum(p * marginal.mixture_pdf(self.family_, r, self._atoms) for p, r in cases)
        )

    def cdf(
        self, X: ArrayLike, *, scale: Known = None, exposure: Known = None, trials: Known = None
    ) -> Floats:
        """F_G(x), shape (n,), averaged like `pdf`."""
        cases = self._cases(X, by_role(scale, exposure, trials))
        total = sum(p * marginal.mixture_cdf(self.family_, r, self._atoms) for p, r in cases)
        return np.asarray(np.minimum(total, 1.0))

    def sample(
        self, n_samples: int = 1,
        *, scale: Known = None, exposure: Known = None, trials: Known = None,
    ) -> tuple[Floats, Ints]:  # fmt: skip
        """New observations (n_samples,), and the index of the atom that each came from."""
        given = self._known(by_role(scale, exposure, trials))
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples is {n_samples!r}; give a whole number from 1 up.")
        random = np.random.default_rng(self.random_state)
        labels = random.choice(len(self.support_), n_samples, p=self.weights_)
        if given is None:
            known = random.choice(
                self._typical_known.support, n_samples, p=self._typical_known.weights
            )
        else:
            known = check.check_known(self.family_, given, n_samples)
        return self.family_.sample(self.support_[labels], known, random), labels

    def gradient(
        self, theta: ArrayLike, X: ArrayLike, sample_weight: ArrayLike | None = None,
        *, scale: Known = None, exposure: Known = None, trials: Known = None,
    ) -> Floats:  # fmt: skip
        """D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n on the rows given. The NPMLE keeps it at or below 0."""
        rows = self._rows(X, by_role(scale, exposure, trials, sample_weight))
        points = check.check_theta(check.as_column(theta, "θ"), self.family_, "The value")
        return marginal.gradient_function(self.family_, rows, self._atoms, points)

    def optimality_curve(self) -> tuple[Floats, Floats]:
        """θ and D(θ) of the fitted rows, wherever D could peak."""
        check_is_fitted(self)
        theta, height = self._certificate.get().curve
        return theta.copy(), height.copy()

    def findings(self) -> list[Finding]:
        """What checks of the model against the data show, as (kind, text, warning)."""
        check_is_fitted(self)
        return [*self._checks.get(), *self._findings]

    def _to_record(self) -> dict[str, Any]:
        check_is_fitted(self)
        return to_record(self)

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "NonparametricMixture":
        return restore(cls, record)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags
