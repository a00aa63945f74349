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
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.informative import informative_part
from mixtura.finite.prepare.intervals import isolated
from mixtura.finite.prepare.levels import Levels, Tally
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.ties import MIXER, hash_rows

HEAVIEST = 2.0  # observations that one row may count for: too few for any covariance
_FEWEST_ROWS = 10  # from which to judge how rows are repeated
_FEWEST_RUNS = 15  # among fewer, the valleys between clusters pass for chance
_JUDGED_ROWS = 300
_SORTED_COLUMNS = 8
_USUAL = 0.9  # a quantile of the copies; more than twice as many are a point mass, not the rule
_CHANCE_MARGIN = 4.0  # times the copies that a row's neighbours or its columns explain
_MASS = 0.05  # of all rows: so many copies are a feature of the table
_COMMON = 4  # times the count of a rare value
_CLEAR = 3.0  # times a Poisson variance, which heaps and slopes rarely fake
_DIFFERENCES = np.array([[0.0, 1, -1, 0], [1, -3, 3, -1]]).T
_SKEW = 1.5  # about `clump_size` over that variance, for uneven copies
_ROW_BITS = np.uint64(2**17 - 1)  # of a hash, which make room for a row's number in a sample

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Repeats:
    """The design effect, and the sorted `hashes` of the rows whose weights must shrink by their
    `factors` as well, because even then they would count for more than `HEAVIEST`."""

    design_effect: float = 1.0
    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    factors: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, sample: Block, tallies: list[Tally]) -> Self | None:
        """From a sample and its `tallies`; None if it has no weights and next to no repeats."""
        weighted = sample.weights.size > 0
        if any(one.is_distinct for one in tallies):
            return None
        table = _DistinctRows(sample, tallies)
        copies = table.copies
        if not weighted and copies.max() < 3 and len(copies) > sample.n_rows * 11 / 12:
            return None
        if len(copies) < _FEWEST_ROWS or all(len(one.values) < 2 for one in tallies):
            return cls()
        effect = table.design_effect()
        if sample.n_columns == 1:  # there, a repeated row is a tie like any other
            return cls(effect)
        return cls(effect, *table.too_heavy(HEAVIEST * effect))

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
    rows = rows[np.lexsort(cells[firsts].T[: min(block.n_columns, _SORTED_COLUMNS) or None])]
    return informative_part(rows) if rows.incomplete else rows


