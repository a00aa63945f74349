"""Components that the rows have no use for: dropped if k is unknown, refilled if it is given."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.borrowing import Maximum
from mixtura.finite.model import Model
from mixtura.finite.passes import responsibilities
from mixtura.finite.problem import WEIGHT

EMPTY = 0.01  # rows
_ALIKE = 0.01  # in standard deviations


def in_use(model: Model, counts: Floats) -> Model:
    """The same density, without components whose `counts` (k,) are nil or that repeat another."""
    model = model[counts >= EMPTY].weighing(1.0)
    firsts = np.arange(len(model))
    for c in range(1, len(model)):
        units, shapes = np.sqrt(model.variances[c]), model.covariances
        near = np.flatnonzero((np.abs(model.means[:c] - model.means[c]) < _ALIKE * units).all(1))
        squares = units**2 if model.diagonal else np.outer(units, units)
        twins = (j for j in near if (np.abs(shapes[j] - shapes[c]) < _ALIKE * squares).all())
        firsts[c] = firsts[next(twins, c)]
    kept = np.unique(firsts)
    weights = np.asarray(np.bincount(firsts, model.weights)[kept], np.float64)
    return Model.of(weights, model.means[kept], model.covariances[kept])


def padded(fit: Maximum, k: int) -> Maximum:
    """`fit` with empty components after its own, until it has k."""
    places = np.arange(k)
    own, places = (places < len(fit.model))[:, None], places % len(fit.model)
    model = fit.model.with_table(fit.model.table[places])
    model.table[:, :1] *= own
    point = fit.point._replace(model=model, moments=fit.point.moments[places] * own)
    return fit._replace(point=point, borrowed=fit.borrowed[places])


def shared_out(model: Model, empty: Bools, free: Bools) -> tuple[Model, Ints]:
    """The same density, with each `empty` component made half of the largest `free` one; and the
    component that each is a copy of, shape (k,)."""
    table, originals = model.table.copy(), np.arange(len(model))
    for c in np.flatnonzero(empty):
        largest = (table[:, 0] * free).argmax()
        table[largest, 0] = (table[largest, 0] + table[c, 0]) / 2
        table[c], originals[c] = table[largest], originals[largest]
    return model.with_table(table), originals


def in_place_of(model: Model, grown: Model, empty: Bools, fixed: Bools) -> Model:
    """`grown` in the order of `model`, whose `empty` components it replaces, and whose `fixed`
    parameters it keeps."""
    # Each survivor takes the place of the grown component that best explains its mean.
    places = np.flatnonzero(~empty)
    shares = responsibilities(grown, Block(model.means[places]))
    order = np.empty(len(model), np.intp)
    order[places] = linear_sum_assignment(shares, maximize=True)[1]
    order[empty] = np.setdiff1d(np.arange(len(model)), order[places])
    held = np.repeat(fixed, [1, model.n_columns, model.covariances[0].size], axis=1)
    table = np.where(held, model.table, grown.table[order])
    free = ~fixed[:, WEIGHT]
    table[free, 0] *= (1 - table[~free, 0].sum()) / table[free, 0].sum()
    return model.with_table(table)
