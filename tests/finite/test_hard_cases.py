"""Small inputs of the kinds that break mixture tools, under default settings."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.yardstick.cases import CASES, rate
from mixtura import GaussianMixture
from tests.rates import holds

every_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
HALVES = np.repeat([0, 1], 200)
# How many of how many seeds must give the right result, for each covariance type.
RATES = {
    "false_convergence": (5, 5),
    "float32_offset": (10, 10),
    "tiny_units": (10, 10),
    "mixed_units": (10, 10),
    "dependent_columns": (8, 8),
    "constant_column": (5, 5),
    "repeated_value": (19, 20),
    "too_few_rows": (20, 20),
    "far_start": (10, 10),
    "gross_typo": (19, 20),
    "heavy_tails": (2, 3),
    "fixed_means": (10, 10),
    "swapped_columns": (1, 1),
    "significant_figures": (10, 10),
    "half_precision": (5, 5),
    "logarithms_of_counts": (5, 5),
    "logarithms_of_whole_numbers": (5, 5),
    "mixed_precision": (5, 5),
    "heaping": (5, 5),
    "sharp_background": (5, 5),
    "point_mass": (19, 20),
    "as_detection_limit": (11, 12),
    "as_half_the_limit": (7, 8),
    "as_capped": (7, 8),
    "uneven_repeats": (11, 12),
    "one_more_component_among_ties": (5, 6),
    "any_scale_of_weights": (6, 6),
    "sampling_errors": (6, 6),
    "whole_survey_weights": (4, 4),
    "counts_are_repeated_rows": (6, 6),
    "shares_of_a_histogram": (1, 1),
}


def fit(x, kind="full", k=2, **options):
    return GaussianMixture(k, covariance_type=kind, **options).fit(x.reshape(len(x), -1))


def sizes(mixture):
    return np.round(mixture.weights_ * mixture.n_rows_).tolist()


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name in RATES for kind in CASES[name].types]
)
def test_a_case_of_the_yardstick(name, kind):
    least, seeds = RATES[name]
    found = CASES[name].rate(seeds, covariance_type=kind, on_warning="error")
    assert found.held >= least, found.failures


@every_type
@holds(5, of=5)
def test_clusters_a_billion_deviations_apart_keep_their_widths(trial, kind):
    mixture = fit(trial.normal(size=(400, 2)) + 1e9 * HALVES[:, None], kind)
    for column in (0, 1):
        np.testing.assert_allclose(mixture.marginal(column).covariances_, 1, atol=0.25)
    assert mixture.flags_ == [None, None]


@holds(3, of=3)
def test_a_column_that_is_constant_but_for_a_minority_is_kept(trial):
    X = np.c_[trial.normal(size=20_000), np.zeros(20_000)]
    X[7001:7004, 1] = [5.0, 5.1, 5.2]
    assert sizes(fit(X)) == [19_997, 3]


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
    found = rate(partial(cluster_beside_categories, kind=kind, k=k), 10, on_warning="error")
    # With k unknown, components without correlations are often split along a category.
    assert found.held >= {("diag", "auto"): 8, ("spherical", "auto"): 4}.get((kind, k), 9)


def cluster_beside_categories(trial, kind, k):
    measured = trial.normal(size=(400, 2)) + 6 * HALVES[:, None]
    X = np.c_[measured, trial.random.integers(2, size=400), trial.random.integers(2019, 2022, 400)]
    assert adjusted_rand_score(HALVES, fit(X, kind, k).predict(X)) == 1


@pytest.mark.parametrize("k", ["auto", 2])
@holds(9, of=10)
def test_categories_make_the_clusters_where_nothing_else_does(trial, k):
    X = np.c_[trial.normal(size=400), HALVES]
    assert adjusted_rand_score(HALVES, fit(X, k=k).predict(X)) == 1


@pytest.mark.parametrize("kind", ["tied", "spherical"])
@holds(9, of=10)
def test_many_zeros_do_not_shrink_a_pooled_variance_without_end(trial, kind):
    random = trial.random
    X = np.c_[random.normal(size=500), random.exponential(size=500) * (random.random(500) < 0.4)]
    assert fit(X, kind, "auto").n_components_ <= 8


@pytest.mark.parametrize("k", [1, 3])
@holds(4, of=5)
def test_half_the_cells_missing_collapses_no_covariance(trial, k):
    X = trial.normal(size=(300, 10)) + trial.normal(0, 6, (k, 10))[np.arange(300) % k]
    mixture = fit(np.where(trial.random.random(X.shape) < 0.5, np.nan, X), k="auto")
    assert mixture.n_components_ == k
    assert np.linalg.eigvalsh(mixture.covariances_).min() > 0.1
