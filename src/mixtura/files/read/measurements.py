"""Which columns are measurements, told from their names and their values."""

import re

import numpy as np

from mixtura.files.names import name_key
from mixtura.files.read.bad_cells import first_unreadable
from mixtura.files.read.notation import holds_numbers, is_amount, is_missing
from mixtura.files.read.profile import ColumnProfile
from mixtura.files.read.table import Table

COUNTER = "a row counter"

_UNNAMED_INDEX = re.compile(r"unnamed: [0-9]+|index level [0-9]+")
_INDEX = re.compile(r"index|idx|row ?(names?|number)?")
_PADDED = re.compile("0[0-9]{3,}")
_WITH_UNIT = re.compile(r"\s*-?[0-9][0-9.,]* ?([^\W\d][^\s\d]{0,9}|°\w?)\s*")
_WITH_SIGNS = re.compile(r"(\s*[^\W\d]{1,3} )?\W*[0-9]+[.,][0-9]+\W*")  # <0.5, 1.5*, CHF 2.50
_NINES = re.compile(r"-9|-?99+(\.9+)?")
_IDENTIFIER_WORDS = {
    "id", "uid", "uuid", "key", "code", "zip", "zipcode", "postcode", "barcode", "fips", "isbn",
    "sku", "phone",
}  # fmt: skip
_SERIAL_WORDS = {"no", "nr", "#"}  # identifiers only where no value repeats
_LABEL_WORDS = {"label", "class", "cluster", "component"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_RESULT = re.compile(
    "(component|cluster|probability|log_density|outlier_pvalue|unlikely|prob_above|lfdr|lfsr|svalue"
    "|posterior_(?:mean|sd|low|high)|rank_(?:low|high)|draw(?=_)|true_(.+?)(?:_sd)?)(_[0-9]+)*"
)
_RESULT_SETS = {"probability", "log_density"}, {"posterior_mean", "posterior_low"}
_FEWEST_FOR_A_PATTERN = 20  # rows, below which an order or a repeat may be chance
_SURELY_TEXT = 500  # cells


def reason_not_to_read(table: Table, column: int) -> str | None:
    """Why a column is no measurement, where its type or its first cells leave no doubt."""
    if column in table.declared or not table.may_hold_numbers(column):
        return table.declared.get(column, "not numbers")
    cells = table.head[column]
    # A sorted column of numbers may begin with many cells such as "ND", but of few kinds.
    if len(cells) > _SURELY_TEXT and not any(map(is_amount, cells)):
        return _kind_of_text(cells) if sum(not is_missing(one) for one in set(cells)) > 4 else None
    return None


def reason_to_leave_out(table: Table, column: ColumnProfile) -> str | None:
    written = table.header[column.index]
    name, words, is_whole = name_key(written), _subject(written), column.is_whole
    cells = table.head[column.index]

    if not column.n_numbers and not column.n_unreadable:
        return "empty"
    # "id_patient" names patients; "id_mm" is an inner diameter.
    if is_whole and (words[-1] in _IDENTIFIER_WORDS or (words[0] == "id" and len(words[-1]) > 2)):
        return "an identifier"
    if column.n_numbers < column.n_unreadable:
        if all(map(is_missing, cells)):  # a column that starts late may be numbers all the same
            cells = [first_unreadable(table, column.index, table.notation)[1]]
        return None if holds_numbers(cells[:20]) and holds_numbers(cells) else _kind_of_text(cells)
    if _is_result(written, table.names):
        return "the result of an earlier run"
    if _is_date(column, is_named=bool(_DATE_WORDS.intersection(words))):
        return "a date"
    if not is_whole:
        return None
    if words[-1] in _LABEL_WORDS:
        return "a group identifier"
    if _counts_rows(column) and not column.n_unreadable:
        return COUNTER
    is_first_unnamed = not name and any(table.header) and column.index == 0
    if is_first_unnamed or _UNNAMED_INDEX.fullmatch(name):
        return "a row index"
    if _INDEX.fullmatch(name) and (column.is_distinct or column.low in (0, 1)):
        return "a row index"
    if any(map(_PADDED.fullmatch, cells)):
        return "an identifier, with leading zeros"
    if (words[-1] in _SERIAL_WORDS or words[0] == "id") and column.is_distinct:
        return "an identifier"
    return None


def _is_result(name: str, names: list[str]) -> bool:
    """Whether the name is one that --out adds, in a table that has the others."""
    if not (result := _RESULT.fullmatch(name)) or (result[2] and result[2] not in names):
        return False
    found = {one[1] for one in map(_RESULT.fullmatch, names) if one}
    return any(one <= found for one in _RESULT_SETS)


def _subject(name: str) -> list[str]:
    """The words that say what a column holds: "lines of code" holds lines, not codes."""
    spaced = name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return re.findall(r"[^\W_]+|#", re.split(" (?:of|per|in|by|to) ", spaced)[0]) or [""]


def _kind_of_text(cells: list[str]) -> str:
    """With an example where it could be mistaken for a number, as 12 kg could."""
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return f"text, such as {first[:24]!r}" if re.match(r"\W?\d", first) else "text"


def _is_date(column: ColumnProfile, is_named: bool) -> bool:
    """Digits such as 20240131; or, if the name says so, a spreadsheet's days or a clock's ticks."""
    low, high = column.low, column.high
    if is_named and ((low > 3_000 and high < 80_000) or low > 1e5):
        return True
    if not (column.is_whole and low > 1800_00_00 and high < 2200_00_00):
        return False
    month, day = np.divmod(column.numbers % 10_000, 100)
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _counts_rows(column: ColumnProfile) -> bool:
    """Whether whole numbers count up in order or, in a longer table, are such a count re-sorted."""
    if column.n_numbers < 3 or column.high - column.low != column.n_numbers - 1:
        return False
    if column.n_numbers < 10:
        return column.low in (0, 1) and bool((np.diff(column.numbers) == 1).all())
    return column.is_distinct


def doubt_about_text(table: Table, column: int) -> str | None:
    """What to tell the user of a column that is left out although it may be a measurement."""
    cells = [cell for cell in table.head[column][:_FEWEST_FOR_A_PATTERN] if not is_missing(cell)]
    units = {found[1] if (found := _WITH_UNIT.fullmatch(cell)) else None for cell in cells}
    has_signs = 2 * sum(bool(_WITH_SIGNS.fullmatch(cell)) for cell in cells) > len(cells)
    if not has_signs and (len(units) != 1 or None in units):
        return None
    example = next((cell for cell in cells if not is_amount(cell)), cells[0])
    return (
        f"Column {table.names[column]!r} holds numbers with a unit or a sign, such as "
        f"{example[:24]!r}, and is left out; remove those to fit it, or name it with --exclude."
    )


def doubt_about_column(table: Table, column: ColumnProfile) -> str | None:
    """What to tell the user of a column that is fitted although it may be no measurement."""
    if not column.is_whole or column.n_numbers < _FEWEST_FOR_A_PATTERN or column.low < 1000:
        return None
    numbers = column.numbers[np.isfinite(column.numbers)]
    is_unrounded = np.gcd.reduce(np.fmod(numbers, 1e15).astype(int)) == 1
    if (np.diff(numbers) > 0).all():
        looks = "rises from row to row, as identifiers do"
    elif is_unrounded and 10 * np.unique(numbers).size < numbers.size:
        looks = "repeats a few long numbers, as codes do"
    else:
        return None
    name = table.names[column.index]
    return f"Column {name!r} {looks}; if it is no measurement, leave it out with --exclude."


def doubt_about_value(table: Table, column: ColumnProfile) -> str | None:
    """Likewise of a value such as -999, which lies far from all others."""
    for value in (column.low, column.high):
        if _NINES.fullmatch(code := f"{value:.7g}"):
            others = column.numbers[(column.numbers != value) & np.isfinite(column.numbers)]
            if np.unique(others).size > 2 and np.abs(others - value).min() > 3 * others.std():
                return (
                    f"Column {table.names[column.index]!r} holds {code}, far from its other "
                    f"values; if that stands for a missing value, pass --missing {code}."
                )
    return None
