"""What `Mixture` takes for a cluster, as rates over seeds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from benchmarks.problems import kept, planted
from benchmarks.yardstick.cases import CASES
from mixtura import Mixture
from tests.rates import holds


def test_the_galaxies_keep_their_groups_of_seven_and_three(examples):
    X = pd.read_csv(examples / "galaxies.csv")
    assert np.bincount(Mixture().fit_predict(X)).tolist() == [72, 7, 3]


@pytest.mark.parametrize(
    ("name", "least", "of"),
    [
        ("uniform_square", 9, 10),
        ("arc", 9, 10),
        ("mostly_zero", 9, 10),
        ("tight_group_in_the_bulk", 3, 3),
    ],
)
def test_hard_cases_of_made_up_rows(name, least, of):
    found = CASES[name].rate(of, estimator="Mixture")
    assert found.held >= least, found.failures


@pytest.mark.parametrize(
    "name",
    [
        "few_rows_for_the_columns",
        "overlapping_classes",
        "overlapping_classes_given",
        "flags",
        "codes",
    ],
)
@pytest.mark.usefixtures("real_data")
def test_hard_cases_of_real_tables(name):
    found = CASES[name].rate(2, estimator="Mixture")
    assert found.held == 2, found.failures


@pytest.mark.usefixtures("real_data")
@holds(6, of=6)
def test_a_star_cluster_is_kept_inside_a_field_with_long_tails(trial):
    stars = trial.table("gaia_field")[0][: 8618 - 50 * trial.seed, :3]
    field, cluster, *_ = np.bincount(Mixture().fit_predict(stars))
    assert field > 7500
    assert 240 < cluster < 360


@pytest.mark.parametrize("d", [1, 3, 12])
@holds(9, of=10)
def test_three_distant_rows_are_a_cluster(trial, d):
    problem = planted(trial.seed, 2000, d, 2, [3], distance=np.sqrt(d) + 10)
    model = Mixture().fit(problem.X)
    assert model.n_clusters_ == 3
    assert all(kept(model.labels_, problem))


@pytest.mark.parametrize("d", [1, 4])
@holds(9, of=10)
def test_a_skewed_population_is_one_cluster(trial, d):
    labels = Mixture().fit_predict(trial.random.gamma(2, size=(1500, d)) - 1)
    assert np.mean(labels == 0) > 0.99


@holds(9, of=10)
def test_two_interlocked_curves_are_two_clusters(trial):
    X, labels = make_moons(800, noise=0.07, random_state=trial.seed)
    assert adjusted_rand_score(labels, Mixture().fit_predict(X)) > 0.98


@holds(9, of=10)
def test_heavy_tails_take_one_component(trial):
    X = trial.normal(size=(3000, 4)) / np.sqrt(trial.random.chisquare(4, (3000, 1)) / 4)
    model = Mixture().fit(X)
    assert model.n_clusters_ == 1
    assert 3.4 < model.df_ < 4.7


@holds(9, of=10)
def test_more_columns_than_rows(trial):
    labels = np.repeat(range(3), 20)
    X = trial.normal(0, 0.5, (3, 500))[labels] + trial.normal(size=(60, 500))
    assert adjusted_rand_score(labels, Mixture().fit_predict(X)) == 1


@holds(9, of=10)
def test_groups_in_one_column_among_many(trial):
    X, labels = trial.normal(size=(400, 120)), np.repeat([0, 1], 200)
    X[:, 7] += 6 * labels
    assert adjusted_rand_score(labels, Mixture().fit_predict(X)) > 0.95


@holds(9, of=10)
def test_many_unrelated_categories_make_no_clusters(trial):
    X = np.c_[trial.random.integers(3, size=(40, 100)), trial.normal(size=40)]
    assert Mixture().fit(X).n_clusters_ == 1


@holds(9, of=10)
def test_categories_alone_show_latent_classes(trial):
    labels = trial.random.integers(3, size=400)
    answers = np.where(
        trial.random.random((9, 400)) < 0.7, labels, trial.random.integers(3, size=(9, 400))
    )
    table = pd.DataFrame(np.array(["yes", "no", "unsure"])[answers.T])
    assert adjusted_rand_score(labels, Mixture().fit_predict(table)) > 0.9


@holds(9, of=10)
def test_unrelated_flags_alone_make_no_clusters(trial):
    assert Mixture().fit(trial.random.random((500, 8)) < 0.3).n_clusters_ == 1


@pytest.mark.parametrize("drop_first", [False, True])
@holds(9, of=10)
def test_one_hot_columns_count_as_the_variable_that_they_spell(trial, drop_first):
    labels = np.arange(600) % 2
    table = pd.DataFrame(trial.normal(size=(600, 2)) + 5 * labels[:, None], columns=["x", "y"])
    for name, n_levels in (("region", 5), ("sex", 2)):
        table[name] = pd.Categorical(trial.random.integers(n_levels, size=600))
    table = pd.get_dummies(table, drop_first=drop_first, dtype=float)
    model = Mixture().fit(table)
    assert adjusted_rand_score(labels, model.labels_) > 0.98
    regions = model.sample(500)[0][:, 2 : 7 - drop_first].sum(axis=1)
    assert regions.max() == 1
    assert np.mean(regions) == pytest.approx(1 - drop_first / 5, abs=0.08)


@holds(9, of=10)
def test_a_wide_minority_on_the_flank_of_a_tight_population_is_a_cluster(trial):
    X = np.r_[trial.normal(size=(1000, 4)), trial.normal(3.5, 3, (60, 4))]
    assert adjusted_rand_score(np.arange(1060) < 1000, Mixture().fit_predict(X)) > 0.85


@holds(4, of=4)
def test_many_clear_clusters_in_many_columns_stay_apart(trial):
    labels = np.repeat(range(20), 60)
    X = 4.5 * np.eye(20)[labels] + trial.normal(size=(1200, 20))
    assert Mixture().fit(X).n_clusters_ == 20


@pytest.mark.parametrize(("apart", "n_clusters"), [(0, 1), (1.5, 2)])
@holds(9, of=10)
def test_ratings_are_measurements(trial, apart, n_clusters):
    attitude = apart * (np.arange(400) % 2 - 0.5) + trial.normal(0, 0.6 * (not apart), 400)
    ratings = np.clip(trial.normal(3 + attitude[:, None], 1, (400, 10)).round(), 1, 5)
    assert Mixture().fit(np.c_[ratings, trial.normal(40, 10, 400)]).n_clusters_ == n_clusters


@holds(9, of=10)
def test_groups_that_span_orders_of_magnitude_are_seen_on_a_log_scale(trial):
    labels = np.repeat([0, 1], 300)
    model = Mixture().fit(np.exp(trial.normal(5 * labels, 0.8)))
    assert (model.n_clusters_, model.n_components_) == (2, 2)
    assert adjusted_rand_score(labels, model.labels_) > 0.95


def test_the_density_of_a_column_with_a_point_mass_is_no_more_than_a_probability():
    x = np.maximum(np.random.default_rng(0).normal(2, 8, 5000).round(), 0)
    chances = np.exp(Mixture().fit(x).score_samples(np.arange(60.0)))
    assert 0.9 < chances.sum() < 1.02
    assert chances[0] == pytest.approx(np.mean(x == 0), rel=0.2)
