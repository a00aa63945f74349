"""Arrow's arrays as the numbers, flags and text that the rest of the package works with."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow
from pyarrow import compute, types

from mixtura.arrays import Bools, Floats


def to_floats(numbers: pyarrow.Array) -> Floats:
    """Null is NaN. The result may be read-only."""
    return np.asarray(numbers.cast(pyarrow.float64(), safe=False))


def matches(cells: pyarrow.Array, pattern: str) -> Bools:
    return np.asarray(compute.match_substring_regex(cells, pattern))


def as_text(cells: pyarrow.Array) -> pyarrow.Array:
    """Cells of any type as text. Null is empty."""
    if cells.type == pyarrow.duration("ns"):  # which Python's own durations cannot hold
        cells = compute.binary_join_element_wise(cells.cast("int64").cast("string"), "ns", " ")
    if not types.is_duration(cells.type):  # which Arrow would write without its unit
        with suppress(pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):  # lists and bytes
            return cells.cast("string").fill_null("")
    return pyarrow.array(["" if one is None else str(one) for one in cells.to_pylist()], "string")


def joined(columns: Sequence[pyarrow.Array | str], separator: str = "") -> pyarrow.Array:
    """Each row's text as one cell. A `str` stands for a column of that text."""
    return compute.binary_join_element_wise(*columns, separator, null_handling="replace")


def is_numeric(kind: pyarrow.DataType) -> bool:
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def is_text(kind: pyarrow.DataType) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())


class Queue:
    """Hands out the rows of record batches in lengths that do not depend on the batches'."""

    def __init__(self, batches: Iterable[pyarrow.RecordBatch]) -> None:
        self._batches, self._rest = filter(len, batches), None

    def take(self, size: int, room: float = np.inf) -> list[pyarrow.Array]:
        """The columns of the next `size` rows, or of fewer at the end or beyond `room` bytes."""
        taken = []
        while size and room > 0 and (batch := self._rest or next(self._batches, None)) is not None:
            taken.append(batch[:size].columns)
            self._rest = batch[size:]
            size, room = size - min(size, len(batch)), room - batch[:size].nbytes
        return [pyarrow.concat_arrays(parts) for parts in zip(*taken, strict=True)]
