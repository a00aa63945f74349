"""The default prior, where people look: top rows, precise rows, new rows and tiny samples."""

import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks import calibration
from mixtura import NonparametricMixture
from tests.mixing.reference import CASES


@pytest.mark.parametrize(
    ("design", "truth", "n", "runs"),
    [
        ("normal", calibration.EFFECTS["t₃"], 3000, 25),
        ("normal", lambda r, n: r.normal(0, 30, n), 100, 25),
        ("normal", calibration.EFFECTS["normal"], 3, 200),
        ("poisson", lambda r, n: r.gamma(10, 100, n), 100, 25),
    ],
)
def test_intervals_cover_the_top_the_precise_and_the_new_rows(design, truth, n, runs):
    options, known, _ = calibration.DESIGNS[design]
    (looks,) = calibration.where_people_look(options, known, truth, n, runs)
    assert looks[0] == pytest.approx(0.95, abs=0.025)
    assert looks[1:5] == pytest.approx(0.95, abs=0.04)  # 200 to 250 rows each


def test_a_lone_row_keeps_its_own_interval_but_a_few_together_pull_each_other():
    bulk = np.random.default_rng(0).normal(size=5000)
    for fitted in (bulk, np.r_[bulk, 10]):
        interval = NonparametricMixture().fit(fitted).posterior([10.0]).interval()
        assert np.ravel(interval) == pytest.approx([8, 12], abs=0.25)
    cluster = 10 + stats.norm.ppf((np.arange(12) + 0.5) / 12)
    posterior = NonparametricMixture().fit(np.r_[bulk, cluster]).posterior(cluster)
    assert np.std(posterior.mean) < 0.5 * np.std(cluster)


@pytest.mark.parametrize("truth", ["0 or 4", "10% at 3"])
def test_the_prior_stays_sharp_on_a_few_points(truth):
    support, weights = calibration.FEW_POINTS[truth]
    assert calibration.excess_error(np.array(support), weights, 5000, runs=5) < 0.1


def test_a_null_does_not_overwhelm_eight_rows():
    low, high = NonparametricMixture(null=0.0).fit([0.3] * 8, scale=0.3).posterior([0.3]).interval()
    assert low < 0.3 < high


@pytest.mark.parametrize("truth", ["narrow normal", "narrow plus wide"])
def test_intervals_cover_small_effects_that_pass_for_the_null(truth):
    effects = calibration.EFFECTS[truth]
    assert (
        0.92
        < calibration.coverage(
            {"null": 0.0, "family": "normal"}, calibration.one_scale, effects, 300, 25
        )
        < 0.98
    )


def test_posteriors_stay_on_a_fixed_support():
    random = np.random.default_rng(0)
    model = NonparametricMixture(support=[0, 1]).fit(random.normal(random.random(2000) < 0.3))
    assert 0.95 < model.posterior([6.0]).mean <= 1
    assert model.prior_.cdf(0.5) == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("name", ["normal-scales", "poisson", "binomial-trials", "gamma"])
def test_the_priors_pdf_cdf_quantiles_and_limits_agree_with_each_other_and_the_truth(name):
    case = CASES[name]
    prior, t = case.fit(*case.draw(2000)[:2]).prior_, case.prior.ppf([0.1, 0.5, 0.9])
    assert integrate.quad(prior.pdf, t[0], t[2])[0] == pytest.approx(np.ptp(prior.cdf(t)), abs=1e-5)
    assert prior.quantile(prior.cdf(t)) == pytest.approx(t, rel=0.01)
    assert prior.cdf([-np.inf, *t, np.inf]) == pytest.approx([0, 0.1, 0.5, 0.9, 1], abs=0.05)
    low, high = prior.cdf_interval(t)
    assert (low <= [0.1, 0.5, 0.9]).all()
    assert (high >= [0.1, 0.5, 0.9]).all()
    assert (high - low < 0.8).all()


def test_limits_for_the_size_of_a_distant_cluster_are_narrow():
    random = np.random.default_rng(0)
    prior = NonparametricMixture().fit(random.normal(12 * (random.random(4000) < 0.2))).prior_
    low, high = prior.cdf_interval(6.0)
    assert 0.75 < low < 0.8 < high < 0.85


@pytest.mark.parametrize("null", [None, 0.0])
def test_intervals_for_ranks_cover(null):
    random = np.random.default_rng(0)
    theta = random.normal(0, 2, 600)
    x = random.normal(theta)
    low, high = NonparametricMixture(null=null).fit(x).posterior(x).rank_interval(0.9)
    rank = stats.rankdata(theta)
    assert np.mean((low <= rank) & (rank <= high)) == pytest.approx(0.9, abs=0.045)


def test_draws_are_seeded_and_land_on_the_null_as_often_as_lfdr_says():
    x = CASES["normal"].draw(200)[0] * (np.arange(200) % 2)
    posterior = NonparametricMixture(null=0.0).fit(x).posterior(x)
    draws = posterior.sample(1000, random_state=1)
    np.testing.assert_array_equal(draws, posterior.sample(1000, random_state=1))
    np.testing.assert_allclose(np.mean(draws == 0, axis=0), posterior.lfdr, atol=0.07)
