"""The climb always ends and never goes down, however the arithmetic is strained."""

import numpy as np
import pytest

from benchmarks.yardstick.cases import CASES
from benchmarks.yardstick.trial import read_table
from mixtura import GaussianMixture
from tests.rates import holds


def assert_sound(fitted):
    assert fitted.converged_
    assert np.isfinite(fitted.log_likelihood_)
    assert (np.diff(fitted.lower_bounds_) > -1e-11).all()
    assert fitted.weights_.min() * fitted.n_rows_ > 0.5


@holds(10, of=10)
def test_a_component_on_a_line_does_not_jitter(trial):
    line = np.outer(trial.normal(size=100), trial.normal(size=4))
    X = np.r_[line + 1e-13 * trial.normal(size=line.shape), trial.normal(1, 1, (200, 4))]
    start = {"means_init": [[0] * 4, [1] * 4], "max_iter": 300}
    assert_sound(GaussianMixture(2, **start).fit(X))


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical", "VEI", "VVE", "VEV"])
@pytest.mark.parametrize("start", ["auto", "random"])
@holds(6, of=6)
def test_fill_values_are_survived_from_any_start(trial, kind, start):
    X = trial.normal(size=(300, 1 + trial.seed % 3)) + 12 * (np.arange(300) % 3)[:, None]
    X[: 1 + trial.seed // 3 * 4, 0] = trial.random.choice([-3.4e38, 1e20])
    options = {"covariance_type": kind, "init_params": start, "random_state": trial.seed}
    assert_sound(GaussianMixture(4, **options).fit(X))


@pytest.mark.parametrize("kind", CASES["fill_value"].types)
def test_a_fill_value_is_a_cluster_of_one(kind):
    found = CASES["fill_value"].rate(20, covariance_type=kind, on_warning="error")
    assert found.held >= 18, found.failures


@holds(5, of=5)
def test_a_mean_that_starts_far_off_loses_no_digits_of_the_covariance(trial):
    X = trial.normal(size=(100, 3))
    start = {"means_init": np.full((1, 3), 1e20), "covariances_init": [np.eye(3)]}
    fitted = GaussianMixture(1, **start).fit(X)
    np.testing.assert_allclose(fitted.covariances_[0], np.cov(X.T, bias=True), atol=1e-6)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@holds(8, of=8)
def test_more_components_than_the_rows_can_use_leave_none_empty(trial, kind):
    X = trial.random.poisson(1.5, (12 + 28 * (trial.seed % 2), 1 + trial.seed % 3))
    fitted = GaussianMixture(8, covariance_type=kind).fit(X)
    assert fitted.weights_.min() * len(X) > 0.01


@pytest.mark.parametrize("kind", ["tied", "spherical"])
def test_with_k_unknown_components_that_end_empty_are_dropped(real_data, kind):
    X, _ = read_table("battery/rare/glass")
    assert_sound(GaussianMixture(covariance_type=kind).fit(X))
