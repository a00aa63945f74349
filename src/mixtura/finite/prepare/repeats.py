"""Rows that are repeated more often than rounding explains.

Counts, bootstrap samples and joins repeat rows that were measured once. Taken as independent, each
is a clump that no smooth density explains. The *design effect* is the number of copies that make
one observation: dividing all weights by it moves no maximum of the likelihood, only the weight of
its evidence. A weight of 3 and three copies are the same thing here.

Rounding repeats a row only where it also fills the *neighbours*, the rows that differ by one step
in one column. So the design effect is read from the rows that have none. On a grid so full that
nearly all have some, it is read from how much more than Poisson counts the neighbours differ.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.informative import informative_part
from mixtura.finite.prepare.intervals import common_step, is_even, isolated

HEAVIEST = 2.0  # observations that one row may count for: too few for any covariance
_FEWEST_ROWS = 10  # from which to judge how rows are repeated
_JUDGED_ROWS = 1000
_SORTED_COLUMNS = 8
_USUAL = 0.9  # a quantile of the copies; more than twice as many are a point mass, not the rule
_CHANCE_MARGIN = 4.0  # times the copies that a row's neighbours or its columns explain
_MASS = 0.05  # of all rows: so many copies are a feature of the table
_FINE_GRID = 30  # points, on fewer of which a smooth density changes fast from one to the next
_COMMON = 4  # times the count of a rare value
_CLEAR = 4.0  # overdispersion that heaps and slopes do not fake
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
        heavy = heavy[table.copies[heavy] > 2 * HEAVIEST * effect]
        if not len(heavy) or sample.n_columns == 1:  # there, a repeated row is a tie like any other
            return cls(effect)
        copies = table.copies[heavy]
        allowed = HEAVIEST * effect + _CHANCE_MARGIN * table.explained(heavy)
        trimmed = (copies > allowed + HEAVIEST * effect) & (copies < _MASS * sample.total_weight)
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
    extras = (part.reshape(block.n_rows, -1) for part in block.extras.values())
    cells = np.hstack([block.values, *extras])
    _, firsts, which = np.unique(_hashes(cells), return_index=True, return_inverse=True)
    rows = block[firsts].with_weights(np.asarray(np.bincount(which, block.counts()), np.float64))
    rows = rows[np.lexsort(rows.values.T[:_SORTED_COLUMNS])]
    return informative_part(rows) if rows.incomplete else rows


def has_repeats(rows: Block) -> bool:
    """Is any row there three times, or one in twelve twice? Fewer repeats change nothing."""
    ordered = np.sort(_hashes(rows.values))
    often = np.count_nonzero(ordered[1:] == ordered[:-1]) >= rows.n_rows / 12
    return bool(often or (ordered[2:] == ordered[:-2]).any())


class _Column(NamedTuple):
    """Distinct values with NaN last, their counts, and their places on a grid if there is one."""

    levels: Floats
    counts: Floats
    places: Floats | None

    @classmethod
    def of(cls, cells: Floats, copies: Floats) -> "_Column":
        levels, which = np.unique(cells, return_inverse=True)
        counts = np.asarray(np.bincount(which, copies), np.float64)
        seen = levels[levels == levels]
        if _on_grid(seen):
            return cls(levels, counts, np.arange(len(levels), dtype=np.float64))
        common = seen[counts[: len(seen)] > _COMMON * np.quantile(counts, 1 - _USUAL)]
        if len(common) > 1 and _on_grid(common):  # the others lie between the points of a grid
            between = np.interp(levels, common, np.arange(len(common)), -0.5, len(common) - 0.5)
            return cls(levels, counts, between)
        step = common_step(np.diff(seen))
        return cls(levels, counts, np.round((levels - levels[0]) / step) if step else None)


def _on_grid(levels: Floats) -> bool:
    """Is each of some sorted values one step from the next? Few values are taken as codes."""
    return len(levels) <= _FEWEST_ROWS or is_even(levels)


class _DistinctRows:
    """The distinct rows of a sample, in the order of their `hashes`, and their `copies`."""

    def __init__(self, sample: Block) -> None:
        hashes = _hashes(sample.values)
        order = hashes.argsort()
        starts = np.flatnonzero(np.concatenate([[True], np.diff(hashes[order]) != 0]))
        self.hashes, self._values = hashes[order[starts]], sample.values[order[starts]]
        self.copies: Floats = np.add.reduceat(sample.counts()[order], starts)
        self._columns = [_Column.of(cells, self.copies) for cells in self._values.T]

    def design_effect(self) -> float:
        """At least the common divisor of all rows' copies, which chance would not give."""
        whole = self.copies.round()
        exact = (whole == self.copies).all() and whole.max() < 2**53
        divisor = float(np.gcd.reduce(whole.astype(np.int64))) if exact else 1.0
        judged = np.arange(0, len(self.copies), 1 + len(self.copies) // _JUDGED_ROWS)
        neighbours = self._neighbours(judged, 1)
        lonely = judged[~neighbours.any(axis=(0, 1))]
        if len(lonely) < _FEWEST_ROWS:
            return max(_overdispersion(self.copies[judged], neighbours), divisor)
        copies = np.sort(self.copies[lonely])
        if np.mean(copies > divisor) <= 1 - _USUAL:
            return divisor
        # Chance repeats a row about as often as it fills a point a little farther off.
        filled = (self._neighbours(lonely, 2) > 0).mean(axis=(1, 2)).max(initial=0)
        if np.mean(copies > divisor) <= filled + 1 - _USUAL:
            return divisor
        usual = copies[int(_USUAL * (len(copies) - 1))]
        return max(clump_size(np.minimum(copies, 2 * usual - copies[0])), divisor)

    def explained(self, rows: Ints) -> Floats:
        """The copies that these rows could have by chance: as many as a neighbour has, or as the
        frequencies of their values give if the columns are independent."""
        total = self.copies.sum()
        chance: Floats = np.full(len(rows), total)
        for column, cells in zip(self._columns, self._values[rows].T, strict=True):
            chance *= column.counts[column.levels.searchsorted(cells)] / total
        neighbours = self._neighbours(rows, 1, heaped=True)
        explained: Floats = np.maximum(chance, neighbours.max(axis=(0, 1), initial=0))
        return explained

    def lie_apart(self, rows: Ints) -> Bools:
        """Which rows have a value that is an isolated point mass of its column."""
        apart = np.zeros(len(rows), np.bool_)
        for (levels, counts, _), cells in zip(self._columns, self._values[rows].T, strict=True):
            if np.count_nonzero(seen := levels == levels) > 1:
                apart |= np.isin(cells, levels[seen][isolated(levels[seen], counts[seen])])
        return apart

    def _neighbours(self, rows: Ints, steps: int, heaped: bool = False) -> Floats:
        """The copies so many steps below and above each row, in g columns on grids: (g, 2, m).

        Allowing for `heaped` values, they are scaled by how much commoner the row's own value is.
        """
        found, values = [], self._values[rows]
        for (levels, counts, places), cells, factor in zip(
            self._columns, values.T, _factors(values), strict=True
        ):
            if places is None:
                continue
            here = levels.searchsorted(cells)
            wanted = places[here] + np.array([[-steps], [steps]])
            beside = np.minimum(places.searchsorted(wanted), len(places) - 1)
            # A hash is a sum over columns, so a step along one changes one term.
            moved = self.hashes[rows] + (_bits(levels[beside]) - _bits(cells)) * factor
            row, exists = _look_up(self.hashes, moved)
            copies = self.copies[row] * (exists & (places[beside] == wanted))
            found.append(
                copies * np.maximum(counts[here] / counts[beside], 1) if heaped else copies
            )
        return np.array(found).reshape(-1, 2, len(rows))


def _overdispersion(copies: Floats, neighbours: Floats) -> float:
    """The variance of `copies` (m,) over that of Poisson counts, or 1 unless it is clearly more.

    The root of a Poisson count has variance ¼. The lower quartile of the differences between
    neighbours' roots is blind to most heaps, and that of the second differences to slopes.
    """
    # The rarest rows of a true table of counts occur once or twice.
    most = _CLEAR * float(np.sort(copies)[1])
    if most <= _CLEAR:
        return 1.0
    rises = np.sqrt(neighbours) - np.sqrt(copies)
    alike = (neighbours < 3 * copies) & (copies < 3 * neighbours)  # neither is a tall heap
    deviations = (rises[alike] / 2**0.5, rises.sum(axis=1)[alike.all(axis=1)] / 6**0.5)
    if len(deviations[1]) < _FINE_GRID:
        return 1.0
    quartile = min(np.quantile(np.abs(one), 0.25) for one in deviations)
    found = float(4 * (quartile / ndtri(0.625)) ** 2)
    return min(found, most) if found > _CLEAR else 1.0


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
