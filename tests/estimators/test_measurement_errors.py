"""Fits of true values behind rows with measurement errors, and the posteriors of those values."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import mixtura
from mixtura import GaussianMixture, Mixture
from tests.rates import holds

BOTH = pytest.mark.parametrize("kind", [GaussianMixture, Mixture])


def measure(rng, truth, typical=1.0, spread=0.5):
    """Rows and their standard errors, which differ from row to row and a little within a row."""
    errors = (
        typical * rng.lognormal(0, spread, (len(truth), 1)) * rng.uniform(0.9, 1.1, truth.shape)
    )
    return truth + errors * rng.normal(size=truth.shape), errors


def two_groups(rng, n=600, apart=5.0, sd=0.5, share=0.3):
    truth = sd * rng.normal(size=(n, 2))
    truth[: round(share * n), 0] += apart
    return truth


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X, errors = measure(rng, two_groups(rng))
    X[::9, 1] = errors[::9, 1] = np.nan
    return X, errors


def test_one_column_reaches_the_maximum_and_its_standard_error():
    rng = np.random.default_rng(0)
    X, errors = measure(rng, rng.normal(3, 0.5, (400, 1)))
    best = optimize.minimize(
        lambda p: -stats.norm.logpdf(X, p[0], np.hypot(p[1], errors)).sum(), [3, 1], tol=1e-9
    )
    model = GaussianMixture(1).fit(X, errors=errors)
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-3)
    assert model.covariances_.item() == pytest.approx(best.x[1] ** 2, rel=1e-2)
    wanted = np.sum(1 / (best.x[1] ** 2 + errors**2)) ** -0.5
    assert model.standard_errors(X, errors=errors).means.item() == pytest.approx(wanted, rel=0.02)
    with pytest.raises(ValueError, match="give the same errors"):
        model.standard_errors(X)


@BOTH
def test_zero_errors_give_the_ordinary_fit(kind, examples):
    X = pd.read_csv(examples / "faithful.csv").to_numpy()
    plain, exact = kind().fit(X), kind().fit(X, errors=np.zeros(X.shape))
    assert_array_equal(exact.covariances_, plain.covariances_)
    assert_allclose(exact.score_samples(X, errors=0), plain.score_samples(X))
    posterior = exact.posterior(X, errors=0)
    assert_array_equal([posterior.mean, *posterior.interval()], [X] * 3)
    assert not posterior.sd.any()


@BOTH
def test_errors_far_below_the_rounding_found_nothing(kind):
    X = np.random.default_rng(0).normal(size=(2000, 2)).round()
    assert kind().fit(X, errors=1e-4).n_components_ == 1


@BOTH
def test_errors_above_the_rounding_set_no_floor(kind):
    rng = np.random.default_rng(0)
    errors = rng.choice([0.6, 3.0], 20_000)
    X = (errors * rng.normal(size=len(errors))).round()[:, None]
    model = kind().fit(X, errors=np.hypot(errors, 12**-0.5))
    assert model.n_components_ == 1
    assert model.covariances_.item() < 0.04


@BOTH
def test_covariances_and_other_sources_agree(kind, rows, tmp_path):
    X, errors = rows
    model = kind().fit(X, errors=errors)
    posterior = model.posterior(X, errors=errors)
    frame = pd.DataFrame(np.c_[X, errors], columns=["a", "b", "sa", "sb"])
    frame.to_parquet(tmp_path / "rows.parquet")
    covariances = errors[..., None] ** 2 * np.eye(2)
    for given, noise in [
        (X, covariances),
        (da.from_array(X, (250, 2)), da.from_array(covariances, (170, 2, 2))),
        (mixtura.scan(tmp_path / "rows.parquet"), ["sa", "sb"]),
    ]:
        other = kind().fit(given, errors=noise)
        assert_allclose(other.covariances_, model.covariances_, atol=1e-6)
        assert_array_equal(other.predict(given, errors=noise), model.predict(X, errors=errors))
        found = other.posterior(given, errors=noise)
        assert_allclose(found.interval(0.8), posterior.interval(0.8), atol=1e-5)

    other.save(tmp_path / "model.json")
    loaded = mixtura.load(tmp_path / "model.json")
    assert_array_equal(loaded.posterior(given, errors=noise).sd, found.sd)
    model.label(X, tmp_path / "out.csv", errors=covariances)
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["true_x1_sd"], posterior.sd[:, 1], rtol=1e-4)


@BOTH
def test_equal_rows_keep_their_own_errors_when_weighted(kind):
    rng = np.random.default_rng(0)
    X, errors = measure(rng, rng.normal(size=(300, 1)))
    X, errors = np.r_[X, X], np.r_[errors * 1e4, errors]  # the copies say nothing
    model = kind().fit(X, sample_weight=np.full(600, 2), errors=errors)
    assert 0.6 < model.weights_ @ model.covariances_.ravel() < 1.4


@BOTH
@pytest.mark.parametrize(
    ("typical", "spread", "apart", "n"), [(1.0, 0.0, 3.3, 400), (1.0, 1.0, 1.2, 1000)]
)
@holds(9, of=10)
def test_groups_are_found_where_errors_dominate(trial, kind, typical, spread, apart, n):
    X, errors = measure(trial.random, two_groups(trial.random, n, apart, 0.1, 0.5), typical, spread)
    model = kind().fit(X, errors=errors)
    assert model.n_components_ == 2
    assert np.ptp(model.means_[:, 0]) == pytest.approx(apart, rel=0.15)


@BOTH
@pytest.mark.parametrize("sd", [0.0, 1.0])
@holds(10, of=10)
def test_unequal_errors_invent_no_component(trial, kind, sd):
    X, errors = measure(trial.random, sd * trial.random.normal(size=(500, 3)), spread=1.0)
    assert kind().fit(X, errors=errors).n_components_ == 1


@BOTH
@holds(9, of=10)
def test_a_minority_is_kept(trial, kind):
    X, errors = measure(trial.random, two_groups(trial.random, 3000, 7.0, 0.3, 0.004))
    model = kind().fit(X, errors=errors)
    assert model.n_components_ == 2
    assert model.means_[1, 0] == pytest.approx(7, abs=1)


@BOTH
@pytest.mark.parametrize("sd", [0.2, 1.0])
def test_intervals_cover_precise_noisy_missing_and_minority_cells(kind, sd):
    covered = {"precise": [], "noisy": [], "missing": [], "minority": []}
    for seed in range(15):
        rng = np.random.default_rng(seed)
        truth = two_groups(rng, 400, 7.0, sd, 0.1)
        X, errors = measure(rng, truth)
        X[rng.random(len(X)) < 0.1, 1] = np.nan
        low, high = kind().fit(X, errors=errors).posterior(X, errors=errors).interval(0.9)
        groups = errors < 0.6, errors > 1.6, np.isnan(X), truth[:, 0] > 3.5
        for found, chosen in zip(covered.values(), groups, strict=True):
            found.append(((low < truth) & (truth < high))[chosen].mean())
    assert all(0.86 < np.mean(found) < (0.94 if sd > 0.5 else 1) for found in covered.values())


def test_the_posterior_is_bayes_rule_on_a_grid():
    model = GaussianMixture.from_parameters([0.98, 0.02], [0.0, 6.0], [1.0, 0.04])
    x, errors = np.array([-1.0, 4.0, 4.8, 9.0, np.nan]), np.array([0.3, 1.0, 1.5, 2.0, np.nan])
    posterior = model.posterior(x[:, None], errors=errors)
    grid = np.linspace(-8, 12, 200_001)
    likelihood = np.nan_to_num(stats.norm.pdf(x[:, None], grid, errors[:, None]), nan=1.0)
    x[:] = 0  # which must not reach the answers
    masses = likelihood * model.pdf(grid)
    masses /= masses.sum(axis=1, keepdims=True)
    assert_allclose(posterior.mean[:, 0], masses @ grid, atol=1e-6)
    assert_allclose(posterior.sd[:, 0] ** 2, masses @ grid**2 - (masses @ grid) ** 2, atol=1e-6)
    for level, end in zip((0.005, 0.995), posterior.interval(0.99), strict=True):
        assert_allclose(end[:, 0], grid[(masses.cumsum(axis=1) < level).sum(axis=1)], atol=2e-4)


def test_exact_columns_keep_their_roles_beside_noisy_ones():
    rng = np.random.default_rng(0)
    truth = two_groups(rng)
    X, errors = measure(rng, truth)
    group = truth[:, 0] > 2.5
    frame = pd.DataFrame({"kind": np.where(group, "a", "b"), "a": X[:, 0], "constant": 1.0})
    frame["mass"] = rng.lognormal(0, 3, len(X))
    noise = np.zeros(frame.shape)
    noise[:, 1] = errors[:, 0]
    with pytest.warns(UserWarning, match="constant or follow exactly.*'constant'"):
        model = Mixture().fit(frame, errors=noise)
    assert_array_equal(model.labels_, group)
    assert_allclose(np.sqrt(model.covariances_[:, 1, 1]), 0.5, atol=0.15)
    assert "log scale: mass" in " ".join(str(model.summary()).split())
    posterior = model.posterior(frame, errors=noise)
    assert_array_equal(posterior.mean[:, 3], frame["mass"])
    assert np.std(posterior.mean[:, 1] - truth[:, 0]) < 0.5
    with pytest.raises(ValueError, match="'constant' has errors, but it had none in the fit"):
        model.predict(frame, errors=0.1)
    with pytest.raises(ValueError, match="need normal tails"):
        Mixture(tails=4).fit(frame, errors=noise)


@BOTH
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([1, -0.5], r"standard error in row 7 .* column 1 .* is negative \(-0.5\)"),
        ([np.nan, 1], "standard error in row 7 .* column 0 .* is missing"),
        ([np.inf, 1], "row 7 .* is too large"),
        ([[1, 0], [0, -1]], "variance in row 7 .* column 1 .* is negative"),
        ([[1, 0.5], [0, 1]], "row 7 .* is not symmetric"),
        ([[1, np.nan], [np.nan, 1]], "row 7 .* has a missing or infinite cell"),
        ([[1e-20, 2e-10], [2e-10, 1]], "row 7 .* is not positive semidefinite"),
    ],
)
def test_impossible_errors_are_refused_by_row(kind, rows, bad, message):
    X, errors = rows
    errors = errors[..., None] * np.eye(2) if np.ndim(bad) > 1 else errors
    errors[7] = bad
    with pytest.raises(ValueError, match=message):
        kind().fit(X, errors=errors)


def test_correlations_that_only_conflict_together_are_refused():
    X, errors = np.eye(5, 3), np.tile(np.ones((3, 3)), (5, 1, 1))  # singular, which is allowed
    model = GaussianMixture.from_parameters([1], [[0, 0, 0]], [np.eye(3)])
    assert np.isfinite(model.score(X, errors=errors))
    errors[3] = 1.9 * np.eye(3) - 0.9
    with pytest.raises(ValueError, match=r"row 3 .* is not positive semidefinite"):
        model.score(X, errors=errors)
    with pytest.raises(ValueError, match=r"shape \(2,\), but the data has 3 columns"):
        model.predict(X, errors=np.ones((5, 2)))


def test_the_centres_of_overlapping_clusters_are_the_true_ones():
    rng = np.random.default_rng(0)
    X, errors = measure(rng, two_groups(rng, 8000, 3.0, 0.3))
    assert_allclose(Mixture().fit(X, errors=errors).cluster_centers_, [[0, 0], [3, 0]], atol=0.08)


def test_errors_in_the_wrong_unit_are_warned_of(rows):
    X, errors = rows
    with pytest.warns(UserWarning, match="errors alone would make them: 1 "):
        Mixture().fit(X, errors=errors * [1, 3])


@pytest.mark.parametrize("start", ["kmeans", "k-means++"])
def test_a_start_of_single_rows_is_no_point_mass(rows, start):
    X, errors = rows
    model = GaussianMixture(2, init_params=start, random_state=0).fit(X, errors=errors)
    best = GaussianMixture(2).fit(X, errors=errors)
    assert model.log_likelihood_ == pytest.approx(best.log_likelihood_, abs=0.05)


@BOTH
def test_a_star_cluster_is_far_tighter_than_it_looks(kind, real_data):
    table = pd.read_csv(real_data / "gaia_field.csv").to_numpy()
    model = kind().fit(table[:, :3], errors=table[:, 3:])
    cluster = model.covariances_[:, 0, 0].argmin()
    assert 240 < model.weights_[cluster] * len(table) < 360
    assert np.sqrt(model.covariances_[cluster, 2, 2]) < 0.02  # its parallaxes scatter by 0.045


@pytest.mark.parametrize("form", [np.array, list, pd.Series, da.from_array])
def test_the_posterior_of_a_vector_is_a_vector(form, rows):
    x, errors = (part[:, 0] for part in rows)
    model = Mixture().fit(x, errors=errors)
    table = model.posterior(x[:, None], errors=errors)
    vector = model.posterior(form(x), errors=form(errors))
    assert_allclose(np.asarray(vector.mean), table.mean[:, 0], strict=True)
    assert vector.sd.shape == vector.interval()[0].shape == x.shape


@BOTH
def test_a_frame_of_errors_with_the_same_names_is_matched_by_name(kind, rows):
    X, errors = (pd.DataFrame(part, columns=["a", "b"]) for part in rows)
    model = kind().fit(X, errors=errors)
    swapped = errors[["b", "a"]]
    assert_array_equal(kind().fit(X, errors=swapped).means_, model.means_)
    assert_array_equal(model.posterior(X, errors=swapped).sd, model.posterior(X, errors=errors).sd)


@pytest.mark.parametrize(
    ("errors", "remedy"),
    [
        (["sa", 0], "only scan"),
        ([0.5, 0.2], r"broadcast_to\(errors, \(600, 2\)\)"),
        (np.eye(2), r"broadcast_to\(errors, \(600, 2, 2\)\)"),
    ],
)
def test_errors_in_a_likely_wrong_form_name_the_right_one(errors, remedy, rows):
    with pytest.raises(ValueError, match=remedy):
        Mixture().fit(rows[0], errors=errors)


@BOTH
def test_a_new_row_far_from_every_component_keeps_its_measurement(kind):
    rng = np.random.default_rng(0)
    X, errors = measure(rng, rng.normal(0, 0.5, (1000, 2)))
    model = kind().fit(X, errors=errors)
    far = np.array([[10.0, 0.0], [-1e6, np.nan]])
    low, high = model.posterior(far, errors=1.0).interval()
    assert_allclose([low[:, 0], high[:, 0]], [far[:, 0] - 1.96, far[:, 0] + 1.96], atol=0.01)
    # A value that is large only because its error is says as little as a missing one.
    vague = model.posterior([[2e4, 0.0], [np.nan, 0.0]], errors=[[1e4, 1.0]] * 2)
    assert_allclose(vague.mean[0], vague.mean[1], atol=0.01)
    assert_allclose(vague.sd[0], vague.sd[1], rtol=0.01)


def test_a_scan_takes_a_number_for_each_column(rows, tmp_path):
    X, path = rows[0][1:9], tmp_path / "rows.csv"
    pd.DataFrame(X, columns=["a", "b"]).to_csv(path, index=False)
    errors = np.broadcast_to([0.5, 0.2], X.shape)
    expected = GaussianMixture(1).fit(X, errors=errors).posterior(X, errors=errors).mean
    model = GaussianMixture(1).fit(mixtura.scan(path), errors=[0.5, 0.2])
    model.label(mixtura.scan(path), tmp_path / "out.csv", errors=[0.5, 0.2])
    assert_allclose(pd.read_csv(tmp_path / "out.csv")[["true_a", "true_b"]], expected, atol=1e-4)
