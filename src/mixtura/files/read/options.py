"""What a user can say about a file where it does not speak for itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypedDict

_MARKS: dict[str, Literal[".", ","]] = {"point": ".", ".": ".", "comma": ",", ",": ","}


class ReadKeywords(TypedDict, total=False):
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    header_row: int | None
    footer_rows: int | None
    sheet: str | None
    missing: str | float | Iterable[str | float] | None
    exclude: str | Iterable[str] | None


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: int | None = None  # a line counted from 1, or 0 for no header
    footer_rows: int | None = None  # unless it is 0, a row of totals is an error
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # more spellings of a missing value, such as "-999" and "ND"
    exclude: str | tuple[str, ...] = ()  # the columns not to fit; text may list several

    @classmethod
    def checked(
        cls, encoding: str | None = None, delimiter: str | None = None, decimal: str | None = None,
        header_row: int | None = None, footer_rows: int | None = None, sheet: str | None = None,
        missing: str | float | Iterable[str | float] | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Self:  # fmt: skip
        """From the options as users spell them."""
        if delimiter in ("tab", r"\t"):
            delimiter = "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"{delimiter!r} cannot be a delimiter; give one character, or tab.")
        if decimal is not None and decimal not in _MARKS:
            raise ValueError(f"{decimal!r} is not a decimal mark; give --decimal point or comma.")
        for number in (header_row, footer_rows):
            if number is not None and (not isinstance(number, int) or number < 0):
                raise ValueError(f"{number!r} is not a count of lines; give a whole number from 0.")
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"There is no encoding called {encoding!r}; try cp1252, utf-16 or shift_jis."
            ) from None
        mark = None if decimal is None else _MARKS[decimal]
        if isinstance(missing, str):
            missing = missing.split(",")
        codes = missing if isinstance(missing, Iterable) else [] if missing is None else [missing]
        spellings = tuple(str(code).strip() for code in codes)
        names = exclude if isinstance(exclude, str) else tuple(map(str, exclude or ()))
        return cls(encoding, delimiter, mark, header_row, footer_rows, sheet, spellings, names)
