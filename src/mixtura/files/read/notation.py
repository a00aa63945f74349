"""How numbers are spelled in text: one grammar, for samples in Python and whole files in Arrow."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Self

import numpy as np
import pyarrow
from pyarrow import compute

from mixtura.arrays import Bools, Floats
from mixtura.files import arrow
from mixtura.files.read.options import Mark

# Each class has the full-width forms too, as East Asian keyboards type them.
_DIGIT, _SPACE, _MINUS = "[0-9０-９]", "[ \t\u00a0\u2009\u202f]", "\u2212\u2013\u2014－-"
_MARKS = {".": ".．", ",": ",，"}
_CURRENCIES = "$€£¥￥₹₩₽₺"
_UNIT = re.compile(f"%|[A-Z]{{0,2}}[{_CURRENCIES}]")
_SIGNS = re.compile(rf"[%({_CURRENCIES}]|-\s*$", re.MULTILINE)
_CODE = re.compile(r"(?i)[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|inf)")
_ACCOUNTING_ZERO = r"^\s*-\s*$"  # beside a currency sign
_ENOUGH_VOTES = 200

ABSENT = rf"|(?-i:NA|na)|#?n/a|n\.a\.|<na>|-?nan|null|[.?]|[{_MINUS}]+|\\n"
_MISSING = f"{ABSENT}|none|nil|missing"  # as categories, these words have a meaning


def _whole_cell(pattern: str) -> str:
    return f"(?i)^{_SPACE}*(?:{pattern}){_SPACE}*$"


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers. The first three hold for a whole file."""

    mark: Mark = "."
    unsettled: str = ""  # the marks that could as well separate thousands
    missing: tuple[str, ...] = ()  # the user's own codes for a missing value
    unit: str = ""  # a percent or currency sign
    accounting: bool = False  # whether (2.5) and 2.5- are −2.5

    @property
    def is_plain(self) -> bool:
        """Whether any reader of numbers, told the mark, would read these rightly or fail."""
        return not self.unit and not self.accounting and self.mark not in self.unsettled

    @cached_property
    def grammar(self) -> re.Pattern[str]:
        other = "," if self.mark == "." else "."
        point, group = (
            "" if sign in self.unsettled else _MARKS[sign] for sign in (self.mark, other)
        )
        sign, fraction = f"[+＋{_MINUS}]?", f"(?:[{point}]{_DIGIT}*)?" if point else ""
        plain = f"{_DIGIT}+{fraction}" + (f"|[{point}]{_DIGIT}+" if point else "")
        grouped = f"[1-9１-９]{_DIGIT}{{0,2}}(?:(?:[{group}'’]|{_SPACE}){_DIGIT}{{3}})+{fraction}"
        size = f"(?:(?:{plain})(?:e{sign}{_DIGIT}+)?|{grouped})"  # so 3,910E+01 is not 39100
        unit = f"(?:{_SPACE}*{re.escape(self.unit)}{_SPACE}*)"
        if self.unit == "%":  # a bare 0.5 among percentages could be 50%
            size = f"(?:{size}{unit}|0)"
        elif self.unit:
            size = f"{unit}?{size}{unit}?"
        forms = [f"{sign}(?:{size}|inf|infinity)", *[rf"\({size}\)|{size}-"] * self.accounting]
        if self.unit not in ("", "%"):
            forms += [rf"{unit}(?:{sign}{size}|\({size}\)|-)", f"-{unit}"]
        return re.compile(_whole_cell("|".join(forms)))

    def for_column(self, cells: list[str]) -> Self:
        """With the signs that a column's first cells show."""
        if not _SIGNS.search("\n".join(cells)):
            return self
        amounts = list(filter(is_amount, cells))
        units = Counter(found[0] for cell in amounts if (found := _UNIT.search(cell)))
        unit = max(units, key=units.__getitem__, default="")
        if unit == "%" and 2 * units[unit] < sum(cell.strip() != "0" for cell in amounts):
            unit = ""
        # Alone, or beside ordinary negative numbers, brackets may as well mark a doubtful value.
        has_minus = any(re.match(rf"\W*[{_MINUS}]", cell) for cell in amounts)
        n_marked = sum(bool(re.search(r"[0-9].*[)-]\s*$", cell)) for cell in amounts)
        is_money = unit not in ("", "%")
        accounting = n_marked > 0 if is_money else n_marked > 1 and not has_minus
        return replace(self, unit=unit, accounting=accounting)

    def read(self, cells: pyarrow.Array) -> tuple[Floats, Bools | None]:
        """The value of each cell, NaN if it has none; and which are neither numbers nor missing."""
        if pyarrow.types.is_decimal(cells.type):  # through its digits, which rounds only once
            cells = cells.cast("string").cast("float64")
        is_typed = arrow.is_numeric(cells.type)
        values, unreadable = (arrow.to_floats(cells), None) if is_typed else self._spelled(cells)
        # Codes that are numbers match by value, so that -999 stands for -999.0 as well.
        if codes := [one.replace(",", ".") for one in self.missing if _CODE.fullmatch(one)]:
            kind = np.float32 if cells.type == pyarrow.float32() else np.float64
            values = np.where(np.isin(values, np.array(codes, kind)), np.nan, values)
        return values, unreadable

    def _spelled(self, cells: pyarrow.Array) -> tuple[Floats, Bools]:
        cells, values = arrow.as_text(cells), np.empty(len(cells))
        rest, plain = np.ones(len(cells), bool), f"^-?[0-9]+(?:[{self.mark}][0-9]+)?$"
        if self.is_plain and arrow.matches(cells[:100], plain).any():
            rest = ~arrow.matches(cells, plain)
            values[~rest] = self._floats(cells.filter(~rest))
        found = cells.filter(rest).dictionary_encode()  # words repeat, and are slow to read
        cells, places = found.dictionary, np.asarray(found.indices)
        is_spelled = arrow.matches(cells, self.grammar.pattern)
        digits = compute.utf8_normalize(compute.if_else(is_spelled, cells, "nan"), "NFKC")
        if self.unit:
            digits = compute.replace_substring_regex(digits, f"(?i){_UNIT.pattern}", "")
            digits = compute.replace_substring_regex(digits, _ACCOUNTING_ZERO, "0")
        if self.accounting:
            digits = compute.replace_substring_regex(digits, r"^(.*)-\s*$", r"-\1")
        digits = compute.replace_substring_regex(digits, f"[({_MINUS}]", "-")
        digits = compute.replace_substring_regex(digits, f"[^0-9a-zA-Z{self.mark}-]", "")
        values[rest] = self._floats(digits)[places]
        missing = _whole_cell("|".join([_MISSING, *map(re.escape, self.missing)]))
        rest[rest] = (~is_spelled & ~arrow.matches(cells, missing))[places]
        return values, rest

    def _floats(self, digits: pyarrow.Array) -> Floats:
        pointed = compute.replace_substring(digits, ",", ".") if self.mark == "," else digits
        return arrow.to_floats(pointed)


