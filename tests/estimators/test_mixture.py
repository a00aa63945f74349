"""The face of `Mixture`: its input, answers, options, summaries and files."""

import json
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from mixtura import Mixture, load, scan
from mixtura.estimators.mixture import fitting
from mixtura.files.models import SavedModel, read_model, write_model

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.permutation(np.repeat([0, 1, 2], [200, 96, 4]))
X = RANDOM.normal(size=(300, 2)) + np.array([[0, 0], [12, 0], [0, 40]])[TRUTH]
TABLE = pd.DataFrame(
    {
        "a": X[:, 0],
        "b": X[:, 1],
        "spend": np.exp(RANDOM.normal(3, 2, 300)).round(2) + 0.01,
        "colour": np.where(RANDOM.random(300) < 0.1, "grey", np.where(TRUTH, "red", "blue")),
        "member": RANDOM.random(300) < 0.3,
    }
)
WIDE = RANDOM.normal(size=(60, 90)) + 3 * (np.arange(60) < 20)[:, None]
INPUTS = {
    "array": X,
    "vector": X[:, 0],
    "mixed": TABLE,
    "holes": TABLE.mask(RANDOM.random(TABLE.shape) < [0, 0, 0.1, 0.1, 0]),
    "wide": WIDE,
    "codes": RANDOM.integers(0, 3, (60, 4)),
    "dependent": np.c_[X, X.sum(axis=1)],
}
pytestmark = pytest.mark.filterwarnings("ignore:These columns are constant")


@pytest.fixture(scope="module")
def model():
    return Mixture().fit(X)


@parametrize_with_checks(
    [Mixture()], expected_failed_checks=lambda _: {"check_fit1d": "A vector is one column."}
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_clusters_are_numbered_from_the_largest_and_described_by_their_rows(model):
    assert model.n_clusters_ == 3
    assert_array_equal(model.labels_, TRUTH)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), TRUTH)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(model.cluster_centers_, pd.DataFrame(X).groupby(TRUTH).mean())
    assert max(model.evidence_, key=model.evidence_.get) == 3
    assert model.covariances_.shape == (model.n_components_, 2, 2)
    assert model.log_likelihood_ == pytest.approx(len(X) * model.score(X))


@pytest.mark.parametrize("k", [1, 2, 5])
def test_a_given_number_of_clusters_is_met(k):
    model = Mixture(k).fit(X)
    assert (model.n_clusters_, len(set(model.labels_))) == (k, k)


def test_clusters_that_the_rows_cannot_fill_are_reported():
    with pytest.warns(UserWarning, match="fill only 1 of the 2 clusters"):
        Mixture(2).fit(np.ones(10))


def test_groups_under_the_least_size_are_labelled_minus_one():
    model = Mixture(min_cluster_size=5).fit(X)
    assert_array_equal(model.labels_, np.where(TRUTH == 2, -1, TRUTH))
    assert_allclose(model.predict_proba(X).sum(axis=1), TRUTH < 2, atol=1e-3)
    assert set(model.sample(2000)[1]) == set(model.clusters_) == {-1, 0, 1}
    assert model.summary().startswith("2 clusters in 300 rows")
    assert Mixture(min_cluster_size=4).fit(X).n_clusters_ == 3


def test_small_groups_do_not_count_towards_a_given_number():
    far = np.r_[X[TRUTH < 2], [[500, 500], [501, 500]]]
    assert_array_equal(Mixture(2, min_cluster_size=5).fit(far).labels_, [*TRUTH[TRUTH < 2], -1, -1])
    with pytest.warns(UserWarning, match="lower min_cluster_size"):
        assert set(Mixture(min_cluster_size=250).fit(X).labels_) == {-1}


def test_the_density_is_in_the_columns_own_units():
    spend = TABLE["spend"].to_numpy() * np.exp(RANDOM.normal(0, 0.01, 300))
    model, grid = Mixture().fit(spend), np.geomspace(1e-5, 1e8, 20_000)
    assert "log scale: x0" in " ".join(model.summary().split())
    assert trapezoid(np.exp(model.score_samples(grid)), grid) == pytest.approx(1, abs=0.02)


