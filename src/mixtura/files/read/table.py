"""A table of any format, as Arrow record batches."""

import gzip
import zlib
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import pyarrow

from mixtura.data.threads import Result, pipelined
from mixtura.files import arrow, limits
from mixtura.files.names import name_key, unique_names
from mixtura.files.read.layout import HEAD_ROWS
from mixtura.files.read.notation import Notation, find_mark, holds_numbers
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.scratch import Scratch
from mixtura.files.wording import quoted


class Table(AbstractContextManager["Table"]):
    has_types = True  # false where every cell is text, numbers included
    ends_its_last_line = True
    delimiter = ","
    numeric: Sequence[int] = ()  # the columns of text whose first cells are mostly numbers
    metadata: dict[str, str] | None = None  # pandas' record of its index and types

    def __init__(
        self, name: str, header: list[str], types: list[pyarrow.DataType], options: ReadOptions
    ) -> None:
        limits.check_width(len(header), name)
        if self.has_types and (options.header_row or options.first_row or options.footer_rows):
            raise ValueError(
                f"{name} has no lines; leave out --header-row, --first-row and --footer-rows."
            )
        self.name, self.types, self.options = name, types, options
        self.header = header  # as written; all empty if there is none
        self.names = unique_names([" ".join(cell.split()) for cell in header])
        self.keys = list(map(name_key, header))
        self.declared: dict[int, str] = {}  # what the file says a column is, if no measurement
        self.measurements: set[int] = set()  # the columns selected for use as numbers
        self.n_rows = 0  # for text, as of the last reading
        self.files: list[Path] = []  # as the user named them
        self.scratch = Scratch()
        self.check_unchanged: Callable[[], None] = lambda: None  # since the file was opened

    def __exit__(self, *error: object) -> None:
        self.scratch.close()

    @property
    def parts(self) -> list["Table"]:
        """The table of each file."""
        return [self]

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        """Every row of some columns, in order and in their own types."""

    def map(
        self, function: Callable[[pyarrow.RecordBatch], Result], columns: Sequence[int],
        floats: Collection[int] = (),
    ) -> Iterator[Result]:  # fmt: skip
        """Over `batches`, in other threads. Columns of text among `floats` may come as numbers."""
        return pipelined(function, self.batches(columns), most_threads=2)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around any pass over the file, so that its faults name it."""
        self.check_unchanged()
        try:
            with naming_faults(self.name, self.options.encoding):
                yield
        except Exception:
            self.check_unchanged()  # the likelier cause
            raise
        self.check_unchanged()

    @cached_property
    def head(self) -> list[list[str]]:
        """Each column's first cells as written; none unless it holds text."""
        texts = [j for j, kind in enumerate(self.types) if arrow.is_text(kind)]
        head: list[list[str]] = [[] for _ in self.types]
        with self.reading():
            if texts and (batch := next(self.batches(texts), None)):
                for j, cells in zip(texts, batch.columns, strict=True):
                    head[j] = arrow.as_text(cells[:HEAD_ROWS]).to_pylist()
        return head

    @cached_property
    def notation(self) -> Notation:
        """What all columns' notations share."""
        columns, numeric = self.head, set(self.numeric)
        if numeric:  # which leaves out a column whose numbers end early
            columns = [c for j, c in enumerate(columns) if j in numeric or holds_numbers(c[:20])]
        marks = find_mark(columns, self.delimiter, self.options.decimal)
        return Notation(*marks, self.options.missing)

    def notation_of(self, column: int) -> Notation:
        return self.notation.for_column(self.head[column])

    def find(self, name: str) -> int:
        """A column's position. Letter case and spacing matter only where they tell two apart."""
        key = name_key(name)
        alike = [j for j, other in enumerate(self.keys) if other == key]
        alike = [j for j in alike if self.header[j].strip() == name.strip()] or alike
        if len(alike) > 1:
            raise ValueError(
                f"{self.name} has {len(alike)} columns called {name!r}; rename all but one."
            )
        if alike or name in self.names:
            return alike[0] if alike else self.names.index(name)
        close = get_close_matches(name, self.names, n=1)
        advice = f"did you mean {close[0]!r}? It has" if close else "choose from"
        raise ValueError(f"{self.name} has no column {name!r}; {advice} {quoted(self.names)}.")

    def may_hold_numbers(self, column: int) -> bool:
        return arrow.is_numeric(self.types[column]) or arrow.is_text(self.types[column])

    def remarks(self) -> list[str]:
        """What was skipped or assumed."""
        return []

    def locate(self, row: int) -> tuple["Table", int]:
        """The part that has a row, and its number there."""
        for part in self.parts[:-1]:
            if row < part.n_rows:
                return part, row
            row -= part.n_rows
        return self.parts[-1], row

    def where(self, row: int) -> str:
        """`place`, and in which file."""
        part, row = self.locate(row)
        return f"{part.place(row)} of {part.name}"

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"row {row + 1}"

    def cells(self, rows: Sequence[int], column: int) -> list[str]:
        """Some cells of a column, as written."""
        found, start = {}, 0
        for batch in self.batches([column]):
            for row in [row for row in rows if start <= row < start + len(batch)]:
                found[row] = arrow.as_text(batch.column(0).slice(row - start, 1))[0].as_py()
            if (start := start + len(batch)) > max(rows):
                break
        return [found[row] for row in rows]


@contextmanager
def naming_faults(name: str, encoding: str | None = None) -> Iterator[None]:
    """What goes wrong while a file is read, as one line that names the file."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding or 'UTF-8'} text; name its encoding, such as "
            "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text), or if "
            "it is not text, save it as CSV, Parquet or xlsx."
        ) from None
    except FileNotFoundError:
        raise ValueError(f"There is no such file as {name}; check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{name} is a damaged or truncated gzip file; copy it again.") from None
    except MemoryError:
        raise
    except pyarrow.ArrowException as error:
        raise unreadable(name, error) from None
    except OSError as error:
        if error.errno is None:  # not the system's, and already explained
            raise
        raise ValueError(f"Cannot read {name} ({error.strerror}); name a readable one.") from None


def unreadable(name: str, error: Exception) -> ValueError:
    cause = str(error).partition("\n")[0]
    return ValueError(f"{name} cannot be read ({cause}); export or copy it again.")
