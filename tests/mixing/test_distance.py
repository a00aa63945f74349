import numpy as np
import pytest
from scipy import stats
from scipy.optimize import nnls

from examples import table1
from mixtura import NonparametricMixture
from mixtura.mixing.methods import METHODS
from tests.mixing.reference import CASES

VARIANTS = {
    **{method: {"method": method} for method in METHODS},
    "measure-sup": {"method": "measure", "norm": "sup"},
    "normalized-sup": {"method": "measure-normalized", "norm": "sup"},
}
X = np.sort(CASES["normal"].draw(60)[0])
RANKS = np.arange(1, 61)


@pytest.mark.parametrize("method", table1.PUBLISHED)
def test_table_1_is_reproduced_within_sampling_error(method):
    for size, (lost, mean, sd) in zip(table1.SIZES[:3], table1.PUBLISHED[method], strict=False):
        found = table1.cell(method, size, runs=60)
        error = np.sqrt(1 / 60 + 1 / 100)
        assert found[0] == pytest.approx(lost, abs=3 * error * np.sqrt(lost * (100 - lost)))
        assert found[1] == pytest.approx(mean, abs=3 * error * sd + 0.05)
        assert found[2] == pytest.approx(sd, rel=0.5, abs=0.01)


def test_splitting_makes_distant_masses_exact():
    assert table1.cell("NEW, split", 3, runs=5) == pytest.approx((0, 3, 0))


@pytest.mark.parametrize("weighted", [False, True])
def test_measure_is_the_papers_system(weighted):
    low, high = np.r_[X - 3, X][:, None], np.r_[X, X + 3][:, None]
    count = (np.sign(X - low) + np.sign(high - X)).sum(axis=1) / 2
    factor = 1 / np.sqrt(count + 0.5) if weighted else np.ones(120)
    design = stats.norm.cdf(high - X) - stats.norm.cdf(low - X)
    weights = nnls(design * factor[:, None], count * factor)[0]
    model = NonparametricMixture(method="measure", split=False, weighted=weighted).fit(X)
    np.testing.assert_allclose(model.support_, X[weights > 0])
    np.testing.assert_allclose(model.weights_, weights[weights > 0] / weights.sum(), atol=1e-7)


def test_each_cdf_method_wins_on_its_own_criterion():
    criteria = {
        "choi-bulgren": lambda cdf: np.sum((cdf - RANKS / 60) ** 2),
        "cramer-von-mises": lambda cdf: np.sum((cdf - (RANKS - 0.5) / 60) ** 2),
        "deely-kruse": lambda cdf: np.abs(cdf - (RANKS - 0.5) / 60).max(),
    }
    cdfs = {m: NonparametricMixture(method=m, split=False).fit(X).cdf(X) for m in METHODS[1:]}
    for method, criterion in criteria.items():
        assert min(cdfs, key=lambda other, loss=criterion: loss(cdfs[other])) == method


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_estimator_approaches_a_continuous_distribution(variant):
    case = CASES["normal"]
    truth = case.prior.ppf((np.arange(2000) + 0.5) / 2000)

    grid = np.linspace(-2, 12, 57)
    marginal = stats.norm.cdf(grid[:, None] - truth).mean(axis=1)

    def distances(n, seed):
        model = case.fit(*case.draw(n, seed)[:2], **VARIANTS[variant])
        mixing = stats.wasserstein_distance(model.support_, truth, model.weights_)
        return mixing, np.sqrt(n) * np.abs(model.cdf(grid) - marginal).max()

    # G itself is approached only at a logarithmic rate, but F_G at the usual 1/√n.
    mixing, scaled = np.mean(
        [[distances(n, s) for n in (30, 1000, 300_000)] for s in range(3)], 0
    ).T
    assert mixing[0] > mixing[1] > mixing[2]
    assert scaled.max() < 1.36  # Kolmogorov's 95% point


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("variant", list(VARIANTS)[1:])
def test_every_method_fits_every_family_with_weights_as_copies(variant, name):
    case = CASES[name]
    x, known, _ = case.draw(80)
    copies = np.random.default_rng(0).integers(1, 4, len(x))
    model = case.fit(x, known, copies, **VARIANTS[variant])
    x, known = np.repeat(x, copies), np.repeat(known, copies)
    assert model.log_likelihood_ == pytest.approx(case.log_mixture(model, x, known).sum())
    assert model.log_likelihood_ == pytest.approx(
        case.fit(x, known, **VARIANTS[variant]).log_likelihood_, rel=1e-6
    )
    best = case.fit(x, known)
    assert -1e-3 < best.log_likelihood_ - model.log_likelihood_ < model.optimality_gap_
    assert np.abs(best.cdf(x) - model.cdf(x)).max() < 1.36 / np.sqrt(80)


@pytest.mark.parametrize("name", CASES)
def test_measure_recovers_the_distribution_in_every_family(name):
    case = CASES[name]
    x, known, theta = case.draw(30_000)
    model = case.fit(x, known, method="measure")
    scale = model.family_.stabilize
    distance = stats.wasserstein_distance(scale(model.support_), scale(theta), model.weights_)
    assert distance < 0.3 * scale(theta).std()


def test_the_fastest_galaxies_keep_their_mass(examples):
    velocity = np.loadtxt(examples / "galaxies.csv", skiprows=1)
    model = NonparametricMixture(method="measure", scale=1000).fit(velocity)
    assert 82 * model.weights_[model.support_ > 30_000].sum() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("split", [False, True])
def test_thinning_keeps_an_isolated_row(split):
    x = np.append(np.random.default_rng(0).normal(size=200_000), 1e9)
    model = NonparametricMixture(method="measure", split=split).fit(x)
    assert (model.support_[-1], len(x) * model.weights_[-1]) == pytest.approx((1e9, 1), rel=0.02)


@pytest.mark.parametrize("method", ["measure", "cramer-von-mises"])
def test_a_block_hundreds_of_deviations_wide(method):
    random = np.random.default_rng(0)
    theta = random.uniform(0, 300, 50_000)
    model = NonparametricMixture(method=method).fit(random.normal(theta))
    assert stats.wasserstein_distance(model.support_, theta, model.weights_) < 0.5


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_fixed_support_gives_nothing_to_points_far_from_the_data(method):
    support = np.arange(-40.0, 41)
    model = NonparametricMixture(method=method, support=support).fit(X)
    assert set(model.support_) <= set(support)
    assert model.support_ @ model.weights_ == pytest.approx(X.mean(), abs=0.4)
