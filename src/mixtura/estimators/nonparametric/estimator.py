"""`NonparametricMixture`: the distribution of a parameter that differs from row to row."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.estimators.base import Estimator, FromFit
from mixtura.estimators.nonparametric import fitted
from mixtura.estimators.nonparametric.fitted import MixingFit
from mixtura.estimators.nonparametric.inputs import Given, given
from mixtura.estimators.nonparametric.options import MixingOptions, as_theta, is_switch
from mixtura.families import Family
from mixtura.mixing.diagnostics import Finding
from mixtura.mixing.fit import as_observations
from mixtura.mixing.likelihood import marginal
from mixtura.mixing.noise import Noise
from mixtura.mixing.npmle.certificate import log_likelihood
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.posterior.answers import Posterior
from mixtura.mixing.prior.distribution import Prior

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan
    from mixtura.report.summary import Summary

Data = ArrayLike | Source
Extra = ArrayLike | None
Answers = TypeVar("Answers", Floats, Ints)


class NonparametricMixture(MixingOptions, Estimator[MixingFit]):
    """Estimate G in f_G(x) = ∫ f(x; θ) dG(θ), where the family f is known and G is arbitrary.

    Each row is a noisy look at its own θ. The fit finds the distribution G of the θs, and
    `posterior` uses it to improve each row.

    Parameters
    ----------
    family : str or mixtura.families.Family
        "normal", "poisson", "binomial", "noncentral-chi2", "exponential", "gamma", "t" or
        "normal-scale".
    method : str
        "npmle", "measure", "measure-normalized", "choi-bulgren", "cramer-von-mises",
        "deely-kruse" or "blum-susarla".
    scale : float, optional
        The noise of every row (normal and t), unless `fit` is given one. Otherwise 1.
    df, shape : float, optional
        The constant of the t and non-central χ² families, and of the gamma family.
    null : float or "empirical", optional
        The θ that means no effect. It gets an atom, and posteriors get error rates. With
        "empirical", it and the width of the noise come from the middle of the data.
    support : array of shape (m,), optional
        The only values of θ that may get weight.
    split : bool
        Whether the distance methods fit distant groups of rows separately.
    weighted : bool
        Whether the measure methods divide each interval by its noise.
    norm : str
        "squares", or "sup" for the largest error, in the measure methods.
    tol : float, optional
        The NPMLE's optimality gap, by default max(0.001, 1e-8 · n).
    max_iter : int
        The NPMLE's most rounds.
    weight_type : str
        Whether weights are a "frequency" or "sampling" weights; "auto" tells from the numbers.
    random_state : int or generator, optional
        Seeds `sample`. Fitting uses no random numbers.

    Attributes
    ----------
    support_, weights_ : arrays of shape (m,)
        The sorted atoms of G and their positive weights.
    prior_ : Prior
        The smooth distribution of θ that posteriors start from.
    log_likelihood_ : float
        The total over rows, every constant included.
    optimality_gap_ : float
        No G (on `support`, if given) has a log-likelihood higher by more. With `null`, this is the
        likelihood that includes the pseudo-counts of the null atom.
    converged_, n_iter_ : bool and int
        Whether the method's own optimum was reached, and in how many rounds.
    null_, null_scale_ : float
        The null (None without one), and the factor by which an empirical null multiplies scales.
    family_, n_rows_, total_weight_
        The noise as an object, which `scale_df` makes t, and the size of the data.
    known_ : float or None
        The scale, exposure or trials that all rows shared, or None if they differed.

    Notes
    -----
    `X` has shape (n,) or (n, 1). Wherever `scale`, `exposure`, `trials` or `scale_df` is taken, it
    is a number or one for each row; after `fit`, leaving it out means the value that all fitted
    rows shared. `X` may also be a memmap, a Dask array or a `scan` of files, with which those,
    `covariates` and `sample_weight` name columns.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> effects, se = random.normal(0, 1, 2000), random.uniform(0.5, 2, 2000)
    >>> x = random.normal(effects, se)
    >>> shrunk = NonparametricMixture().fit(x, scale=se).posterior(x, scale=se).mean
    >>> print(f"{np.mean((x - effects) ** 2):.1f} {np.mean((shrunk - effects) ** 2):.1f}")
    1.7 0.5
    """

    support_ = FromFit[Floats]("model.atoms.support")
    weights_ = FromFit[Floats]("model.atoms.weights")
    prior_ = FromFit[Prior]("model.prior")
    log_likelihood_ = FromFit[float]("model.log_likelihood")
    optimality_gap_ = FromFit[float]("model.optimality_gap")
    converged_ = FromFit[bool]("model.converged")
    n_iter_ = FromFit[int]("model.n_iter")
    null_ = FromFit[float | None]("model.null")
    null_scale_ = FromFit[float]("model.noise.factor")
    family_ = FromFit[Family]("model.family")
    n_rows_ = FromFit[int]("n_rows")
    total_weight_ = FromFit[float]("model.weighting.total_weight")
    known_ = FromFit[float | None]("model.noise.known")

    def fit(
        self, X: Data, y: object = None, sample_weight: Extra = None, *, scale: Extra = None,
        exposure: Extra = None, trials: Extra = None, scale_df: Extra = None,
        covariates: Extra = None,
    ) -> Self:  # fmt: skip
        """Estimate G.

        Parameters
        ----------
        X : array of shape (n,)
            The observed values.
        y : ignored
        sample_weight : array of shape (n,), optional
            Whole numbers count rows; see `weight_type` for others.
        scale, exposure, trials : float or array of shape (n,), optional
            The one that the family takes: standard errors, what counts are per, or trials.
        scale_df : float or array of shape (n,), optional
            The degrees of freedom on which each scale was estimated (normal family).
        covariates : array or data frame of shape (n, p), optional
            Numbers or categories on which the prior's location and spread may depend.
        """
        extras = given(scale, exposure, trials, scale_df, covariates)
        fit = fitted.fit(self, X, sample_weight, extras)
        if (role := fit.model.family.known) and extras[role] is None and _is_positive(y):
            text = (
                f"The second argument of fit is ignored; if it is the {role}, pass it as {role}=."
            )
            warnings.warn(text, UserWarning, stacklevel=2)
        if not fit.model.converged:
            warnings.warn(fit.model.fit_checks.get()[0].text, ConvergenceWarning, stacklevel=2)
        return self._adopt(fit)

    def posterior(
        self, X: Data, smooth: bool = True, sample_weight: Extra = None, *, scale: Extra = None,
        exposure: Extra = None, trials: Extra = None, scale_df: Extra = None,
        covariates: Extra = None,
    ) -> Posterior:  # fmt: skip
        """Each row's θ given its x, with the arguments of `fit`.

        The prior is `prior_`, whose intervals can be trusted; `smooth=False` takes the fitted atoms
        instead. `sample_weight` concerns only the s-values.
        """
        if not is_switch(smooth):
            raise ValueError(f"smooth is of type {type(smooth).__name__}; make it True or False.")
        extras = given(scale, exposure, trials, scale_df, covariates)
        model, arguments = self._current().bound(X, extras, for_posteriors=smooth)
        return model.posterior(arguments.in_memory(sample_weight), smooth)

    def score_samples(
        self, X: Data, *, scale: Extra = None, exposure: Extra = None, trials: Extra = None,
        scale_df: Extra = None,
    ) -> Floats:  # fmt: skip
        """log f_G(x), shape (n,)."""
        return self._each_row(marginal.log_pdf, X, given(scale, exposure, trials, scale_df))

    def score(
        self, X: Data, y: object = None, sample_weight: Extra = None, *, scale: Extra = None,
        exposure: Extra = None, trials: Extra = None, scale_df: Extra = None,
    ) -> float:  # fmt: skip
        """The mean log-likelihood of a row."""
        model, arguments = self._current().bound(X, given(scale, exposure, trials, scale_df))
        source, _ = arguments.reader().checked(arguments.X, sample_weight, arguments.extras)
        rows = as_observations(model.noise, source)
        return log_likelihood(model.family, rows, model.atoms) / rows.total_weight

    def predict(
        self, X: Data, *, scale: Extra = None, exposure: Extra = None, trials: Extra = None,
        scale_df: Extra = None,
    ) -> Ints:  # fmt: skip
        """The index in `support_` of each row's most probable atom, shape (n,)."""
        return self._each_row(marginal.likeliest_atoms, X, given(scale, exposure, trials, scale_df))

    def predict_proba(
        self, X: Data, *, scale: Extra = None, exposure: Extra = None, trials: Extra = None,
        scale_df: Extra = None,
    ) -> Floats:  # fmt: skip
        """The probability that each row came from each atom, shape (n, m)."""
        return self._each_row(
            marginal.responsibilities, X, given(scale, exposure, trials, scale_df)
        )

    def pdf(
        self, X: Data, *, scale: Extra = None, exposure: Extra = None, trials: Extra = None,
        scale_df: Extra = None,
    ) -> Floats:  # fmt: skip
        """f_G(x), shape (n,). Without `known_`, it is averaged over the fitted rows' values."""
        model, arguments = self._current().bound(X, given(scale, exposure, trials, scale_df))
        return model.pdf(arguments.in_memory(any_value=True))

    def cdf(
        self, X: Data, *, scale: Extra = None, exposure: Extra = None, trials: Extra = None,
        scale_df: Extra = None,
    ) -> Floats:  # fmt: skip
        """F_G(x), shape (n,), averaged like `pdf`."""
        model, arguments = self._current().bound(X, given(scale, exposure, trials, scale_df))
        return model.cdf(arguments.in_memory(any_value=True))

    def sample(
        self, n_samples: int = 1, *, scale: Extra = None, exposure: Extra = None,
        trials: Extra = None, scale_df: Extra = None,
    ) -> tuple[Floats, Ints]:  # fmt: skip
        """New observations (n_samples,), and the index of the atom that each came from."""
        fit = self._current()
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples is {n_samples!r}; give a whole number from 1 up.")
        model, arguments = fit.bound(np.zeros(n_samples), given(scale, exposure, trials, scale_df))
        random = np.random.default_rng(self.random_state)
        return model.sample(arguments.in_memory(any_value=True), random)

    def gradient(
        self, theta: ArrayLike, X: Data, sample_weight: Extra = None, *, scale: Extra = None,
        exposure: Extra = None, trials: Extra = None, scale_df: Extra = None,
    ) -> Floats:  # fmt: skip
        """D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n on the rows given. The NPMLE keeps it at or below 0."""
        model, arguments = self._current().bound(X, given(scale, exposure, trials, scale_df))
        rows = model.noise.observations(arguments.in_memory(sample_weight))
        points = as_theta(theta, model.family, "The value")
        return marginal.gradient_function(model.family, rows, model.atoms, points)

    def optimality_curve(self) -> tuple[Floats, Floats]:
        """θ and D(θ) of the fitted rows, wherever D could peak."""
        model = self._current().model
        theta, height = model.certificate.get().curve
        return theta.copy(), height * model.weighting.unit

    def findings(self) -> list[Finding]:
        """What checks of the model against the data show, as (kind, text, warning)."""
        return self._current().model.findings()

    def summary(self) -> "Summary":
        """The atoms and what checks of the model show, as text that a notebook shows as tables."""
        return self._current().summary()

    def plot(
        self, X: Data | None = None, sample_weight: Extra = None, *, kind: str | None = None,
        figure: "Figure | None" = None, scale: Extra = None, exposure: Extra = None,
        trials: Extra = None, scale_df: Extra = None, covariates: Extra = None,
    ) -> "Figure":  # fmt: skip
        """A Matplotlib figure of the model, and of the rows X if they are given.

        `kind` picks one panel: the "prior", its "cdf", the "atoms" or the "optimality" curve; or,
        of X, the "fit", the "shrinkage" or a "forest" plot of the top rows. Pass
        `figure=plt.figure()` to use pyplot.
        """
        from mixtura.report.mixing_plots import plot_mixing

        fit = self._current()
        if X is None:
            return plot_mixing(fit.model, None, fit.name, kind, figure)
        extras = given(scale, exposure, trials, scale_df, covariates)
        model, arguments = fit.bound(X, extras, kind in (None, "shrinkage", "forest"))
        rows, _ = arguments.reader().checked(arguments.X, sample_weight, arguments.extras)
        return plot_mixing(model, rows, fit.name, kind, figure)

    def label(
        self, X: "Scan | Floats", out: str | PathLike[str], *, smooth: bool = True,
        level: float = 0.95, threshold: float | None = None, scale: Extra = None,
        exposure: Extra = None, trials: Extra = None, scale_df: Extra = None,
        covariates: Extra = None,
    ) -> list[str]:  # fmt: skip
        """Write a scan's or an array's rows to the table `out`, each with its posterior's mean,
        sd, interval at `level`, probability above `threshold` and, with a null, error rates.

        Returns notes on anything that had to be written differently.
        """
        from mixtura.estimators.labelling import write_results
        from mixtura.estimators.nonparametric.labels import Effects, Questions, as_named_scan

        fit, questions = self._current(), Questions(smooth, level, threshold)
        model, arguments = fit.bound(
            X, given(scale, exposure, trials, scale_df, covariates), smooth
        )
        with as_named_scan(arguments, fit.name) as scan:
            return write_results(scan, Effects(model, scan, questions).results(), out)

    def _saved_parameters(self) -> dict[str, object]:
        return fitted.parameters(self)

    def _each_row(
        self, answer: Callable[[Family, Observations, Atoms], Answers], X: Data, extras: Given
    ) -> Answers:
        """`answer` for the rows, which stays lazy for a Dask collection."""
        model, arguments = self._current().bound(X, extras)
        of_block = partial(_answer, answer, model.noise, model.atoms)
        rows, _ = arguments.reader().open(arguments.X, None, arguments.extras)
        if isinstance(rows, Block):  # with no limit on the values, unlike the pipeline's own check
            return of_block(arguments.gathered(rows))
        found = arguments.reader().for_each_row(of_block, arguments.X, arguments.extras, False)
        return cast(Answers, found)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags


def _answer(
    answer: Callable[[Family, Observations, Atoms], Answers],
    noise: Noise,
    atoms: Atoms,
    block: Block,
) -> Answers:
    return answer(noise.family, noise.observations(block), atoms)


def _is_positive(y: object) -> bool:
    """Could it be the scales, exposures or trials, where R's functions take them?"""
    values = np.asarray(y)
    return values.dtype.kind in "iuf" and bool((values > 0).all())
