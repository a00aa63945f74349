"""A query's rows a few at a time, through Arrow."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

import duckdb
import numpy as np
import pyarrow
from numpy.typing import NDArray

from mixtura.arrays import Bools, Floats

Kind = TypeVar("Kind", bound=np.generic)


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


def values_of(table: Any) -> Floats:
    """Columns of numbers, or one column of equally long lists, as (n, width). Null is NaN."""
    return _matrix(table, lambda cells: cells, np.float64)


def nulls_of(table: Any) -> Bools | None:
    """Which of `values_of(table)` are null, if any are."""
    if not any(cells.null_count for batch in table.to_batches() for cells in _flat(batch)):
        return None
    return _matrix(table, lambda cells: cells.is_null(), np.bool_)


def _flat(batch: Any) -> list[Any]:
    is_list = pyarrow.types.is_list(batch.schema[0].type)
    return [batch.column(0).flatten()] if is_list else list(batch.columns)


def _matrix(table: Any, change: Callable[[Any], Any], dtype: type[Kind]) -> NDArray[Kind]:
    parts = []
    for batch in filter(len, table.to_batches()):
        columns = [change(cells).to_numpy(zero_copy_only=False) for cells in _flat(batch)]
        parts.append(np.array(columns, dtype).T.reshape(len(batch), -1))
    matrix = np.empty((len(table), parts[0].shape[1]), dtype)
    return np.concatenate(parts, out=matrix)
