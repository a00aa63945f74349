"""Changes to a table that must not change its fit."""

import numpy as np
import pytest

from mixtura import GaussianMixture, Mixture


def three_groups(seed):
    return np.random.default_rng(seed).normal(size=(300, 3)) + np.repeat(
        7 * np.eye(3), [150, 100, 50], axis=0
    )


@pytest.mark.parametrize("estimator", [Mixture, GaussianMixture])
@pytest.mark.parametrize("unit", [1e-40, 1e-8, 1e40])
def test_units_change_no_component(estimator, unit):
    for X in map(three_groups, range(4)):
        usual, scaled = estimator().fit(X), estimator().fit(unit * X)
        np.testing.assert_allclose(scaled.weights_, usual.weights_, atol=1e-3)
