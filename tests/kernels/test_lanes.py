import numpy as np
import pytest
from numba import njit

from mixtura.kernels.lanes import WIDE, exp, load, log, store


@njit
def exp_and_log(table):
    for i in range(0, table.shape[1], WIDE):
        store(table, 0, i, exp(load(table, 0, i, WIDE)))
        store(table, 1, i, log(load(table, 1, i, WIDE)))
    return table


@pytest.mark.parametrize("reach", [1e-6, 1, 690])
def test_exp_and_log_are_accurate_to_the_last_digits(reach):
    x = np.random.default_rng(0).uniform(-reach, reach, 1024 * WIDE)
    exponentials, logarithms = exp_and_log(np.array([x, np.exp(x)]))
    np.testing.assert_allclose(exponentials, np.exp(x), rtol=6e-16)
    np.testing.assert_allclose(logarithms, np.log(np.exp(x)), rtol=8e-16)


def test_exp_underflows_to_zero():
    table = np.ones((2, WIDE))
    table[0] = np.resize([-709, -1e5, -1e300, -np.inf], WIDE)
    assert not exp_and_log(table)[0].any()
