import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from benchmarks import calibration
from mixtura import NonparametricMixture
from mixtura.families import FAMILIES, Normal
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.posterior.answers import Posterior
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.distribution import Prior
from mixtura.mixing.prior.kernels import Kernels
from tests.mixing.reference import CASES

TWO_KERNELS = Atoms(np.array([0.0, 2.0]), np.array([0.7, 0.3]))
NO_ATOMS = Atoms(np.empty(0), np.empty(0))


def normal_posterior(atoms, bandwidth, null, x, scale):
    """Under a kernel about each atom but the null."""
    (support, weights), sharp = atoms, atoms.support == null
    kernels = Kernels(support[~sharp], np.full((~sharp).sum(), bandwidth), weights[~sharp])
    prior = Prior(Normal(), kernels, Atoms(support[sharp], weights[sharp]), null, NO_ATOMS, 1)
    return Posterior(prior, Cases.of(Normal(), Observations.of(x, scale)))


@pytest.mark.parametrize("name", CASES)
def test_the_discrete_posterior_is_bayes_rule(name):
    case = CASES[name]
    x, known, _ = case.draw(300)
    model, arguments = case.fit(x, known), case.arguments(known)
    atoms, posterior = model.support_, model.posterior(x, smooth=False, **arguments)
    mass = softmax(case.log_density(x, atoms[:, None], known).T + np.log(model.weights_), axis=1)
    np.testing.assert_allclose(model.predict_proba(x, **arguments), mass, atol=1e-9)
    np.testing.assert_array_equal(model.predict(x, **arguments), mass.argmax(axis=1))
    np.testing.assert_allclose(posterior.mean, mass @ atoms, atol=1e-8)
    np.testing.assert_allclose(posterior.sd**2, mass @ atoms**2 - (mass @ atoms) ** 2, atol=1e-7)
    np.testing.assert_allclose(posterior.prob_above(atoms[1]), mass[:, 2:].sum(axis=1), atol=1e-9)
    np.testing.assert_array_equal(posterior.quantile(0.3), atoms[(mass.cumsum(1) < 0.3).sum(1)])


@given(st.floats(-40, 40), st.floats(-4, 2), st.floats(-2, 1), st.sampled_from([None, 0.0]))
def test_the_smooth_posterior_of_a_normal_row_is_the_conjugate_one(x, power, log_width, null):
    scale, bandwidth = 10**power, 10**log_width
    centres, widths = TWO_KERNELS.support, np.array([bandwidth if null is None else 0, bandwidth])
    total = np.hypot(widths, scale)
    share = softmax(stats.norm.logpdf(x, centres, total) + np.log(TWO_KERNELS.weights))
    means, sds = centres + (x - centres) * (widths / total) ** 2, widths * scale / total + 1e-100
    mean = share @ means
    sd = np.sqrt(share @ (sds**2 + (means - mean) ** 2))

    posterior = normal_posterior(TWO_KERNELS, bandwidth, null, np.array([x]), scale)
    assert posterior.mean == pytest.approx(mean, abs=0.002 * sd + 1e-12)
    assert posterior.sd == pytest.approx(sd, rel=0.005, abs=1e-9)
    above = share @ stats.norm.sf(mean + sd, means, sds)
    assert posterior.prob_above(mean + sd + 1e-50) == pytest.approx(above, abs=0.004) or sd < 1e-9
    for level, end in zip([0.05, 0.95], posterior.interval(0.9), strict=True):
        assert share @ stats.norm.cdf(end - 1e-12, means, sds) < level + 0.003
        assert share @ stats.norm.cdf(end + 1e-12, means, sds) > level - 0.003
    if null is not None:
        assert posterior.lfdr == pytest.approx(share[0], abs=1e-4)
        wrong = min(stats.norm.cdf(0, means[1], sds[1]), stats.norm.sf(0, means[1], sds[1]))
        assert posterior.lfsr == pytest.approx(share[0] + share[1] * wrong, abs=0.004)


