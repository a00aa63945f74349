"""The step that exponential families spend their time in."""

import numpy as np

from mixtura.arrays import Floats


def linear(*terms: tuple[Floats, Floats], offset: Floats) -> Floats:
    """offset + Σ statistic · parameter, in one pass where rows (n,) meet atoms (m, 1)."""
    statistics, parameters = zip(*terms, strict=True)
    if offset.ndim != 1 or parameters[0].shape[1:] != (1,):
        return np.asarray(sum(statistic * parameter for statistic, parameter in terms) + offset)
    rows = np.array(np.broadcast_arrays(*statistics, offset))
    return np.asarray(np.hstack([*parameters, np.ones_like(parameters[0])]) @ rows)
