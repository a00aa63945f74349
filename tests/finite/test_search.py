import json

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks.problems import kept, mixture, planted
from mixtura import GaussianMixture
from tests.rates import holds


def test_the_galaxies_keep_their_groups_of_seven_and_three(examples):
    X = pd.read_csv(examples / "galaxies.csv")
    assert np.bincount(GaussianMixture().fit_predict(X)).tolist() == [72, 7, 3]


def test_old_faithful_has_two_components(examples):
    model = GaussianMixture().fit(pd.read_csv(examples / "faithful.csv"))
    assert model.n_components_ == 2
    assert model.log_likelihood_ == pytest.approx(-1130.264, abs=0.001)


@pytest.mark.parametrize("d", [1, 2, 5, 12])
@pytest.mark.parametrize("n", [2000, 70_000])
@pytest.mark.parametrize("k", ["auto", 5])
@holds(3, of=4)
def test_distant_minorities_are_kept(trial, d, n, k):
    problem = planted(trial.seed, n, d, 3, [4, 25], distance=np.sqrt(d) + 12)
    model = GaussianMixture(k).fit(problem.X)
    assert model.n_components_ == 5
    assert all(kept(model.predict(problem.X), problem))
    assert all(kept(model.predict_cluster(problem.X), problem))
    assert (np.diff(model.weights_) <= 0).all()


@pytest.mark.parametrize("d", [1, 2, 5, 12])
@pytest.mark.parametrize("n", [400, 20_000])
@holds(9, of=10)
def test_no_cluster_is_invented(trial, d, n):
    assert GaussianMixture().fit(planted(trial.seed, n, d, 2, [], 0).X).n_components_ == 2


@holds(3, of=3)
def test_a_minority_in_a_sorted_file_that_no_sample_holds(trial):
    X = trial.normal(size=(500_000, 2))
    X[250_000:250_004] += 12
    assert np.bincount(GaussianMixture().fit_predict(X)).tolist() == [499_996, 4]


@holds(9, of=10)
def test_a_tight_cluster_inside_a_broad_one(trial):
    random = trial.random
    X = np.r_[random.normal(size=(8000, 3)), random.normal(0.6, 0.05, (40, 3))]
    model = GaussianMixture().fit(X)
    assert model.n_components_ == 2
    np.testing.assert_allclose(model.means_[1], 0.6, atol=0.03)


@pytest.mark.parametrize(
    ("k", "size", "d", "distance"),
    [(50, 150, 4, 60), (25, 30, 10, 30), (3, 200, 100, 14), (2, 25, 120, 20)],
)
@holds(2, of=2)
def test_many_clusters_many_columns_and_more_columns_than_rows(trial, k, size, d, distance):
    random = trial.random
    labels = np.repeat(range(k), size)
    means = random.normal(size=(k, d)) * distance / np.sqrt(2 * d)
    X = means[labels] + random.normal(size=(k * size, d))
    model = GaussianMixture().fit(X)
    assert model.n_components_ == k
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99


def test_the_limit_on_k_is_reported():
    X, _ = mixture(0, 1000, 2, 5, distance=40)
    with pytest.warns(UserWarning, match="limit of 3 components"):
        model = GaussianMixture(max_components=3).fit(X)
    assert model.n_components_ == 3
    assert "limit" in model.notes_[0]


def test_a_seed_repeats_its_fit():
    X, _ = mixture(0, 20_000, 3, 4, distance=5)
    one, other = (GaussianMixture(random_state=7).fit(X) for _ in range(2))
    np.testing.assert_array_equal(one.covariances_, other.covariances_)


cases = st.tuples(
    st.integers(0, 999), st.sampled_from(["full", "tied", "diag"]), st.sampled_from(["auto", 3])
)


def small_case(case):
    seed, kind, k = case
    X = planted(seed, 250, 3, 2, [6], distance=10).X
    return X, GaussianMixture(k, covariance_type=kind), np.random.default_rng(seed)


@given(cases)
def test_units_origins_and_orders_change_no_cluster(case):
    X, model, random = small_case(case)
    labels, log_likelihood = model.fit_predict(X), model.log_likelihood_
    rows, columns = random.permutation(len(X)), random.permutation(3)
    scales = 10 ** random.uniform(-6, 6, 3) * random.choice([-1, 1], 3)
    changed = ((X + random.uniform(-1e4, 1e4, 3)) * scales)[rows][:, columns]
    assert adjusted_rand_score(labels[rows], model.fit_predict(changed)) == 1
    shift = len(X) * np.log(np.abs(scales)).sum()
    assert model.log_likelihood_ + shift == pytest.approx(log_likelihood, abs=0.01)


@given(cases)
def test_weighting_rows_equals_repeating_them(case):
    X, model, random = small_case(case)
    weights = random.choice(3, len(X), p=[0.1, 0.7, 0.2])
    labels, log_likelihood = model.fit_predict(X, sample_weight=weights), model.log_likelihood_
    assert adjusted_rand_score(labels, model.fit(X.repeat(weights, axis=0)).predict(X)) == 1
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=0.01)


