"""Labelled rows as Parquet, with columns of text as numbers where that loses nothing."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetWriter

from mixtura.files.read.streams import batches
from mixtura.files.read.table import Table
from mixtura.files.read.typed_table import TypedTable
from mixtura.files.write.output import Output

# Text that a number type gives back unchanged, unlike 007, +44 or twenty digits.
_WHOLE = "0|-?[1-9][0-9]{0,17}"
_WHOLE_OR_EMPTY = re.compile(f"|{_WHOLE}")
_LOSES_DIGITS = r"^\s*(\+|-?0[0-9]|-?[0-9]{16,}\s*$)"


class ParquetOutput(Output):
    def own_rows(self, part: Table, size: int) -> Iterator[Any]:
        if not isinstance(part, TypedTable):
            numbers, cells = self._conversion
            query = f"SELECT {', '.join(cells)} FROM (SELECT *, {numbers} FROM {part.filled_rows})"
            return batches(part.database, query, size)
        # SQL has no types for durations, categories or named time zones.
        return part.batches(size) if self._has_one_schema else super().own_rows(part, size)

    def write(self, pieces: Iterable[Any], path: Path) -> None:
        names = [name.replace("\0", "") for name in self.table.names + self.added]
        named = (piece.rename_columns(names) for piece in pieces)
        first = next(named)
        repeating = [one.name for one in first.schema if not pyarrow.types.is_floating(one.type)]
        with (
            path.open("wb") as file,
            ParquetWriter(file, first.schema, use_dictionary=repeating) as writer,
            ThreadPoolExecutor(1) as background,  # encodes one piece while the next is made
        ):
            writing = background.submit(writer.write_table, first)
            for piece in named:
                writing.result()
                writing = background.submit(writer.write_table, piece)
            writing.result()

    @cached_property
    def _has_one_schema(self) -> bool:
        schemas = [part.schema for part in self.table.parts if isinstance(part, TypedTable)]
        return all(schema == schemas[0] for schema in schemas)

    @cached_property
    def _conversion(self) -> tuple[str, list[str]]:
        """SQL to select beside the cells of text, and then SQL for each column."""
        table, columns = self.table, range(len(self.table.header))
        unsure = [j for j in columns if all(map(_WHOLE_OR_EMPTY.fullmatch, table.first_cells(j)))]
        whole = set(unsure) - set(
            self.count_cells(unsure, f"NOT regexp_full_match(cell, '{_WHOLE}')")
        )
        others = [j for j in columns if j not in whole]
        is_text = f"as_number(cell) IS NULL OR regexp_matches(cell, '{_LOSES_DIGITS}')"
        texts = self.count_cells([j for j in others if j not in table.measurements], is_text)
        numeric = [j for j in others if j not in texts]

        cells = [f"c{j}::BIGINT" if j in whole else f"c{j}" for j in columns]
        numbers, values = table.numbers_sql(numeric)
        for j, value in zip(numeric, values, strict=True):
            cells[j] = f"nullif({value}, 'NaN')"
        return numbers, cells
