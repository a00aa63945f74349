"""`outlier_pvalue`: its rate on new rows, what it counts as unusual, and its way through files."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mixtura import GaussianMixture, Mixture, load, scan
from mixtura.finite.outliers.surprise import _tail
from tests.rates import holds

BOTH = pytest.mark.parametrize("estimator", [Mixture, GaussianMixture])


def with_gaps(random, n):
    X = random.normal(size=(n, 4)) + 5 * random.integers(2, size=(n, 1))
    X[:, 1:][random.random((n, 3)) < 0.2] = np.nan
    return X


DRAWS = {
    "skewed": lambda random, n: random.lognormal(size=(n, 3)),
    "heavy": lambda random, n: random.standard_t(2, size=(n, 3)),
    "counts": lambda random, n: random.poisson(6, size=(n, 3)),
    "gaps": with_gaps,
    "columns": lambda random, n: random.normal(size=(n, 40)) + random.normal(size=(n, 1)),
}


def rates(fit, draw, n, seeds=10):
    """The mean share of new rows below 0.01 and 0.1."""
    found = []
    for seed in range(seeds):
        X = draw(np.random.default_rng(seed), n + 2000)
        found.append(np.mean(fit(X[:n]).outlier_pvalue(X[n:])[:, None] < [0.01, 0.1], axis=0))
    return np.mean(found, axis=0)


@pytest.mark.parametrize("fit", [Mixture().fit, GaussianMixture(2).fit], ids=["t", "normal"])
@pytest.mark.parametrize("kind", DRAWS)
def test_new_rows_fall_below_a_level_at_its_rate(fit, kind):
    rare, common = rates(fit, DRAWS[kind], 300)
    assert 0.004 < rare < 0.018
    assert 0.07 < common < 0.13


@BOTH
@pytest.mark.parametrize("kind", ["heavy", "skewed"])
def test_rates_beyond_the_fitted_rows_hold_too(estimator, kind):
    found = []
    for seed in range(30):
        X = DRAWS[kind](np.random.default_rng(seed), 10_060)
        found.append(estimator().fit(X[:60]).outlier_pvalue(X[60:]))
    assert 0.004 < np.mean(np.array(found) < 0.01) < 0.016
    assert np.mean(np.array(found) < 1e-4) < 3e-4


def test_the_rate_holds_with_more_columns_than_rows():
    def draw(random, n):
        return random.normal(size=(n, 3)) @ random.normal(size=(3, 200)) + random.normal(
            size=(n, 200)
        )

    rare, common = rates(Mixture().fit, draw, 100)
    assert rare < 0.025
    assert 0.05 < common < 0.14


@BOTH
@holds(9, of=10)
def test_a_tight_rare_cluster_is_unusual_although_dense(trial, estimator):
    X = np.r_[trial.normal(size=(3000, 3)), 8 + 0.02 * trial.normal(size=(8, 3))]
    model = estimator().fit(X)
    assert model.outlier_pvalue(X[-8:]).max() < 0.02


@BOTH
def test_rows_between_clusters_and_beside_a_tight_one_are_unusual(estimator):
    random = np.random.default_rng(0)
    X = np.r_[0.05 * random.normal(size=(500, 2)), 100 + 3 * random.normal(size=(500, 2))]
    rows = [[0, 0], [100, 100], [1, 0], [50, 50], [1e6, 0], [1e7, 0]]
    pvalues = estimator().fit(X).outlier_pvalue(rows)
    assert (pvalues[:2] > 0.5).all()
    assert (pvalues[2:] < 0.005).all()
    assert 0 < pvalues[5] < pvalues[4]


def test_a_level_that_its_cluster_never_had_is_unusual():
    x = np.random.default_rng(0).normal(size=600) + np.repeat([0, 10], 300)
    model = Mixture().fit(pd.DataFrame({"x": x, "kind": np.repeat(["a", "b"], 300)}))
    pvalues = model.outlier_pvalue(pd.DataFrame({"x": [0.0, 0.0], "kind": ["a", "b"]}))
    assert pvalues[0] > 0.5
    assert pvalues[1] < 0.02


@pytest.mark.parametrize("kind", ["heavy", "columns"])
def test_a_category_that_the_fit_never_saw_is_as_unusual_as_one_row(kind, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(DRAWS[kind](random, 700)[:, :3].round(4), columns=list("abc"))
    X["protocol"] = random.choice(["tcp", "udp"], 700)
    Mixture().fit(X[:500]).save(tmp_path / "model.json")
    model, new, blank = load(tmp_path / "model.json"), X[500:].copy(), X[500:].copy()
    new["protocol"], blank["protocol"] = "icmp", None
    pvalues = model.outlier_pvalue(new)
    assert pvalues.max() < 2 / 500
    assert np.median(pvalues) > 0.1 / 500
    assert np.median(model.outlier_pvalue(blank)) > 0.4
    assert (model.score_samples(new) == model.score_samples(blank)).all()
    pd.concat([new, blank]).to_csv(tmp_path / "new.csv", index=False)
    from_file = model.outlier_pvalue(scan(tmp_path / "new.csv", columns=list(X)))
    assert from_file == pytest.approx(np.r_[pvalues, model.outlier_pvalue(blank)])


def test_new_categories_are_ordinary_where_they_keep_coming():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=3500), "shop": random.zipf(1.5, 3500).astype(str)})
    pvalues = Mixture().fit(X[:500]).outlier_pvalue(X[500:])
    assert np.mean(pvalues < 0.01) < 0.025
    assert 0.05 < np.mean(pvalues < 0.1) < 0.15


@BOTH
def test_a_stray_row_is_not_hidden_by_a_second_large_cluster(estimator):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[:400, 0] += 30
    pvalues = estimator().fit(X).outlier_pvalue([[30, 0], [0, 5], [-6, 0]])
    assert pvalues[0] > 0.1
    assert (pvalues[1:] < 0.01).all()


def test_weights_count_as_rows():
    x = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[0], [20]], 200, axis=0)
    model = GaussianMixture(2).fit(x, sample_weight=np.repeat([200, 1], 200))
    common, rare = model.outlier_pvalue([[0, 0], [20, 20]])
    assert common > 0.5
    assert rare < 0.03


@BOTH
def test_files_pickles_and_scans_give_the_same(estimator, tmp_path):
    X = pd.DataFrame(DRAWS["skewed"](np.random.default_rng(0), 300).round(6), columns=list("abc"))
    X.to_csv(tmp_path / "rows.csv", index=False)
    model = estimator().fit(X)
    copy = pickle.dumps(model)
    expected = model.outlier_pvalue(X)
    model.save(tmp_path / "model.json")
    assert (load(tmp_path / "model.json").outlier_pvalue(X) == expected).all()
    assert (pickle.loads(copy).outlier_pvalue(X) == expected).all()
    assert X.to_numpy()[5].tobytes() not in copy
    assert model.outlier_pvalue(scan(tmp_path / "rows.csv")) == pytest.approx(expected)


@BOTH
def test_changing_the_rows_after_a_fit_changes_nothing(estimator):
    X = np.random.default_rng(0).normal(size=(200, 2))
    expected, model = estimator().fit(X).outlier_pvalue([[2, 1]]), estimator().fit(X)
    X *= 100
    assert model.outlier_pvalue([[2, 1]]) == expected


def test_given_parameters_are_calibrated_on_their_own_draws():
    x = np.array([0.5, 1, 2, 2.6, 3.2])
    model = GaussianMixture.from_parameters([1.0], [[0.0]], [[[1.0]]])
    assert model.outlier_pvalue(x[:, None]) == pytest.approx(2 * stats.norm.sf(x), rel=0.25)
    fitted = GaussianMixture(1).fit(np.random.default_rng(0).normal(size=(100, 1)))
    fitted.means_ = np.array([[50.0]])
    assert fitted.outlier_pvalue([[50.0]]) > 0.9


@pytest.mark.parametrize("d", [1, 2, 7, 300])
def test_the_tail_is_that_of_the_f_distribution(d):
    ratios = np.geomspace(1e-3, 1e12, 400)
    found = _tail(ratios * d, np.full(400, d))
    assert found == pytest.approx(stats.f.sf(ratios, d, 10), rel=0.03, abs=0)


@BOTH
def test_a_noisy_row_is_not_unusual_for_its_noise(estimator):
    random = np.random.default_rng(0)
    errors = random.choice([0.2, 5.0], size=(6000, 1), p=[0.9, 0.1]) * np.ones(2)
    X = random.normal(size=(6000, 2)) + errors * random.normal(size=(6000, 2))
    model = estimator().fit(X[:2000], errors=errors[:2000])
    pvalues = model.outlier_pvalue(X[2000:], errors=errors[2000:])
    assert 0.05 < np.mean(pvalues[errors[2000:, 0] > 1] < 0.1) < 0.16
