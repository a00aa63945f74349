"""Standard errors, and models as distributions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest, norm

from benchmarks.coverage import coverage
from benchmarks.problems import mixture
from mixtura import GaussianMixture
from mixtura.finite.covariances import COVARIANCES
from tests import reference

KINDS = ["full", "tied", "diag", "spherical"]


def test_one_normals_errors_are_the_textbooks():
    X, _ = mixture(0, 500, 3, 1, distance=0)
    errors = GaussianMixture(1).fit(X).standard_errors(X)
    S = np.cov(X.T, bias=True)
    np.testing.assert_allclose(errors.means[0], np.sqrt(np.diag(S) / 500), rtol=1e-6)
    expected = np.sqrt((np.outer(np.diag(S), np.diag(S)) + S**2) / 500)
    np.testing.assert_allclose(errors.covariances[0], expected, rtol=1e-6)
    assert errors.weights.tolist() == [0]


def test_overlapping_components_errors_match_a_numerical_hessian(examples):
    X = pd.read_csv(examples / "faithful.csv")[["waiting"]].to_numpy()
    model = GaussianMixture(2).fit(X)
    at = np.r_[model.weights_[0], model.means_.ravel(), model.covariances_.ravel()]

    def f(p):
        return np.log(norm.pdf(X, p[1:3], np.sqrt(p[3:])) @ [p[0], 1 - p[0]]).sum()

    steps = 1e-3 * np.eye(5)
    hessian = [
        [(f(at + a + b) - f(at + a - b) - f(at - a + b) + f(at - a - b)) / 4e-6 for a in steps]
        for b in steps
    ]
    for errors in model.standard_errors(X), model.standard_errors_:
        found = np.r_[errors.weights[0], errors.means.ravel(), errors.covariances.ravel()]
        np.testing.assert_allclose(found, np.sqrt(-np.diag(np.linalg.inv(hessian))), rtol=1e-3)


@pytest.mark.parametrize(("kind", "missing"), [*((kind, 0) for kind in KINDS), ("full", 0.15)])
def test_95_percent_intervals_cover(kind, missing):
    assert coverage(kind, missing, runs=100) == pytest.approx([0.95] * 3, abs=0.05)


def test_errors_are_withheld_from_flagged_components_and_zero_where_fixed():
    X = np.r_[np.random.default_rng(0).normal(size=(200, 2)), [[50, 50], [51, 49]]]
    errors = GaussianMixture().fit(X).standard_errors(X)
    assert errors.withheld[0] is None
    assert "borrows" in errors.withheld[1]
    assert np.isnan(errors.means).tolist() == [[False, False], [True, True]]
    held = GaussianMixture(means_init=[[0, 0]], fixed={"means": True}).fit(X[:200])
    assert not held.standard_errors(X[:200]).means.any()


def test_errors_are_withheld_where_the_likelihood_is_flat():
    X = np.random.default_rng(0).normal(size=(200, 1))
    twins = GaussianMixture.from_parameters([0.5, 0.5], [X.mean()] * 2, [X.var()] * 2)
    assert all("flat" in reason for reason in twins.standard_errors(X).withheld)


def random_mixture(seed, kind, d=4):
    structure = COVARIANCES[kind]
    model = structure.impose(reference.random_model(np.random.default_rng(seed), 3, d))
    shapes = structure.to_public(model.covariances)
    return GaussianMixture.from_parameters(model.weights, model.means, shapes, kind, seed)


@given(st.integers(0, 999), st.sampled_from(list(COVARIANCES)))
def test_the_joint_is_the_marginal_times_the_conditional(seed, kind):
    joint = random_mixture(seed, kind)
    x = joint.sample(1)[0]
    marginal, conditional = joint.marginal([3, 1]), joint.conditional({3: x[0, 3], 1: x[0, 1]})
    parts = marginal.score(x[:, [3, 1]]), conditional.score(x[:, [0, 2]])
    assert sum(parts) == pytest.approx(reference.log_densities(joint._current().model, x)[0])
    assert parts[0] == pytest.approx(joint.score(x * [np.nan, 1, np.nan, 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_draws_follow_the_marginals_cdf(kind):
    joint = random_mixture(0, kind)
    assert kstest(joint.sample(5000)[0][:, 2], joint.marginal(2).cdf).pvalue > 0.01


def test_quantiles_invert_the_cdf_far_into_the_tails():
    model = GaussianMixture.from_parameters([0.7, 0.3], [0, 50], [1, 4])
    assert model.cdf(1.0) == pytest.approx(0.7 * norm.cdf(1))
    assert model.pdf([50.0]) == pytest.approx(0.3 * norm.pdf(0, scale=2))
    levels = np.array([1e-200, 0.01, 0.5, 0.71, 0.999])
    np.testing.assert_allclose(model.cdf(model.quantile(levels)), levels, rtol=1e-9)
    assert model.quantile(1 - 2.0**-50) == pytest.approx(norm.isf(2.0**-50 / 0.3, 50, 2))
    assert model.quantile([0, 1]).tolist() == [-np.inf, np.inf]


def test_columns_go_by_name(examples):
    model = GaussianMixture(2).fit(pd.read_csv(examples / "faithful.csv"))
    given_wait = model.conditional({"waiting": 80})
    assert given_wait.feature_names_in_.tolist() == ["eruptions"]
    assert 4 < given_wait.quantile(0.5) < 4.6
    with pytest.raises(ValueError, match="no column 'wait'"):
        model.marginal(["wait"])
    with pytest.raises(ValueError, match="take a marginal first"):
        model.cdf(3)
