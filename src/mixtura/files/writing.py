"""Write a table's own rows again, each followed by its results."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Bools
from mixtura.files.sql import identifier, literal
from mixtura.files.table import Table, cells_sql, unique_names
from mixtura.files.wording import count

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")

# What a spreadsheet would run, and the amounts that only look like it: -5%, -$3, +44 20 7946.
_FORMULA = r"(?s)^[\t\r\n ]*[=@+-]."
_AMOUNT = r"^ *[+-][ $€£0-9.,]*%?$"
# Text that a number type gives back unchanged, unlike 007, +44 or twenty digits.
_WHOLE = "0|-?[1-9][0-9]{0,17}"
_LOSES_DIGITS = r"^\s*(\+|-?0[0-9]|-?[0-9]{16,}\s*$)"


def table_format(path: Path) -> str:
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(
            f"Cannot tell what kind of table {path} should be; end its name in "
            f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}."
        )
    return suffix


def write_labelled(
    table: Table,
    results: Mapping[str, NDArray[Any]],
    path: Path,
    suffix: str,
    answered: Bools | None = None,
) -> list[str]:
    """Write every row with `results`, which has a value for each `answered` row (default: all).

    Returns notes on anything that had to be written differently.
    """
    added = _free_names(table, list(results))
    notes = [
        f"The input already has a column {name!r}, so the new one is {new!r}."
        for name, new in zip(results, added, strict=True)
        if new != name
    ]
    values = _register(table.database, list(results.values()), answered)
    rows = f"FROM {table.source} WHERE NOT ({table.is_empty_row})"
    if suffix == ".parquet":
        own, numbers = _typed(table)
        rows = f"SELECT *, {table.numbers_sql(numbers)} AS numbers {rows}" if numbers else rows
        names = [identifier(name.replace("\0", "")) for name in table.names + added]
        cells = [f"{cell} AS {name}" for cell, name in zip(own + values, names, strict=True)]
        settings = "FORMAT parquet"
    else:
        own, n_formulas = _inert(table)
        if table.notation.mark == ",":
            values = [f"replace(({value})::VARCHAR, '.', ',')" for value in values]
        cells, settings = own + values, _text_settings(table, added, suffix)
        if n_formulas:
            notes.append(
                f"Put an apostrophe before {count(n_formulas, 'cell')} that a spreadsheet would "
                "run as a formula."
            )
    try:
        table.database.execute(
            f"COPY (SELECT {', '.join(cells)} FROM ({rows}) POSITIONAL JOIN results) "
            f"TO {literal(str(path.absolute()))} ({settings}, USE_TMP_FILE false)"
        )
    except duckdb.IOException as error:
        cause = re.split(r'": ', str(error))[-1].partition('"')[0]  # the system's own words
        raise OSError(f"Cannot write the rows ({cause}); free some space and try again.") from None
    return notes


def _free_names(table: Table, names: list[str]) -> list[str]:
    own = [name.casefold() for name in table.names]
    return unique_names(own + names)[len(own) :]


def _register(
    database: duckdb.DuckDBPyConnection, results: list[NDArray[Any]], answered: Bools | None
) -> list[str]:
    """Show the results to DuckDB as the table `results`, and return SQL for each."""
    if answered is None or answered.all():
        arrays = {f"r{j}": np.ascontiguousarray(values) for j, values in enumerate(results)}
        database.register("results", arrays)
        return list(arrays)
    nearest = np.maximum(np.cumsum(answered) - 1, 0)
    arrays = {f"r{j}": values[nearest] for j, values in enumerate(results)}
    database.register("results", {"answered": answered, **arrays})
    return [f"CASE WHEN answered THEN {name} END" for name in arrays]


def _text_settings(table: Table, added: list[str], suffix: str) -> str:
    """The output keeps the input's semicolons and decimal commas, so it opens in the same way."""
    has_semicolons = table.delimiter == ";" or table.notation.mark == ","
    delimiter = "\t" if ".tsv" in suffix else ";" if has_semicolons else ","
    names = table.header if table.has_header else table.names
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter).writerow(
        "'" * _is_formula(name) + name.replace("\0", "") for name in [*names, *added]
    )
    # DuckDB's own header would rename unnamed and repeated columns.
    prefix = literal(header.getvalue().removesuffix("\r\n") + "\n")
    return (
        f"FORMAT csv, DELIMITER {literal(delimiter)}, HEADER false, PREFIX {prefix}, "
        f"SUFFIX '\n', COMPRESSION {'gzip' if suffix.endswith('.gz') else 'none'}"
    )


def _is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text)) and not re.match(_AMOUNT, text)


def _is_formula_sql(cell: str) -> str:
    return (
        f"CASE WHEN regexp_matches({cell}, '{_FORMULA}') AND NOT regexp_matches({cell}, "
        f"'{_AMOUNT}') THEN as_number({cell}) IS NULL ELSE false END"
    )


def _count_cells(table: Table, columns: list[int], condition: str) -> dict[int, int]:
    """For each of the text columns in which a `cell` meets the condition, how many do."""
    if not columns:
        return {}
    cells = f"SELECT unnest({cells_sql(columns)}) AS cell, unnest({columns}) AS j FROM {{source}}"
    found = table.fetch(f"SELECT j, count(*) AS n FROM ({cells}) WHERE {condition} GROUP BY j")
    return dict(zip(found["j"].tolist(), found["n"].tolist(), strict=True))


def _inert(table: Table) -> tuple[list[str], int]:
    """SQL for each column, with an apostrophe before formulas, and the number of those."""
    columns = range(len(table.header))
    suspects = [j for j in columns if table.is_text(j) and j not in table.measurements]
    formulas = _count_cells(table, suspects, _is_formula_sql("cell"))
    cells = [f"c{j}" for j in columns]
    for j in formulas:
        cells[j] = f"CASE WHEN {_is_formula_sql(cells[j])} THEN '''' || c{j} ELSE c{j} END"
    return cells, sum(formulas.values())


def _typed(table: Table) -> tuple[list[str], list[int]]:
    """SQL for each column, as numbers where that loses nothing, and the columns of `numbers`."""
    columns = list(range(len(table.header)))
    cells = [f"c{j}" for j in columns]
    if table.has_types:
        return cells, []
    unsure = [
        j for j in columns if all(re.fullmatch(f"|{_WHOLE}", cell) for cell in table.first_cells(j))
    ]
    not_whole = set(columns) - set(unsure)
    not_whole.update(_count_cells(table, unsure, f"NOT regexp_full_match(cell, '{_WHOLE}')"))
    is_text = f"as_number(cell) IS NULL OR regexp_matches(cell, '{_LOSES_DIGITS}')"
    texts = _count_cells(table, [j for j in not_whole if j not in table.measurements], is_text)
    numbers = [j for j in sorted(not_whole) if j not in texts]
    for j in set(columns) - not_whole:
        cells[j] = f"c{j}::BIGINT"
    for position, j in enumerate(numbers, 1):
        cells[j] = f"nullif(numbers[{position}], 'NaN')"
    return cells, numbers
