"""One meaning for weights: the rule, and what sampling weights do to errors and criteria."""

import numpy as np
import pytest

from mixtura import GaussianMixture, Mixture, load
from mixtura.data.block import Block
from mixtura.data.weights import read_weights

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2)) + 6 * (np.arange(400) % 2)[:, None]
SURVEY = RANDOM.lognormal(0, 1, 400)
BINS = np.arange(-40, 41)[:, None] / 10
HEIGHTS = np.exp(-(BINS[:, 0] ** 2) / 2)


@pytest.mark.parametrize(
    ("values", "weights", "sampling", "doubt"),
    [
        (X, np.ones(400), False, None),
        (X, RANDOM.integers(1, 100, 400), False, None),
        (X, np.full(400, 0.1) * 30, False, None),  # 3 but for floating-point error
        (X, SURVEY, True, None),
        (X, 1e-200 * SURVEY, True, None),
        (X, (5000 * SURVEY).round(), True, "survey"),
        (X, np.full(400, 5000), False, "same large weight"),
        (BINS, RANDOM.poisson(1e6 * HEIGHTS), False, None),
        (BINS, HEIGHTS, True, "sample size"),
        (X[:, :1], np.exp(-(X[:, 0] ** 2) / 50), True, None),  # importance weights
    ],
)
def test_the_kind_of_weights_is_told_from_them(values, weights, sampling, doubt):
    found = read_weights(Block(values, weights))
    assert found.sampling == sampling
    assert doubt in found.doubt if doubt else found.doubt is None
    shares = weights / weights.sum()
    assert found.effective_size == pytest.approx(
        1 / (shares @ shares) if sampling else sum(weights)
    )


def test_the_option_overrules_the_guess_and_is_checked():
    rows = Block(X, np.full(400, 5000))
    assert read_weights(rows, "sampling").effective_size == pytest.approx(400)
    assert read_weights(rows, "frequency").doubt is None
    with pytest.raises(ValueError, match="weight_type must be"):
        read_weights(rows, "counts")
    with pytest.raises(ValueError, match="add up to 1;"):
        read_weights(Block(BINS, HEIGHTS / HEIGHTS.sum()), "frequency")


def test_the_unit_of_sampling_weights_changes_no_error_or_criterion():
    found = []
    for weights in (SURVEY * 1e-6, SURVEY * 1e6):
        model = GaussianMixture(2).fit(X, sample_weight=weights)
        errors = model.standard_errors(X, weights)
        found.append([model.bic(X, weights), model.aic(X, weights), *errors.means.ravel()])
    np.testing.assert_allclose(*found, rtol=1e-5)


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_sandwich_errors_are_those_of_repeated_sampling(kind):
    """Overlapping groups, missing cells, and weights that rise with the distance from the centre,
    so that the information at Kish's size would be wrong."""
    random, estimates, errors = np.random.default_rng(1), [], []
    for _ in range(150):
        rows = random.normal(size=(500, 2)) + 3.5 * random.integers(2, size=(500, 1))
        weights = (0.2 + (rows[:, 0] - 1.75) ** 2) ** 0.5 * random.lognormal(0, 0.4, 500)
        rows[:50, 1] = np.nan
        model = GaussianMixture(2, covariance_type=kind, means_init=[[0, 0], [3.5, 3.5]])
        found = model.fit(rows, sample_weight=weights).standard_errors(rows, weights)
        estimates.append(np.r_[model.weights_[0], model.means_.flat, model.covariances_.flat])
        errors.append(np.r_[found.weights[0], found.means.flat, found.covariances.flat])
    ratios = np.sqrt(np.mean(np.square(errors), axis=0)) / np.std(estimates, axis=0)
    np.testing.assert_allclose(ratios, 1, atol=0.18)
    assert ratios.mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("estimator", [GaussianMixture, Mixture])
def test_the_summary_says_what_the_rows_count_for(estimator, tmp_path):
    kish = round(SURVEY.sum() ** 2 / (SURVEY @ SURVEY))
    estimator().fit(X, sample_weight=SURVEY).save(tmp_path / "model.json")
    text = " ".join(str(load(tmp_path / "model.json").summary()).split())
    assert f"400 rows with sampling weights, which count for {kish}" in text
    text = " ".join(str(estimator().fit(X, sample_weight=np.full(400, 3)).summary()).split())
    assert "400 rows with frequency weights, which count for 1,200" in text
