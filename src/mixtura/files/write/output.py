"""What the formats of a written table have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mixtura.files.read.streams import batches
from mixtura.files.read.table import Table, cells_sql


class Output(ABC):
    """A file of a table's columns followed by those named in `added`."""

    def __init__(self, table: Table, added: list[str]) -> None:
        self.table, self.added = table, added
        self.notes: list[str] = []  # on what has to be written differently

    @abstractmethod
    def write(self, pieces: Iterable[Any], path: Path) -> None:
        """Write Arrow tables of `own_rows` and their results, whose columns are c0, c1, ..."""

    def own_rows(self, part: Table, size: int) -> Iterator[Any]:
        """Arrow record batches of one part, in types that hold every part's values."""
        own = "*"
        if part.types != self.table.types:
            own = ", ".join(f"c{j}::{kind}" for j, kind in enumerate(self.table.types))
        return batches(part.database, f"SELECT {own} FROM {part.filled_rows}", size)

    def count_cells(self, columns: list[int], condition: str) -> Counter[int]:
        """For each of the text columns in which a `cell` meets the condition, how many do."""
        counts = Counter[int]()
        cells = f"SELECT unnest({cells_sql(columns)}) AS cell, unnest({columns}) AS j"
        for part in self.table.parts if columns else []:
            query = f"SELECT j, count(*) FROM ({cells} FROM {part.source}) WHERE {condition}"
            with part.reading():
                counts.update(dict(part.database.execute(f"{query} GROUP BY j").fetchall()))
        return counts
