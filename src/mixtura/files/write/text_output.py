"""Labelled rows as delimited text, which opens as the input did and runs no formula."""

import csv
import io
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb

from mixtura.files.read.sql import literal
from mixtura.files.read.table import Table
from mixtura.files.wording import count
from mixtura.files.write.output import Output

# What a spreadsheet would run, and the amounts that only look like it: -5%, -$3, +44 20 7946.
_FORMULA = r"(?s)^[\t\r\n ]*[=@+-]."
_AMOUNT = r"^ *[+-][ $€£0-9.,]*%?$"


class TextOutput(Output):
    def __init__(self, table: Table, added: list[str], suffix: str) -> None:
        super().__init__(table, added)
        has_semicolons = table.delimiter == ";" or table.notation.mark == ","
        self._delimiter = "\t" if ".tsv" in suffix else ";" if has_semicolons else ","
        self._compression = "gzip" if suffix.endswith(".gz") else "none"

    def write(self, pieces: Iterable[Any], path: Path) -> None:
        database, text = self.table.database, self.table.scratch / "piece"
        copy = (
            f"COPY (SELECT {', '.join(self._cells())} FROM piece) TO {literal(str(text))} "
            f"(FORMAT csv, DELIMITER {literal(self._delimiter)}, HEADER false, "
            f"COMPRESSION {self._compression}, USE_TMP_FILE false"
        )
        # DuckDB's own header would rename unnamed and repeated columns.
        header = f", PREFIX {literal(self._header())}, SUFFIX '\n'"
        with path.open("wb") as file:
            for number, piece in enumerate(pieces):
                database.register("piece", piece)
                _write(database, f"{copy}{header * (number == 0)})")
                database.unregister("piece")
                with text.open("rb") as written:  # gzip files, too, may simply follow each other
                    shutil.copyfileobj(written, file)

    def _header(self) -> str:
        names = self.table.header if self.table.has_header else self.table.names
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(
            "'" * _is_formula(name) + name.replace("\0", "") for name in [*names, *self.added]
        )
        return line.getvalue().removesuffix("\r\n") + "\n"

    def _cells(self) -> list[str]:
        """SQL for each column, with an apostrophe before formulas and the input's decimal mark."""
        table, width = self.table, len(self.table.header)
        cells = [f"c{j}" for j in range(width + len(self.added))]
        suspects = [j for j in range(width) if table.is_text(j) and j not in table.measurements]
        formulas = self.count_cells(suspects, _is_formula_sql("cell"))
        for j in formulas:
            cells[j] = f"CASE WHEN {_is_formula_sql(cells[j])} THEN '''' || c{j} ELSE c{j} END"
        if formulas:
            self.notes.append(
                f"Put an apostrophe before {count(formulas.total(), 'cell')} that a spreadsheet "
                "would run as a formula."
            )
        if table.notation.mark == ",":
            cells[width:] = [f"replace({cell}::VARCHAR, '.', ',')" for cell in cells[width:]]
        return cells


def _write(database: duckdb.DuckDBPyConnection, statement: str) -> None:
    try:
        database.execute(statement)
    except duckdb.IOException as error:
        cause = re.split(r'": ', str(error))[-1].partition('"')[0]  # the system's own words
        raise OSError(f"Cannot write the rows ({cause}); free some space and try again.") from None


def _is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text)) and not re.match(_AMOUNT, text)


def _is_formula_sql(cell: str) -> str:
    return (
        f"CASE WHEN regexp_matches({cell}, '{_FORMULA}') AND NOT regexp_matches({cell}, "
        f"'{_AMOUNT}') THEN as_number({cell}) IS NULL ELSE false END"
    )
