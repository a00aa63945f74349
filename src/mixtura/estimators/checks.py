"""Checks of input that both estimators share. The command prints these same words."""

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Weights of shape (n_rows,) that count rows, or None where every row counts once."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"The weights have shape {weights.shape} but the data has {n_rows} rows; "
            "give one weight for each row."
        )
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        row = int(bad.argmax())
        cause = "negative" if weights[row] < 0 else "not finite"
        raise ValueError(
            f"The weight of row {row} (counting from 0) is {cause} ({weights[row]:g}); "
            "a weight counts rows, so make it zero or a positive number."
        )
    if not weights.any():
        raise ValueError("All weights are zero; give at least one row a positive weight.")
    return weights
