import numpy as np
import pytest
from scipy import stats

from mixtura.families import Gamma, Normal, Student
from mixtura.mixing.likelihood.interpolation import Thinning, tabulated
from mixtura.mixing.likelihood.matrix import Likelihood
from mixtura.mixing.likelihood.shortcuts import for_all_rows
from mixtura.mixing.likelihood.tiling import log_table, own_log_density
from mixtura.mixing.observations import Observations
from tests.mixing.reference import CASES


def test_few_rows_are_asked_and_kinks_and_jumps_survive():
    def answer(rows):
        asked.append(len(rows))
        x = rows.x
        return np.array([stats.norm.sf(x), np.abs(x - 0.3) + 1, 1e9 + (x > 0.77) * 0.01])

    asked, rows = (
        [],
        Observations.of(np.append(np.random.default_rng(0).normal(size=100_000), 1e12)),
    )
    found = for_all_rows(answer, Normal(), rows)
    assert sum(asked) < len(rows) / 20
    np.testing.assert_allclose(found[:2], answer(rows)[:2], rtol=1e-10)
    np.testing.assert_array_equal(found[2], answer(rows)[2])


@pytest.mark.parametrize("name", [name for name in CASES if name != "normal-scales"])
def test_a_row_gets_the_same_answers_among_many_as_among_few(name):
    def answers(n):
        arguments = case.arguments(known[:n])
        posterior = model.posterior(x[:n], **arguments)
        found = [model.cdf(x[:n], **arguments), model.score_samples(x[:n], **arguments)]
        return np.array(
            [*found, posterior.mean, posterior.sd, *posterior.interval(), posterior.lfsr]
        )

    case = CASES[name]
    x, known, _ = case.draw(20_000)
    model = case.fit(x[:200], known[:200], null=0.9)
    np.testing.assert_allclose(answers(20_000)[:, :500], answers(500), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("family", "most"), [(Normal(), 60), (Student(2.0), 300)])
def test_a_table_of_probabilities_comes_from_few_columns(family, most):
    def table(theta):
        asked.append(len(theta))
        return family.cdf(np.linspace(-9, 9, 50)[:, None], theta, np.ones(1))

    asked, theta = [], np.sort(np.random.default_rng(0).uniform(-4, 5, 500))
    found = tabulated(table, family, theta, 1.0)
    assert sum(asked) < most
    np.testing.assert_allclose(found, table(theta), atol=1e-9)


@pytest.mark.parametrize("family", [Student(1.0), Student(30.0), Gamma(50.0)])
def test_far_columns_come_from_a_few_rows_of_each_tile(family):
    random = np.random.default_rng(0)
    known = random.lognormal(0, 0.5, 3000) if family.known else np.ones(3000)
    theta = family.theta_at(np.sort(random.uniform(0, 800, 3000)) * family.spread(np.ones(1)))
    likelihood = Likelihood(family, Observations.of(family.sample(theta, known, random), known))
    rows, theta = likelihood.rows, theta[::4]
    table = np.exp(log_table(family, rows, theta[:, None]) - own_log_density(family, rows))
    columns = likelihood.at(theta)
    assert columns.entries < table.size / 2
    np.testing.assert_allclose(columns.times(np.ones(750)), table.sum(axis=0), rtol=1e-9)
    np.testing.assert_allclose(columns.transpose_times(known), table @ known, rtol=1e-9)


def test_a_heavy_tail_is_followed_by_few_points():
    position = np.linspace(-5000, 3000, 50_000)
    thinning, density = Thinning.of(position, -1, 1, 12), stats.cauchy.pdf(position)
    assert len(thinning.kept) < 600
    np.testing.assert_allclose(thinning.expand(density[thinning.kept]), density, rtol=0.004)
