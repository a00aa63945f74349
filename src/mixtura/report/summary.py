"""Sentences and tables, written once and shown in a terminal, a notebook or a page."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from rich.cells import cell_len

if TYPE_CHECKING:
    from jinja2 import Environment

_WIDTH = 100
_GAP = "  "


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. Its first column names the rows; those in `words` align left."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = ()
    marked: tuple[int, ...] = ()  # rows to draw the eye to
    keep_with_previous: tuple[int, ...] = ()  # columns that never start a part of a wide table


Block = Note | Grid


class Summary(str):
    """Plain text that also knows its parts, and so can show itself as HTML."""

    heading: str
    blocks: list[Block]

    @classmethod
    def of(cls, heading: str, blocks: Sequence[Block]) -> "Summary":
        lines, after_table = [printable(heading)], False
        for block in blocks:
            if isinstance(block, Grid):
                lines += ["", *_wrap(block.title), *_align(block)]
            else:
                lines += [""] * after_table + _wrap("Warning: " * block.is_warning + block.text)
            after_table = isinstance(block, Grid)
        summary = cls("\n".join(lines))
        summary.heading, summary.blocks = heading, list(blocks)
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return templates().get_template("fragment.html").render(summary=self)


@cache
def templates() -> "Environment":
    """The HTML templates, which escape all text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = Environment(
        loader=PackageLoader("mixtura.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters["printable"] = printable
    found.tests["grid"] = lambda block: isinstance(block, Grid)
    return found


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, length: int = 32) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def level_name(level: object) -> str:
    """A category's level, with a whole number written as one."""
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def number(value: float, resolution: float | None = None) -> str:
    """Enough digits to show a hundredth of `resolution`, or else four significant ones."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    resolution = resolution or abs(value) / 10 or 100
    decimals = 2 - math.floor(math.log10(1.5 * resolution))  # 0.999 and 1.001 alike
    if decimals > 8 or abs(value) >= 1e12:
        digits = decimals + math.floor(math.log10(abs(value))) if value else 0
        return f"{value:.{min(max(digits, 1), 15)}e}"
    return f"{value:z.{max(decimals, 0)}f}"


def rows(size: float) -> str:
    """A whole number of rows, although components share rows."""
    return "<1" if 0 < size <= 0.5 else f"{size:,.0f}"


def row_count(size: float) -> str:
    return f"{rows(size)} row{'s' * (rows(size) not in ('1', '<1'))}"


def bound(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def percent(share: float) -> str:
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"  # as 100% would leave nothing for the small clusters
    return (
        f"{share:.1%}" if share >= 0.00995 or share == 0 else number(100 * share, 1e3 * share) + "%"
    )


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)


def _align(grid: Grid) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in [grid.header, *grid.rows]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(
        1, ["-" * width if name else "" for name, width in zip(cells[0], widths, strict=True)]
    )

    def pad(cell: str, column: int) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column in grid.words else space + cell

    for part, columns in enumerate(_parts(widths, grid.keep_with_previous)):
        yield from [""] * (part > 0)
        for row in cells:
            yield (_GAP + _GAP.join(pad(row[j], j) for j in columns)).rstrip()


def _parts(widths: list[int], keep_with_previous: tuple[int, ...]) -> list[list[int]]:
    """The columns in groups that fit the width, each led by the first."""
    parts = [[0]]
    for column in range(1, len(widths)):
        together = [column, column + 1] if column + 1 in keep_with_previous else [column]
        needed = sum(widths[j] + len(_GAP) for j in parts[-1] + together)
        if needed > _WIDTH and len(parts[-1]) > 1 and column not in keep_with_previous:
            parts.append([0])
        parts[-1].append(column)
    return parts
