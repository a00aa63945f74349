"""Rows that are repeated more often than rounding explains.

Counts, bootstrap samples and joins repeat rows that were measured once. Taken as independent, each
is a clump that no smooth density explains. The *design effect* is the number of copies that make
one observation: dividing all weights by it moves no maximum of the likelihood, only the weight of
its evidence. A weight of 3 and three copies are the same thing here.

Rounding repeats a row only where it also fills the *neighbours*, the rows that differ by one step
in one column. So the design effect is read from the rows that have none.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.informative import informative_part
from mixtura.data.uncertainty import error_table, has_errors
from mixtura.finite.prepare.intervals import isolated

HEAVIEST = 2.0  # observations that one row may count for: too few for any covariance
_FEWEST_ROWS = 10  # from which to judge how rows are repeated
_JUDGED_ROWS = 1000
_SORTED_COLUMNS = 8
_USUAL = 0.9  # a quantile of the copies; more than twice as many are a point mass, not the rule
_CHANCE_MARGIN = 4.0  # times the copies that a row's neighbours or its columns explain
_MASS = 0.05  # of all rows: so many copies are a feature of the table
_UNEVEN = 0.55  # median |log ratio| of adjacent gaps: 1.1 for random points, 0 on a grid
_MIXER = np.uint64(0xD6E8FEB86659FD93)

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Repeats:
    """The design effect, and the sorted `hashes` of the rows whose weights must shrink by their
    `factors` as well, because even then they would count for more than `HEAVIEST`."""

    design_effect: float = 1.0
    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    factors: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, sample: Block) -> Self:
        table = _DistinctRows(sample)
        if len(table.copies) < _FEWEST_ROWS:
            return cls()
        effect = table.design_effect()
        heavy = np.sort(np.argsort(table.copies)[-_JUDGED_ROWS:])
        heavy = heavy[table.copies[heavy] > HEAVIEST * effect]
        copies = table.copies[heavy]
        allowed = HEAVIEST * effect + _CHANCE_MARGIN * table.explained(heavy)
        trimmed = (copies > allowed) & (copies < _MASS * sample.total_weight)
        if trimmed.any():
            trimmed &= ~table.lie_apart(heavy)
        return cls(effect, table.hashes[heavy[trimmed]], (allowed / copies)[trimmed])

    def trimmed(self, block: Block) -> Floats:
        """The rows' weights, with the heaviest rows' shrunk."""
        if not len(self.hashes):
            return block.counts()
        place, found = _look_up(self.hashes, _hashes(block.values))
        return block.counts() * np.where(found, self.factors[place], 1.0)


def clump_size(weights: Floats) -> float:
    """Σw³/Σw²: in this unit, the weight that falls in a region is as skewed as a count of rows.

    Kish's Σw²/Σw matches the variance instead. It is a little less, and leaves too many chance
    clumps, which lie in the upper tail.
    """
    shares = weights / weights.max()
    return float(shares**2 @ weights / (shares @ shares))


def collapsed(block: Block) -> Block:
    """Each distinct row once, with the weight of all its copies, in an order of their own."""
    cells = np.hstack([block.values, error_table(block)]) if has_errors(block) else block.values
    _, firsts, which = np.unique(_hashes(cells), return_index=True, return_inverse=True)
    rows = block[firsts].with_weights(np.asarray(np.bincount(which, block.counts()), np.float64))
    rows = rows[np.lexsort(rows.values.T[:_SORTED_COLUMNS])]
    return informative_part(rows) if rows.incomplete else rows


def has_repeats(rows: Block) -> bool:
    """Is any row there three times, or one in twelve twice? Fewer repeats change nothing."""
    ordered = np.sort(_hashes(rows.values))
    often = np.count_nonzero(ordered[1:] == ordered[:-1]) >= rows.n_rows / 12
    return bool(often or (ordered[2:] == ordered[:-2]).any())


class _DistinctRows:
    """The distinct rows of a sample, in the order of their `hashes`, and their `copies`."""

    def __init__(self, sample: Block) -> None:
        hashes = _hashes(sample.values)
        order = hashes.argsort()
        starts = np.flatnonzero(np.concatenate([[True], np.diff(hashes[order]) != 0]))
        self.hashes, self._values = hashes[order[starts]], sample.values[order[starts]]
        self.copies: Floats = np.add.reduceat(sample.counts()[order], starts)
        self._columns = [_tally(column, self.copies) for column in self._values.T]

    def design_effect(self) -> float:
        """The clump size of the rows without neighbours; at least the common divisor of all rows'
        copies, which chance would not give."""
        whole = self.copies.round()
        exact = (whole == self.copies).all() and whole.max() < 2**53
        divisor = float(np.gcd.reduce(whole.astype(np.int64))) if exact else 1.0
        judged = np.arange(0, len(self.copies), 1 + len(self.copies) // _JUDGED_ROWS)
        copies = np.sort(self.copies[judged[self._heaviest_neighbours(judged) == 0]])
        if len(copies) < _FEWEST_ROWS:
            return divisor
        usual = copies[int(_USUAL * (len(copies) - 1))]
        copies = np.minimum(copies, 2 * usual - copies[0])
        return max(clump_size(copies), divisor)

    def explained(self, rows: Ints) -> Floats:
        """The copies that these rows could have by chance: as many as a neighbour has, or as the
        frequencies of their values give if the columns are independent."""
        total = self.copies.sum()
        chance: Floats = np.full(len(rows), total)
        for (levels, counts, _), cells in zip(self._columns, self._values[rows].T, strict=True):
            chance *= counts[levels.searchsorted(cells)] / total
        return np.maximum(chance, self._heaviest_neighbours(rows), out=chance)

    def lie_apart(self, rows: Ints) -> Bools:
        """Which rows have a value that is an isolated point mass of its column."""
        apart = np.zeros(len(rows), np.bool_)
        for (levels, counts, _), cells in zip(self._columns, self._values[rows].T, strict=True):
            if np.count_nonzero(seen := levels == levels) > 1:
                apart |= np.isin(cells, levels[seen][isolated(levels[seen], counts[seen])])
        return apart

    def _heaviest_neighbours(self, rows: Ints) -> Floats:
        heaviest, values = np.zeros(len(rows)), self._values[rows]
        for (levels, _, on_grid), cells, factor in zip(
            self._columns, values.T, _factors(values), strict=True
        ):
            if not on_grid:
                continue
            here = levels.searchsorted(cells)
            beside = np.minimum(np.maximum(here + np.array([[-1], [1]]), 0), len(levels) - 1)
            # A hash is a sum over columns, so a step along one changes one term.
            moved = self.hashes[rows] + (_bits(levels[beside]) - _bits(cells)) * factor
            place, found = _look_up(self.hashes, moved)
            heaviest = np.maximum(heaviest, (self.copies[place] * found * (beside != here)).max(0))
        return heaviest


def _tally(column: Floats, copies: Floats) -> tuple[Floats, Floats, bool]:
    """A column's distinct values with NaN last, their counts, and whether they lie on a grid."""
    levels, which = np.unique(column, return_inverse=True)
    gaps = np.diff(levels[levels == levels])
    # Few values are codes. Among many, the next is one step away only if the gaps are even.
    on_grid = len(gaps) < _FEWEST_ROWS or np.mean(np.abs(np.diff(np.log(gaps))) < _UNEVEN) > 0.5
    return levels, np.asarray(np.bincount(which, copies), np.float64), bool(on_grid)


def _look_up(known: Hashes, wanted: Hashes) -> tuple[Ints, Bools]:
    place = np.minimum(known.searchsorted(wanted), len(known) - 1)
    return place, known[place] == wanted


def _hashes(values: Floats) -> Hashes:
    """Of each row's bits, so that no column's unit can drown another's."""
    hashes: Hashes = np.einsum("ij,j->i", _bits(values), _factors(values))
    return hashes


def _bits(values: Floats) -> Hashes:
    bits = (np.fmin(values, np.inf) + 0.0).view(np.uint64)  # any NaN becomes ∞, and −0 becomes 0
    bits ^= bits >> np.uint64(32)
    return bits


def _factors(values: Floats) -> Hashes:
    return np.full(values.shape[1], _MIXER).cumprod()
