"""Write a table's own rows again, each followed by its results."""

import csv
import io
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Bools
from mixtura.data.progress import advance
from mixtura.files import faults, sizes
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


class Results(NamedTuple):
    """New columns for a run of rows, with a value for each `answered` row (by default, all).

    Where no row is answered, there need be no columns.
    """

    columns: Mapping[str, NDArray[Any]]
    answered: Bools | None = None


def write_labelled(table: Table, runs: Iterable[Results], path: Path, suffix: str) -> list[str]:
    """Write every row with its results. Returns notes on what had to be written differently."""
    runs, n_unanswered = iter(runs), 0
    while not (first := next(runs)).columns:
        n_unanswered += 0 if first.answered is None else len(first.answered)
    step = sizes.written_rows(len(first.columns))
    blanks = (np.zeros(min(step, n_unanswered - at), bool) for at in range(0, n_unanswered, step))
    runs = chain((Results({}, blank) for blank in blanks), [first], runs)
    results = list(first.columns)
    added = _free_names(table, results)
    notes = [
        f"The input already has a column {name!r}, so the new one is {new!r}."
        for name, new in zip(results, added, strict=True)
        if new != name
    ]
    values = [f"CASE WHEN answered THEN r{j} END" for j in range(len(results))]
    arrays, more = (_arrays(run, first) for run in runs), ""
    if suffix == ".parquet":
        own, numbers = _typed(table)
        more = f", {table.numbers_sql(numbers)} AS numbers" if numbers else ""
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

    def query(rows: str) -> str:
        return f"SELECT {', '.join(cells)} FROM (SELECT *{more} FROM {rows})"

    if table.is_streamed:
        _write_in_pieces(table, _joined(table, arrays), query("piece"), path, suffix, settings)
        return notes
    table.check_unchanged()
    parts = list(arrays)
    table.database.register("results", {n: np.concatenate([p[n] for p in parts]) for n in parts[0]})
    rows = f"(FROM {table.source} WHERE NOT ({table.is_empty_row})) POSITIONAL JOIN results"
    _copy(table.database, query(rows), path, settings)
    return notes


def _copy(database: duckdb.DuckDBPyConnection, query: str, path: Path, settings: str) -> None:
    target = literal(str(path.absolute()))
    try:
        database.execute(f"COPY ({query}) TO {target} ({settings}, USE_TMP_FILE false)")
    except duckdb.IOException as error:
        cause = re.split(r'": ', str(error))[-1].partition('"')[0]  # the system's own words
        raise OSError(f"Cannot write the rows ({cause}); free some space and try again.") from None


def _joined(table: Table, arrays: Iterable[dict[str, NDArray[Any]]]) -> Iterator[Any]:
    """Arrow tables of some rows each, with their results."""
    import pyarrow

    from mixtura.files.streams import Queue, batches

    results = Queue(map(pyarrow.record_batch, arrays))
    size = sizes.written_rows(len(table.header) + 4)
    for part in table.parts:
        own = "*"
        if part.types != table.types:
            own = ", ".join(f"c{j}::{kind} AS c{j}" for j, kind in enumerate(table.types))
        query = f"SELECT {own} FROM {part.source} WHERE NOT ({part.is_empty_row})"
        with faults.reading(part.name):
            part.check_unchanged()
            for rows in Queue(batches(table.database, query, size // 8)).tables(size):
                new = results.take(len(rows))
                part.check_unchanged()
                names = rows.column_names + new.column_names
                yield pyarrow.table(rows.columns + new.columns, names)
    results.take(1)  # lets whatever makes the results finish


def _write_in_pieces(
    table: Table, pieces: Iterable[Any], query: str, path: Path, suffix: str, settings: str
) -> None:
    from pyarrow import parquet, types

    database, text, writer = table.database, table.scratch / "piece", None
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        for piece in pieces:
            advance("Writing the rows")
            database.register("piece", piece)
            if suffix == ".parquet":
                rows = database.sql(query).to_arrow_table()
                if writer is None:
                    repeating = [one.name for one in rows.schema if not types.is_floating(one.type)]
                    writer = parquet.ParquetWriter(file, rows.schema, use_dictionary=repeating)
                    stack.enter_context(writer)
                writer.write_table(rows)
            else:  # gzip files, too, may simply follow each other
                _copy(database, query, text, settings)
                settings = settings.partition(", PREFIX")[0]
                with text.open("rb") as written:
                    shutil.copyfileobj(written, file)
            database.unregister("piece")


def _free_names(table: Table, names: list[str]) -> list[str]:
    own = [name.casefold() for name in table.names]
    return unique_names(own + names)[len(own) :]


def _arrays(results: Results, like: Results) -> dict[str, NDArray[Any]]:
    """`answered` and r0, r1, ..., each with a value for every row."""
    columns, answered = results
    arrays = {}
    for j, (name, example) in enumerate(like.columns.items()):
        arrays[f"r{j}"] = columns.get(name, example[:0])
        if answered is not None:
            spread = np.zeros(len(answered), example.dtype)
            spread[answered], arrays[f"r{j}"] = arrays[f"r{j}"], spread
    return {
        "answered": np.ones(len(arrays["r0"]), bool) if answered is None else answered,
        **arrays,
    }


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
        f"FORMAT csv, DELIMITER {literal(delimiter)}, HEADER false, COMPRESSION "
        f"{'gzip' if suffix.endswith('.gz') else 'none'}, PREFIX {prefix}, SUFFIX '\n'"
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
    counts = Counter[int]()
    for part in table.parts:
        with faults.reading(part.name):
            found = part.fetch(
                f"SELECT j, count(*) AS n FROM ({cells}) WHERE {condition} GROUP BY j"
            )
        counts.update(dict(zip(found["j"].tolist(), found["n"].tolist(), strict=True)))
    return counts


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
