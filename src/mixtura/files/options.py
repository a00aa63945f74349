"""What a user can say about a file where it does not speak for itself."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: int | None = None  # a line counted from 1, or 0 for no header
    footer_rows: int | None = None  # unless given, a last row of totals is an error
    sheet: str | None = None
