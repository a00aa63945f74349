"""A new covariance structure or step rule needs only its registration."""

import numpy as np
import pytest

from benchmarks.problems import mixture
from mixtura import GaussianMixture, load
from mixtura.finite.covariances import COVARIANCES, Covariance, Shared
from mixtura.finite.covariances.base import Directions, owners
from mixtura.finite.optimize.steps import STEP_RULES

# In three columns: the projections on (1, 1, 1) and across it, scaled to unit length.
BASIS = np.array([np.full((3, 3), 1 / 3), (np.eye(3) - 1 / 3) / np.sqrt(2)])


class Exchangeable(Covariance):
    """All columns have one variance, and all pairs of them one correlation."""

    def estimate(self, scatters, counts, near):
        return np.einsum("cab,pab,pij->cij", scatters, BASIS, BASIS)

    def n_parameters(self, k, d):
        return 2 * k

    def directions(self, model, free):
        shapes = np.sqrt(2) * model.covariances[:, None] @ BASIS
        changes = np.einsum("cm,cpab->mpcab", owners(model.weights, free), shapes)
        return Listed(changes.reshape(-1, *model.covariances.shape))


class Listed(Directions):
    def __init__(self, changes):
        self.size, self._changes = len(changes), changes

    def displacements(self, coordinates):
        return np.tensordot(coordinates, self._changes, 1)

    def slopes(self, gradients, at):
        return np.einsum("mcab,pcab->mp", gradients, self._changes)


@pytest.mark.parametrize("shared", [False, True])
def test_a_registered_structure_is_fitted_searched_saved_and_given_errors(
    shared, monkeypatch, tmp_path
):
    monkeypatch.setitem(COVARIANCES, "new", Shared(Exchangeable()) if shared else Exchangeable())
    random, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [500, 300, 200])
    X = 40 * np.eye(3)[labels] + random.normal(size=(1000, 3)) + random.normal(size=(1000, 1))

    model = GaussianMixture(covariance_type="new").fit(X)
    means = np.array([X[labels == c].mean(axis=0) for c in range(3)])
    np.testing.assert_allclose(model.means_, means, atol=1e-8)
    rows = (X - means[labels])[: 1000 if shared else 500]
    along = rows.sum(axis=1).var() / 3
    across = ((rows**2).sum(axis=1).mean() - along) / 2
    first = (0, 0) if shared else (0, 0, 0)
    assert model.covariances_[first] == pytest.approx((along + 2 * across) / 3)
    expected = np.sqrt((2 * along**2 + 4 * across**2) / len(rows)) / 3
    assert model.standard_errors(X).covariances[first] == pytest.approx(expected, rel=1e-4)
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
