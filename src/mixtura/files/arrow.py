"""Between Arrow and NumPy, through their buffers: Arrow's own conversions would import pandas."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

from mixtura.arrays import Bools, Floats

_RUN_BYTES = 2**26  # so that long cells do not fill the memory


def to_floats(numbers: pyarrow.Array) -> Floats:
    """Null is NaN. The result may be read-only."""
    numbers = numbers.cast(pyarrow.float64(), safe=False)
    values = np.frombuffer(numbers.buffers()[1], np.float64, len(numbers), 8 * numbers.offset)
    return np.where(to_bools(numbers.is_valid()), values, np.nan) if numbers.null_count else values


def to_bools(flags: pyarrow.Array) -> Bools:
    """Null is false."""
    bits = np.frombuffer(flags.buffers()[1], np.uint8)
    found = np.unpackbits(bits, bitorder="little")[flags.offset :][: len(flags)].view(np.bool_)
    return found & to_bools(flags.is_valid()) if flags.null_count else found


def matches(cells: pyarrow.Array, pattern: str) -> Bools:
    return to_bools(compute.match_substring_regex(cells, pattern))


def from_numpy(values: NDArray[np.generic], valid: Bools | None = None) -> pyarrow.Array:
    """A copy of a vector, with nulls where it is not `valid`."""
    if values.dtype.kind in "UO":
        return pyarrow.array(values, mask=None if valid is None else ~valid)
    values = np.array(values, np.float64 if values.dtype.kind == "f" else values.dtype.name)
    parts = [None if part is None else _buffer(part) for part in (valid, values)]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(values.dtype), len(values), parts)


def _buffer(values: NDArray[np.generic]) -> pyarrow.Buffer:
    is_bits = values.dtype.kind == "b"
    return pyarrow.py_buffer(
        np.packbits(values.view("u1"), bitorder="little") if is_bits else values
    )


def from_texts(texts: Sequence[str]) -> pyarrow.Array:
    cells = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    return pyarrow.StringArray.from_buffers(
        len(cells), *map(pyarrow.py_buffer, (ends, b"".join(cells)))
    )


def as_text(cells: pyarrow.Array) -> pyarrow.Array:
    """Cells of any type as text. Null is empty."""
    if not pyarrow.types.is_duration(cells.type):  # which Arrow would write without its unit
        with suppress(pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):  # lists and bytes
            text = cells.cast(pyarrow.string())
            return compute.coalesce(text, from_texts([""])[0]) if text.null_count else text
    return from_texts(["" if cell is None else str(cell) for cell in cells.to_pylist()])


def joined(columns: Sequence[pyarrow.Array | str], separator: str = "") -> pyarrow.Array:
    """Each row's text as one cell. A `str` stands for a column of that text."""
    parts = [from_texts([one])[0] if isinstance(one, str) else one for one in (*columns, separator)]
    return compute.binary_join_element_wise(*parts, null_handling="replace")


def is_numeric(kind: pyarrow.DataType) -> bool:
    types = pyarrow.types
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def is_text(kind: pyarrow.DataType) -> bool:
    kind = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
    return kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())


class Queue:
    """Hands out the rows of record batches in lengths that do not depend on the batches'."""

    def __init__(self, batches: Iterable[pyarrow.RecordBatch]) -> None:
        self._batches, self._rest = filter(len, batches), None

    def take(self, size: int, room: float = np.inf) -> list[pyarrow.Array]:
        """The columns of the next `size` rows, or of all that are left; none after the last.

        They are fewer if they would take much more than `room` bytes.
        """
        taken = []
        while size and room > 0 and (batch := self._rest or next(self._batches, None)) is not None:
            taken.append(batch[:size].columns)
            self._rest = batch[size:]
            size, room = size - min(size, len(batch)), room - batch[:size].nbytes
        return [pyarrow.concat_arrays(parts) for parts in zip(*taken, strict=True)]

    def in_runs(self, size: int) -> Iterator[list[pyarrow.Array]]:
        while columns := self.take(size, _RUN_BYTES):
            yield columns
