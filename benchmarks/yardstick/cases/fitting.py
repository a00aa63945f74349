"""Inputs on which a fit goes wrong numerically: it stops early, overflows, collapses or drifts."""

import warnings

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score

from benchmarks.yardstick.cases.case import EVERY_TYPE, GAUSSIAN, OWN_SHAPES, case
from benchmarks.yardstick.trial import sizes
from mixtura import NonparametricMixture

HALVES = np.repeat([0, 1], 200)


def variances(model):
    """Of a model of one column."""
    return np.ravel(model.covariances_)


def assert_same_partition(expected, found):
    agreement = adjusted_rand_score(expected, found)
    assert agreement == 1, f"ARI {agreement:.3f}, sizes {sizes(found)[:8]}"


@case(EVERY_TYPE, GAUSSIAN)
def false_convergence(trial):
    x = np.r_[trial.normal(0, 1, 1600), trial.normal(2, 1, 400)]

    def loss(p):
        second = p[3] if trial.covariance_type == "tied" else p[4]
        parts = norm.logpdf(x, p[1], p[3]) + np.log(p[0]), norm.logpdf(x, p[2], second)
        return -np.logaddexp(parts[0], parts[1] + np.log1p(-p[0])).sum()

    bounds = [(0.01, 0.99), (-5, 5), (-5, 5), (0.1, 5), (0.1, 5)]
    best = -minimize(loss, [0.8, 0, 2, 1, 1], bounds=bounds, tol=1e-12).fun
    model = trial.fit(x, 2)
    assert model.converged_, "not converged"
    assert model.log_likelihood_ > best - 0.01, f"{best - model.log_likelihood_:.3f} short"


@case(EVERY_TYPE, GAUSSIAN)
def float32_offset(trial):
    x = (2e4 + 10 * HALVES + trial.normal(size=400)).astype("f4")
    own = x.astype(float).reshape(2, -1).var(axis=1)
    expected = own.mean() if trial.covariance_type == "tied" else np.sort(own)
    assert_allclose(np.sort(variances(trial.fit(x, 2))), expected, rtol=1e-3)


@case(EVERY_TYPE, GAUSSIAN)
def tiny_units(trial):
    x = 1e-5 * (10 * HALVES + trial.normal(size=400))
    halves, model = x.reshape(2, -1), trial.fit(x, 2)
    assert_allclose(np.sort(model.means_.ravel()), halves.mean(axis=1), atol=1e-8)
    assert_allclose(variances(model).mean(), halves.var(axis=1).mean(), rtol=1e-3)


@case(("full", "tied", "diag"))
def mixed_units(trial):
    X = np.c_[trial.normal(0, 1000, 400), 8 * HALVES + trial.normal(size=400)]
    assert_same_partition(X[:, 1] > 4, trial.cluster(X, 2))


def _changes_no_label(trial, frame, alone, named):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = trial.fit(frame, 2)
    assert any(named in str(warning.message) for warning in caught), "no warning names them"
    assert np.isfinite(model.score_samples(frame)).all(), "the density is not finite"
    if trial.estimator == "GaussianMixture":
        assert_allclose(model.log_likelihood_, model.score_samples(frame).sum(), rtol=1e-6)
    assert_same_partition(trial.cluster(frame[[alone]], 2), trial.labels(model, frame))


@case(("full", "tied"))
def dependent_columns(trial):
    values = (trial.normal(0, 1e6, (300, 1)) * [1, 2, 3]).astype(trial.random.choice(["f4", "f8"]))
    frame = pd.DataFrame(values, columns=list("abc"))
    _changes_no_label(trial, frame, "a", "'b', 'c'")


@case(EVERY_TYPE)
def constant_column(trial):
    frame = pd.DataFrame({"a": 7.0, "b": 8 * HALVES + trial.normal(size=400)})
    _changes_no_label(trial, frame, "b", "'a'")


@case(OWN_SHAPES, GAUSSIAN)
def repeated_value(trial):
    model = trial.fit(np.r_[trial.normal(size=180), np.full(20, 7.0)], 2)
    assert_allclose(model.weights_, [0.9, 0.1])
    assert model.flags_[0] is None, model.flags_[0]
    assert "spike" in model.flags_[1], model.flags_[1]


@case(most_seeds=1)
def mass_ties(trial):
    for name in ("mammography", "shuttle_part1"):
        X, _ = trial.table(name)
        assert np.isfinite(trial.fit(X).score_samples(X)).all(), f"{name} has no finite density"


@case(EVERY_TYPE, most_seeds=4)
def rounded_data(trial):
    waiting = 5 * np.round(trial.table("faithful")[0][:, 1] / 5)
    found = sizes(trial.cluster(waiting))
    assert len(found) == 2, f"sizes {found}"


@case(EVERY_TYPE)
def too_few_rows(trial):
    X = np.r_[trial.normal(size=(25, 3)), trial.normal(6, 1, (3, 3))]
    model = trial.fit(X, 2, random_state=trial.seed)
    assert_same_partition(np.arange(28) < 25, trial.labels(model, X))
    if trial.estimator == "GaussianMixture":
        borrows = "borrows" in (model.flags_[1] or "")
        assert borrows == (trial.covariance_type == "full"), model.flags_