def test_components_that_share_a_mode_are_one_cluster():
    model = GaussianMixture.from_parameters(
        [0.2, 0.3, 0.1, 0.399, 0.001], [0, 1, 3, 12, 40], [1, 2, 6, 1, 1]
    )
    assert model.clusters_.tolist() == [0, 0, 0, 1, 2]
    assert model.predict_cluster([[2.0], [12], [41]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("apart", "clusters"), [(1.9, 1), (3, 2)])
def test_two_equal_normals_are_two_clusters_once_a_valley_opens(apart, clusters):
    model = GaussianMixture.from_parameters([0.5, 0.5], [0, apart], [1, 1])
    assert len(set(model.clusters_)) == clusters


@pytest.mark.parametrize(("name", "least"), [("dlbcl", 0.9), ("hipc_tcell", 0.75)])
def test_clusters_agree_with_published_gates(real_data, name, least):
    table = pd.read_csv(real_data / f"{name}.csv")
    X = table.drop(columns="label")
    model = GaussianMixture().fit(X)
    assert adjusted_rand_score(table["label"], model.predict_cluster(X)) > least
    assert not any("spike" in flag for flag in model.flags_ if flag)  # some rows are repeated


def test_real_data_reaches_the_peers_and_the_best_known_fits(real_data):
    peers = best = 0
    for entry in json.loads((real_data / "references.json").read_text())["gaussian"]:
        table = pd.read_csv(real_data / entry["file"])
        X = table[entry["columns"] or table.columns.drop("label", errors="ignore")]
        model = GaussianMixture(entry["k"], covariance_type=entry["covariance_type"])
        model.fit(X / entry["divide_by"], sample_weight=table.get(entry["sample_weight"]))
        peers += model.log_likelihood_ > max(entry["sklearn"], entry["mclust"]) - 0.5
        best += model.log_likelihood_ > entry["best_seen"] - 0.5
    assert peers >= 26
    assert best >= 22


@pytest.mark.parametrize("d", [1, 2, 5])
@holds(9, of=10)
def test_copies_of_rows_are_not_clusters(trial, d):
    random = trial.random
    X = random.normal(size=(300, d))
    for weights in (2, random.integers(1, 4, 300), random.exponential(size=300)):
        model = GaussianMixture().fit(X, sample_weight=weights)
        assert model.n_components_ == 1
        assert model.log_likelihood_ == pytest.approx((weights * model.score_samples(X)).sum())
    assert GaussianMixture().fit(X[random.integers(300, size=300)]).n_components_ == 1


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@holds(19, of=20)
def test_k_given_is_no_worse_than_scikit_learn(trial, kind):
    X, _ = mixture(trial.seed, 1000, 5, 6, distance=9)
    theirs = sklearn.mixture.GaussianMixture(6, covariance_type=kind, random_state=0).fit(X)
    assert GaussianMixture(6, covariance_type=kind).fit(X).score(X) > theirs.score(X) - 1e-4


@holds(8, of=8)
def test_a_flat_likelihood_does_not_lead_out_of_the_model(trial):
    X, _ = mixture(trial.seed, 2000, 2, 2, distance=1)
    model = GaussianMixture(4, covariance_type="spherical").fit(X)
    assert model.weights_.sum() == pytest.approx(1, abs=1e-12)
    assert model.score(X) * len(X) == pytest.approx(model.log_likelihood_, abs=1e-7)
    assert (np.diff(model.lower_bounds_) > -1e-12).all()


@pytest.mark.parametrize(
    ("d", "k", "size"),
    [(10, 8, 1250), (4, 5, 30), (10, 8, 60), (16, 3, 100), (5, 3, 10)],
)
@pytest.mark.parametrize("widths", [(1, 1), (0.5, 2)])
@holds(4, of=5)
def test_separate_clusters_of_exactly_one_size_are_found_whole(trial, d, k, size, widths):
    assert_found_whole(trial, d, k, size, widths)


def assert_found_whole(trial, d, k, size, widths):
    random = trial.random
    labels = np.repeat(np.arange(k), size)
    noise = random.normal(size=(k * size, d)) * random.uniform(*widths, (k, 1))[labels]
    found = GaussianMixture().fit_predict(random.normal(0, 15, (k, d))[labels] + noise)
    assert np.bincount(found).tolist() == [size] * k


@pytest.mark.parametrize("widths", [(1, 1), (0.5, 2)])
@holds(2, of=2)
def test_many_separate_clusters_in_many_columns_are_found_whole(trial, widths):
    assert_found_whole(trial, 40, 15, 100, widths)


@holds(2, of=3)
def test_a_wrong_covariance_type_costs_few_passes_over_all_rows(trial):
    X, _ = mixture(trial.seed, 100_000, 4, 5, distance=9)
    assert GaussianMixture(5, covariance_type="diag").fit(X).n_passes_ < 60


@holds(4, of=4)
def test_tight_clusters_that_together_look_like_one_normal(trial):
    random = trial.random
    means = random.normal(0, 1000, (40, 2))
    X = means.repeat(50, axis=0) + random.normal(size=(2000, 2))
    assert np.bincount(GaussianMixture().fit_predict(X)).tolist() == [50] * 40


@holds(9, of=10)
def test_a_cluster_that_no_complete_row_belongs_to(trial):
    X = trial.normal(size=(3000, 3))
    X[:1000] += [4, 0, np.nan]
    model = GaussianMixture().fit(X)
    np.testing.assert_allclose(model.means_[:, 0], [0, 4], atol=0.15)


@holds(6, of=10)
def test_a_few_missing_cells_seldom_lengthen_the_search(trial):
    X, _ = mixture(trial.seed, 6000, 4, 3, distance=10)
    holed = np.where(trial.random.random(X.shape) < 0.08, np.nan, X)
    whole, part = GaussianMixture().fit(X), GaussianMixture().fit(holed)
    assert part.n_components_ == 3
    assert part.n_passes_ < 2 * whole.n_passes_


@holds(17, of=20)
def test_clusters_that_overlap_are_told_apart_by_their_shapes(trial):
    X, _ = mixture(trial.seed, 400, 6, 2, distance=2.5)
    assert GaussianMixture().fit(X).n_components_ == 2


def blobs(trial, means, sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    return means[labels] + trial.normal(size=means[labels].shape), labels


@pytest.mark.parametrize(
    ("places", "sizes", "d"),
    [
        ([0, 6, -10], [300, 200, 6], 5),  # the minority gives the whole a normal's moments
        ([0, 5, 10], [100, 400, 100], 10),
        (5 * np.arange(8), [200] * 8, 20),
    ],
)
@pytest.mark.parametrize("given", [False, True])
@holds(5, of=5)
def test_clusters_in_a_row(trial, places, sizes, d, given):
    X, labels = blobs(trial, np.outer(places, np.ones(d)), sizes)
    found = GaussianMixture(len(sizes) if given else "auto").fit_predict(X)
    assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize("k", ["auto", 25])
@holds(4, of=5)
def test_a_grid_of_clusters_beside_columns_of_noise(trial, k):
    X, labels = blobs(
        trial, np.c_[8 * np.indices((5, 5)).reshape(2, -1).T, np.zeros((25, 4))], [100] * 25
    )
    assert adjusted_rand_score(labels, GaussianMixture(k).fit_predict(X)) > 0.99


@pytest.mark.parametrize("k", ["auto", 2])
@holds(9, of=10)
def test_heavy_or_repeated_rows_displace_no_cluster(trial, k):
    X, labels = blobs(trial, np.outer([0, 6], np.ones(3)), [300, 200])
    weights = trial.random.lognormal(0, 1.5, len(X))
    repeated = np.r_[X, X[trial.seed :: 50].repeat(19, axis=0)]
    for model in (
        GaussianMixture(k).fit(X, sample_weight=weights),
        GaussianMixture(k).fit(repeated),
    ):
        assert adjusted_rand_score(labels, model.predict(X)) == 1


@holds(2, of=2)
def test_importance_weights_show_one_normal(trial):
    X = trial.random.uniform(-5, 5, (50_000, 4))
    weights = 1000 * np.exp(-(X**2).sum(axis=1) / 2)
    assert GaussianMixture().fit(X, sample_weight=weights).n_components_ == 1


@holds(5, of=5)
def test_a_column_of_nanoseconds_does_not_make_rows_pass_for_copies(trial):
    X, labels = blobs(trial, np.outer([0, 8, -15], np.ones(2)), [1500, 1000, 8])
    dates = 1.7e18 + 864e11 * trial.normal(0, 5, len(X)).round()
    assert adjusted_rand_score(labels, GaussianMixture().fit_predict(np.c_[X, dates])) == 1


@holds(9, of=10)
def test_a_far_minority_that_is_wider_than_the_bulk_stays_whole(trial):
    normal = trial.normal
    X = np.r_[normal(0, 1, (2000, 10)), normal(40, 3, (25, 10))]
    assert np.bincount(GaussianMixture().fit_predict(X)).tolist() == [2000, 25]


@holds(5, of=5)
def test_ties_that_rounding_explains_within_each_cluster_are_evidence(trial):
    X, labels = blobs(
        trial, np.outer(20 * np.arange(7), [0.8, 0.5, 0.3]), [160, 440, 300, 1700] + [300] * 3
    )
    assert adjusted_rand_score(labels, GaussianMixture().fit_predict(X.round())) == 1


@holds(5, of=5)
def test_a_constant_column_does_not_multiply_spherical_components(trial):
    X, labels = blobs(trial, np.outer([0, 20], np.ones(2)), [1500, 700])
    with pytest.warns(UserWarning, match="constant"):
        found = GaussianMixture(covariance_type="spherical").fit_predict(np.c_[X, np.ones(len(X))])
    assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize("k", ["auto", 2])
@holds(9, of=10)
def test_barely_regular_shapes_do_not_outbid_the_real_clusters(trial, k):
    X, labels = blobs(trial, np.outer([0, 28], np.eye(25)[0]), [51, 11])
    assert adjusted_rand_score(labels, GaussianMixture(k).fit_predict(X)) == 1
