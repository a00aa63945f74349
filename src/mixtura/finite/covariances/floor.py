"""Covariances kept above a floor, so that no component gains without limit by collapsing.

A floor is the least variance of each column: (d,) for all components, or (k, d) for each.
"""

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.model import LAPACK_COLUMNS, Model, are_equal, cholesky_in_place
from mixtura.kernels.finite.parameters import LEAST_RELATIVE_VARIANCE, find_thin


def on_floor(model: Model, floor: Floats, exempt: Bools | None = None) -> Bools:
    """Which components are as thin as `floor` allows in some direction, shape (k,)."""
    thin = np.ones(len(model), np.bool_) if exempt is None else ~exempt
    _find_thin(model, floor, 1.02, thin)
    return thin


def raise_to_floor(model: Model, floor: Floats, exempt: Bools | None = None) -> Model:
    """The likeliest model with every Σ ⪰ diag(floor): eigenvalues clipped in the floor's units."""
    thin = np.ones(len(model), np.bool_) if exempt is None else ~exempt
    if not _find_thin(model, floor, 1.0, thin):
        return model
    floor = floor[thin] if floor.ndim == 2 else floor
    raised = model.with_table(model.table.copy())
    if model.diagonal:
        raised.covariances[thin] = np.maximum(model.covariances[thin], floor)
        return raised
    unit = np.sqrt(np.maximum(floor, LEAST_RELATIVE_VARIANCE * model.variances[thin]))
    units = unit[:, :, None] * unit[:, None, :]
    spreads, axes = np.linalg.eigh(model.covariances[thin] / units)
    lacking = axes * np.sqrt(np.maximum(1 - spreads, 0))[:, None, :]
    added = lacking @ lacking.mT
    raised.covariances[thin] += (added + added.mT) / 2 * units
    return raised


def _find_thin(model: Model, floor: Floats, margin: float, thin: Bools) -> bool:
    floors = floor.reshape(-1, floor.shape[-1]).copy()  # one form, so one compilation
    if model.diagonal or model.n_columns < 4 * LAPACK_COLUMNS:
        return find_thin(model.table, floors, margin, thin)
    least = margin * np.maximum(floors, LEAST_RELATIVE_VARIANCE * model.variances)
    excess = np.empty(model.layout.covariance_shape)
    last = -1
    for c in np.flatnonzero(thin).tolist():
        if last >= 0 and len(floors) == 1 and are_equal(*(model.covariances[j] for j in (c, last))):
            thin[c] = thin[last]
            continue
        excess[:] = model.covariances[c]
        np.fill_diagonal(excess, model.variances[c] - least[c])
        thin[c], last = not cholesky_in_place(excess), c
    return bool(thin.any())