def test_samples_have_the_tables_own_levels_and_can_be_labelled():
    model = Mixture(random_state=0).fit(TABLE)
    rows, labels = model.sample(500)
    drawn = pd.DataFrame(rows, columns=TABLE.columns).infer_objects()
    assert set(drawn["colour"]) == {"blue", "grey", "red"}
    assert drawn["member"].dtype == bool
    assert drawn["spend"].min() >= 0
    assert np.mean(model.predict(drawn) == labels) > 0.95


def test_labels_keep_the_rows_order_despite_holes_and_zero_weights():
    holed, weights = X.copy(), np.arange(300) % 7 * 1.0
    holed[(TRUTH < 2) & (np.arange(300) % 5 == 0), 1] = np.nan
    assert np.mean(Mixture().fit(holed, sample_weight=weights).labels_ == TRUTH) > 0.98


def test_every_container_gives_the_same_clusters(model, tmp_path):
    pd.DataFrame(X, columns=["a", "b"]).to_csv(tmp_path / "t.csv", index=False)
    for rows in da.from_array(X, chunks=(70, 2)), scan(tmp_path / "t.csv"), pl.DataFrame(X):
        again = Mixture().fit(rows)
        assert_array_equal(again.labels_, model.labels_)
        assert_array_equal(np.asarray(again.predict(rows)), model.labels_)
        assert_allclose(np.asarray(again.score_samples(rows)), model.score_samples(X), rtol=1e-6)


def test_a_scan_with_text_is_fitted_and_labelled(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    rows = scan(tmp_path / "t.csv", columns=["a", "b", "colour"])
    model = Mixture(min_cluster_size=5).fit(rows)
    model.label(rows, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert_array_equal(written["cluster"], np.where(TRUTH == 2, -1, TRUTH))
    assert_array_equal(written["cluster"], model.clusters_[written["component"]])
    assert_allclose(written["log_density"], model.score_samples(TABLE[["a", "b", "colour"]]))


def test_real_clusters_are_stable_and_forced_ones_are_not():
    two = X[TRUTH < 2]
    assert Mixture().fit(two).stability(two).min() > 0.9
    noise = np.random.default_rng(1).normal(size=(200, 5))
    assert Mixture(4).fit(noise).stability(noise, n_resamples=10).mean() < 0.5


def test_counts_are_resampled_as_the_rows_that_they_stand_for():
    values, counts = np.unique(np.r_[X[TRUTH == 0, 0].round(1), [30] * 25], return_counts=True)
    model = Mixture().fit(values, sample_weight=counts)
    assert_array_equal(model.stability(values, counts), [1, 1])


def test_the_summary_gives_the_evidence_and_the_rows_uncertainty():
    overlapping = X[TRUTH < 2] - np.array([[0, 0], [8, 0]])[TRUTH[TRUTH < 2]]
    model = Mixture(2).fit(overlapping)
    text = " ".join(model.summary(overlapping).split())
    n_unsure = np.count_nonzero(model.predict_proba(overlapping).max(axis=1) < 0.8)
    assert f"under 80% for {n_unsure} rows" in text
    assert "stability" in text
    assert f"{model.evidence_[2]:.1f} chosen" in text
    assert "runner-up" in text


@pytest.mark.parametrize("name", INPUTS)
def test_any_fit_is_saved_loaded_and_drawn(name, tmp_path):
    rows = INPUTS[name]
    model = Mixture(min_cluster_size=5, random_state=0).fit(rows)
    model.save(tmp_path / "m.json")
    for twin in load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model)):
        for method in ("predict", "predict_proba", "score_samples"):
            assert_array_equal(getattr(twin, method)(rows), getattr(model, method)(rows))
        assert_array_equal(twin.sample(20)[0], model.sample(20)[0])
        assert twin.summary() == model.summary()
        assert twin.get_params() == model.get_params()
    assert all(axes.has_data() for axes in [*model.plot(rows).axes, *model.plot().axes])
    if name in ("mixed", "holes"):
        assert adjusted_rand_score(TRUTH, model.labels_) > 0.95


