"""What a user can say about a file where it does not speak for itself."""

from collections.abc import Iterable
from typing import Literal, TypedDict

Mark = Literal[".", ","]
_MARKS: dict[str | None, Mark | None] = {"point": ".", ".": ".", "comma": ",", ",": ",", None: None}


class ReadKeywords(TypedDict, total=False):
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    header_row: int | None  # a line counted from 1, or 0 for no header
    first_row: int | None  # the line where the data starts, if not just below the header
    footer_rows: int | None  # unless it is 0, a row of totals is an error
    sheet: str | None
    missing: str | float | Iterable[str | float] | None  # more spellings of a missing value
    exclude: str | Iterable[str] | None  # the columns not to fit; text may list several


class ReadOptions:
    """The `ReadKeywords`, checked, and each in one form."""

    def __init__(
        self, encoding: str | None = None, delimiter: str | None = None, decimal: str | None = None,
        header_row: int | None = None, first_row: int | None = None, footer_rows: int | None = None,
        sheet: str | None = None, missing: str | float | Iterable[str | float] | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> None:  # fmt: skip
        self.delimiter = delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"{delimiter!r} cannot be a delimiter; give one character, or tab.")
        if decimal not in _MARKS:
            raise ValueError(f"{decimal!r} is not a decimal mark; give --decimal point or comma.")
        for number in (header_row, first_row, footer_rows):
            if number is not None and (not isinstance(number, int) or number < 0):
                raise ValueError(f"{number!r} is not a count of lines; give a whole number from 0.")
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"There is no encoding called {encoding!r}; try cp1252, utf-16 or shift_jis."
            ) from None
        self.encoding, self.decimal, self.sheet = encoding, _MARKS[decimal], sheet
        self.header_row, self.first_row, self.footer_rows = header_row, first_row or 0, footer_rows
        codes = missing.split(",") if isinstance(missing, str) else missing
        codes = codes if isinstance(codes, Iterable) else [] if codes is None else [codes]
        self.missing = tuple(str(code).strip() for code in codes)
        self.exclude = exclude if isinstance(exclude, str) else tuple(map(str, exclude or ()))
