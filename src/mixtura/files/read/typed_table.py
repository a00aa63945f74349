"""Tables whose columns already have types, and whose numbers therefore need no SQL."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow

from mixtura.arrays import Bools, Floats
from mixtura.files.read import streams
from mixtura.files.read.notation import Notation, find_notation
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.sql import read_parquet
from mixtura.files.read.table import Numbers, Table


class TypedTable(Table):
    schema: Any  # Arrow's

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        header: list[str],
        types: list[str],
        options: ReadOptions,
        scratch: Path,
    ) -> None:
        if options.header_row or options.footer_rows:
            raise ValueError(f"{name} has no lines; leave out --header-row and --footer-rows.")
        super().__init__(database, name, header, types, scratch)
        cells = map(self.first_cells, filter(self.is_text, range(len(header))))
        mark = options.decimal
        self.use_notation(Notation(mark) if mark else find_notation(cells, self.delimiter))

    @abstractmethod
    def batches(self, size: int, columns: Sequence[int] | None = None) -> Iterator[Any]:
        """Arrow record batches of some columns or of all, in their own types."""

    @property
    @abstractmethod
    def parquet(self) -> Path:
        """The rows as a Parquet file."""

    @property
    def source(self) -> str:
        names = ", ".join(f"c{j}" for j in range(len(self.header)))
        return f"{read_parquet(self.parquet)} AS source({names})"

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[Numbers]:
        is_plain = np.array([self._is_plain_number(j) for j in columns], bool)
        plain, others = (np.compress(chosen, columns).tolist() for chosen in (is_plain, ~is_plain))
        tables = streams.Queue(self.batches(size, plain)).tables(size)
        numbers, parsed = map(streams.values_of, tables), super()._blocks(others, size)
        if not plain:
            return parsed
        if not others:
            return (Numbers(values, None) for values in numbers)
        return (_merged(is_plain, *both) for both in zip(numbers, parsed, strict=True))

    def _is_plain_number(self, column: int) -> bool:
        field = self.schema.field(column)
        is_number = pyarrow.types.is_floating(field.type) or pyarrow.types.is_integer(field.type)
        is_named_once = self.schema.get_field_index(field.name) == column  # Arrow reads by name
        return bool(is_number and is_named_once and self.may_hold_numbers(column))


def _merged(is_plain: Bools, numbers: Floats, parsed: Numbers) -> Numbers:
    order = np.argsort(np.argsort(~is_plain, kind="stable"))  # each column's place among the two
    values, unreadable = np.hstack([numbers, parsed.values]).take(order, axis=1), None
    if parsed.unreadable is not None:
        unreadable = np.zeros(values.shape, bool)
        unreadable[:, ~is_plain] = parsed.unreadable
    return Numbers(values, unreadable)
