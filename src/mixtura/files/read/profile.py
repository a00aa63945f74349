"""What one pass shows about each column: enough to tell measurements from identifiers."""

from dataclasses import dataclass, field

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.progress import advance
from mixtura.files.read.store import Store


@dataclass
class Column:
    index: int  # in the table
    n_numbers: int = 0
    n_unreadable: int = 0
    first_unreadable: int = 0
    is_whole: bool = True
    low: float = np.inf  # kept only for whole numbers
    high: float = -np.inf
    sample: Floats = field(default_factory=lambda: np.empty(0))  # all of a table that is held

    @property
    def numbers(self) -> Floats:
        return self.sample[~np.isnan(self.sample)]

    @property
    def is_distinct(self) -> bool:
        """Whether no number of the sample repeats."""
        numbers = self.numbers
        return np.unique(numbers).size == numbers.size

    def see(self, values: Floats) -> None:
        """Take in more of a column that is whole so far. NaN is neither whole nor a fraction."""
        self.is_whole = not any((np.floor(some) < some).any() for some in (values[:100], values))
        if self.is_whole:
            self.low = float(np.fmin.reduce(values, initial=self.low))
            self.high = float(np.fmax.reduce(values, initial=self.high))


def profile(store: Store) -> list[Column]:
    """Fill the store, and describe its columns."""
    columns = [Column(index) for index in store.columns]
    n_gaps = np.zeros(len(columns), np.intp)
    for values, unreadable in store.fill():
        advance("Reading")
        if (gaps := np.isnan(values)).any():
            n_gaps += gaps.sum(axis=0)
        for j, column in enumerate(columns):
            if column.is_whole:
                column.see(values[:, j])
            if unreadable is not None and (rows := np.flatnonzero(unreadable[:, j])).size:
                if not column.n_unreadable:
                    column.first_unreadable = store.n_rows - len(values) + int(rows[0])
                column.n_unreadable += rows.size
    for j, column in enumerate(columns if store.n_rows else []):
        column.n_numbers, column.sample = store.n_rows - int(n_gaps[j]), store.sample[:, j]
    return columns
