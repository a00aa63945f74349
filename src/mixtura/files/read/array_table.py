"""NumPy arrays, which may be mapped, and .npy files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray

from mixtura.data.sources.mapped import release
from mixtura.files import limits, sizes
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import Table

Vectors = Sequence[NDArray[np.generic]]


class ArrayTable(Table):
    """`load` gives the columns, anew for each batch: Windows cannot delete a mapped file."""

    def __init__(
        self, name: str, header: list[str], load: Callable[[], Vectors], options: ReadOptions
    ) -> None:
        self._load = load
        for kind, ndim in {(column.dtype, column.ndim) for column in load()}:
            if kind.kind not in "biufU" or ndim > 1:
                raise ValueError(f"{name} holds values of type {kind}; save real numbers.")
        types = self._batch(slice(0), range(len(header))).schema.types
        super().__init__(name, header, types, options)
        self.n_rows = len(load()[0])

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        for start in range(0, self.n_rows, size := sizes.block_rows(len(columns))):
            yield self._batch(slice(start, start + size), columns)

    def _batch(self, cut: slice, columns: Sequence[int]) -> pyarrow.RecordBatch:
        vectors = self._load()
        parts = [vectors[j][cut] for j in columns]
        kinds = (float if one.dtype.kind == "f" else one.dtype.newbyteorder("=") for one in parts)
        copies = list(map(np.array, parts, kinds))
        for part in filter(len, parts):
            release(part)
        return pyarrow.record_batch(copies, list(map(str, columns)))


def open_npy(path: Path, name: str, options: ReadOptions) -> Table:
    def load() -> Vectors:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        return [array[field] for field in fields] if fields else list(np.atleast_2d(array.T))

    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{name} cannot be read as an array ({error}); save an array of numbers again."
        ) from None
    shape, fields = array.shape, list(array.dtype.names or [])
    del array  # or an error below would keep it mapped
    if len(shape) not in ((1,) if fields else (1, 2)) or 0 in shape:
        raise ValueError(f"{name} has shape {shape}; save a table of rows and columns.")
    limits.check_width(width := shape[1] if len(shape) == 2 else 1, name)
    return ArrayTable(name, fields or [""] * width, load, options)
