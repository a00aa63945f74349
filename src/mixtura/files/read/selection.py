"""The columns that a caller asks for, found in a table and read."""

import csv
import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import add

from mixtura.arrays import Floats
from mixtura.data.columns import UNSEEN, Levels
from mixtura.data.uncertainty import ERRORS
from mixtura.files import limits
from mixtura.files.names import name_key
from mixtura.files.read.bad_cells import bad_cell
from mixtura.files.read.categories import Coding, find_levels, holds_categories
from mixtura.files.read.layout import no_rows
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.measurements import (
    COUNTER,
    doubt_about_column,
    doubt_about_text,
    doubt_about_value,
    reason_not_to_read,
    reason_to_leave_out,
)
from mixtura.files.read.notation import Notation, holds_numbers
from mixtura.files.read.profile import ColumnProfile
from mixtura.files.read.store import Store
from mixtura.files.read.summary_rows import refuse_summary_rows
from mixtura.files.read.table import Table

FITTED = ""  # stands for the fitted columns among the roles
LABEL_ROLES = ("label", "compare")  # always categories, even if they are numbers
_MAY_HAVE_CATEGORIES = (*LABEL_ROLES, "covariates")


@dataclass(frozen=True)
class Request:
    """The columns to fit, or None for all measurements, and the column or columns of each role.

    `levels` has, by role, the levels of its columns of categories, or None if they are to be found.
    """

    names: tuple[str, ...] | None = None
    roles: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    levels: Mapping[str, Levels | None] = field(default_factory=dict)

    def find(self, table: Table) -> dict[str, list[int]]:
        """The columns of each role. Those that have one, or are excluded, are not fitted."""
        named = {role: [one] if isinstance(one, str) else one for role, one in self.roles.items()}
        if constants := self.constant_errors(table):
            named[ERRORS] = [name for at, name in enumerate(named[ERRORS]) if at not in constants]
        groups = {role: [table.find(name) for name in one] for role, one in named.items()}
        excluded = {table.find(name) for name in split_names(table, table.options.exclude)}
        if self.names is None:
            excluded.update(*groups.values())
        fitted = [table.find(name) for name in self.names or []]
        if len(set(fitted)) < len(fitted):
            raise ValueError("A column is named twice; name each column once.")
        fitted = [j for j in fitted or range(len(table.names)) if j not in excluded]
        return {FITTED: fitted} | groups

    def constant_errors(self, table: Table) -> dict[int, float]:
        """Where a list of errors has a number, which holds for every row, in place of a name."""
        names, found = self.roles.get(ERRORS, ()), {}
        for at, name in enumerate(() if isinstance(names, str) else names):
            if name_key(name) not in table.keys:
                with suppress(ValueError):
                    found[at] = float(name)
        return found


def split_names(table: Table, text: str | tuple[str, ...]) -> list[str]:
    """The names in "a,b". One that holds a comma is written in quotation marks, or alone."""
    if not isinstance(text, str):
        return list(text)
    if name_key(text) in map(name_key, table.names):
        return [text]
    return next(csv.reader([" ".join(text.split())], skipinitialspace=True), None) or [""]


