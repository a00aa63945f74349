import numpy as np
import pytest
from scipy import stats

from mixtura.families import FAMILIES, Gamma, NoncentralChi2, register
from tests.mixing.reference import CASES


@pytest.fixture(params=CASES)
def drawn(request):
    case = CASES[request.param]
    return case, FAMILIES[case.family](**case.constants), *case.draw(203)


def test_density_and_cdf_agree_with_scipy(drawn):
    case, family, x, known, theta = drawn
    for atoms in (theta[:9, None], theta[None]):
        expected = case.log_density(x, atoms, known)
        np.testing.assert_allclose(family.log_density(x, atoms, known), expected, 1e-10, 1e-10)
        expected = case.distribution(atoms, known).cdf(x)
        np.testing.assert_allclose(family.cdf(x, atoms, known), expected, atol=1e-12)


def test_scales_are_inverses(drawn):
    _, family, x, known, theta = drawn
    np.testing.assert_allclose(family.theta_at(family.stabilize(theta)), theta)
    np.testing.assert_allclose(family.observation(family.estimate(x, known), known), family.fold(x))


def test_samples_follow_the_distribution_and_have_about_the_stated_spread(drawn):
    case, family, _, known, theta = drawn
    theta, known = np.full(4000, np.median(theta)), np.full(4000, 1.0 * known[0])
    x = family.sample(theta, known, np.random.default_rng(0))
    expected = case.distribution(theta, known).rvs(random_state=1)
    assert stats.ks_2samp(x, expected, method="asymp").pvalue > 0.001
    noise = stats.iqr(family.position(x, known), scale="normal")
    assert 0.6 < noise / family.spread(known)[0] < 1.6


@pytest.mark.parametrize("df", [0.3, 1, 2, 50, 2000])
def test_the_tabulated_bessel_term_holds_over_its_range(df):
    theta = np.array([0.0, 1e-3, 1.0, 50.0, 1e4, 1e7])
    x = theta + df + np.sqrt(2 * df + 4 * theta)
    found = NoncentralChi2(df).log_density(x, theta, np.ones(6))
    np.testing.assert_allclose(found, np.log(stats.ncx2.pdf(x, df, theta)), atol=1e-8)


def test_a_constant_that_could_not_be_loaded_again_is_refused():
    with pytest.raises(ValueError, match="call it df or shape"):
        register(type("Weibull", (Gamma,), {"name": "weibull", "constant": "power"}))
    assert "weibull" not in FAMILIES


def test_the_cdf_of_a_squared_z_value():
    x, theta = np.array([[-1.0], [1e-6], [0.5], [9.0], [400.0]]), np.array([0.0, 0.1, 4.0, 380.0])
    found = NoncentralChi2(1.0).cdf(x, theta, np.ones(1))
    np.testing.assert_allclose(found, stats.ncx2.cdf(x, 1, theta), atol=1e-13)
