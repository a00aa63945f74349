"""The evidence against numerical integration, and the passes behind it against SciPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.special import digamma, gammaln, logsumexp

from mixtura.data.block import Block
from mixtura.finite import passes
from mixtura.finite.components.categorical import LEVELS, Dirichlet
from mixtura.finite.components.mixed import Components
from mixtura.finite.covariances import Diagonal, Full
from mixtura.finite.evidence import prior as constants
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.evidence.prior import Prior
from mixtura.finite.model import Model
from mixtura.kernels.finite import evidence as kernel
from tests.reference import random_model


def one_component(X, structure, pooling):
    """The posterior of rows X as one component, about Ψ = I, with its volume at the best value."""
    n, d = X.shape
    unit = np.ones(d) if structure.diagonal else np.eye(d)
    prior = Prior.around(Model.of(np.ones(1), np.zeros((1, d)), unit[None]), structure, np.zeros(d))
    shared = prior.first_shared(np.ones(d))
    shared[kernel.POOLING] = pooling
    scatter = X.var(axis=0) if structure.diagonal else np.cov(X.T, bias=True)
    fit = Posterior(
        prior, np.r_[n, X.mean(axis=0), scatter.ravel(), 0.0][None], shared, np.inf, False
    )
    for _ in range(30):
        fit = fit.with_statistics(fit.statistics, learn=False)
    return fit


@pytest.mark.parametrize("n", [3, 12, 80])
def test_the_evidence_in_one_column_is_the_integral_over_mean_and_variance(n):
    x = np.random.default_rng(n).normal(2, 1.3, n)

    def joint(mean, log_variance):
        total = stats.norm.logpdf(x[:, None, None], mean, np.exp(log_variance / 2)).sum(axis=0)
        total += stats.cauchy.logpdf(mean, scale=constants.REACH)
        return total + stats.norm.logpdf(log_variance, scale=constants.USUAL_VOLUME_VARIANCE**0.5)

    means, logs = np.linspace(-6, 10, 401), np.linspace(-4, 4, 201)
    grid = joint(means[:, None], logs)
    exact = grid.max() + np.log(
        integrate.simpson(integrate.simpson(np.exp(grid - grid.max()), x=logs), x=means)
    )
    fit = one_component(x[:, None], Diagonal(), kernel.MOST_POOLING)
    assert fit.terms[0] - gammaln(n) == pytest.approx(exact, abs=0.15)


@pytest.mark.parametrize("structure", [Full(), Diagonal()])
@pytest.mark.parametrize("n", [4, 15])
def test_the_evidence_in_two_columns_is_the_average_over_the_prior(structure, n):
    random, draws, pooling = np.random.default_rng(n), 200_000, 2.0
    X = random.multivariate_normal([1, -2], [[1.5, 0.6], [0.6, 0.8]], n)
    df = (pooling + (not structure.diagonal)) * (1 + constants.FEW_ROWS / n)
    shapes = stats.invwishart(df, df * np.eye(2)).rvs(draws, random)
    if structure.diagonal:
        shapes = df / random.chisquare(df, (draws, 2, 1)) * np.eye(2)
    shapes *= np.exp(random.normal(0, constants.USUAL_VOLUME_VARIANCE**0.5, (draws, 1, 1)))
    # Means are drawn near the rows, and weighted back to their prior.
    proposal = stats.multivariate_normal(X.mean(axis=0), 4 * np.eye(2) / n)
    means = proposal.rvs(draws, random)
    logs = stats.multivariate_t(np.zeros(2), constants.REACH**2, df=1).logpdf(means)
    logs -= proposal.logpdf(means) + n / 2 * np.linalg.slogdet(2 * np.pi * shapes)[1]
    apart = X - means[:, None]
    logs -= np.einsum("sia,sab,sib->s", apart, np.linalg.inv(shapes), apart) / 2
    fit = one_component(X, structure, pooling)
    assert fit.terms[0] - gammaln(n) == pytest.approx(logsumexp(logs) - np.log(draws), abs=0.15)


def test_the_evidence_of_categories_is_the_dirichlet_multinomial():
    prior = Dirichlet(np.array([0.5, 1.5, 1.0, 2.0, 0.3]), np.array([0, 0, 1, 1, 1]))
    counts, expected = np.array([3, 4, 0, 5, 2]), 0.0
    for part in (slice(2), slice(2, 5)):
        orders = gammaln(8) - gammaln(counts[part] + 1).sum()
        expected += stats.dirichlet_multinomial.logpmf(counts[part], prior.pseudo_counts[part], 7)
        expected -= orders
    assert prior.condition(counts[None] * 1.0)[0][0] == pytest.approx(expected)


@given(st.floats(0.5, 1e6))
def test_the_digamma_function(x):
    assert kernel.digamma_gap.py_func(x) == pytest.approx(digamma(x) - math.log(x), 1e-4, 1e-12)


def student_log_joint(model, X):
    result = np.tile(np.log(model.weights), (len(X), 1))
    for i, x in enumerate(X):
        seen = ~np.isnan(x)
        for c, shape in enumerate(model.dense_covariances() if seen.any() else ()):
            density = stats.multivariate_t(
                model.means[c, seen], shape[np.ix_(seen, seen)], model.df
            )
            result[i, c] += density.logpdf(x[seen])
    return result


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize(("d", "df", "holes"), [(1, 2.5, 0), (3, 5, 0), (6, 1000, 0), (4, 4, 0.3)])
def test_the_student_pass_with_categories_matches_scipy(diagonal, d, df, holes):
    random, n = np.random.default_rng(d), 70
    normal, log_shares = random_model(random, 3, d, diagonal), np.log(random.dirichlet([2] * 3, 3))
    model = Components(normal.table, normal.layout, float(df), log_shares)
    X = np.where(random.random((n, d)) < holes, np.nan, 2 * random.standard_t(4, (n, d)))
    levels, weights = random.integers(4, size=n), random.uniform(0.5, 2, n)  # 3 is missing
    rows = Block(X, weights, holes > 0, {LEVELS: levels[:, None] * 1.0})
    joint = student_log_joint(model, X) + np.c_[log_shares, np.zeros(3)][:, levels].T
    densities = logsumexp(joint, axis=1)
    shares = np.exp(joint - densities[:, None]) * weights[:, None]
    np.testing.assert_allclose(passes.log_densities(model, rows), densities, atol=1e-9)
    sums = passes.total_sums(rows, model)
    assert sums.log_likelihood == pytest.approx(weights @ densities)
    np.testing.assert_allclose(sums.tail_sums[:, 0], shares.sum(axis=0), atol=1e-6)
    np.testing.assert_allclose(sums.levels, shares.T @ np.eye(4)[levels, :3], atol=1e-9)


@pytest.mark.parametrize("df", [3, 8])
def test_fitted_tails_are_those_of_maximum_likelihood(df):
    x = 5 + 2 * np.random.default_rng(df).standard_t(df, 20_000)
    rows = Block(x[:, None])
    fit = refine(rows, fit_bulk(rows, Diagonal(), np.zeros(1), None), Patience(200, 1e-7))
    loss = lambda p: -stats.t.logpdf(x, *p).sum()  # noqa: E731
    best = optimize.minimize(loss, [df, 5, 2], method="Nelder-Mead").x
    found = fit.components.df, fit.components.means[0, 0], fit.components.variances[0, 0] ** 0.5
    np.testing.assert_allclose(found, best, rtol=0.01)


@pytest.mark.parametrize(("alike", "least", "most"), [(True, 200, np.inf), (False, 0, 20)])
def test_the_evidence_pools_covariances_only_if_they_are_alike(alike, least, most):
    poolings = []
    for seed in range(9):
        random, labels = np.random.default_rng(seed), np.repeat(range(5), 200)
        factors = np.eye(4) + random.normal(size=(1 if alike else 5, 4, 4)) / 2
        noise = np.einsum(
            "nab,nb->na", factors[labels * (not alike)], random.normal(size=(1000, 4))
        )
        rows = Block(noise + 50 * labels[:, None])
        bulk = fit_bulk(rows, Full(), np.zeros(4))
        start = bulk.with_statistics(bulk.partition(rows, labels == np.arange(5)[:, None]))
        poolings.append(refine(rows, start, Patience(50, 1e-3)).pooling)
    assert least < np.median(poolings) < most