class _DistinctRows:
    """The distinct rows of a sample, in the order of their `hashes`, and their `copies`."""

    def __init__(self, sample: Block, tallies: list[Tally]) -> None:
        self._sample, self._tallies = sample, tallies
        # Row numbers that travel in the low bits make a sort as good as a far slower argsort.
        ordered = _hashes(sample.values) & ~_ROW_BITS | np.arange(sample.n_rows, dtype=np.uint64)
        ordered.sort()
        hashes = ordered | _ROW_BITS
        edges = np.concatenate([[True], hashes[1:] != hashes[:-1], [True]]).nonzero()[0]
        self.hashes, self._rows = hashes[edges[:-1]], (ordered & _ROW_BITS).view(np.intp)
        self.copies: Floats = np.subtract(edges[1:], edges[:-1], dtype=np.float64)
        if sample.weights.size:
            self.copies = np.add.reduceat(sample.weights[self._rows], edges[:-1])
        self._rows = self._rows[edges[:-1]]

    def design_effect(self) -> float:
        """At least the common divisor of all rows' copies, which chance would not give."""
        divisor, copies = 1.0, self.copies
        if copies.min() > 1 and copies.max() < 2**53 and (copies.round() == copies).all():
            divisor = float(np.gcd.reduce(copies.astype(np.int64)))
        if np.count_nonzero(copies > divisor) <= (1 - _USUAL) * len(copies):
            return divisor
        judged = np.arange(0, len(copies), 1 + len(copies) // _JUDGED_ROWS)
        copies, near = copies[judged], self._neighbours(judged, 1)[0]
        lonely = ~near.any(axis=(0, 1))
        if np.count_nonzero(lonely) >= _FEWEST_ROWS:
            # Chance repeats a row about as often as it fills a point a little farther off.
            filled = (self._neighbours(judged[lonely], 2)[0] > 0).mean(axis=(1, 2)).max(initial=0)
            alone = np.sort(copies[lonely])
            if np.mean(alone > divisor) > filled + 1 - _USUAL:
                usual = alone[int(_USUAL * (len(alone) - 1))]
                return max(clump_size(np.minimum(alone, 2 * usual - alone[0])), divisor)
        # In a true table of counts, a row beside an empty place mostly occurs once.
        fringe = np.sort(copies[~near.all(axis=(0, 1))])
        typical = float(fringe[(len(fringe) - 1) // 2]) if len(fringe) else 0.0
        if typical < _CLEAR:
            return divisor
        below, above, beyond = near[:, 0], near[:, 1], self._neighbours(judged, 2)[0][:, 1]
        runs = np.stack(np.broadcast_arrays(below, copies, above, beyond), axis=-1)
        return max(min(_overdispersion(runs[runs.all(axis=-1)]), 2 * typical), divisor)

    def too_heavy(self, most: float) -> tuple[Hashes, Floats]:
        """The rows that have well over `most` copies more than chance explains, and the share of
        their copies that is left to them. A row that lies apart is a point mass, and keeps all."""
        total = self._sample.total_weight
        rows = ((self.copies > 2 * most) & (self.copies < _MASS * total)).nonzero()[0]
        if not len(rows):
            return self.hashes[rows], self.copies[rows]
        rows = np.sort(rows[self.copies[rows].argsort()[-_JUDGED_ROWS:]])
        # By chance a row is as common as its values would make it if the columns were independent,
        # or as a neighbour, allowing for how much commoner its own value is.
        near, own, beside = self._neighbours(rows, 1)
        counts = np.append(self._levels.counts, total)
        chance = total * (counts[own[:, 0]] / total).prod(axis=0)
        near *= np.maximum(counts[own] / counts[beside], 1)
        allowed = most + _CHANCE_MARGIN * np.maximum(chance, near.max(axis=(0, 1)))
        heavy = self.copies[rows] > allowed + most
        if heavy.any():
            heavy &= ~np.append(isolated(self._levels), False)[own].any(axis=(0, 1))
        return self.hashes[rows[heavy]], (allowed / self.copies[rows])[heavy]

    @cached_property
    def _columns(self) -> list[int]:
        return [j for j, one in enumerate(self._tallies) if len(one.values) > 1]

    @cached_property
    def _levels(self) -> Levels:
        return Levels.of([self._tallies[j] for j in self._columns])

    @cached_property
    def _grid(self) -> tuple[Ints, Ints]:
        """Each level's place on a line that holds all columns' grids, and the level at each place.

        Level −1 stands for NaN and for an empty place. Place 2 is that of no grid.
        """
        levels, tallies = self._levels, [self._tallies[j] for j in self._columns]
        rare = [np.partition(t.counts, tenth := len(t.counts) // 10)[tenth] for t in tallies]
        common = levels.counts > _COMMON * np.array(rare)[levels.column]
        # A grid is all of a column's values, or the common ones with others between them. Its step
        # may drift. A column that is neither has the step of its least gap, and many empty places.
        whole, coarse = _are_grids(levels), _are_grids(levels[common])
        on = (common | (whole | ~coarse)[levels.column]).nonzero()[0]
        gaps, column = levels[on].gaps, levels.column[on]
        nearby = np.fmin(np.append(np.nan, gaps[:-2]), np.fmin(gaps[:-1], gaps[1:]))
        least = np.array([one.least_gap for one in tallies])
        steps = gaps[:-1] / np.where((whole | coarse)[column], nearby, least[column])
        places = np.full(len(levels.values) + 1, 2)
        places[on] = 2 + np.fmin(steps + 0.25, 3).astype(np.intp).cumsum()
        occupants = np.full(places.max() + 3, -1)
        occupants[places[on]] = on
        return places, occupants

    def _neighbours(self, rows: Ints, steps: int) -> tuple[Floats, Ints, Ints]:
        """The copies (g, 2, m) so many steps below and above each row in each tied column, with the
        levels that these rows and those have there."""
        values, (places, occupants) = self._sample.values[self._rows[rows]], self._grid
        own = np.array(
            [self._tallies[j].values.searchsorted(values[:, j], "right") for j in self._columns]
        )
        own += self._levels.starts[:-1, None] - 1
        own = np.where(np.isnan(values.T[self._columns]), -1, own)[:, None]
        beside = occupants[places[own] + np.array([[-steps], [steps]])]
        # A hash is a sum over columns, so a step along one changes one term.
        terms = _hashes(np.append(self._levels.values, np.nan)[:, None])
        factors = MIXER ** np.array(self._columns, np.uint64)[:, None, None]
        moved = _hashes(values) + (terms[beside] - terms[own]) * factors
        row, exists = _look_up(self.hashes, moved)
        return self.copies[row] * (exists & (beside >= 0)), own, beside


def _are_grids(levels: Levels) -> Bools:
    """In which columns is each value one step from the next? Few values are taken as codes."""
    return (levels.sizes > 1) & ((levels.sizes <= _FEWEST_ROWS) | levels.are_even())


def _overdispersion(runs: Floats) -> float:
    """The design effect that the copies (m, 4) of four neighbours in a line show, if it is clear.

    The logarithm of a Poisson count c has variance 1/c. First differences are blind to a heap
    outside their pair, and third differences to the slope and the bend of a normal density.
    """
    if len(runs) < _FEWEST_RUNS:
        return 1.0
    squares = (np.log(runs) @ _DIFFERENCES) ** 2 / ((1 / runs) @ _DIFFERENCES**2)
    variance = float(np.median(squares, axis=0).min() / ndtri(0.75) ** 2)
    return _SKEW * variance if variance > _CLEAR else 1.0


def _look_up(known: Hashes, wanted: Hashes) -> tuple[Ints, Bools]:
    wanted = wanted | _ROW_BITS
    place = np.minimum(known.searchsorted(wanted), len(known) - 1)
    return place, known[place] == wanted


def _hashes(values: Floats) -> Hashes:
    hashes = np.empty(len(values), np.uint64)
    hash_rows(frozen(values).view(np.uint64), hashes)
    return hashes
