"""Labelled rows as Parquet, with columns of text as numbers where that loses nothing."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow
from pyarrow import compute

from mixtura.data.threads import pipelined
from mixtura.files import arrow
from mixtura.files.names import unique_names
from mixtura.files.read.notation import ABSENT, Notation
from mixtura.files.read.table import Table

# Text that a number type gives back unchanged, unlike 007, +44 or twenty digits.
_WHOLE = "^(|0|-?[1-9][0-9]{0,17})$"
_BEFORE_MARK = "-?(0|[1-9][0-9]{0,14})"
_TOO_PRECISE = "^[^e]*[1-9]([.,]?[0-9]){18}"  # more digits than any float needs


def write_parquet(
    table: Table, added: list[str], runs: Iterable[list[pyarrow.Array]], path: Path
) -> None:
    from pyarrow.parquet import ParquetWriter

    names = [name.replace("\0", "") for name in unique_names(table.header) + added]
    numeric = {} if table.has_types else _numeric_columns(table)

    def convert(columns: list[pyarrow.Array]) -> pyarrow.Table:
        for j, notation in numeric.items():
            columns[j] = _as_numbers(columns[j], notation)
        return pyarrow.Table.from_arrays(columns, names, metadata=table.metadata)

    pieces = pipelined(convert, runs)
    first = next(pieces)
    repeating = [one.name for one in first.schema if not pyarrow.types.is_floating(one.type)]
    with (
        path.open("wb") as file,
        ParquetWriter(file, first.schema, use_dictionary=repeating) as writer,
    ):  # one piece is encoded while the next is made
        list(pipelined(writer.write_table, chain([first], pieces), most_threads=1))


def _numeric_columns(table: Table) -> dict[int, Notation | None]:
    """The columns to write as floats, with their notations, and as integers, with None."""
    spellings = {j: found for j in range(len(table.header)) if (found := _spellings(table, j))}
    with table.reading():
        for batch in table.batches(list(spellings)) if spellings else []:
            for j, cells in zip(spellings, batch.columns, strict=True):
                kept = [] if arrow.matches(cells, _TOO_PRECISE).any() else spellings[j]
                spellings[j] = [one for one in kept if arrow.matches(cells, one).all()]
    numeric = table.measurements.union(filter(spellings.get, spellings))
    return {j: None if _WHOLE in spellings.get(j, []) else table.notation_of(j) for j in numeric}


def _spellings(table: Table, column: int) -> list[str]:
    """The ways of writing numbers that a column's first cells keep to.

    Each has one spelling for a number, so a column with both 1.1 and 1.10 keeps to none.
    """
    cells, patterns = table.head[column], [_WHOLE]
    mark, exponent = f"[{table.notation.mark}]", "([eE][+-][0-9]{2,3})?"
    if column not in table.measurements and table.notation.is_plain:
        first = re.search(f"{mark}([0-9]{{1,20}})", " ".join(cells))
        fixed = f"{mark}[0-9]{{{len(first[1]) if first else 1}}}"
        digits = f"{mark}[0-9]{{0,20}}[1-9]"
        for fraction in (f"({digits})?", f"({digits}|{mark}0|e[+-][0-9]+)", fixed):
            patterns.append(f"(?i)^({ABSENT}|{_BEFORE_MARK}{fraction}{exponent})$")
    return [one for one in patterns if all(map(re.compile(one).match, cells))]


def _as_numbers(cells: pyarrow.Array, notation: Notation | None) -> pyarrow.Array:
    if notation is None:
        return compute.if_else(compute.equal(cells, ""), None, cells).cast("int64")
    return pyarrow.array(notation.read(cells)[0], from_pandas=True)  # which makes NaN null
