"""Estimated scales, priors that vary from row to row, an empirical null, and sampling weights."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from benchmarks import calibration
from mixtura import NonparametricMixture, load, scan
from mixtura.mixing.moderation import Moderation


def covered(posterior, theta):
    low, high = posterior.interval()
    return (low <= theta) & (theta <= high)


def replicated(random, n, effects):
    """Estimates with true variances from an inverse χ²(6), each estimated on 2 to 8 df."""
    sd, df = np.sqrt(6 / random.chisquare(6, n)), random.integers(2, 9, n)
    return random.normal(effects, sd), sd * np.sqrt(random.chisquare(df) / df), df


def grouped(random, n):
    table = pd.DataFrame({"site": random.choice(list("abcd"), n), "age": random.uniform(20, 70, n)})
    spread = np.where(table["site"] == "b", 2.0, 0.7)
    theta = random.normal(3 * (table["site"] == "a") + table["age"] / 10, spread)
    return random.normal(theta), table, theta


def test_moderation_finds_the_distribution_of_the_true_variances():
    _, scale, df = replicated(np.random.default_rng(0), 50_000, 0.0)
    found = Moderation.of(scale, 1.0 * df, np.ones(len(df)))
    scales = found.scale * found.level.at(np.arange(2.0, 9))
    assert (*found.df, *scales) == pytest.approx((6, *[1] * 7), rel=0.06)


def test_small_groups_do_not_borrow_the_errors_of_large_ones():
    share, count, _ = calibration.estimated_scales(
        calibration.TRUE_SCALES["all equal"], None, 2000, 3
    )
    assert share < 0.13
    assert count > 100


def test_scales_that_take_few_values_bring_no_false_dependence_and_no_false_discoveries():
    wrong = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        theta = random.normal(0, 3, 4000) * (random.random(4000) < 0.15)
        scale = 3 / np.sqrt(1 + np.ceil(random.lognormal(2, 1.3, 4000)))
        x = random.normal(theta, scale)
        model = NonparametricMixture(null=0.0).fit(x, scale=scale)
        assert not model.prior_.trend.terms
        wrong.append(np.mean(theta[model.posterior(x, scale=scale).svalue <= 0.1] == 0))
    assert np.mean(wrong) < 0.115


def test_a_few_small_groups_among_large_ones_keep_their_heavy_tails():
    random = np.random.default_rng(0)
    df = np.r_[2, np.full(999, 5000)]
    scale = random.lognormal(0, 0.7, 1000) / np.sqrt(df + 1)
    model = NonparametricMixture().fit(random.normal(0, 30, 1000), scale=scale, scale_df=df)
    posterior = model.posterior([0.0], scale=0.5, scale_df=2)
    assert np.ptp(posterior.interval(0.999)) > 2 * np.ptp(posterior.interval(0.95))  # normal: 1.68


def test_replicates_that_tie_get_the_scale_of_the_other_rows(tmp_path):
    random = np.random.default_rng(0)
    theta, size = random.normal(0, 2, 2000), random.integers(2, 6, 2000)
    scores = pd.Series(np.round(random.normal(theta.repeat(size))))
    groups = scores.groupby(np.arange(2000).repeat(size))
    x, given = groups.mean(), {"scale": groups.sem(), "scale_df": size - 1}
    model, tied = NonparametricMixture().fit(x, **given), given["scale"] == 0
    assert tied.sum() > 100
    posterior = model.posterior(x, **given)
    assert covered(posterior, theta)[tied].mean() > 0.92
    assert np.mean((posterior.sd * np.sqrt(size))[tied]) < 1.4  # a replicate's sd is 1.04
    model.save(tmp_path / "m.json")
    assert_array_equal(
        load(tmp_path / "m.json").posterior(x, **given).sd, model.posterior(x, **given).sd
    )
    with pytest.raises(ValueError, match=r"is 0; .* give scale_df"):
        NonparametricMixture().fit(x, scale=given["scale"])
    with pytest.raises(ValueError, match="too few different scales"):
        NonparametricMixture().fit([1, 2, 3], scale=[0, 1, 1], scale_df=2)


@pytest.mark.parametrize("noise", list(calibration.REPLICATES)[1:])
def test_an_error_that_shares_its_rows_noise_makes_no_sure_prior_and_is_named(noise):
    coverage, *_, named = calibration.replicated(calibration.REPLICATES[noise], 500, 3)
    assert coverage > 0.86  # about what the rows' own t intervals reach
    assert named == 1


def test_normal_replicates_are_not_called_skewed():
    assert calibration.replicated(calibration.REPLICATES["normal"], 100, 20)[-1] == 0


def test_the_prior_needs_little_memory_where_true_scales_are_a_mixture():
    random = np.random.default_rng(0)
    sd = random.lognormal(0, 1, 5000)
    x = random.normal(random.normal(0, 3, 5000) * (random.random(5000) < 0.15), sd)
    model = NonparametricMixture().fit(
        x, scale=sd * np.sqrt(random.chisquare(3, 5000) / 3), scale_df=3
    )
    tracemalloc.start()
    model.prior_.cdf(0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_pure_noise_with_estimated_scales_gives_no_discoveries():
    found = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        x, scale = random.normal(size=5000), np.sqrt(random.chisquare(4, 5000) / 4)
        model = NonparametricMixture(null=0.0).fit(x, scale=scale, scale_df=4)
        found.append(np.sum(model.posterior(x, scale=scale).svalue <= 0.1))
    assert sum(found) <= 2


def test_scales_estimated_on_their_own_df_hold_the_false_sign_rate():
    random = np.random.default_rng(0)
    theta = random.normal(0, 4, 10_000) * (random.random(10_000) < 0.2)
    x, scale, df = replicated(random, 10_000, theta)
    model = NonparametricMixture(null=0.0).fit(x, scale=scale, scale_df=df)
    posterior = model.posterior(x, scale=scale, scale_df=df)
    found = posterior.svalue <= 0.1
    assert found.sum() > 800
    assert np.mean(np.sign(posterior.mean[found]) != np.sign(theta[found])) < 0.125
    with pytest.raises(ValueError, match="give the scale_df"):
        model.posterior(x, scale=scale)


@pytest.mark.parametrize("scales", ["log-normal", "0.4 or 2"])
def test_the_noise_has_its_stated_tails_where_true_scales_are_no_inverse_chi(scales):
    random, n = np.random.default_rng(0), 50_000
    sd, df = calibration.TRUE_SCALES[scales](random, n), np.full(n, 4.0)
    stated = sd * np.sqrt(random.chisquare(df) / df)
    scale, (df, factor, log_share) = Moderation.of(stated, df, np.ones(n)).moderate(stated, df)
    z = np.abs(random.normal(0, sd)) / (scale * factor)
    pvalues = 2 * np.sum(np.exp(log_share) * stats.t.sf(z, df), axis=0)
    for level in (0.5, 0.05, 0.01):
        assert np.mean(pvalues < level) == pytest.approx(level, rel=0.2)


def test_two_kinds_of_rows_with_three_replicates_hold_the_false_sign_rate():
    share, count, _ = calibration.estimated_scales(calibration.TRUE_SCALES["0.4 or 2"], 2, 4000, 3)
    assert share < 0.135  # one t for each row gives 18%
    assert count > 80


def test_a_mixture_of_true_scales_and_the_intervals_of_a_null_survive_saving(tmp_path):
    random = np.random.default_rng(0)
    sd = random.choice([0.4, 2.0], 600)
    x, scale = random.normal(0, 1.2 * sd), sd * np.sqrt(random.chisquare(4, 600) / 4)
    model = NonparametricMixture(null=0.0).fit(x, scale=scale, scale_df=4)
    assert "similar size" in model.summary()
    model.save(tmp_path / "m.json")
    found, expected = (
        each.posterior(x, scale=scale).interval() for each in (load(tmp_path / "m.json"), model)
    )
    assert_array_equal(found, expected)


def test_effects_that_scale_with_their_errors_are_estimated_as_well_as_their_z_values():
    random = np.random.default_rng(0)
    scale = random.lognormal(0, 0.45, 5000)
    theta = scale * random.standard_t(3, 5000)
    x = random.normal(theta, scale)
    model = NonparametricMixture().fit(x, scale=scale)
    by_z = scale * NonparametricMixture().fit(x / scale).posterior(x / scale).mean
    error = np.mean((model.posterior(x, scale=scale).mean - theta) ** 2)
    assert error < 1.02 * np.mean((by_z - theta) ** 2)
    assert not any(finding.warning for finding in model.findings())


def test_skill_that_rises_with_trials_is_covered_in_each_part():
    inside, all_trials = [], []
    for seed in range(3):
        random = np.random.default_rng(seed)
        trials = np.ceil(random.lognormal(4, 1.3, 1500)).astype(int)
        theta = expit(random.normal(0.2 * np.log(trials) - 1.5, 0.15))
        x = random.binomial(trials, theta)
        model = NonparametricMixture("binomial").fit(x, trials=trials)
        inside += list(covered(model.posterior(x, trials=trials), theta))
        all_trials += list(trials)
    for part in (np.less(all_trials, 20), np.greater(all_trials, 200)):
        assert np.mean(inside, where=part) == pytest.approx(0.95, abs=0.03)


def test_covariates_move_the_location_and_the_spread_for_new_rows_too():
    random = np.random.default_rng(0)
    x, table, _ = grouped(random, 3000)
    model = NonparametricMixture().fit(x, covariates=table)
    x, table, theta = grouped(random, 3000)
    posterior = model.posterior(x, covariates=table)
    best = np.where(table["site"] == "b", 4 / 5, 0.49 / 1.49).mean()
    assert np.mean((posterior.mean - theta) ** 2) < 1.08 * best
    for site in "abcd":
        inside = covered(posterior, theta)[table["site"] == site]
        assert inside.mean() == pytest.approx(0.95, abs=0.035)
    with pytest.raises(ValueError, match="fitted with covariates"):
        model.posterior(x)


def test_rows_of_a_small_category_allow_for_the_error_of_its_effect():
    inside = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        group = np.r_[np.arange(60) // 3, 20 + np.arange(800) % 4]
        theta = random.normal(random.normal(0, 3, 24)[group], 0.4)
        x, names = random.normal(theta), group.astype(str)
        model = NonparametricMixture().fit(x, covariates=names)
        inside.append(covered(model.posterior(x, covariates=names), theta)[:60])
    assert 0.92 < np.mean(inside) < 0.995


def test_a_spread_that_does_not_vary_is_seldom_said_to():
    claims = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        x, covariates = random.normal(random.standard_t(3, 400)), random.normal(size=(400, 4))
        terms = NonparametricMixture().fit(x, covariates=covariates).prior_.trend.terms
        claims += any(term.moves_spread for term in terms)
    assert claims <= 1


def test_the_fitted_values_are_refused_as_a_covariate():
    x, table, _ = grouped(np.random.default_rng(0), 50)
    with pytest.raises(ValueError, match="'again' holds the fitted values"):
        NonparametricMixture().fit(x, covariates=table.assign(again=x))


def test_covariates_may_be_a_frame_a_list_or_columns_of_a_file_and_survive_saving(tmp_path):
    x, table, _ = grouped(np.random.default_rng(0), 400)
    table.assign(x=x).to_csv(tmp_path / "rows.csv", index=False)
    model = NonparametricMixture().fit(x, covariates=table)
    expected = model.posterior(x, covariates=table).mean
    model.save(tmp_path / "m.json")
    assert_array_equal(load(tmp_path / "m.json").posterior(x, covariates=table).mean, expected)
    rows, names = scan(tmp_path / "rows.csv", "x"), ["site", "age"]
    for X, covariates in ((x, table.to_numpy().tolist()), (rows, names)):
        other = NonparametricMixture().fit(X, covariates=covariates)
        assert_allclose(other.posterior(X, covariates=covariates).mean, expected, atol=1e-6)
        other.label(X, tmp_path / "out.csv", covariates=covariates)
        assert_allclose(pd.read_csv(tmp_path / "out.csv")["posterior_mean"], expected, atol=1e-6)
    unseen = pd.DataFrame({"site": ["z", "a"], "age": [40, np.nan]})
    assert np.isfinite(model.posterior([1.0, 2.0], covariates=unseen).mean).all()


@pytest.mark.parametrize(("centre", "width"), [(-0.15, 0.85), (0.3, 1.0)])
def test_a_null_off_centre_is_named_and_mended(centre, width):
    x = np.random.default_rng(0).normal(centre, width, 8000)
    findings = NonparametricMixture(null=0.0).fit(x).findings()
    assert any('null="empirical"' in finding.text for finding in findings if finding.warning)
    model = NonparametricMixture(null="empirical").fit(x)
    assert (model.null_, model.null_scale_) == pytest.approx((centre, width), abs=0.04)
    assert np.sum(model.posterior(x).lfdr < 0.2) <= 2


def test_the_hiv_study_gives_about_as_many_genes_as_locfdr(real_data):
    z = pd.read_csv(real_data / "hiv_z.csv").iloc[:, -1]
    lfdr = NonparametricMixture(null="empirical").fit(z).posterior(z).lfdr
    assert np.sum(lfdr < 0.2) == pytest.approx(160, rel=0.15)


def test_error_rates_warn_when_only_significant_rows_were_kept():
    random = np.random.default_rng(0)
    z = random.normal(random.normal(0, 2, 10_000) * (random.random(10_000) < 0.1))
    z = z[np.abs(z) > 1.96]
    posterior = NonparametricMixture(null=0.0).fit(z).posterior(z)
    with pytest.warns(UserWarning, match="gap in the data"):
        assert len(posterior.svalue) == len(z)


def test_scales_in_the_place_of_y_draw_a_warning():
    with pytest.warns(UserWarning, match="scale="):
        NonparametricMixture().fit([1.0, 2.0, 4.0], [0.5, 1.0, 2.0])


@pytest.mark.parametrize("null", [None, 0.0])
def test_the_unit_of_sampling_weights_changes_no_posterior(null):
    random = np.random.default_rng(0)
    x, weights = random.normal(random.standard_t(3, 800)), random.lognormal(0, 1, 800)

    def answers(weights):
        model = NonparametricMixture(null=null).fit(x, sample_weight=weights)
        posterior = model.posterior(x, sample_weight=weights)
        return np.r_[model.cdf(x), posterior.mean, posterior.sd]

    assert_allclose(answers(np.full(800, 1 / 800)), answers(None), atol=1e-6)
    for total in (1, 1e8):
        assert_allclose(answers(weights * total / weights.sum()), answers(weights), atol=1e-6)


def test_whole_weights_give_the_posteriors_of_repeated_rows():
    random = np.random.default_rng(0)
    x, counts = random.normal(random.standard_t(3, 200)), random.integers(1, 5, 200)
    weighted, repeated = (
        NonparametricMixture().fit(*data).posterior(x).mean
        for data in ((x, None, counts), (np.repeat(x, counts),))
    )
    assert_allclose(weighted, repeated, atol=1e-6)


def test_scales_over_orders_of_magnitude_reach_a_maximum_that_the_rows_confirm():
    random = np.random.default_rng(0)
    scale = random.lognormal(0, 2, 3000)
    x = random.normal(random.normal(0, 60, 3000), scale)
    model = NonparametricMixture().fit(x, scale=scale)
    assert model.converged_
    assert len(model.support_) > 400
    assert model.gradient(x[::2], x, scale=scale).max() <= model.optimality_gap_


@pytest.mark.parametrize("family", ["normal", "poisson"])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_intervals_hold_where_a_covariate_is_missing_or_unseen(family, is_categorical, tmp_path):
    random = np.random.default_rng(0)
    group, effects = random.integers(0, 60, 2000), random.normal(0, 2, 60)
    theta = 20 + effects[group] + random.normal(0, 0.3, 2000)
    theta = theta if family == "normal" else (theta / 2) ** 2
    x = getattr(random, family)(theta)
    given = group.astype(str) if is_categorical else effects[group]
    NonparametricMixture(family).fit(x, covariates=given).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    lacking = np.where(np.arange(2000) % 2, given, "new" if is_categorical else np.nan)
    posterior = model.posterior(x, covariates=lacking)
    assert covered(posterior, theta)[::2].mean() == pytest.approx(0.95, abs=0.03)
    assert_allclose(posterior.sd[1::2], model.posterior(x, covariates=given).sd[1::2], rtol=1e-6)


def test_covariates_that_were_fitted_as_a_frame_may_come_without_names():
    x, table, _ = grouped(np.random.default_rng(0), 400)
    model = NonparametricMixture().fit(x, covariates=table)
    expected = model.posterior(x, covariates=table).mean
    assert_array_equal(model.posterior(x, covariates=table.to_numpy().tolist()).mean, expected)


@pytest.mark.parametrize("step", [0.25, 0.5, 1.0])
def test_rounding_does_not_narrow_an_empirical_null(step):
    x = step * np.round(np.random.default_rng(0).normal(size=20_000) / step)
    model = NonparametricMixture(null="empirical").fit(x)
    assert model.null_scale_ == pytest.approx(x.std(), abs=0.06)
    assert not (model.posterior(x).svalue < 0.1).any()
