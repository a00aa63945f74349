"""Checks of input that both estimators share. The command prints these same words."""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.data.errors import RowError
from mixtura.data.shapes import check_one_a_row


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Weights of shape (n_rows,) that count rows, or None where every row counts once."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_one_a_row("weight", weights.shape, n_rows)
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        row = int(bad.argmax())
        refuse_weight(row, weights[row])
    check_some_weight(bool(weights.any()))
    return weights


def refuse_weight(row: int, weight: float) -> NoReturn:
    cause = "negative" if weight < 0 else "not finite"
    raise RowError(
        "The weight of ",
        row,
        f" is {cause} ({weight:g}); a weight counts rows, so make it zero or a positive number.",
    )


def check_some_weight(any_positive: bool) -> None:
    if not any_positive:
        raise ValueError("All weights are zero; give at least one row a positive weight.")