@pytest.mark.parametrize("bandwidth", [0.003, 0.05, 0.15])
def test_narrow_kernels_are_resolved_for_imprecise_rows(bandwidth):
    random = np.random.default_rng(0)
    kernels = Atoms.pooled(random.uniform(-3, 3, 40), random.random(40))
    x, scale, limit = random.normal(0, 2, 300), random.uniform(0.7, 5, 300), random.normal(size=300)
    centres, total = kernels.support[:, None], np.hypot(bandwidth, scale)
    share = softmax(stats.norm.logpdf(x, centres, total).T + np.log(kernels.weights), axis=1).T
    exact = stats.norm(
        centres + (x - centres) * (bandwidth / total) ** 2, bandwidth * scale / total
    )

    posterior = normal_posterior(kernels, bandwidth, None, x, scale)
    np.testing.assert_allclose(posterior.mean, (share * exact.mean()).sum(axis=0), atol=1e-5)
    below = (share * exact.cdf(limit)).sum(axis=0)
    np.testing.assert_allclose(posterior.prob_below(limit), below, atol=1e-3)
    for level, end in zip([0.025, 0.975], posterior.interval(), strict=True):
        np.testing.assert_allclose((share * exact.cdf(end)).sum(axis=0), level, atol=2e-3)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("own_priors", [False, True])
def test_the_smooth_posterior_is_bayes_rule_on_a_fine_grid(name, own_priors):
    case, random = CASES[name], np.random.default_rng(0)
    x, known, _ = case.draw(60)
    family = FAMILIES[case.family](**case.constants)
    position = np.clip(family.position(x, known), *family.span)
    spread, (low, high) = np.median(family.spread(known)), family.span
    widths = np.array([0.1 * spread, spread, position.std()])
    kernels = Kernels(np.quantile(position, [0.3, 0.8, 0.5]), widths, np.array([0.3, 0.3, 0.4]))
    shift, stretch = (
        own_priors * random.normal(0, spread / 2, 60),
        1 + own_priors * random.random(60) / 9,
    )
    prior = Prior(family, kernels, NO_ATOMS, None, NO_ATOMS, 60)
    posterior = Posterior(prior, Cases.of(family, Observations.of(x, known), None, shift, stretch))

    ends = max(low, position.min() - 6 * widths.max()), min(high, position.max() + 6 * widths.max())
    edges = np.linspace(*ends, 4001)
    grid = (edges[1:, None] + edges[:-1, None]) / 2
    images = [grid, *(2 * end - grid for end in family.span if np.isfinite(end))]
    density = sum(
        weight * stats.norm.pdf(image, shift + stretch * centre, stretch * width)
        for image in images
        for centre, width, weight in zip(*kernels, strict=True)
    )
    theta = family.theta_at(grid)
    mass = density * np.exp(case.log_density(x, theta, known))
    mass /= mass.sum(axis=0)
    mean = (mass * theta).sum(axis=0)
    sd = np.sqrt((mass * (theta - mean) ** 2).sum(axis=0))
    np.testing.assert_allclose((posterior.mean - mean) / sd, 0, atol=0.003)
    np.testing.assert_allclose(posterior.sd, sd, rtol=0.01)
    for level, found in zip([0.05, 0.6], posterior.quantile([0.05, 0.6]), strict=True):
        inside = np.clip((family.stabilize(found) - grid) / np.diff(edges[:2]) + 0.5, 0, 1)
        np.testing.assert_allclose((mass * inside).sum(axis=0), level, atol=0.003)
        np.testing.assert_allclose(posterior.prob_below(found), level, atol=1e-6)
    draws = posterior.sample(400, random_state=0)
    assert np.mean(draws < posterior.quantile(0.6)) == pytest.approx(0.6, abs=0.012)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("smooth", [False, True])
