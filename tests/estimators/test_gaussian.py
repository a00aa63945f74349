"""Input, conventions, missing cells and fixed parameters of `GaussianMixture`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from benchmarks.problems import kept, mixture, planted
from mixtura import GaussianMixture, load
from mixtura.finite.model import Model
from tests import reference

KINDS = ["full", "tied", "diag", "spherical"]
X, LABELS = mixture(3, 400, 2, 2, distance=10)


def with_holes(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


# The checks use a few rows of arbitrary numbers, some of whose columns are dependent.
@pytest.mark.filterwarnings("ignore:These columns are constant")
@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, covariance_type="diag")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 2}, r"inside \(0, 2\)"),
        ({"step": 0}, r"inside \(0, 2\)"),
        ({"step": "fast"}, "optimal"),
        ({"n_components": 401}, "more than the 400 rows"),
        ({"n_components": 0}, "whole number from 1"),
        ({"covariance_type": "round"}, "choose from auto, full"),
        ({"tol": -1}, "0 or more"),
        ({"init_params": "kmeans"}, "give n_components"),
        ({"means_init": [[0, 0, 0]]}, r"give it the shape \(1, 2\)"),
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"precisions_init": [[[1, 2], [2, 1]]]}, "positive definite"),
        ({"n_components": 2, "fixed": {"means": [0]}}, "give means_init"),
        ({"means_init": X[:2], "fixed": {"means": [2]}}, "from 0 to 1"),
        ({"means_init": X[:2], "fixed": {"mean": [0]}}, "give a dictionary"),
    ],
)
def test_bad_parameters_name_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**options).fit(X)


@pytest.mark.parametrize(
    ("data", "weights", "message"),
    [
        (np.empty((0, 2)), None, "no rows"),
        ([[1.0, 2]], None, "only one row"),
        ([[1, 2], [3, -np.inf]], None, "infinity in row 1 .* column 1"),
        ([[1, 2], [3, 1e200]], None, "too large to square"),
        ([[1, 1e-200], [3, 3e-200]], None, "too small to square"),
        ([[1, 2], [3, 4]], [1, -1], "row 1 .* negative"),
        (pd.DataFrame({"a": [1, 2, 3], "b": np.nan}), None, "Column 'b' has no values"),
        (np.ones((2, 2001)), None, "over the limit of 2000"),
    ],
)
def test_bad_data_names_the_cause(data, weights, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture().fit(data, sample_weight=weights)


def test_a_singular_fit_without_a_ridge_names_the_remedy():
    with pytest.raises(ValueError, match="leave reg_covar"):
        GaussianMixture(2, reg_covar=0).fit(np.c_[X, np.zeros(len(X))])


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, lambda X: pl.DataFrame(X, schema=["a", "b"]), np.float32, np.int64, read_only,
     np.asfortranarray, lambda X: X.repeat(2, axis=0)[::2], np.ndarray.tolist],
)  # fmt: skip
def test_every_container_gives_the_same_fit(convert):
    whole = np.round(100 * X)
    model = GaussianMixture().fit(convert(whole))
    np.testing.assert_array_equal(model.means_, GaussianMixture().fit(whole).means_)
    assert len(model.predict(convert(whole))) == len(X)


def test_the_callers_data_and_global_state_are_untouched():
    data, weights, means = with_holes(X, 0.1), np.full(len(X), 0.5), X[:2].copy()

    def state():
        generator = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((data, weights, means, generator, np.geterr(), threadpool_info()))

    GaussianMixture(2).fit(X)  # loads every library
    before = state()
    GaussianMixture(n_init=2).fit(data, sample_weight=weights).impute(data)
    GaussianMixture(means_init=means).fit(data)
    assert state() == before


def test_pipelines_parallel_grid_search_pickle_and_threads():
    pipeline = make_pipeline(StandardScaler(), GaussianMixture())
    grid = {"gaussianmixture__n_components": [1, 2]}
    model = GridSearchCV(pipeline, grid, n_jobs=2, cv=3).fit(X).best_estimator_
    assert model[-1].n_components_ == 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda _: clone(model).fit(X), range(8)):
            np.testing.assert_array_equal(fit[-1].means_, model[-1].means_)


def test_assigned_parameters_are_used():
    model = GaussianMixture(2).fit(X)
    labels = model.predict(X)
    for name in ("weights_", "means_", "covariances_"):
        setattr(model, name, getattr(model, name)[::-1])
    np.testing.assert_array_equal(model.predict(X), 1 - labels)


def test_weights_that_sum_to_one_give_the_unweighted_fit():
    plain, weighted = (GaussianMixture().fit(X, sample_weight=w) for w in (None, 1 / len(X)))
    np.testing.assert_allclose(weighted.covariances_, plain.covariances_)
    assert weighted.log_likelihood_ == pytest.approx(plain.log_likelihood_ / len(X))


def test_verbose_prints_steps(capsys):
    GaussianMixture(2, verbose=2, verbose_interval=1).fit(X)
    assert "Iteration 1: log-likelihood" in capsys.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", [1.0, "optimal", "auto"])
def test_missing_cells_give_a_maximum_of_the_observed_likelihood(kind, step):
    holed = with_holes(X, 0.2)
    model = GaussianMixture(2, covariance_type=kind, step=step).fit(holed)

    def log_likelihood(change):
        fitted = model._current().model
        weights = fitted.weights + np.array([change[0], -change[0]])
        shapes = fitted.covariances * np.exp(change[1])
        moved = Model.of(weights, fitted.means + change[2:].reshape(2, 2), shapes)
        return reference.log_densities(moved, holed).sum()

    assert model.log_likelihood_ == pytest.approx(log_likelihood(np.zeros(6)))
    best = minimize(lambda change: -log_likelihood(change / 100), np.zeros(6), tol=1e-3)
    assert -best.fun < model.log_likelihood_ + 0.01


def test_cells_missing_at_random_do_not_bias_the_fit():
    full = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    full[full[:, 0] > 0.3, 1] = np.nan
    model = GaussianMixture().fit(full)
    np.testing.assert_allclose(model.means_, [[0, 0]], atol=0.03)
    np.testing.assert_allclose(model.covariances_, [[[1, 0.8], [0.8, 1]]], atol=0.04)


@pytest.mark.parametrize("kind", KINDS)
def test_impute_gives_conditional_means(kind):
    model, holed = GaussianMixture(2, covariance_type=kind).fit(X), with_holes(X[:60], 0.4)
    core = model._current().model
    expected = [
        shares
        @ [
            reference.completed(*part, x)[0]
            for part in zip(core.means, core.dense_covariances(), strict=True)
        ]
        for x, shares in zip(holed, reference.responsibilities(core, holed), strict=True)
    ]
    np.testing.assert_allclose(model.impute(holed), expected, atol=1e-12)


def test_the_search_finds_minorities_among_missing_cells():
    problem = planted(0, 8000, 8, 3, [6, 25], distance=20)
    holed = with_holes(problem.X, 0.1)
    model = GaussianMixture().fit(holed)
    assert model.n_components_ == 5
    assert all(kept(model.predict(holed), problem))


@pytest.mark.parametrize("step", [1.0, 1.7, "auto"])
def test_fixed_parameters_stay_exactly_and_the_rest_moves(step):
    start = {"weights": [0.2, 0.3, 0.5], "means": X[:3], "covariances": [np.eye(2) * 1.3] * 3}
    fixed = {"weights": [0], "means": [1], "covariances": [2]}
    options = {f"{name}_init": value for name, value in start.items()}
    model = GaussianMixture(step=step, fixed=fixed, **options).fit(X)
    for name, (held,) in fixed.items():
        same = [
            np.array_equal(*pair)
            for pair in zip(getattr(model, f"{name}_"), start[name], strict=True)
        ]
        assert same == [c == held for c in range(3)]
    assert model.weights_.sum() == pytest.approx(1)
    assert model.aic(X) == pytest.approx(-2 * model.log_likelihood_ + 2 * (1 + 4 + 6))


def test_proportions_alone_match_a_direct_search():
    known = GaussianMixture(2).fit(X)
    start = {"means_init": known.means_, "precisions_init": known.precisions_}
    scene = X[(LABELS == 0) | (np.arange(len(X)) % 4 == 0)]
    model = GaussianMixture(fixed={"means": True, "covariances": True}, **start).fit(scene)
    densities = np.exp(reference.log_joint(known._current().model, scene)) / known.weights_
    grid = np.linspace(0.001, 0.999, 999)
    best = grid[np.log(densities @ [grid, 1 - grid]).sum(axis=0).argmax()]
    assert model.weights_[0] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_survives_loading_and_saving_bit_for_bit(kind, tmp_path):
    model = GaussianMixture(covariance_type=kind).fit(np.r_[X, [[1e3, 1e3]]])
    model.save(tmp_path / "first.json")
    restored = load(tmp_path / "first.json")
    restored.save(tmp_path / "second.json")
    np.testing.assert_array_equal(restored.score_samples(X), model.score_samples(X))
    assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()


def test_masked_cells_are_missing():
    holed = with_holes(X, 0.1)
    masked = np.ma.masked_equal(np.nan_to_num(holed, nan=-999), -999)
    np.testing.assert_array_equal(*(GaussianMixture(2).fit(x).means_ for x in (masked, holed)))


def test_fixed_weights_go_to_the_groups_of_their_size():
    best = GaussianMixture(2).fit(X)
    for weights in best.weights_, best.weights_[::-1]:
        model = GaussianMixture(weights_init=weights, fixed={"weights": True}).fit(X)
        assert model.log_likelihood_ == pytest.approx(best.log_likelihood_, abs=0.01)


def test_an_emptied_component_is_restarted_beside_a_fixed_one():
    best = GaussianMixture(2).fit(X)
    start = [[1e3, 1e3], best.means_[0]]
    model = GaussianMixture(means_init=start, fixed={"means": [1]}).fit(X)
    np.testing.assert_array_equal(model.means_[1], start[1])
    assert model.log_likelihood_ == pytest.approx(best.log_likelihood_, abs=0.01)


@pytest.mark.filterwarnings("ignore:These columns are constant")
def test_a_warm_start_keeps_its_likelihood_and_its_covariance_type():
    twice = np.c_[X, X[:, 0]]
    model = GaussianMixture(2, warm_start=True)
    first = model.fit(twice).log_likelihood_
    assert model.fit(twice).log_likelihood_ == pytest.approx(first, abs=0.01)
    with pytest.raises(ValueError, match="cannot change the covariance type"):
        model.set_params(covariance_type="diag").fit(twice)
