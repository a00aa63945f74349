"""Tables whose columns already have types, and whose numbers therefore need no SQL."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow

from mixtura.files import sizes, streams
from mixtura.files.notation import Notation, find_notation
from mixtura.files.options import ReadOptions
from mixtura.files.sql import read_parquet
from mixtura.files.table import Block, Table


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

    def _blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        if not all(map(self._is_plain_number, columns)):
            return super()._blocks(columns)
        size = sizes.block_rows(len(columns))
        tables = streams.Queue(self.batches(size, columns)).tables(size)
        return (Block(streams.values_of(rows), None) for rows in tables)

    def _is_plain_number(self, column: int) -> bool:
        field = self.schema.field(column)
        is_number = pyarrow.types.is_floating(field.type) or pyarrow.types.is_integer(field.type)
        is_named_once = self.schema.get_field_index(field.name) == column  # Arrow reads by name
        return bool(is_number and is_named_once and self.may_hold_numbers(column))
