"""What one pass shows about each column: enough to tell measurements from identifiers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mixtura.arrays import Floats

_JUDGED_ROWS = 5_000


@dataclass
class Profile:
    """Of some rows, by column. Those of consecutive rows add up."""

    totals: Floats  # (3, d): the sums, and the counts of numbers and of unreadable cells
    ends: Floats  # (2, d): the lowest numbers, and the highest with their signs changed

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")
    def of(cls, columns: Floats, n_unreadable: Floats) -> Self:
        """`columns` has shape (d, n)."""
        sums, counts = columns.sum(axis=1), np.full(len(columns), columns.shape[1])
        if (odd := np.isnan(sums)).any():
            sums[odd] = np.nansum(columns[odd], axis=1)
            counts[odd] -= np.isnan(columns[odd]).sum(axis=1)
        low, high = (end.reduce(columns, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
        return cls(np.array([sums, counts, n_unreadable]), np.array([low, -high]))

    @np.errstate(invalid="ignore", over="ignore")
    def __add__(self, other: "Profile") -> "Profile":
        return Profile(self.totals + other.totals, np.fmin(self.ends, other.ends))


class ColumnProfile:
    def __init__(self, index: int, profile: Profile, position: int, sample: Floats) -> None:
        """`index` is in the table, and `position` in the profile and in its `sample` of rows."""
        self.index, self._sample = index, sample[:, position]
        self.n_numbers, self.n_unreadable = map(int, profile.totals[1:, position])
        self.low, self.high = float(profile.ends[0, position]), -float(profile.ends[1, position])

    @cached_property
    def numbers(self) -> Floats:
        """An even share of them, in order: all in a short table."""
        some = self._sample[:: 1 + min(self.n_numbers, len(self._sample)) // _JUDGED_ROWS]
        return some[~np.isnan(some)]

    @cached_property
    def is_whole(self) -> bool:
        return not (self.low % 1 > 0 or (np.floor(self.numbers) < self.numbers).any())

    @property
    def is_distinct(self) -> bool:
        """Whether no number of the sample repeats."""
        quickest_first = self.numbers, self._sample
        return all(np.unique(one, equal_nan=False).size == one.size for one in quickest_first)
