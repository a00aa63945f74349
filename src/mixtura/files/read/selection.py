"""Which columns of a table to use, and their values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from mixtura.arrays import Floats
from mixtura.files import limits
from mixtura.files.names import name_key
from mixtura.files.read.layout import no_rows
from mixtura.files.read.notation import is_missing, is_number
from mixtura.files.read.profile import Column, profile
from mixtura.files.read.store import Store
from mixtura.files.read.table import Table

COUNTER = "a row counter"

_INDEX = re.compile(r"unnamed: [0-9]+|index level [0-9]+|index|idx|row ?(names?|number)?")
_PADDED = re.compile("0[0-9]{3,}")
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "key", "code", "zip", "zipcode", "postcode", "barcode"}
_SERIAL_WORDS = {"no", "nr", "#"}  # identifiers only where no value repeats
_LABEL_WORDS = {"label", "class", "cluster", "component"}
_REMARK_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
_OWN_OUTPUT = {"component", "cluster", "probability", "log_density"}
_CHANCE_SUM_ROWS = 8  # fewer values than this can add up to the next one by chance


@dataclass(frozen=True)
class Selection:
    names: list[str]
    store: Store
    positions: list[int]  # of the named columns among the store's
    roles: dict[str, int]  # the position of each other column, such as "weight"
    left_out: dict[str, str]  # name: reason
    n_missing: int  # empty cells in the named columns
    has_gaps: bool  # whether those or the others have any

    def split(self, block: Floats) -> tuple[Floats, dict[str, Floats]]:
        """A block of the store as the named columns (n, len(names)), and the others by role."""
        is_all = len(self.positions) == block.shape[1]
        values = block if is_all else block.take(self.positions, axis=1)
        return values, {role: block[:, j].copy() for role, j in self.roles.items()}


def find_column(table: Table, name: str) -> int:
    """A column's position. Letter case and spacing matter only where they tell two apart."""
    alike = [j for j, other in enumerate(table.header) if name_key(other) == name_key(name)]
    if len(alike) > 1:
        alike = [j for j in alike if table.header[j].strip() == name.strip()] or alike
    if len(alike) > 1:
        raise ValueError(
            f"{table.name} has {len(alike)} columns called {name!r}; rename all but one."
        )
    if alike:
        return alike[0]
    if name in table.names:
        return table.names.index(name)
    close = get_close_matches(name, table.names, n=1)
    choices = ", ".join(map(repr, table.names[:12])) + ", ..." * (len(table.names) > 12)
    advice = f"did you mean {close[0]!r}? It has {choices}" if close else f"choose from {choices}"
    raise ValueError(f"{table.name} has no column {name!r}; {advice}.")


def select(
    table: Table, names: Sequence[str] | None = None, extras: dict[str, str] | None = None
) -> Selection:
    """The named columns, or all that hold measurements, and the `extras` named for other roles."""
    roles = {role: find_column(table, name) for role, name in (extras or {}).items()}
    left_out: dict[int, str] = {}
    if names is None:
        wanted = [j for j in range(len(table.names)) if j not in roles.values()]
        left_out = {j: "not numbers" for j in wanted if not table.may_hold_numbers(j)}
        wanted = [j for j in wanted if j not in left_out]
    else:
        wanted = [find_column(table, name) for name in names]
        if len(set(wanted)) < len(wanted):
            raise ValueError("A column is named twice; name each column once.")
    _check_count(table, wanted, are_certain=names is not None)

    store = Store(table, [*wanted, *roles.values()])
    columns = profile(store) if wanted else []
    for part in table.parts if wanted else []:
        if not part.n_rows and not (part.has_types and store.n_rows):  # as a filter may leave one
            raise no_rows(part.name)
    used, others = columns[: len(wanted)], columns[len(wanted) :]
    if names is None:
        reasons = {column.index: _reason_to_leave_out(table, column) for column in used}
        counters = [j for j in reasons if reasons[j] == COUNTER]
        is_alone = len(counters) == 1 and all(reasons.values())
        if is_alone and ("weight" in roles or len(table.names) == 1):
            reasons[counters[0]] = None  # such as the values 0, 1, 2, ... of a frequency table
        left_out |= {j: reason for j, reason in reasons.items() if reason}
        used = [column for column in used if column.index not in left_out]
    reported = {table.names[j]: left_out[j] for j in sorted(left_out)}
    if not used:
        found = ", ".join(f"{name!r} is {reason}" for name, reason in list(reported.items())[:8])
        raise ValueError(
            f"{table.name} has no numeric column to fit ({found}); name the columns to use, "
            "or pass --delimiter if the file is split wrongly."
        )

    for column in used + others:
        if column.n_unreadable:
            raise table.bad_cell(column.first_unreadable, column.index)
    table.measurements = {column.index for column in used + others}
    return Selection(
        [table.names[column.index] for column in used],
        store,
        [wanted.index(column.index) for column in used],
        {role: position for position, role in enumerate(roles, len(wanted))},
        reported,
        sum(store.n_rows - column.n_numbers for column in used),
        any(column.n_numbers < store.n_rows for column in used + others),
    )


