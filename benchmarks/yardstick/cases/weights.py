"""Weights that count rows, and sampling weights, whose unit means nothing."""

import warnings

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import norm

from benchmarks.yardstick.cases.case import GAUSSIAN, case
from benchmarks.yardstick.trial import sizes
from mixtura import NonparametricMixture

CENTRES = np.array([[0, 0], [10, 0], [4, 10]])


def survey(trial, n=3000):
    """Three clear clusters of unit variance, their labels, and weights that ignore them."""
    labels = trial.random.choice(3, n, p=[0.5, 0.3, 0.2])
    X = (CENTRES[labels] + trial.normal(size=(n, 2))).round(1)
    return X, labels, trial.random.lognormal(0, 1, n)


def assert_sampling_errors(model, X, labels, weights):
    """Over repeated samples, a weighted mean of unit-variance rows varies by √Σw² / Σw."""
    nearest = np.linalg.norm(model.means_[:, None] - CENTRES, axis=2).argmin(axis=1)
    expected = np.sqrt(np.bincount(labels, weights**2)) / np.bincount(labels, weights)
    found = model.standard_errors(X, sample_weight=weights).means
    ratio = np.mean(found / expected[nearest, None])
    assert 0.8 < ratio < 1.25, f"the errors are {ratio:.3g} times the right ones"


def messages_of(job):
    """The result of `job()`, or None if it refuses, and all that it says, in lower case."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = job()
        except ValueError as error:
            return None, str(error).lower()
    return result, " ".join(str(warning.message) for warning in caught).lower()


@case()
def any_scale_of_weights(trial):
    X, _, weights = survey(trial, 300 if trial.seed % 2 else 3000)
    models = [trial.fit(X, "auto", weights * total / weights.sum()) for total in (1, len(X), 1e8)]
    for model in models:
        found = sizes(trial.labels(model, X))
        assert len(found) == 3, f"{len(found)} clusters"
        assert_allclose(model.score_samples(X), models[0].score_samples(X), atol=1e-3)


@case(estimators=GAUSSIAN)
def sampling_errors(trial):
    X, labels, weights = survey(trial)
    weights *= (1, len(X), 1e8)[trial.seed % 3] / weights.sum()
    assert_sampling_errors(trial.fit(X, 3, weights), X, labels, weights)


@case(estimators=GAUSSIAN)
def equal_shares_in_the_npmle(trial):
    x = trial.normal(trial.normal(0, 1.5, 500))
    plain, weighted = (
        NonparametricMixture().fit(x, sample_weight=weights).posterior(x).mean
        for weights in (None, np.full(500, 1 / 500))
    )
    assert_allclose(weighted, plain, atol=0.01)


@case()
def whole_survey_weights(trial):
    X, labels, weights = survey(trial)
    weights = (5000 * weights).round()
    model, said = messages_of(lambda: trial.fit(X, "auto", weights))
    assert model is not None, said
    found = sizes(trial.labels(model, X))
    assert len(found) == 3, f"{len(found)} clusters"
    if trial.estimator == "GaussianMixture" and "weight" not in said:
        assert_sampling_errors(model, X, labels, weights)


@case(estimators=GAUSSIAN)
def counts_are_repeated_rows(trial):
    X = trial.normal(np.r_[CENTRES.repeat(100, axis=0), np.full((6, 2), 40)])
    counts = np.repeat([10, 1], [300, 6])
    weighted, repeated = trial.fit(X, 4, counts), trial.fit(X.repeat(counts, axis=0), 4)
    assert_allclose(weighted.log_likelihood_, repeated.log_likelihood_, rtol=0, atol=0.01)
    assert weighted.flags_ == [None] * 4, weighted.flags_


@case(most_seeds=1)
def shares_of_a_histogram(trial):
    centres = np.arange(-4, 10.1, 0.5)
    heights = 0.7 * norm.pdf(centres) + 0.3 * norm.pdf(centres, 6)
    _, said = messages_of(lambda: trial.fit(centres, "auto", heights / heights.sum()))
    assert "sample size" in said, said or "no message"
