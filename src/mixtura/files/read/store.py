"""The numbers of some columns, read once and kept for later passes.

Few rows stay in memory. Many are kept as binary in the scratch folder: text always, so that it is
parsed only once, and Parquet while there is room, since it can be read again from where it is.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.threads import map_in_order
from mixtura.files import sizes
from mixtura.files.read.table import CellReader, Numbers, Table

Loader = Callable[[], Floats]


class Store:
    def __init__(self, table: Table, columns: Sequence[int], readers: Sequence[CellReader]) -> None:
        self.table, self.columns, self.readers = table, list(columns), readers
        self.n_rows = 0
        self.is_held = True  # whether all rows are in memory
        self.sample = np.empty((0, len(columns)))  # all rows if they are held, else an even share
        self._rows: dict[Table, range] = {}  # where each part is, in the sample or in the copy
        self._path = table.scratch.new_file()

    def fill(self) -> Iterator[tuple[Table, Numbers]]:
        """Read every part, and show each block on its way in."""
        width, n_known = len(self.columns), sum(part.n_rows for part in self.table.parts)
        room = min(sizes.COPIED_BYTES, self.table.scratch.free_bytes // 4)
        kept: list[Floats] = []
        stretch, random, n_copied = 1, np.random.default_rng(0), 0
        for part in self.table.parts:
            start = n_copied
            room -= 8 * part.n_rows * width  # which Parquet tells in advance
            is_copied = not part.has_types or room >= 0 or sizes.fits_in_memory(n_known, width)
            for block in self._numbers(part):
                self.n_rows += len(block.values)
                n_copied += len(block.values) * is_copied
                if self.is_held and not sizes.fits_in_memory(max(self.n_rows, n_known), width):
                    self.is_held = False
                    for values in kept:
                        self.table.scratch.append(self._path, values.tobytes())
                if is_copied and not self.is_held:
                    self.table.scratch.append(self._path, block.values.tobytes())
                kept.append(_thinned(block.values, stretch, random))
                while not self.is_held and self.n_rows > 2 * stretch * sizes.sampled_rows(width):
                    kept, stretch = [_thinned(values, 2, random) for values in kept], 2 * stretch
                yield part, block
            if is_copied:
                self._rows[part] = range(start, n_copied)
        ends = np.cumsum([0, *map(len, kept)])
        self.sample = np.empty((ends[-1], width))
        map_in_order(
            lambda i: np.copyto(self.sample[ends[i] : ends[i + 1]], kept[i]), range(len(kept))
        )

    def loaders(self) -> Iterator[Loader]:
        """For each block, a function that gives its values (n, columns) in any thread."""
        size = sizes.block_rows(len(self.columns))
        for part in self.table.parts:
            if part in self._rows:
                for at in range(0, len(self._rows[part]), size):
                    yield partial(self.load, part, slice(at, at + size))
            else:
                for block in self._numbers(part):
                    yield partial(np.ascontiguousarray, block.values)

    def load(self, part: Table, cut: slice) -> Floats:
        """Consecutive rows of a part that is held or copied, as text always is."""
        rows, width = self._rows[part][cut], len(self.columns)
        if self.is_held:
            return self.sample[rows.start : rows.stop]
        # Read, not mapped: mapped pages count as memory.
        values = np.fromfile(self._path, count=len(rows) * width, offset=8 * rows.start * width)
        return values.reshape(-1, width)

    def _numbers(self, part: Table) -> Iterator[Numbers]:
        with part.reading():
            yield from (one for one in part.numbers(self.columns, self.readers) if len(one.values))


def _thinned(values: Floats, stretch: int, random: np.random.Generator) -> Floats:
    """One row at random from each stretch of rows, which is even on a sorted file too."""
    if stretch == 1:
        return values
    starts = np.arange(0, len(values), stretch)
    chosen = starts + random.integers(stretch, size=len(starts))
    return np.asarray(values[chosen[chosen < len(values)]])
