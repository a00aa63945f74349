"""A query's rows a few at a time, through Arrow, which small files never import."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import duckdb
import numpy as np
import pyarrow

from mixtura.arrays import Bools, Floats


def batches(database: duckdb.DuckDBPyConnection, query: str, size: int) -> Iterator[Any]:
    """Record batches in order, on a connection that the database's other queries leave alone."""
    with closing(database.cursor()) as cursor:
        try:
            yield from cursor.sql(query).to_arrow_reader(size)
        except (OSError, pyarrow.ArrowException) as error:  # Arrow keeps only DuckDB's words
            if str(error).upper().startswith("INTERRUPT"):
                raise KeyboardInterrupt from None
            is_input = str(error).startswith("Invalid Input")
            raise (duckdb.InvalidInputException if is_input else duckdb.Error)(str(error)) from None


class Queue:
    """Hands out the rows of record batches in lengths that do not depend on the batches'."""

    def __init__(self, batches: Iterable[Any]) -> None:
        self._batches, self._rest = iter(batches), None

    def take(self, size: int) -> Any:
        """A table of the next `size` rows, or of all that are left; None after the last."""
        taken = []
        while size and (batch := self._rest or next(self._batches, None)) is not None:
            taken.append(batch[:size])
            self._rest = batch[size:]
            size -= len(taken[-1])
        return pyarrow.Table.from_batches(taken) if sum(map(len, taken)) else None

    def tables(self, size: int) -> Iterator[Any]:
        while (table := self.take(size)) is not None:
            yield table


def as_cells(table: Any, width: int) -> tuple[Bools, Floats, Bools | None]:
    """The first column; then the others, or one column of lists, as values and nulls (n, width)."""
    values, nulls = np.empty((len(table), width)), None
    start = 0
    for batch in table.to_batches():
        rows = slice(start, start := start + len(batch))
        for j, column in enumerate(batch.columns[1:]):
            is_list = pyarrow.types.is_list(column.type)
            cells, shape = (column.flatten(), (-1, width)) if is_list else (column, (-1,))
            place = (rows, slice(None) if is_list else j)
            values[place] = cells.to_numpy(zero_copy_only=False).reshape(shape)
            if cells.null_count:
                nulls = np.zeros(values.shape, bool) if nulls is None else nulls
                nulls[place] = cells.is_null().to_numpy(zero_copy_only=False).reshape(shape)
    return table.column(0).to_numpy(), values, nulls
