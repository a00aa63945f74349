"""Small inputs of the kinds that break mixture tools, under default settings."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score

from mixtura import GaussianMixture

every_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
HALVES = np.repeat([0, 1], 200)


@pytest.fixture
def normal():
    return np.random.default_rng(0).normal


def fit(x, kind="full", k=2, **options):
    return GaussianMixture(k, covariance_type=kind, **options).fit(x.reshape(len(x), -1))


def sizes(mixture):
    return np.round(mixture.weights_ * mixture.n_rows_).tolist()


@every_type
def test_overlapping_components_reach_the_maximum(normal, kind):
    x = np.r_[normal(0, 1, 1600), normal(2, 1, 400)]

    def loss(p):
        second = p[3] if kind == "tied" else p[4]
        density = p[0] * norm.pdf(x, p[1], p[3]) + (1 - p[0]) * norm.pdf(x, p[2], second)
        return -np.log(density).sum()

    options = {"xatol": 1e-6, "fatol": 1e-8}
    best = minimize(loss, [0.8, 0, 2, 1, 1], method="Nelder-Mead", options=options)
    mixture = fit(x, kind)
    assert mixture.converged_
    assert mixture.log_likelihood_ > -best.fun - 0.01


@every_type
def test_a_large_offset_in_float32_keeps_the_variances(normal, kind):
    x = (2e4 + np.r_[normal(0, 1, 200), normal(10, 1, 200)]).astype("f4")
    np.testing.assert_allclose(fit(x, kind).covariances_, 1, atol=0.12)


@every_type
def test_tiny_units(normal, kind):
    mixture = fit(1e-5 * np.r_[normal(0, 1, 200), normal(10, 1, 200)], kind)
    np.testing.assert_allclose(np.sort(mixture.means_.ravel()), [0, 1e-4], atol=2e-6)
    np.testing.assert_allclose(np.sqrt(mixture.covariances_), 1e-5, rtol=0.06)


@every_type
def test_clusters_a_billion_deviations_apart_keep_their_widths(normal, kind):
    mixture = fit(normal(size=(400, 2)) + 1e9 * HALVES[:, None], kind)
    np.testing.assert_allclose(mixture._model.variances, 1, atol=0.25)
    assert mixture.flags_ == [None, None]


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_mixed_units(normal, kind):
    X = np.c_[normal(0, 1000, 400), 8 * HALVES + normal(size=400)]
    assert adjusted_rand_score(HALVES, fit(X, kind).predict(X)) == 1


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_dependent_columns_are_named_and_change_no_label(normal, kind, dtype):
    X = pd.DataFrame((normal(0, 1e6, (300, 1)) * [1, 2, 3]).astype(dtype), columns=list("abc"))
    with pytest.warns(UserWarning, match="'b', 'c'"):
        mixture = GaussianMixture(2, covariance_type=kind).fit(X)
    alone = GaussianMixture(2, covariance_type=kind).fit(X[["a"]])
    np.testing.assert_array_equal(mixture.predict(X), alone.predict(X[["a"]]))
    assert mixture.log_likelihood_ == pytest.approx(mixture.score_samples(X).sum())


@every_type
def test_a_constant_column_is_named_and_changes_no_label(normal, kind):
    X = np.c_[np.full(400, 7.0), 8 * HALVES + normal(size=400)]
    with pytest.warns(UserWarning, match=r"earlier ones: 0 \("):
        mixture = fit(X, kind)
    np.testing.assert_array_equal(mixture.predict(X), fit(X[:, 1], kind).predict(X[:, 1:]))


def test_a_column_that_is_constant_but_for_a_minority_is_kept(normal):
    X = np.c_[normal(size=20_000), np.zeros(20_000)]
    X[7001:7004, 1] = [5.0, 5.1, 5.2]
    assert sizes(fit(X)) == [19_997, 3]


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_a_repeated_value_is_a_flagged_spike(normal, kind):
    mixture = fit(np.r_[normal(size=180), np.full(20, 7.0)], kind)
    np.testing.assert_allclose(mixture.weights_, [0.9, 0.1])
    assert mixture.flags_[0] is None
    assert "spike" in mixture.flags_[1]


def test_mass_ties_give_a_finite_flagged_fit(real_data):
    X = pd.read_csv(real_data / "mammography.csv").drop(columns="label")
    mixture = GaussianMixture().fit(X)
    assert np.isfinite(mixture.score_samples(X)).all()
    assert sizes(mixture)[0] == 3329
    assert "spike" in mixture.flags_[0]


@every_type
def test_rounding_invents_no_components(examples, kind):
    waiting = pd.read_csv(examples / "faithful.csv")["waiting"].to_numpy()
    assert fit(5 * np.round(waiting / 5), kind, k="auto").n_components_ == 2


@every_type
@pytest.mark.parametrize("seed", range(10))
def test_fewer_rows_than_a_covariance_needs(kind, seed):
    normal = np.random.default_rng(seed).normal
    mixture = fit(np.r_[normal(size=(25, 3)), normal(6, 1, (3, 3))], kind, random_state=seed)
    assert sizes(mixture) == [25, 3]
    assert ("borrows" in (mixture.flags_[1] or "")) == (kind == "full")


@pytest.mark.parametrize(
    ("kind", "shape"), [("full", (2, 1, 1)), ("tied", (1, 1)), ("diag", (2, 1)), ("spherical", 2)]
)
def test_an_emptied_component_is_restarted(normal, kind, shape):
    x = normal(size=60)
    mixture = fit(x, kind, means_init=[[50], [90]], precisions_init=np.full(shape, 1e4))
    assert min(sizes(mixture)) >= 1
    assert np.abs(mixture.means_).max() < 4
    assert mixture.log_likelihood_ >= norm.logpdf(x, x.mean(), x.std()).sum() - 0.01


@every_type
@pytest.mark.parametrize("typo", [[1e9], [1e9, 1e9], [0, -1e9, 0]])
def test_a_gross_typo_is_a_cluster_of_one(normal, kind, typo):
    clean = normal(size=(400, len(typo))) + 10 * HALVES[:, None]
    mixture, without = fit(np.r_[clean, [typo]], kind, "auto"), fit(clean, kind, "auto")
    assert sizes(mixture) == [200, 200, 1]
    np.testing.assert_allclose(
        np.sort(mixture.means_[:2], 0), np.sort(without.means_, 0), atol=1e-6
    )
    assert mixture.flags_[2]


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_heavy_tails_take_a_handful_of_components_and_one_cluster(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 5)) / np.sqrt(random.chisquare(3, (20_000, 1)) / 3)
    mixture = fit(X, kind, "auto")
    assert mixture.n_components_ <= 8
    assert np.mean(mixture.predict_cluster(X) == 0) > 0.99


@every_type
def test_fixed_means_do_not_move(normal, kind):
    x = np.r_[normal(0.3, 1, 200), normal(5.3, 1, 200)]
    mixture = fit(x, kind, means_init=[[0], [5]], fixed={"means": [0, 1]})
    assert mixture.means_.ravel().tolist() == [0, 5]
    shares = mixture.predict_proba(x[:, None])
    squares = shares * (x[:, None] - [0, 5]) ** 2
    expected = squares.sum() / 400 if kind == "tied" else squares.sum(0) / shares.sum(0)
    np.testing.assert_allclose(mixture.covariances_.ravel(), expected, rtol=1e-4)


def test_swapped_columns_are_refused(examples):
    frame = pd.read_csv(examples / "faithful.csv")
    with pytest.raises(ValueError, match="same order"):
        GaussianMixture(2).fit(frame).predict(frame[["waiting", "eruptions"]])


@every_type
def test_as_many_components_as_rows(kind):
    X = np.array([[0.0, 1], [5, 2], [9, 7]])
    assert sorted(fit(X, kind, 3).predict(X)) == [0, 1, 2]


@every_type
def test_identical_rows(kind):
    mixture = fit(np.full((10, 2), 3.0), kind)
    np.testing.assert_allclose(mixture.means_, 3)
    assert np.isfinite(mixture.log_likelihood_)
    assert fit(np.full((10, 2), 3.0), kind, "auto").n_components_ == 1


@every_type
@pytest.mark.parametrize("k", ["auto", 2])
def test_irrelevant_categories_leave_the_clusters_alone(kind, k):
    random = np.random.default_rng(0)
    measured = random.normal(size=(400, 2)) + 6 * HALVES[:, None]
    X = np.c_[measured, random.integers(2, size=400), random.integers(2019, 2022, 400)]
    assert adjusted_rand_score(HALVES, fit(X, kind, k).predict(X)) == 1


@pytest.mark.parametrize("k", ["auto", 2])
def test_categories_make_the_clusters_where_nothing_else_does(normal, k):
    X = np.c_[normal(size=400), HALVES]
    assert adjusted_rand_score(HALVES, fit(X, k=k).predict(X)) == 1


@pytest.mark.parametrize("kind", ["tied", "spherical"])
def test_many_zeros_do_not_shrink_a_pooled_variance_without_end(kind):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=500), random.exponential(size=500) * (random.random(500) < 0.4)]
    assert fit(X, kind, "auto").n_components_ <= 8


@pytest.mark.parametrize("k", [1, 3])
def test_half_the_cells_missing_collapses_no_covariance(k):
    random = np.random.default_rng(1)
    X = random.normal(size=(300, 10)) + random.normal(0, 6, (k, 10))[np.arange(300) % k]
    mixture = fit(np.where(random.random(X.shape) < 0.5, np.nan, X), k="auto")
    assert mixture.n_components_ == k
    assert np.linalg.eigvalsh(mixture.covariances_).min() > 0.1
