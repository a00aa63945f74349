import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls

from mixtura.solvers.banded import Banded, Tile
from mixtura.solvers.dense import least_maximum, least_squares
from mixtura.solvers.quadratic import (
    banded_least_squares,
    minimize_by_products,
    minimize_nonnegative,
)
from mixtura.solvers.solution import is_optimal

seeds = st.integers(0, 10**6)


def as_banded(matrix, height):
    tiles = []
    for start in range(0, len(matrix), height):
        rows = slice(start, min(start + height, len(matrix)))
        used = np.flatnonzero(matrix[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1)
        tiles.append(Tile(rows, columns, matrix[rows, columns].T))
    return Banded(matrix.shape, [t.columns for t in tiles], tiles.__getitem__, matrix.size).kept()


def bumps(n_columns):
    distance = np.linspace(0, n_columns - 1, 2 * n_columns)[:, None] - np.arange(n_columns)
    return np.exp(-np.square(distance) / 4) * (np.abs(distance) < 9)


@given(seeds)
def test_least_squares_on_the_simplex_matches_a_general_optimiser(seed):
    random = np.random.default_rng(seed)
    design, target = random.random((12, 5)), random.random(12)

    def loss(weights):
        return np.sum((design @ weights - target) ** 2)

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(loss, np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=total, tol=1e-12)
    weights, optimal = least_squares(design, target, simplex=True)
    assert optimal
    assert weights.sum() == pytest.approx(1)
    assert loss(weights) == pytest.approx(best.fun, abs=1e-8)


def test_the_largest_error_is_least_at_the_midrange():
    design, target = np.ones((3, 1)), np.array([1.0, 2.0, 7.0])
    assert least_maximum(design, target, simplex=False).weights == pytest.approx([4])
    assert least_maximum(design, target, simplex=True).weights == pytest.approx([1])


def test_a_point_that_can_improve_is_not_called_optimal():
    assert is_optimal(np.array([1.0, 0.0]), np.array([0.0, -1.0]), 1.0)
    assert not is_optimal(np.array([1.0, 0.0]), np.array([0.0, 0.01]), 1.0)
    assert not is_optimal(np.array([1.0, 0.0]), np.array([-0.01, 0.0]), 1.0)


@given(seeds, st.integers(1, 90), st.integers(1, 40))
def test_banded_products_and_programmes_match_dense_ones(seed, n_columns, height):
    random = np.random.default_rng(seed)
    matrix = bumps(n_columns)
    banded, target, start = (
        as_banded(matrix, height),
        random.random(len(matrix)),
        random.random(n_columns),
    )
    np.testing.assert_allclose(banded.times(start), matrix @ start)
    descent = banded.transpose_times(target - matrix @ start)
    np.testing.assert_allclose(descent, matrix.T @ (target - matrix @ start), atol=1e-12)
    found = minimize_nonnegative(
        banded.gram(np.ones(len(matrix))), descent, start, 1e-20, window=24
    )
    assert found.min() >= 0
    assert np.linalg.norm(matrix @ found - target) == pytest.approx(
        nnls(matrix, target)[1], abs=1e-7
    )


@given(seeds)
def test_products_make_up_for_a_dense_part_that_the_hessian_lacks(seed):
    random = np.random.default_rng(seed)
    narrow, wide = np.eye(300) + np.eye(300, k=1) / 3, random.random((2, 300)) / 10
    matrix = np.vstack([narrow, wide])
    target = matrix @ np.maximum(random.normal(size=300), 0) + random.normal(0, 0.1, 302)
    best = nnls(matrix, target)[0]
    start = best * random.uniform(0.97, 1.03, 300)
    near, descent = as_banded(narrow, 20).gram(np.ones(300)), matrix.T @ (target - matrix @ start)
    found = minimize_by_products(lambda d: matrix.T @ (matrix @ d), near, descent, start, 1e-20)
    assert np.linalg.norm(found - best) < 0.02 * np.linalg.norm(start - best)


def test_a_wide_banded_system_is_solved_in_windows():
    matrix = bumps(600)
    target = np.random.default_rng(0).random(len(matrix))
    weights, optimal = banded_least_squares(as_banded(matrix, 50), target)
    assert optimal
    np.testing.assert_allclose(weights, nnls(matrix, target)[0], atol=1e-5)
