"""What a `GaussianMixture` holds after refits, failures and a caller's own assignments."""

import copy

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

from benchmarks.problems import mixture
from mixtura import GaussianMixture
from mixtura.estimators.gaussian import fitting

KINDS = ["full", "tied", "diag", "spherical"]
X, _ = mixture(3, 400, 2, 3, distance=10)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_refit_that_fails_leaves_the_old_fit_whole(failure, monkeypatch):
    frame, wide = pd.DataFrame(X, columns=["a", "b"]), np.random.default_rng(0).random((2, 1500))
    model = GaussianMixture(3).fit(frame)
    scores, summary = model.score_samples(frame), model.summary()
    if failure is KeyboardInterrupt:
        monkeypatch.setattr(fitting, "fit", interrupt)
        wide = np.r_[wide, wide]
    with pytest.raises(failure):
        model.fit(pd.DataFrame(wide).add_prefix("x"))
    assert_array_equal(model.score_samples(frame), scores)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (2, ["a", "b"])
    assert model.summary() == summary
    with pytest.raises(ValueError, match="feature names should match"):
        model.score_samples(pd.DataFrame(wide).add_prefix("x"))


def test_a_refit_replaces_what_was_read_or_assigned():
    model = GaussianMixture(3).fit(pd.DataFrame(X, columns=["a", "b"]))
    model.means_ += 1
    model.fit(X[:, :1])
    assert_array_equal(model.means_, GaussianMixture(3).fit(X[:, :1]).means_)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shapes", ["covariances_", "precisions_cholesky_", "precisions_"])
@pytest.mark.parametrize("fitted", [True, False])
def test_assigned_parameters_of_another_size_score_as_scikit_learns(kind, shapes, fitted):
    peer = sklearn.mixture.GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    model = GaussianMixture(3, covariance_type=kind)
    if fitted:
        assert model.fit(X).covariances_.size  # a copy that was read, and is now out of date
    for name in ("weights_", "means_", shapes):
        setattr(model, name, getattr(peer, name))
    assert (model.bic(X), model.aic(X)) == pytest.approx((peer.bic(X), peer.aic(X)))
    assert (model.n_components_, len(model.flags_), len(model.clusters_)) == (2, 2, 2)
    for name in ("covariances_", "precisions_cholesky_", "precisions_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-12)


def test_precisions_cholesky_alone_is_used():
    model = GaussianMixture(3).fit(X)
    wider = GaussianMixture.from_parameters(model.weights_, model.means_, 4 * model.covariances_)
    model.precisions_cholesky_ = model.precisions_cholesky_ / 2
    assert_allclose(model.score_samples(X), wider.score_samples(X))


def test_edits_in_place_are_seen_each_time_and_reach_no_copy():
    model = GaussianMixture(3).fit(X)
    twin, scores, means = copy.copy(model), model.score_samples(X), model.means_
    for shift in (1, 2):
        means += 1
        assert_allclose(model.score_samples(X + shift), scores)
    assert_array_equal(twin.score_samples(X), scores)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("means_", np.zeros((3, 1500)), r"covariances_ has shape \(3, 2, 2\)"),
        ("weights_", [0.5, 0.5], r"weights_ has shape \(2,\)"),
        ("precisions_cholesky_", np.zeros((3, 2, 2)), "positive definite"),
    ],
)
def test_assignments_that_do_not_fit_together_are_refused(name, value, message):
    model = GaussianMixture(3).fit(X)
    setattr(model, name, value)
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize("yes", [True, np.True_])
def test_a_loop_of_single_warm_steps_converges_to_the_maximum(yes):
    for seed in range(8):
        blobs, _ = make_blobs(random_state=seed)
        model = GaussianMixture(3, warm_start=yes, max_iter=1)
        assert any(model.fit(blobs).converged_ for _ in range(300))
        best = GaussianMixture(3).fit(blobs).log_likelihood_
        assert model.log_likelihood_ == pytest.approx(best, abs=0.01)


def test_with_scikit_learns_settings_the_same_start_wins():
    options = {"init_params": "kmeans", "tol": 0.03, "reg_covar": 1e-6, "max_iter": 100}
    for seed in range(25):
        rows = np.random.default_rng(seed).normal(size=(150, 2))
        peer = sklearn.mixture.GaussianMixture(4, n_init=4, random_state=seed, **options).fit(rows)
        model = GaussianMixture(4, n_init=4, random_state=seed, step=1.0, **options).fit(rows)
        assert model.lower_bound_ == pytest.approx(peer.lower_bound_, rel=1e-9)
