"""The numbers of some columns, read once and kept for later passes.

Few rows stay in memory. Many are kept as binary in the scratch folder: text always, so that it is
parsed only once, and Parquet while there is room, since it can be read again from where it is.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow

from mixtura.arrays import Cut, Floats
from mixtura.data.progress import advance
from mixtura.files import sizes
from mixtura.files.read.categories import Coding
from mixtura.files.read.notation import Notation
from mixtura.files.read.profile import Profile
from mixtura.files.read.table import Table

Loader = Callable[[], Floats]
Alike = dict[tuple[Notation | Coding, pyarrow.DataType, bool], list[int]]


class Store:
    """`sample` has all rows if they are held, and otherwise an even share of them."""

    def __init__(self, table: Table, columns: list[int], readers: Sequence[Notation | Coding]):
        self.table, self.columns, self._readers = table, columns, readers
        self.n_rows, self.is_held = 0, table.n_rows <= sizes.held_rows(width := len(columns))
        self.profiles: dict[Table, Profile] = {}
        self._rows: dict[Table, range] = {}  # where each part is, in the sample or in the copy
        self._path = table.scratch.new_file()
        # Text does not tell its length in advance, but pages that stay untouched cost nothing.
        self.sample = np.empty((self.is_held * (table.n_rows or sizes.held_rows(width)), width))
        self._kept, self._stretch, self._random = list[Floats](), 1, np.random.default_rng(0)

        room, n_stored = min(sizes.COPIED_BYTES, table.scratch.free_bytes // 4), 0
        for part in table.parts:
            room -= 8 * part.n_rows * width
            is_stored = self.is_held or not part.has_types or room >= 0
            self.profiles[part] = Profile.of(np.empty((width, 0)), np.zeros(width))
            for values, profile in self._blocks(part):
                advance("Reading")
                self.profiles[part] += profile
                self._add(values, is_stored)
            if is_stored:
                self._rows[part] = range(n_stored, n_stored := n_stored + part.n_rows)
        if self.is_held:
            self.sample.resize((self.n_rows, width), refcheck=False)
        else:
            self.sample = np.concatenate(self._kept)

    def _add(self, values: Floats, is_stored: bool) -> None:
        start, self.n_rows = self.n_rows, self.n_rows + len(values)
        if self.n_rows <= len(self.sample):
            for j in range(0, len(self.columns), 8):  # more at once would overtax the cache
                self.sample[start : self.n_rows, j : j + 8] = values[:, j : j + 8]
            return
        blocks = [self.sample[:start], values] if self.is_held else [values]
        self.is_held, self.sample = False, values[:0]
        n_rows = max(self.n_rows, self.table.n_rows)
        while n_rows > 2 * self._stretch * sizes.sampled_rows(len(self.columns)):
            self._kept = [self._thinned(block, 2) for block in self._kept]
            self._stretch *= 2
        for block in blocks:
            if is_stored:
                self.table.scratch.append(self._path, np.ascontiguousarray(block).data)
            self._kept.append(self._thinned(block, self._stretch))

    def _thinned(self, values: Floats, stretch: int) -> Floats:
        """One row at random from each stretch of rows, which is even on a sorted file too."""
        starts = np.arange(0, len(values), stretch)
        chosen = starts + self._random.integers(stretch, size=len(starts))
        return np.asarray(values[chosen[chosen < len(values)]])

    def loaders(self) -> Iterator[Loader]:
        """For each block, a function that gives its values (n, columns) in any thread."""
        size = sizes.block_rows(len(self.columns))
        for part in self.table.parts:
            if part in self._rows:
                for at in range(0, len(self._rows[part]), size):
                    yield partial(self.load, part, slice(at, at + size))
            else:
                yield from (partial(np.ascontiguousarray, one) for one, _ in self._blocks(part))

    def load(self, part: Table, cut: Cut) -> Floats:
        """Consecutive rows of a part that is held or copied, as text always is."""
        rows, width = self._rows[part][cut], len(self.columns)
        if self.is_held:
            return self.sample[rows.start : rows.stop]
        # Read, not mapped: mapped pages count as memory.
        values = np.fromfile(self._path, count=len(rows) * width, offset=8 * rows.start * width)
        return values.reshape(-1, width)

    def _blocks(self, part: Table) -> Iterator[tuple[Floats, Profile]]:
        """Columns that are alike are read as one, so that thousands cost no more than a few."""
        pairs, alike = list(zip(self.columns, self._readers, strict=True)), Alike()
        floats = ({*self.columns} & {*part.numeric}) - {j for j, one in pairs if not one.is_plain}
        for at, (j, reader) in enumerate(pairs):
            alike.setdefault((reader, part.types[j], j in floats), []).append(at)
        with part.reading():
            yield from part.map(partial(_read, alike), self.columns, floats)


def _read(alike: Alike, batch: pyarrow.RecordBatch) -> tuple[Floats, Profile]:
    columns = batch.columns
    values, n_unreadable = np.empty((len(columns), len(batch))), np.zeros(len(columns))
    for (reader, *_), group in alike.items():
        found, unreadable = reader.read(pyarrow.concat_arrays([columns[at] for at in group]))
        if len(alike) == 1:
            values = found.reshape(values.shape)
        else:
            values[group] = found.reshape(len(group), len(batch))
        if unreadable is not None:
            n_unreadable[group] = unreadable.reshape(len(group), len(batch)).sum(axis=1)
    return values.T, Profile.of(values, n_unreadable)
