"""Passes over rows with measurement errors, against a reference that takes one row at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from mixtura.data.block import Block
from mixtura.finite import passes
from mixtura.finite.components import measured
from mixtura.finite.measurement import shrinkage
from mixtura.finite.model import Model


def problem(seed, d, diagonal, correlated, missing, n=150, k=3):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(k, d, d + 2))
    covariances = rng.uniform(0.2, 2, (k, d)) if diagonal else roots @ roots.mT / d
    model = Model.of(rng.dirichlet(np.ones(k) * 3), rng.normal(size=(k, d)) * 2, covariances)
    values = rng.normal(size=(n, d)) * 2
    errors = rng.lognormal(size=(n, d)) * (rng.random((n, d)) > 0.2)
    noise = errors[..., None] ** 2 * np.eye(d)
    if correlated:  # of a low rank, so only semidefinite
        roots = errors[..., None] * rng.normal(size=(n, d, max(d - 1, 1)))
        errors = noise = roots @ roots.mT
    holes = rng.random((n, d)) < missing
    values[holes], errors = np.nan, errors.copy()
    errors[holes] = np.nan
    return model, Block(values, rng.uniform(0.5, 2, n), holes.any(), {"errors": errors}), noise


def naive(model, rows, noise):
    """For each row and component: log joint density, distance, and the true value's moments."""
    (n, d), k = rows.values.shape, len(model)
    joints, distances = np.empty((n, k)), np.empty((n, k))
    means, covariances = np.empty((n, k, d)), np.empty((n, k, d, d))
    for i, x in enumerate(rows.values):
        seen = ~np.isnan(x)
        for c, (mean, own) in enumerate(zip(model.means, model.dense_covariances(), strict=True)):
            total, apart = (own + noise[i])[np.ix_(seen, seen)], (x - mean)[seen]
            gain = own[:, seen] @ np.linalg.inv(total)
            distances[i, c] = apart @ np.linalg.inv(total) @ apart
            volume = np.linalg.slogdet(2 * np.pi * total)[1]
            joints[i, c] = np.log(model.weights[c]) - (distances[i, c] + volume) / 2
            means[i, c], covariances[i, c] = mean + gain @ apart, own - gain @ own[seen]
    densities = logsumexp(joints, axis=1)
    return densities, np.exp(joints - densities[:, None]), distances, means, covariances


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize(("d", "diagonal"), [(1, True), (2, False), (3, True), (7, False)])
def test_every_pass_equals_the_reference(d, diagonal, correlated, missing):
    model, rows, noise = problem(d, d, diagonal, correlated, missing)
    densities, shares, distances, means, covariances = naive(model, rows, noise)
    labels, close = shares.argmax(axis=1), {"rtol": 1e-8, "atol": 1e-9}

    assert_allclose(passes.log_densities(model, rows), densities, **close)
    assert_allclose(passes.responsibilities(model, rows), shares, **close)
    assert_array_equal(passes.likeliest(model, rows), labels)
    nearest = distances[np.arange(len(labels)), labels]
    assert_allclose(passes.squared_distances(model, rows), nearest, **close)
    expected = np.einsum("ic,icj->ij", shares, means)
    assert_allclose(shrinkage.true_values(shrinkage.mean, model, rows), expected, **close)
    filled = np.where(np.isnan(rows.values), expected, rows.values)
    assert_allclose(passes.impute(model, rows), filled, **close)
    variances = np.concatenate([part[3] for part in measured.posteriors(model, rows)], axis=1)
    assert_allclose(variances, np.einsum("icjj->cij", covariances), **close)

    log_likelihood, moments = passes.total_moments(rows, model)
    moments, shares, apart = model.with_table(moments), shares.T * rows.weights, means - model.means
    seconds = np.einsum("ci,icab->cab", shares, covariances + apart[..., None] * apart[:, :, None])
    assert log_likelihood == pytest.approx(densities @ rows.weights)
    assert_allclose(moments.weights, shares.sum(axis=1), **close)
    assert_allclose(moments.means, np.einsum("ci,icj->cj", shares, apart), **close)
    seconds = np.einsum("cjj->cj", seconds) if diagonal else seconds
    assert_allclose(moments.covariances, seconds, **close)


def test_zero_errors_give_the_ordinary_pass_over_many_blocks():
    model, rows, _ = problem(0, 4, False, False, 0.1, n=30_000)
    plain = Block(rows.values, rows.weights, True)
    exact = Block(rows.values, rows.weights, True, {"errors": np.zeros(rows.n_rows)})
    found, wanted = passes.total_moments(exact, model), passes.total_moments(plain, model)
    assert found[0] == pytest.approx(wanted[0], rel=1e-12)
    found, wanted = model.with_table(found[1]), model.with_table(wanted[1])
    assert_allclose(found.means, wanted.means, rtol=1e-9)
    assert_allclose(np.tril(found.covariances), np.tril(wanted.covariances), rtol=1e-9)
    seen = ~np.isnan(rows.values)
    assert_array_equal(shrinkage.true_values(shrinkage.mean, model, exact)[seen], rows.values[seen])


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_change_only_the_jacobian(unit):
    model, rows, _ = problem(1, 7, False, False, 0)
    scaled = Model.of(model.weights, model.means * unit, model.covariances * unit**2)
    other = Block(rows.values * unit, extras={"errors": rows.extras["errors"] * unit})
    wanted = passes.log_densities(model, rows) - 7 * np.log(unit)
    assert_allclose(passes.log_densities(scaled, other), wanted, rtol=1e-12)