def test_answers_are_finite_far_from_every_atom(name, smooth):
    case = CASES[name]
    model = case.fit(*case.draw(100)[:2])
    x = np.array([1e4, 1e9, 1e15]) if model.family_.discrete else np.array([1e-30, 1e9, 1e200])
    arguments = case.arguments(x if case.family == "binomial" else 1.0)
    posterior = model.posterior(x, smooth=smooth, **arguments)
    answers = [posterior.mean, *posterior.interval(), posterior.prob_above(1.0), posterior.sd]
    answers += [ask(x, **arguments) for ask in (model.score_samples, model.pdf, model.cdf)]
    assert np.isfinite(answers).all()
    np.testing.assert_allclose(model.predict_proba(x, **arguments).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("design", "truth"),
    [
        ("normal", "t₃"),
        ("normal", "80% exactly zero"),
        ("normal, own scales", "bimodal"),
        ("poisson", "gamma, mean 4"),
        ("poisson", "30% exactly zero"),
        ("binomial, 20 trials", "beta(2, 5)"),
        ("gamma, shape 4", "log-normal"),
    ],
)
def test_intervals_cover_by_default_and_not_without_smoothing(design, truth):
    options, known, truths = calibration.DESIGNS[design]
    assert 0.93 <= calibration.coverage(options, known, truths[truth], 2000, runs=4) <= 0.97
    assert calibration.coverage(options, known, truths[truth], 2000, runs=2, smooth=False) < 0.9


@pytest.mark.parametrize("truth", ["all zero", "20% N(0, 2²)"])
def test_svalues_hold_their_false_sign_rate(truth):
    effects = calibration.SPARSE_EFFECTS[truth]
    share, count = calibration.false_signs(calibration.one_scale, effects, 2000, runs=20)
    assert share <= 0.11
    assert count < 1 if truth == "all zero" else count > 60


def test_svalues_are_running_means_of_lfsr_and_count_weights():
    x = np.round(CASES["normal"].draw(400)[0] - 1, 1)
    model = NonparametricMixture(null=0.0).fit(x)
    posterior = model.posterior(x)
    expected = [posterior.lfsr[posterior.lfsr <= rate + 1e-14].mean() for rate in posterior.lfsr]
    np.testing.assert_allclose(posterior.svalue, expected, atol=1e-12)
    values, first, counts = np.unique(x, return_index=True, return_counts=True)
    np.testing.assert_allclose(
        model.posterior(values, sample_weight=counts).svalue, posterior.svalue[first], atol=1e-12
    )


def test_prostate_gives_about_as_many_discoveries_as_benjamini_hochberg(real_data):
    z = np.loadtxt(real_data / "prostate_z.csv", delimiter=",", skiprows=1, usecols=2)
    found = np.sum(NonparametricMixture(null=0.0).fit(z).posterior(z).svalue <= 0.1)
    classical = np.sum(stats.false_discovery_control(2 * stats.norm.sf(np.abs(z))) <= 0.1)
    assert found == pytest.approx(classical, rel=0.2)


@pytest.mark.parametrize("rate", ["lfdr", "lfsr", "svalue"])
def test_error_rates_need_a_null(rate):
    posterior = NonparametricMixture().fit([0.0, 1.0]).posterior([0.0])
    with pytest.raises(ValueError, match=r"null=0\.0"):
        getattr(posterior, rate)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_hundreds_of_atoms_give_the_same_answers_as_the_full_table(family):
    case, random = CASES[family], np.random.default_rng(0)
    theta = random.uniform(1, 600, 900) if family == "normal" else random.uniform(1, 300, 900) ** 2
    x = 1.0 * case.distribution(theta, 1.0).rvs(random_state=random)
    model = NonparametricMixture(family).fit(x)
    assert len(model.support_) > 150
    terms = case.log_density(x, model.support_[:, None], 1.0).T + np.log(model.weights_)
    mean = softmax(terms, axis=1) @ model.support_
    np.testing.assert_allclose(model.posterior(x, smooth=False).mean, mean)
    x = np.append(x, -5)
    expected = model.weights_ @ case.distribution(model.support_[:, None], 1.0).cdf(x)
    np.testing.assert_allclose(model.cdf(x), expected, atol=1e-10)