def _check_count(table: Table, wanted: list[int], are_certain: bool) -> None:
    if len(wanted) > limits.FITTED_COLUMNS and not are_certain:
        wanted = [j for j in wanted if not table.is_text(j) or _starts_with_numbers(table, j)]
    if len(wanted) > limits.FITTED_COLUMNS:
        raise ValueError(
            f"{table.name} has {len(wanted):,} columns to fit and the limit is "
            f"{limits.FITTED_COLUMNS:,}; choose fewer with --columns, or reduce them first."
        )


def _starts_with_numbers(table: Table, column: int) -> bool:
    cells = [cell for cell in table.first_cells(column)[:20] if not is_missing(cell)]
    return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)


def _reason_to_leave_out(table: Table, column: Column) -> str | None:
    written = table.header[column.index]
    name = name_key(written)
    words = re.findall(r"[^\W_]+|#", name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", written))) or [""]
    is_whole = column.is_whole

    if not column.n_numbers and not column.n_unreadable:
        is_spare = not name or words[-1] in _REMARK_WORDS or _INDEX.fullmatch(name)
        return "empty" if is_spare else None
    if is_whole and (words[-1] in _IDENTIFIER_WORDS or words[0] == "id"):
        return "an identifier"
    if column.n_numbers < column.n_unreadable:
        return None if _starts_with_numbers(table, column.index) else _kind_of_text(table, column)
    if written in _OWN_OUTPUT and _OWN_OUTPUT.issubset(table.names):
        return "the result of an earlier run"
    if not is_whole:
        return None
    if words[-1] in _LABEL_WORDS:
        return "a group identifier"
    if _counts_rows(column) and not column.n_unreadable:
        return COUNTER
    if _INDEX.fullmatch(name) or (not name and table.has_header and column.index == 0):
        return "a row index"
    if table.is_text(column.index) and any(map(_PADDED.fullmatch, table.first_cells(column.index))):
        return "an identifier, with leading zeros"
    if words[-1] in _SERIAL_WORDS and column.is_distinct:
        return "an identifier"
    return None


def _kind_of_text(table: Table, column: Column) -> str:
    """With an example where it could be mistaken for a number, as 12% or $5 could."""
    first = next((cell.strip() for cell in table.first_cells(column.index) if cell.strip()), "")
    return f"text, such as {first[:24]!r}" if re.match(r"\W?\d", first) else "text"


def _counts_rows(column: Column) -> bool:
    """Whether whole numbers count up in order or, in a longer table, are such a count re-sorted."""
    if column.n_numbers < 3 or column.high - column.low != column.n_numbers - 1:
        return False
    if column.n_numbers < 10:
        return column.low in (0, 1) and bool((np.diff(column.numbers) == 1).all())
    return column.is_distinct


def refuse_totals(table: Table, selection: Selection) -> None:
    """A spreadsheet's last row is often its totals, which would pass for a cluster of one."""
    columns = np.array([*selection.positions, *selection.roles.values()])
    for part in table.parts:
        loaders = list(selection.store.loaders(part))
        first, last = loaders[0]()[: min(100, part.n_rows - 1), columns], loaders[-1]()[-1, columns]
        suspects = np.isfinite(last) & ~(np.abs(first) >= np.abs(last)).any(axis=0)
        if not suspects.any():
            continue
        sums, n_terms = np.zeros((2, suspects.sum()))
        for load in loaders:
            above = load()[: -1 if load is loaders[-1] else None, columns[suspects]]
            above[~np.isfinite(above)] = 0
            sums += above.sum(axis=0)
            n_terms += np.count_nonzero(above, axis=0)
        if n_terms[np.isclose(sums, last[suspects], rtol=1e-6, atol=0)].sum() >= _CHANCE_SUM_ROWS:
            raise ValueError(
                f"The last row of {part.name} ({part.place(part.n_rows - 1)}) is the total of the "
                "rows above; pass --footer-rows 1 to skip it, or --footer-rows 0 to keep it."
            )
