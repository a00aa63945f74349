"""How many copies of a row make one observation.

Weights, bootstrap samples and joins repeat rows that were measured once. Taken as independent,
each such row is a clump that no smooth density explains, and earns a spike of its own. Dividing
all weights by one number changes no maximum of the likelihood, only the weight of its evidence.
"""

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.prepare.floors import lattice_share

_FEWEST_ROWS = 10
_CROWDED = 0.03  # the share of lattice points taken, from which rounding alone explains ties
_HEAVIEST = 2.0  # observations, which are too few for any covariance
_MASS_TIE = 15  # times as heavy as the fifth heaviest row
_MIXER = np.uint64(0xD6E8FEB86659FD93)


def usual_copies(rows: Block) -> float:
    """What leaves a little under Kish's effective number of rows; 1 if nine in ten weigh 1."""
    if not rows.weights.size and _n_repeats(rows, 1) < rows.n_rows / 20:
        return 1.0
    firsts, _, copies = _distinct(rows)
    middle, high = np.quantile(copies, [0.5, 0.9], method="lower")
    if middle == high <= 1 or copies.max() <= 1 or _ties_are_natural(rows[firsts]):
        return 1.0
    copies = np.minimum(copies, _fifth_heaviest(copies))
    kish = float(copies @ copies / copies.sum())
    return max(1, kish + (kish - float(copies.mean())) / 2)


def tamed(rows: Block) -> Block:
    """Weighted so that no row and its copies can pay for a spike, unless it is one of a very few
    that stand far above the rest."""
    if not rows.weights.size and not _n_repeats(rows, int(_HEAVIEST)):
        return rows
    firsts, which, copies = _distinct(rows)
    if copies.max() <= _HEAVIEST or _ties_are_natural(rows[firsts]):
        return rows
    heavy = (copies > _HEAVIEST) & (copies < _MASS_TIE * _fifth_heaviest(copies))
    shares = np.divide(_HEAVIEST, copies, out=np.ones(len(copies)), where=heavy)
    return Block(rows.values, rows.counts() * shares[which], rows.incomplete)


def without_copies(rows: Block) -> Block:
    """The distinct rows, none weighing more than one observation."""
    firsts, _, copies = _distinct(rows)
    return Block(rows.values[firsts], np.minimum(copies, 1), rows.incomplete)


def _fifth_heaviest(copies: Floats) -> float:
    return float(np.partition(copies, -5)[-5])


def _ties_are_natural(distinct: Block) -> bool:
    """Rounding explains ties if the next point of the lattice is often taken too."""
    if distinct.n_rows < _FEWEST_ROWS:
        return True
    hashes = _hashes(distinct)
    for column, factor in zip(distinct.values.T, _factors(distinct), strict=True):
        if (share := lattice_share(column)) > _CROWDED:
            levels = np.unique(column)
            onward = np.roll(levels, -1)[np.searchsorted(levels, column)]
            # A hash is a sum over columns, so moving along one changes one term.
            before, after = (_bits(cells, distinct.incomplete) for cells in (column, onward))
            taken = np.isin(hashes + (after - before) * factor, hashes)
            if len(levels) > 1 and share * taken.mean() > _CROWDED:
                return True
    return False


def _n_repeats(rows: Block, after: int) -> int:
    """The rows that come after so many copies of themselves."""
    ordered = np.sort(_hashes(rows))
    return int(np.count_nonzero(ordered[after:] == ordered[:-after]))


def _distinct(rows: Block) -> tuple[Ints, Ints, Floats]:
    """A place of each distinct row (m,), which of them each row is (n,), and their weights (m,)."""
    _, firsts, which = np.unique(_hashes(rows), return_index=True, return_inverse=True)
    return firsts, which, np.asarray(np.bincount(which, rows.counts()), np.float64)


def _hashes(rows: Block) -> np.ndarray:
    """Of each row's bits, so that no column's unit can drown another's."""
    hashes: np.ndarray = np.einsum("ij,j->i", _bits(rows.values, rows.incomplete), _factors(rows))
    return hashes


def _bits(values: Floats, incomplete: bool) -> np.ndarray:
    values = np.nan_to_num(values, nan=np.inf) if incomplete else values
    bits: np.ndarray = (values + 0.0).view(np.uint64)  # −0 becomes 0
    bits ^= bits >> np.uint64(32)
    return bits


def _factors(rows: Block) -> np.ndarray:
    return np.full(rows.n_columns, _MIXER).cumprod()
