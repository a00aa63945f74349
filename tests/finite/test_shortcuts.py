"""The faster ways for wide tables, many components and rounded rows, beside the plain ways."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.problems import mixture
from mixtura import GaussianMixture
from mixtura.data.block import Block
from mixtura.finite.covariances import COVARIANCES
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.model import Model
from mixtura.finite.optimize.centring import climb_means
from mixtura.finite.optimize.climb import Effort, climb
from mixtura.finite.passes import responsibilities, responsibilities_by_component, total_moments
from mixtura.finite.problem import Problem
from mixtura.finite.search.moves.cuts import Outline
from mixtura.finite.search.moves.restarts import kmeans


def wide_model(random, k, d):
    loadings = random.normal(0, 0.02, (k, d, 3))
    covariances = loadings @ loadings.mT + np.eye(d)
    return Model.of(np.full(k, 1 / k), 1000 + random.normal(0, 0.2, (k, d)), covariances)


@pytest.mark.parametrize("seed", range(3))
def test_the_climb_of_the_means_ends_where_the_general_climb_does(seed):
    random = np.random.default_rng(seed)
    start = wide_model(random, 3, 70)
    X = start.means[random.integers(3, size=90)] + random.normal(size=(90, 70))
    rows, held = Block(X, random.uniform(0.5, 2, 90)), np.tile([False, False, True], (3, 1))
    quick = climb_means(rows, start, Effort())
    general = climb(Problem(rows, COVARIANCES["full"]), quick.point.model, held, Effort())
    assert quick.converged
    assert (np.diff(quick.likelihoods) > -1e-8).all()
    assert quick.likelihoods[0] == pytest.approx(total_moments(rows, start)[0], abs=1e-6)
    assert quick.point.log_likelihood == pytest.approx(general.point.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(quick.point.counts, general.point.counts, atol=1e-2)
    np.testing.assert_array_equal(quick.point.model.covariances, start.covariances)


def test_wide_covariances_are_factorised_and_held_to_the_floor():
    model = wide_model(np.random.default_rng(0), 2, 200)[[0, 0, 1]]
    expected = np.linalg.inv(np.linalg.cholesky(model.covariances))
    np.testing.assert_allclose(model.whiteners, expected, atol=1e-12)
    scaled = model.with_covariances(model.covariances * np.array([1, 3, 0.4])[:, None, None])
    assert scaled.is_valid(like=model)
    np.testing.assert_allclose(
        scaled.whiteners[:2], [expected[0], expected[1] / 3**0.5], atol=1e-12
    )
    assert on_floor(scaled, np.full(200, 0.5)).tolist() == [False, False, True]
    for fault in (-1.0, np.nan, np.inf):
        broken = model.with_table(model.table.copy())
        broken.covariances[2, 7, 7] = fault
        assert not broken.is_valid()


def test_a_pass_over_rows_in_runs_skips_nothing_that_counts():
    X, labels = mixture(0, 6000, 2, 30, distance=60)
    X = X[labels.argsort()]
    means = np.array([X[np.sort(labels) == c].mean(axis=0) for c in range(30)])
    model = Model.of(np.full(30, 1 / 30), means, np.tile(np.eye(2), (30, 1, 1)))
    joints = np.array([multivariate_normal(mean).logpdf(X) for mean in means]) - np.log(30)
    shares = np.exp(joints - logsumexp(joints, axis=0))
    log_likelihood, moments = total_moments(Block(X), model)
    assert log_likelihood == pytest.approx(logsumexp(joints, axis=0).sum(), rel=1e-12)
    np.testing.assert_allclose(moments[:, 0], shares.sum(axis=1), rtol=1e-10)
    turned = responsibilities_by_component(model, Block(X))
    np.testing.assert_array_equal(turned, responsibilities(model, Block(X)).T)


def test_kmeans_is_as_tight_as_scikit_learns_in_any_order_of_the_rows():
    ratios = []
    for seed in range(8):
        X, _ = mixture(seed, 1000, 3, 12, distance=15)
        labels = kmeans(X, np.ones(1000), 12, seed)
        inertia = sum(X[labels == c].var(axis=0).sum() * sum(labels == c) for c in set(labels))
        ratios.append(inertia / KMeans(12, n_init=1, random_state=0).fit(X).inertia_)
        np.testing.assert_array_equal(kmeans(X[::-1], np.ones(1000), 12, seed), labels[::-1])
    assert np.mean(ratios) < 1.05


def test_very_many_components_are_all_found():
    X, labels = mixture(0, 4000, 5, 60, distance=60)
    assert adjusted_rand_score(labels, GaussianMixture(60).fit_predict(X)) > 0.99


def test_the_floor_alone_does_not_make_rows_look_other_than_normal():
    X, floor = np.random.default_rng(0).normal(size=(5000, 3)), np.full(3, 0.25)
    widened = Model.of(np.ones(1), X.mean(axis=0)[None], (np.cov(X.T) + np.diag(floor))[None])
    outline = Outline(X, np.ones(len(X)))
    assert outline.looks_normal(widened, X, floor)
    assert not outline.looks_normal(widened, X, 0 * floor)
