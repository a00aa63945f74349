import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from mixtura.families import Normal
from mixtura.mixing.observations import Observations
from mixtura.report.clustering import Clustering
from mixtura.report.shift import Verdict, column_directions, surprise_among_atoms

MEANS = np.c_[20 * np.arange(8.0), np.zeros(8)]
SHARES = np.full(8, 1 / 8)
FIT = Clustering(["a", "b"], None, SHARES, MEANS, np.ones((8, 2)), np.arange(8), SHARES)


def warning(seed, n_rows, shift=(0, 0), noise=1):
    random = np.random.default_rng(seed)
    components, weights = random.integers(8, size=n_rows), np.ones(n_rows)
    offsets = noise * random.normal(size=(n_rows, 2)) + shift
    directions = column_directions(FIT, MEANS[components] + offsets, components, weights)
    verdict, log_density = Verdict(directions=directions), -np.square(offsets).sum(axis=1) / 2
    verdict.see(np.exp(log_density), weights, log_density)
    return verdict.warning()


@pytest.mark.parametrize("n_rows", [1, 10, 100, 3000])
def test_the_models_own_rows_raise_no_alarm(n_rows):
    assert [seed for seed in range(100) if warning(seed, n_rows)] == []


def test_a_shift_within_far_clusters_and_a_wider_spread_are_noticed():
    assert "it runs lower in 'a'." in warning(0, 500, shift=(-0.6, 0))
    assert "further from the components" in warning(0, 500, noise=1.4)


def test_a_row_between_two_atoms_is_judged_by_the_nearer():
    data = Observations.of(np.array([-3, 0, 2, 10, 19, 25.0]), np.ones(6))
    found = surprise_among_atoms(Normal(), np.array([0.0, 20.0]), data)
    assert_allclose(found, 2 * norm.sf([3, 0, 2, 10, 1, 5]), atol=1e-15)
