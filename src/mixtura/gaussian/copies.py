"""How many copies of a row make one observation.

Weights, bootstrap samples and joins repeat rows that were measured once. Taken as independent,
each such row is a clump that no smooth density explains, and earns a spike of its own. Dividing
all weights by one number changes no maximum of the likelihood, only the weight of its evidence.
"""

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.rows import Rows
from mixtura.gaussian.floors import occupancy

_FEWEST_ROWS = 10
_CROWDED = 0.03  # the share of lattice points taken, from which rounding alone explains ties


def usual_copies(rows: Rows) -> float:
    """A little above the weight of nine distinct rows in ten; 1 for unweighted, distinct rows."""
    keys = _keys(rows)
    if not rows.weights.size:
        ordered = np.sort(keys)
        if np.count_nonzero(ordered[1:] == ordered[:-1]) < rows.n_rows / 20:
            return 1.0
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    copies = np.sort(np.bincount(which, rows.counts()))
    middle, high = copies[len(copies) // 2], copies[(len(copies) - 1) * 9 // 10]
    if len(copies) < _FEWEST_ROWS or high <= 1:
        return 1.0
    taken = float(len(copies))
    for column in rows.values[firsts].T:
        n_values, share = occupancy(column)
        taken *= share / n_values
    return 1.0 if taken > _CROWDED else float(high + (high - middle) / 2)


def without_copies(rows: Rows) -> Rows:
    """The distinct rows, none weighing more than one observation."""
    _, firsts, which = np.unique(_keys(rows), return_index=True, return_inverse=True)
    weights = np.minimum(np.bincount(which, rows.counts()), 1)
    return Rows(rows.values[firsts], weights, rows.incomplete)


def _keys(rows: Rows) -> Floats:
    """A number for each row, equal for equal rows and hardly ever for others."""
    values = np.nan_to_num(rows.values) if rows.incomplete else rows.values
    keys: Floats = np.einsum("ij,j->i", values, np.sqrt(np.arange(rows.n_columns) + np.pi))
    return keys