def shortened(entry):
    """Each way to take the last item from one list within the entry."""
    if isinstance(entry, dict):
        for name, value in entry.items():
            yield from ({**entry, name: short} for short in shortened(value))
    elif isinstance(entry, list) and entry:
        yield entry[:-1]


def test_a_file_whose_sizes_do_not_agree_is_refused(tmp_path):
    Mixture().fit(TABLE).save(path := tmp_path / "m.json")
    saved = read_model(path)
    sized = {name: saved.model[name] for name in saved.model.keys() - {"evidence", "notes"}}
    changes = list(shortened(sized))
    assert len(changes) > 15
    for change in changes:
        write_model(SavedModel(**vars(saved) | {"model": saved.model | change}), path)
        with pytest.raises(ValueError, match="is damaged"):
            load(path)
    assert json.loads(path.read_text())["version"] == 2


def test_a_refit_that_is_interrupted_leaves_the_old_fit_whole(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = Mixture().fit(X)
    monkeypatch.setattr(fitting, "fit_clusters", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(WIDE)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "whole number from 1"),
        ({"n_clusters": 301}, "more than the 300 rows"),
        ({"covariance_type": "VEV"}, "GaussianMixture"),
        ({"tails": 2}, "above 2"),
        ({"n_clusters": 4, "min_cluster_size": 100}, "lower min_cluster_size"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_parameters_name_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        Mixture(**options).fit(X)


def test_a_table_of_categories_alone_is_described_drawn_from_and_saved(tmp_path):
    table = TABLE[["colour", "member"]]
    model = Mixture().fit(table)
    assert "categorical component" in str(model.summary())
    assert set(model.sample(200)[0][:, 0]) == set(table.colour)
    model.save(tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert_allclose(again.score_samples(table), model.score_samples(table))
    assert_allclose(again.outlier_pvalue(table), model.outlier_pvalue(table))


@pytest.mark.parametrize("kind", ["tied", "diag", "spherical"])
@pytest.mark.parametrize(("tails", "df"), [("normal", np.inf), (5, 5)])
def test_the_model_can_be_restricted(kind, tails, df):
    model = Mixture(covariance_type=kind, tails=tails).fit(X)
    assert_array_equal(model.labels_, TRUTH)
    assert model.df_ == df
    assert model.covariances_[:, 0, 1].any() == (kind == "tied")


def test_sampled_rows_with_categories_can_be_scored():
    model = Mixture(random_state=0).fit(TABLE)
    rows, _ = model.sample(50)
    frame = pd.DataFrame(rows, columns=TABLE.columns).astype(TABLE.dtypes)
    assert_allclose(model.score_samples(rows), model.score_samples(frame))


@pytest.mark.filterwarnings("ignore:The rows fill only")
@pytest.mark.parametrize("shape", [(8, 2), (30, 2), (200, 1)])
def test_more_clusters_than_the_rows_show_are_filled(shape):
    tables = (np.random.default_rng(seed).normal(size=shape) for seed in range(10))
    assert sum(len(set(Mixture(5).fit_predict(table))) == 5 for table in tables) >= 9


@pytest.mark.parametrize("name", ["array", "mixed", "holes", "codes", "dependent"])
def test_clear_clusters_can_be_cut_further(name):
    for k in (6, 9):
        assert len(set(Mixture(k).fit_predict(INPUTS[name]))) == k


def test_groups_are_found_in_more_levels_than_rows():
    random = np.random.default_rng(0)
    group = np.arange(80) < 30
    flags = random.random((80, 100)) < np.where(group[:, None], 0.85, 0.15)
    labels = Mixture().fit_predict(np.c_[random.normal(size=80), flags])
    assert adjusted_rand_score(group, labels) == 1