@case(EVERY_TYPE, GAUSSIAN)
def far_start(trial):
    x = trial.normal(size=60)
    shape = {"full": (2, 1, 1), "tied": (1, 1), "diag": (2, 1), "spherical": 2}
    precisions = np.full(shape[trial.covariance_type], 1e4)
    model = trial.fit(x, 2, means_init=[[50], [90]], precisions_init=precisions)
    assert model.weights_.min() * 60 > 0.5, f"weights {model.weights_}"
    assert np.abs(model.means_).max() <= np.abs(x).max() + 1e-9, f"means {model.means_}"
    assert model.log_likelihood_ >= norm.logpdf(x, x.mean(), x.std()).sum() - 0.01


def _one_wild_cell(trial, k, value):
    d = int(trial.random.integers(1, 4))
    labels = np.repeat(range(k), 200)
    X = trial.normal(size=(len(labels), d)) + 12 * labels[:, None]
    row = trial.random.integers(len(X))
    X[row, trial.random.integers(d)], labels[row] = value, k
    model = trial.fit(X)
    assert_same_partition(labels, trial.labels(model, X))
    if trial.estimator == "GaussianMixture":
        means = [X[labels == c].mean(axis=0) for c in range(k)]
        assert_allclose(np.sort(model.means_[:-1], axis=0), means, atol=1e-6)
        assert model.flags_[-1], "the row is not flagged"


@case(EVERY_TYPE)
def gross_typo(trial):
    _one_wild_cell(trial, 2, 1e9)


@case(EVERY_TYPE)
def fill_value(trial):
    _one_wild_cell(trial, 3, trial.random.choice([-3.4e38, 1e20, 9.96921e36]))


@case(OWN_SHAPES, most_seeds=6)
def heavy_tails(trial):
    X = trial.normal(size=(20_000, 5)) / np.sqrt(trial.random.chisquare(3, (20_000, 1)) / 3)
    model = trial.fit(X)
    found = sizes(trial.labels(model, X))
    assert len(model.weights_) <= 8, f"{len(model.weights_)} components"
    assert found[0] > 0.99 * len(X), f"sizes {found}"


@case(EVERY_TYPE, GAUSSIAN)
def fixed_means(trial):
    x = 0.3 + 5 * HALVES + trial.normal(size=400)
    model = trial.fit(x, 2, means_init=[[0], [5]], fixed={"means": [0, 1]})
    assert model.means_.ravel().tolist() == [0, 5], f"means {model.means_}"
    shares = model.predict_proba(x[:, None])
    squares = shares * (x[:, None] - [0, 5]) ** 2
    pooled = trial.covariance_type == "tied"
    expected = squares.sum() / 400 if pooled else squares.sum(axis=0) / shares.sum(axis=0)
    assert_allclose(variances(model), expected, rtol=1e-4)


@case(estimators=GAUSSIAN)
def zero_standard_error(trial):
    x, scale = trial.normal(5, 2, 50), np.r_[0, np.ones(49)]
    try:
        posterior = NonparametricMixture("normal").fit(x, scale=scale).posterior(x, scale=scale)
    except ValueError as error:
        message = str(error)
    else:
        assert posterior.mean[0] == x[0], "the exact row was shrunk"
        return
    assert "row" in message.lower(), message


@case(estimators=GAUSSIAN)
def very_precise_data(trial):
    scale = 10 ** trial.random.uniform(-6, 3, 50) if trial.seed % 2 else np.full(50, 1e-3)
    x = trial.normal(3, scale)
    model = NonparametricMixture("normal").fit(x, scale=scale)
    assert model.optimality_gap_ < 0.01, f"gap {model.optimality_gap_}"
    near = model.weights_[np.abs(model.support_ - 3) < 0.01].sum()
    assert near > 0.8, f"a mass of {near:.2f} at 3"


@case(most_seeds=1)
def swapped_columns(trial):
    frame = pd.DataFrame({"a": trial.normal(8 * HALVES), "b": trial.normal(size=400)})
    model = trial.fit(frame, 2)
    try:
        swapped = model.predict(frame[["b", "a"]])
    except ValueError:
        return
    assert_same_partition(model.predict(frame), swapped)


@case(estimators=GAUSSIAN, most_seeds=1)
def endless_climb(trial):
    model = trial.fit(trial.table("battery/rare/pendigits")[0])
    assert model.converged_, "not converged"
    assert (np.diff(model.lower_bounds_) > -1e-12).all(), "a step went down"


@case(estimators=GAUSSIAN, most_seeds=5)
def missed_optimum(trial):
    reached = trial.fit(trial.table("battery/real/crabs")[0], 4).log_likelihood_
    assert reached > -1223.8, f"{reached:.1f}"


@case(estimators=GAUSSIAN)
def one_more_component(trial):
    X = trial.normal(size=(1000 if trial.seed % 2 else 60, 8))
    reached = np.array([trial.fit(X, k).log_likelihood_ for k in range(1, 7)])
    assert (np.diff(reached) > -0.01).all(), f"{reached.round(1)}"
