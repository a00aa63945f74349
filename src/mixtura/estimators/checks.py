"""Checks of input that both estimators share. The command prints these same words."""

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.data.shapes import check_one_a_row
from mixtura.data.survey import check_some_weight, check_weights


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Weights of shape (n_rows,) that count rows, or None where every row counts once."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_one_a_row("weight", weights.shape, n_rows)
    check_weights(weights)
    check_some_weight(bool(weights.any()))
    return weights