class Selection:
    """The columns of a request, read and checked.

    `left_out` has the reason for each column that is not fitted, and `notes` say how numbers were
    read. `n_missing` counts the empty cells of the fitted columns; `has_gaps` heeds roles too.
    """

    def __init__(self, table: Table, request: Request) -> None:
        groups, is_guessed = request.find(table), request.names is None
        reasons = {table.find(n): "as asked" for n in split_names(table, table.options.exclude)}
        if is_guessed:
            reasons |= {j: why for j in groups[FITTED] if (why := reason_not_to_read(table, j))}
        wanted = groups[FITTED] = _remaining(table, groups[FITTED], reasons)
        _check_count(table, wanted, is_guessed)

        self.levels = _levels(table, groups, request)
        places = [(role, at, j) for role, group in groups.items() for at, j in enumerate(group)]
        readers = [self._reader(table, *place) for place in places]
        self.store = store = Store(table, [j for *_, j in places], readers)
        for part in table.parts:  # a filter may leave a Parquet part without rows
            if not part.n_rows and not (part.has_types and store.n_rows):
                raise no_rows(part.name)
        whole = reduce(add, store.profiles.values())
        columns = [ColumnProfile(j, whole, at, store.sample) for at, j in enumerate(store.columns)]
        if is_guessed:
            reasons |= _not_measured(table, columns[: len(wanted)], "weight" in groups)
        self.names = [table.names[j] for j in _remaining(table, wanted, reasons)]
        self.left_out = {table.names[j]: reasons[j] for j in sorted(reasons)}
        self._fitted = [at for at, j in enumerate(wanted) if j not in reasons]
        self._roles: dict[str, int | list[int]] = {}
        for role, named in request.roles.items():
            own = [at for at, place in enumerate(places) if place[0] == role]
            self._roles[role] = own[0] if isinstance(named, str) else own

        used = [*self._fitted, *range(len(wanted), len(places))]
        self.n_missing = sum(store.n_rows - columns[at].n_numbers for at in self._fitted)
        self.has_gaps = any(columns[at].n_numbers < store.n_rows for at in used)
        numeric = {at: one for at in used if isinstance(one := readers[at], Notation)}
        self.notes = [n for at, one in numeric.items() for n in _checked(table, columns[at], one)]
        table.measurements = {store.columns[at] for at in numeric}
        for part in table.parts:
            if isinstance(part, LinedTable) and table.options.footer_rows != 0:
                refuse_summary_rows(part, store, list(numeric))
        doubts = [doubt_about_text(table, j) for j in reasons if reasons[j].startswith("text")]
        for at in numeric:
            doubt = doubt_about_value(table, columns[at])
            may_leave = is_guessed and at < len(wanted) and len(self.names) > 1
            doubts += [doubt or (doubt_about_column(table, columns[at]) if may_leave else None)]
        for doubt in filter(None, doubts):
            warnings.warn(doubt, stacklevel=2)

    def _reader(self, table: Table, role: str, at: int, column: int) -> Notation | Coding:
        if at not in self.levels[role]:
            return table.notation_of(column)
        other = UNSEEN if role == FITTED else math.nan
        return Coding(self.levels[role][at], table.options.missing, other)

    def split(self, block: Floats) -> tuple[Floats, dict[str, Floats]]:
        """A block of the store as the fitted columns (n, len(names)), and the others by role."""
        values = block if len(self._fitted) == block.shape[1] else block.take(self._fitted, axis=1)
        return values, {role: block.take(at, axis=1) for role, at in self._roles.items()}


def _levels(table: Table, groups: dict[str, list[int]], request: Request) -> Mapping[str, Levels]:
    """Those of each role's columns of categories: as requested, or else as found."""
    levels, unknown = {role: dict(request.levels.get(role) or {}) for role in groups}, {}
    for role, group in groups.items():
        if role == FITTED and request.names is None:
            levels[role] = {}  # text is fitted only where it is named
        elif request.levels.get(role, None if role in _MAY_HAVE_CATEGORIES else {}) is None:
            for at, j in enumerate(group):
                if role in LABEL_ROLES or holds_categories(table, j):
                    unknown[role, at] = j
    for (role, at), found in zip(unknown, find_levels(table, [*unknown.values()]), strict=True):
        levels[role][at] = tuple(found)
    return levels


def _not_measured(table: Table, columns: list[ColumnProfile], has_weights: bool) -> dict[int, str]:
    reasons = {column.index: reason_to_leave_out(table, column) for column in columns}
    counters = [j for j in reasons if reasons[j] == COUNTER]
    if len(counters) == 1 and all(reasons.values()) and (has_weights or len(table.names) == 1):
        reasons[counters[0]] = None  # such as the values 0, 1, 2, ... of a frequency table
    return {j: reason for j, reason in reasons.items() if reason}


def _checked(table: Table, column: ColumnProfile, notation: Notation) -> list[str]:
    """Refuse a column with a cell that is no number. Returns notes on its signs."""
    if column.n_unreadable:
        raise bad_cell(table, column, notation)
    name = table.names[column.index]
    notes = [f"Read {name} without its sign {notation.unit}."] * bool(notation.unit)
    return notes + [f"In {name}, read numbers such as (1) or 1- as negative."] * notation.accounting


def _check_count(table: Table, wanted: list[int], is_guessed: bool) -> None:
    if len(wanted) > limits.FITTED_COLUMNS and is_guessed:
        wanted = [j for j in wanted if not table.head[j] or holds_numbers(table.head[j][:20])]
    if len(wanted) > limits.FITTED_COLUMNS:
        raise ValueError(
            f"{table.name} has {len(wanted):,} columns to fit and the limit is "
            f"{limits.FITTED_COLUMNS:,}; choose fewer with --columns, or reduce them first."
        )


def _remaining(table: Table, columns: list[int], reasons: dict[int, str]) -> list[int]:
    """The columns that there is no reason to leave out, of which there must be one."""
    if remaining := [j for j in columns if j not in reasons]:
        return remaining
    found = ", ".join(f"{table.names[j]!r}: {reasons[j]}" for j in sorted(reasons)[:8])
    raise ValueError(
        f"{table.name} has no numeric column to fit ({found}); name the columns to use, "
        "or pass --delimiter if the file is split wrongly."
    )
