"""The numbers of some columns, read once and kept for later passes.

Few rows stay in memory. Many are kept as binary in the scratch folder: text always, so that it is
parsed only once, and Parquet while there is room, since it can be read again from where it is.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from secrets import token_hex

import numpy as np

from mixtura.arrays import Floats
from mixtura.files import sizes
from mixtura.files.read.table import Numbers, Table

Loader = Callable[[], Floats]


class Spool:
    """Arrays in a scratch file. They are read back, not mapped: mapped pages count as memory."""

    def __init__(self, scratch: Path) -> None:
        self._path, self._size = scratch / f"numbers-{token_hex(6)}", 0

    def keep(self, values: Floats) -> Loader:
        """A function that gives the values again, in any thread."""
        try:
            with self._path.open("ab") as file:
                file.write(np.ascontiguousarray(values).data)
        except OSError as error:
            raise OSError(
                f"Cannot keep the numbers in {self._path.parent} ({error.strerror}); free some "
                "space, or name a larger folder in the environment variable TMPDIR."
            ) from None
        offset, self._size = self._size, self._size + values.nbytes
        return partial(self._load, offset, values.shape)

    def _load(self, offset: int, shape: tuple[int, ...]) -> Floats:
        return np.fromfile(self._path, count=int(np.prod(shape)), offset=offset).reshape(shape)


class Store:
    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table, self.columns = table, list(columns)
        self.n_rows = 0
        n_known = sum(part.n_rows for part in table.parts)
        self.is_held = sizes.fits_in_memory(n_known, len(columns))  # all rows are in memory
        self._loaders: dict[Table, list[Loader]] = {}
        self._in_place: set[Table] = set()
        self._spool = Spool(table.scratch)
        self._sample: list[Floats] = []
        self._share = 1.0  # of the rows, in the sample
        self._random = np.random.default_rng(0)

    def fill(self) -> Iterator[Numbers]:
        """Read every part, and show each block on its way in."""
        room = min(sizes.COPIED_BYTES, shutil.disk_usage(self.table.scratch).free // 4)
        for part in self.table.parts:
            room -= 8 * part.n_rows * len(self.columns)  # which Parquet tells in advance
            if part.has_types and room < 0:
                self._in_place.add(part)
            self._loaders[part] = []
            for block in part.blocks(self.columns):
                self.n_rows += len(block.values)
                self._keep(part, block.values)
                yield block
        if len(self._sample) != 1:
            self._sample = [np.vstack([np.empty((0, len(self.columns))), *self._sample])]
        if self.is_held:  # the sample has them all: hold them only once
            ends = np.cumsum([part.n_rows for part in self.table.parts])
            for part, end in zip(self.table.parts, ends, strict=True):
                self._loaders[part] = [self.sample[end - part.n_rows : end].view]

    @property
    def sample(self) -> Floats:
        """All rows if they are held; else rows drawn evenly from them, in order."""
        return self._sample[0]

    def loaders(self, part: Table | None = None) -> Iterator[Loader]:
        """For each block, of one part or of all, a function that gives its values (n, columns)."""
        for one in self.table.parts if part is None else [part]:
            if self.is_held or one not in self._in_place:
                yield from self._loaders[one]
            else:
                yield from (block.values.view for block in one.blocks(self.columns))

    def _keep(self, part: Table, values: Floats) -> None:
        if self.is_held and not sizes.fits_in_memory(self.n_rows, len(self.columns)):
            self.is_held = False
            for one, loaders in self._loaders.items():
                self._loaders[one] = []
                for load in loaders:
                    self._put_away(one, load())
        if self.is_held:
            self._loaders[part].append(values.view)
            self._sample.append(values)
            return
        self._put_away(part, values)
        self._sample.append(self._thinned(values, self._share))
        while self._share * self.n_rows > 2 * sizes.sampled_rows(len(self.columns)):
            self._share /= 2
            self._sample = [np.vstack([self._thinned(kept, 0.5) for kept in self._sample])]

    def _put_away(self, part: Table, values: Floats) -> None:
        size = sizes.block_rows(len(self.columns))
        for start in range(0, 0 if part in self._in_place else len(values), size):
            self._loaders[part].append(self._spool.keep(values[start : start + size]))

    def _thinned(self, values: Floats, share: float) -> Floats:
        """One row at random from each stretch of 1 / share, which is even on a sorted file too."""
        starts = np.arange(0, len(values), stretch := round(1 / share))
        chosen = starts + self._random.integers(stretch, size=len(starts))
        return values.take(chosen[chosen < len(values)], axis=0)