_SIMPLE = re.compile(r"-?[0-9]+\.?[0-9]*")  # most cells, and ten times as quick to match
_POINT, _COMMA = Notation(".").grammar, Notation(",").grammar
MISSING_CELL = re.compile(_whole_cell(_MISSING))


def is_missing(cell: str) -> bool:
    return bool(MISSING_CELL.match(cell))


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return bool(_SIMPLE.fullmatch(cell) or _POINT.match(cell) or _COMMA.match(cell))


def is_amount(cell: str) -> bool:
    """Whether it is one once its percent or currency sign and its accounting signs are gone."""
    return is_number(cell) or bool(_SIGNS.search(cell) and is_number(_bare(cell)))


def _bare(cell: str) -> str:
    bare, n_units = _UNIT.subn("", cell, count=1)
    if n_units and re.match(_ACCOUNTING_ZERO, bare):
        return "0"
    return re.sub(r"^\s*(?:\((.*)\)|(.*)-)\s*$", r"\1\2", bare)


def holds_numbers(cells: list[str]) -> bool:
    """Whether at least half of the filled cells are numbers."""
    others = [cell for cell in cells if not (_SIMPLE.fullmatch(cell) or is_amount(cell))]
    n_numbers = len(cells) - len(others)
    return n_numbers > 0 and n_numbers >= len(others) - sum(map(is_missing, others))


def find_mark(
    columns: Sequence[Sequence[str]], delimiter: str, given: Mark | None
) -> tuple[Mark, str]:
    """The mark of the cells that read only one way, as 1,5 or 0.250 do and 1,250 does not; and,
    if there are none, the marks that stay unsettled."""
    if given:
        return given, ""
    cells = chain.from_iterable(zip_longest(*columns, fillvalue=""))
    bare = (one if is_number(one) else _bare(one) for one in cells if one and not one.isdecimal())
    readings = ((bool(_POINT.match(one)), bool(_COMMA.match(one))) for one in bare)
    votes = Counter(islice((point for point, comma in readings if point != comma), _ENOUGH_VOTES))
    if votes:
        return "." if votes.most_common(1)[0][0] else ",", ""
    # Semicolons come from the countries that write a thousand as 1.000; so does 487 beside 1.091.
    mixed = (len({"." in one for one in column if is_amount(one)}) == 2 for column in columns)
    return ".", ",." if delimiter == ";" or (delimiter != "," and any(mixed)) else ","
