"""Labelled rows as delimited text, which opens as the input did and runs no formula."""

import gzip
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import compute

from mixtura.data.threads import pipelined
from mixtura.files import arrow
from mixtura.files.read.notation import MISSING_CELL
from mixtura.files.read.table import Table
from mixtura.files.wording import count

# What a spreadsheet would run, and the amounts that only look like it: -5%, -$3, +44 20 7946.
_FORMULA = r"(?s)^[\t\r\n ]*[=@+-]."
_AMOUNT = r"^ *[+-][ $€£0-9.,]*%?$"


def write_text(
    table: Table, added: list[str], runs: Iterable[list[pyarrow.Array]], path: Path, suffix: str
) -> list[str]:
    """Returns notes on what had to be written differently."""
    has_semicolons = table.delimiter == ";" or table.notation.mark == ","
    delimiter = "\t" if ".tsv" in suffix else ";" if has_semicolons else ","
    names = [*(table.header if any(table.header) else table.names), *added]
    header = [pyarrow.array([name.replace("\0", "")]) for name in names]
    encode = partial(_encoded, table, delimiter, suffix.endswith(".gz"))
    n_formulas = 0
    with path.open("wb") as file:
        for data, n_more in chain([encode(header, is_header=True)], pipelined(encode, runs)):
            file.write(data)
            n_formulas += n_more
    cells = count(n_formulas, "cell")
    note = f"Put an apostrophe before {cells} that a spreadsheet would run as a formula."
    return [note] if n_formulas else []


def _encoded(
    table: Table, delimiter: str, packs: bool, columns: list[pyarrow.Array], is_header: bool = False
) -> tuple[bytes, int]:
    """Some rows as bytes, and how many of their cells would have been formulas."""
    texts, n_formulas = [], 0
    for j, cells in enumerate(columns):
        text = arrow.as_text(cells)
        if pyarrow.types.is_floating(cells.type):
            text = _as_decimals(cells, text, table.notation.mark)
        elif not arrow.is_numeric(cells.type):
            if is_header or j not in table.measurements:
                text, n_more = _without_formulas(table, text)
                n_formulas += n_more
            text = _quoted(text, delimiter)
        texts.append(text)
    data = _content(arrow.joined([*texts[:-1], arrow.joined([texts[-1], "\n"])], delimiter))
    return gzip.compress(data, 4, mtime=0) if packs else data, n_formulas  # members may be joined


def _as_decimals(numbers: pyarrow.Array, text: pyarrow.Array, mark: str) -> pyarrow.Array:
    """With the input's decimal mark, and 3.0 for 3, so that no reader takes them for counts."""
    values = arrow.to_floats(numbers)
    if (values == np.floor(values)).any():
        text = compute.replace_substring_regex(text, "^-?[0-9]+$", r"\0.0")
    return text if mark == "." else compute.replace_substring(text, ".", mark)


def _without_formulas(table: Table, text: pyarrow.Array) -> tuple[pyarrow.Array, int]:
    if (runs := arrow.matches(text, _FORMULA)).any():
        runs &= ~arrow.matches(text, _AMOUNT) & ~arrow.matches(text, table.notation.grammar.pattern)
        runs &= ~arrow.matches(text, MISSING_CELL.pattern)
        text = compute.if_else(runs, arrow.joined(["'", text]), text)
    return text, int(runs.sum())


def _quoted(text: pyarrow.Array, delimiter: str) -> pyarrow.Array:
    """Quotation marks only where they are needed: Arrow's writer would put them round all text."""
    signs, content = delimiter + '"\r\n', _content(text)
    if not any(sign in content for sign in signs.encode()):
        return text
    quoted = arrow.joined(['"', compute.replace_substring(text, '"', '""'), '"'])
    return compute.if_else(compute.match_substring_regex(text, f"[{signs}]"), quoted, text)


def _content(text: pyarrow.Array) -> bytes:
    _, ends, data = text.buffers()
    start, end = np.frombuffer(ends, np.int32)[[text.offset, text.offset + len(text)]]
    return bytes(data[start:end])
