import multiprocessing
import tracemalloc

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixtura import GaussianMixture
from mixtura.data.block import Block
from mixtura.finite import passes
from mixtura.finite.model import Model
from mixtura.finite.products import product_moments
from tests import reference


def draw(seed, n, d, k, diagonal, spread=2.0, missing=0.0):
    random = np.random.default_rng(seed)
    model = reference.random_model(random, k, d, diagonal, spread)
    X = model.means[random.integers(k, size=n)] + random.normal(size=(n, d))
    X[random.random(X.shape) < missing] = np.nan
    return model, X, random.uniform(0, 3, n)


def assert_moments(found, model, X, weights):
    log_likelihood, table = found
    counts, firsts, seconds = reference.moments(model, X, weights)
    moments = model.with_table(table)
    assert log_likelihood == pytest.approx(weights @ reference.log_densities(model, X), abs=1e-8)
    np.testing.assert_allclose(moments.weights, counts, atol=1e-9)
    np.testing.assert_allclose(moments.means, firsts, atol=1e-9)
    expected = np.einsum("kii->ki", seconds) if model.diagonal else np.tril(seconds)
    lower = moments.covariances if model.diagonal else np.tril(moments.covariances)
    np.testing.assert_allclose(lower, expected, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 7, 8, 13, 33])
@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("spread", [2, 40])
def test_moments_match_the_reference(d, diagonal, spread):
    model, X, weights = draw(d, 301, d, 6, diagonal, spread)
    assert_moments(passes.total_moments(Block(X, weights), model), model, X, weights)


shapes = st.tuples(
    st.integers(0, 999), st.integers(1, 300), st.integers(1, 6), st.integers(1, 4), st.booleans()
)


@given(shapes, st.sampled_from([0, 0.1, 0.6]))
def test_any_shape_and_missing_cells_match_the_reference(shape, missing):
    model, X, weights = draw(*shape, missing=missing)
    rows = Block(X, weights, incomplete=missing > 0)
    assert_moments(passes.total_moments(rows, model), model, X, weights)
    shares = reference.responsibilities(model, X)
    np.testing.assert_allclose(passes.responsibilities(model, rows), shares, rtol=1e-9)
    densities = reference.log_densities(model, X)
    np.testing.assert_allclose(passes.log_densities(model, rows), densities, atol=1e-11)
    np.testing.assert_array_equal(passes.likeliest(model, rows), shares.argmax(axis=1))


def test_distances_count_only_the_observed_cells():
    model, X, _ = draw(0, 50, 4, 3, False, missing=0.2)
    distances = passes.squared_distances(model, Block(X, incomplete=True))
    for x, c, found in zip(X, reference.log_joint(model, X).argmax(1), distances, strict=True):
        seen = ~np.isnan(x)
        z = (x - model.means[c])[seen]
        assert found == pytest.approx(z @ np.linalg.solve(model.covariances[c][seen][:, seen], z))


@pytest.mark.parametrize("diagonal", [False, True])
def test_the_matrix_product_form_keeps_to_the_array_api(diagonal):
    xp = array_api_strict
    model, X, weights = draw(0, 700, 5, 3, diagonal)
    found = product_moments(xp, model, xp.asarray(X), xp.asarray(weights), cells=1000)
    assert_moments(found, model, X, weights)


def test_very_many_columns_agree_with_the_fused_loop():
    model, X, _ = draw(0, 40, 1000, 1, False)
    by_products = passes.total_moments(Block(X), model)
    fused = passes.total_moments(Block(X, incomplete=True), model)
    assert by_products[0] == pytest.approx(fused[0])
    lower = [np.tril(model.with_table(table).covariances) for _, table in (by_products, fused)]
    np.testing.assert_allclose(*lower, atol=1e-9)


def test_no_digits_are_lost_far_from_the_origin():
    model, X, _ = draw(0, 500, 3, 2, False)
    X, means = np.round(X * 1024) / 1024, np.round(model.means * 1024) / 1024  # exact at 2⁴⁰ too
    near, far = (
        passes.total_moments(Block(X + at), Model.of(model.weights, means + at, model.covariances))
        for at in (0, 2.0**40)
    )
    assert near[0] == far[0]
    np.testing.assert_array_equal(near[1], far[1])


def test_a_row_too_far_to_square_still_gets_probabilities():
    model = Model.of(np.array([0.5, 0.5]), np.array([[0.0], [1]]), np.full((2, 1), 1e-200))
    assert passes.responsibilities(model, Block(np.array([[1e99]]))).sum() == pytest.approx(1)


def test_a_pass_keeps_nothing_of_size_n_times_k():
    model, X, _ = draw(0, 200_000, 2, 30, False)
    passes.total_moments(Block(X[:10]), model)
    tracemalloc.start()
    passes.total_moments(Block(X), model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def fitted_means(X):
    return GaussianMixture(4).fit(X).means_


def test_the_thread_count_changes_no_bit(monkeypatch):
    X = draw(0, 100_000, 4, 4, False, spread=8)[1]
    results = []
    for count in 1, 2, 5:
        monkeypatch.setattr("mixtura.data.threads.thread_count", lambda count=count: count)
        results.append(fitted_means(X))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
def test_a_forked_child_can_fit():
    X = draw(0, 100_000, 4, 4, False, spread=8)[1]
    here = fitted_means(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted_means, [X]).get(60), here)


@pytest.mark.parametrize("name", ["_block_sums", "likeliest", "squared_distances", "impute"])
@pytest.mark.parametrize("width", [1, 1500])
def test_rows_of_another_width_never_reach_a_kernel(name, width):
    model = reference.random_model(np.random.default_rng(0), 3, 2, False)
    with pytest.raises(ValueError, match=f"rows have {width} columns, the model 2"):
        getattr(passes, name)(model, Block(np.zeros((5, width))))
