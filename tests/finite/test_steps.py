"""The step rules and Peters and Walker's analysis of them."""

import numpy as np
import pytest
import sklearn.mixture
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.problems import mixture
from mixtura import GaussianMixture
from mixtura.data.block import Block
from mixtura.estimators.gaussian import inference
from mixtura.finite.optimize import information

KINDS = ["full", "tied", "diag", "spherical"]
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def start_of(model):
    return {
        f"{name}_init": getattr(model, f"{name}_") for name in ("weights", "means", "precisions")
    }


def kmeans_start(X, k, kind="full"):
    model = sklearn.mixture.GaussianMixture(k, covariance_type=kind, max_iter=0, random_state=0)
    return {"covariance_type": kind, **start_of(model.fit(X))}


def assert_same_fit(ours, theirs, first_bound=0):
    np.testing.assert_allclose(ours.lower_bounds_[first_bound:], theirs.lower_bounds_[first_bound:])
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_",
                 "lower_bound_", "n_iter_", "converged_"):  # fmt: skip
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10)


@unconverged
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(("max_iter", "tol"), [(1, 0), (2, 0), (25, 0), (100, 1e-3)])
def test_step_one_is_scikit_learn_iterate_for_iterate(kind, d, max_iter, tol):
    X, _ = mixture(d, 600, d, 3, distance=4)
    options = {"max_iter": max_iter, "tol": tol, "reg_covar": 1e-3, **kmeans_start(X, 3, kind)}
    ours = GaussianMixture(3, step=1.0, **options).fit(X)
    theirs = sklearn.mixture.GaussianMixture(3, **options).fit(X)
    assert_same_fit(ours, theirs)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-7)
    assert ours.log_likelihood_ == pytest.approx(theirs.score(X) * len(X))


@unconverged
@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_scikit_learns_starts_give_its_fits(method):
    X, _ = mixture(0, 300, 2, 3, distance=6)
    options = {"init_params": method, "n_init": 2, "random_state": 3, "tol": 1e-3}
    ours = GaussianMixture(3, step=1.0, reg_covar=1e-2, **options).fit(X)
    theirs = sklearn.mixture.GaussianMixture(3, reg_covar=1e-2, **options).fit(X)
    # From single rows scikit-learn starts with weights that sum to k/n; that shifts one bound.
    assert_same_fit(ours, theirs, first_bound=int(method in ("k-means++", "random_from_data")))


@unconverged
def test_warm_start_resumes_as_scikit_learn_does():
    X, _ = mixture(0, 500, 2, 3, distance=4)
    options = {"max_iter": 1, "tol": 1e-3, "reg_covar": 1e-6, "warm_start": True}
    ours = GaussianMixture(3, step=1.0, **options, **kmeans_start(X, 3))
    theirs = sklearn.mixture.GaussianMixture(3, **options, **kmeans_start(X, 3))
    for _ in range(30):
        assert_same_fit(ours.fit(X), theirs.fit(X))
    assert ours.converged_


@unconverged
def test_a_step_is_the_papers_formula():
    X, _ = mixture(0, 500, 2, 2, distance=3)
    start = kmeans_start(X, 2)
    before, image, stepped = (
        GaussianMixture(2, step=step, max_iter=steps, **start).fit(X)
        for step, steps in [(1.0, 0), (1.0, 1), (1.4, 1)]
    )
    for name in ("weights_", "means_", "covariances_"):
        expected = -0.4 * getattr(before, name) + 1.4 * getattr(image, name)
        np.testing.assert_allclose(getattr(stepped, name), expected)


@unconverged
@given(st.integers(0, 999), st.sampled_from(KINDS), st.sampled_from([0.3, 1.99, "optimal", "auto"]))
def test_the_likelihood_never_falls_even_from_a_poor_start(seed, kind, step):
    X, _ = mixture(seed, 200, 2, 3, distance=6)
    start = kmeans_start(30 * X, 3, kind) | {"means_init": X[:3]}
    model = GaussianMixture(3, step=step, max_iter=40, **start).fit(X)
    assert (np.diff([*model.lower_bounds_, model.score(X)]) > -1e-12).all()
    assert model.weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", KINDS)
def test_every_rule_ends_within_a_hundredth_and_bolder_rules_take_fewer_passes(kind):
    X, _ = mixture(1, 3000, 2, 3, distance=4)
    start = kmeans_start(X, 3, kind)
    truth = sklearn.mixture.GaussianMixture(3, tol=1e-10, reg_covar=0, max_iter=9999, **start)
    fits = [GaussianMixture(3, step=step, **start).fit(X) for step in (1.0, "optimal", "auto")]
    best = truth.fit(X).score(X) * len(X)
    assert [fit.log_likelihood_ for fit in fits] == pytest.approx([best] * 3, abs=0.01)
    assert fits[0].n_passes_ > 1.4 * fits[1].n_passes_ > 2 * fits[2].n_passes_


def test_too_few_steps_are_reported():
    X, _ = mixture(1, 3000, 2, 3, distance=4)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = GaussianMixture(3, max_iter=3, **kmeans_start(X, 3)).fit(X)
    assert not model.converged_


@pytest.mark.parametrize(
    ("apart", "tau", "step"),
    [(1, 2.169e-5, 2.0), (2, 0.005092, 1.9899), (3, 0.06785, 1.8729), (4, 0.2751, 1.5685),
     (6, 0.8192, 1.0994), (10, 0.9997, 1.0001)],
)  # fmt: skip
def test_tau_matches_quadrature(apart, tau, step):
    x = np.linspace(-10, 10 + apart, 2001)
    model = GaussianMixture.from_parameters([0.5, 0.5], [0, apart], [1, 1])
    analysis = model.step_analysis(x[:, None], sample_weight=norm.pdf(x) + norm.pdf(x, apart))
    assert analysis.tau == pytest.approx(tau, rel=1e-3)
    assert analysis.rho == pytest.approx(1, abs=1e-6)
    assert analysis.optimal_step == pytest.approx(step, abs=1e-4)
    assert analysis.rate(analysis.optimal_step) == pytest.approx((1 - tau) / (1 + tau), abs=1e-4)


@unconverged
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", [0.7, 1.0, 1.5])
def test_the_predicted_rate_is_the_observed_one(kind, step):
    X, _ = mixture(1, 2000, 2, 2, distance=5)
    model = GaussianMixture(2, covariance_type=kind).fit(X)
    rate = model.step_analysis(X).rate(step)
    start = start_of(model) | {"means_init": model.means_ + 0.1, "covariance_type": kind}
    steps = int(np.log(1e-10) / np.log(rate))
    means = [
        GaussianMixture(2, step=step, tol=0, max_iter=steps + more, **start).fit(X).means_
        for more in range(3)
    ]
    changes = np.linalg.norm(np.diff(means, axis=0), axis=(1, 2))
    assert changes[1] / changes[0] == pytest.approx(rate, abs=0.01)


def test_a_large_model_is_analysed_without_its_matrix(monkeypatch):
    X, _ = mixture(0, 4000, 8, 3, distance=2)
    model = GaussianMixture(3).fit(X)
    values = np.linalg.eigvalsh(inference.information(model._current(), Block(X)).matrix())
    monkeypatch.delattr(information.Information, "matrix")
    analysis = model.step_analysis(X)
    assert (analysis.tau, analysis.rho) == pytest.approx((values[0], values[-1]), rel=1e-3)
