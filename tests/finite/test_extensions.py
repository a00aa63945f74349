"""A new covariance structure or step rule needs only its registration."""

import numpy as np
import pytest

from benchmarks.problems import mixture
from mixtura import GaussianMixture, load
from mixtura.finite.covariances import COVARIANCES, Diagonal, Shared, Spherical
from mixtura.finite.optimize.steps import STEP_RULES


@pytest.mark.parametrize("isotropic", [False, True])
def test_a_registered_structure_is_fitted_searched_saved_and_given_errors(
    isotropic, monkeypatch, tmp_path
):
    structure = Shared(Spherical() if isotropic else Diagonal())
    monkeypatch.setitem(COVARIANCES, "new", structure)
    labels = np.repeat([0, 1, 2], [500, 300, 200])
    noise = np.random.default_rng(0).normal(size=(1000, 2)) * (1 if isotropic else [1, 3])
    X = np.array([[0, 0], [40, 0], [0, 90]])[labels] + noise

    model = GaussianMixture(covariance_type="new").fit(X)
    means = np.array([X[labels == c].mean(axis=0) for c in range(3)])
    variances = ((X - means[labels]) ** 2).mean(axis=None if isotropic else 0)
    np.testing.assert_allclose(model.means_, means, atol=1e-8)
    np.testing.assert_allclose(model.covariances_, variances)
    expected = variances * np.sqrt(2 / (X.size if isotropic else len(X)))
    np.testing.assert_allclose(model.standard_errors(X).covariances, expected, rtol=1e-4)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.score_samples(X), model.score_samples(X))


def test_a_registered_step_rule_is_used_and_safeguarded(monkeypatch):
    def reckless(point, curvature):
        yield 50 * point.ascent
        yield 1.8 * point.ascent

    monkeypatch.setitem(STEP_RULES, "reckless", reckless)
    X, _ = mixture(0, 2000, 1, 2, distance=4)
    start = {"means_init": np.quantile(X, [[0.25], [0.75]])}
    plain, new = (GaussianMixture(step=step, **start).fit(X) for step in (1.0, "reckless"))
    assert new.log_likelihood_ == pytest.approx(plain.log_likelihood_, abs=0.01)
    assert new.n_iter_ < plain.n_iter_
    assert (np.diff(new.lower_bounds_) > -1e-12).all()
