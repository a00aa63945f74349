"""What one pass shows about each column: enough to tell measurements from identifiers."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.progress import advance
from mixtura.files.read.store import Store
from mixtura.files.read.table import Table

_SAMPLED_ROWS = 20_000


@dataclass
class ColumnProfile:
    index: int  # in the table
    n_numbers: int
    n_unreadable: int
    first_unreadable: int
    is_whole: bool
    low: float
    high: float
    sample: Floats  # all of a table that is held

    @property
    def numbers(self) -> Floats:
        return self.sample[~np.isnan(self.sample)]

    @property
    def is_distinct(self) -> bool:
        """Whether no number of the sample repeats."""
        numbers = self.numbers
        return all(np.unique(some).size == some.size for some in (numbers[:_SAMPLED_ROWS], numbers))


@np.errstate(invalid="ignore", over="ignore")
def profile(store: Store) -> tuple[list[ColumnProfile], dict[Table, Floats]]:
    """Fill the store, describe its columns, and give each part's sums and counts, (2, d)."""
    width, totals = len(store.columns), dict[Table, Floats]()
    low, high, is_whole = np.full(width, np.inf), np.full(width, -np.inf), np.ones(width, bool)
    n_unreadable, first_unreadable = np.zeros((2, width), np.intp)
    for part, (values, unreadable) in store.fill():
        advance("Reading")
        sums, counts = values.sum(axis=0), np.full(width, len(values))
        if (odd := np.isnan(sums)).any():
            sums[odd] = np.nansum(values[:, odd], axis=0)
            counts[odd] -= np.isnan(values[:, odd]).sum(axis=0)
        totals[part] = totals.get(part, 0) + np.array([sums, counts])
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
        for some in (values[:100], values):  # NaN is neither whole nor a fraction
            some = some[:, is_whole]
            is_whole[is_whole] = ~(np.floor(some) < some).any(axis=0)
        if unreadable is not None:
            first = store.n_rows - len(values) + unreadable.argmax(axis=0)
            first_unreadable = np.where(n_unreadable, first_unreadable, first)
            n_unreadable += unreadable.sum(axis=0)
    n_numbers = sum(totals.values(), np.zeros((2, width)))[1].astype(np.intp)
    facts = n_numbers, n_unreadable, first_unreadable, is_whole, low, high
    columns = map(ColumnProfile, store.columns, *(one.tolist() for one in facts), store.sample.T)
    return list(columns), totals
