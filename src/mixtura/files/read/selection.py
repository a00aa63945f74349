"""The columns that a caller asks for, found in a table and read."""

import csv
import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from mixtura.arrays import Floats
from mixtura.data.columns import UNSEEN, Levels
from mixtura.data.uncertainty import ERRORS
from mixtura.files import arrow, limits
from mixtura.files.names import name_key
from mixtura.files.read.categories import Coding, find_levels, holds_categories
from mixtura.files.read.layout import no_rows
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.measurements import (
    COUNTER,
    doubt_about_column,
    doubt_about_value,
    reason_not_to_read,
    reason_to_leave_out,
)
from mixtura.files.read.notation import Notation, holds_numbers
from mixtura.files.read.profile import ColumnProfile, profile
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
        return {
            FITTED: [j for j in fitted or range(len(table.names)) if j not in excluded]
        } | groups

    def constant_errors(self, table: Table) -> dict[int, float]:
        """Where a list of errors has a number, which holds for every row, in place of a name."""
        names, found = self.roles.get(ERRORS, ()), {}
        for at, name in enumerate(() if isinstance(names, str) else names):
            if name_key(name) not in table.keys:
                with suppress(ValueError):
                    found[at] = float(name)
        return found


@dataclass(frozen=True)
class Selection:
    names: list[str]
    store: Store
    positions: list[int]  # of the named columns among the store's
    roles: dict[str, int | list[int]]  # the positions of the other columns, such as "weight"
    levels: dict[str, Levels]  # by role
    left_out: dict[str, str]  # name: reason
    notes: list[str]  # on how numbers were read
    n_missing: int  # empty cells in the named columns
    has_gaps: bool  # whether those or the others have any

    def split(self, block: Floats) -> tuple[Floats, dict[str, Floats]]:
        """A block of the store as the named columns (n, len(names)), and the others by role."""
        is_all = len(self.positions) == block.shape[1]
        values = block if is_all else block.take(self.positions, axis=1)
        return values, {role: block.take(j, axis=1) for role, j in self.roles.items()}


def split_names(table: Table, text: str | tuple[str, ...]) -> list[str]:
    """The names in "a,b". One that holds a comma is written in quotation marks, or alone."""
    if not isinstance(text, str):
        return list(text)
    if name_key(text) in map(name_key, table.names):
        return [text]
    return next(csv.reader([" ".join(text.split())], skipinitialspace=True), None) or [""]


def select(table: Table, request: Request) -> Selection:
    groups, is_chosen = request.find(table), request.names is not None
    left_out = {table.find(n): "as asked" for n in split_names(table, table.options.exclude)}
    if not is_chosen:
        for j in groups[FITTED]:
            if reason := reason_not_to_read(table, j):
                left_out[j] = reason
    wanted = groups[FITTED] = [j for j in groups[FITTED] if j not in left_out]
    _check_count(table, wanted, is_chosen)
    if not wanted:
        raise _nothing_to_fit(table, left_out)

    codings = _codings(table, groups, request)
    places = [(role, at) for role, group in groups.items() for at in range(len(group))]
    readers = [
        codings.get((role, at)) or table.notation_of(groups[role][at]) for role, at in places
    ]
    store = Store(table, [groups[role][at] for role, at in places], readers)
    columns, totals = profile(store)
    for part in table.parts:
        if not part.n_rows and not (part.has_types and store.n_rows):  # as a filter may leave one
            raise no_rows(part.name)
    if not is_chosen:
        left_out |= _not_measured(table, columns[: len(wanted)], "weight" in groups)
    positions = [at for at, j in enumerate(wanted) if j not in left_out]
    if not positions:
        raise _nothing_to_fit(table, left_out)

    used, numeric, notes = [*positions, *range(len(wanted), len(places))], [], []
    for at in used:
        if isinstance(notation := readers[at], Notation):
            numeric.append(at)
            notes += _check_numbers(table, columns[at], notation)
    table.measurements = {store.columns[at] for at in numeric}
    for part in table.parts if table.options.footer_rows != 0 else []:
        if isinstance(part, LinedTable):
            refuse_summary_rows(part, store, totals[part], numeric)
    for at in numeric:
        is_guess = not is_chosen and at < len(wanted) and len(positions) > 1
        doubt = doubt_about_value(table, columns[at])
        if is_guess and not doubt:
            doubt = doubt_about_column(table, columns[at])
        if doubt:
            warnings.warn(doubt, stacklevel=2)

    roles: dict[str, int | list[int]] = {}
    for role, named in request.roles.items():
        own = [at for at, place in enumerate(places) if place[0] == role]
        roles[role] = own[0] if isinstance(named, str) else own
    n_empty = [store.n_rows - column.n_numbers for column in columns]
    return Selection(
        [table.names[wanted[at]] for at in positions],
        store,
        positions,
        roles,
        {
            role: {at: one.levels for (r, at), one in codings.items() if r == role}
            for role in groups
        },
        {table.names[j]: left_out[j] for j in sorted(left_out)},
        notes,
        sum(n_empty[at] for at in positions),
        any(n_empty[at] for at in used),
    )


def _codings(
    table: Table, groups: dict[str, list[int]], request: Request
) -> dict[tuple[str, int], Coding]:
    """For each column of categories, by its role and its position among that role's columns."""
    codings, unknown, missing = {}, {}, table.options.missing
    for role, group in groups.items():
        levels = request.levels.get(role, None if role in _MAY_HAVE_CATEGORIES else {})
        if role == FITTED and request.names is None:
            continue  # text is fitted only where it is named
        for at, j in enumerate(group):
            if levels is None and (role in LABEL_ROLES or holds_categories(table, j)):
                unknown[role, at] = j
            elif levels and at in levels:
                other = UNSEEN if role == FITTED else math.nan
                codings[role, at] = Coding(levels[at], missing, other)
    found = find_levels(table, list(unknown.values()))
    return codings | {
        place: Coding(one, missing) for place, one in zip(unknown, found, strict=True)
    }


def _not_measured(table: Table, columns: list[ColumnProfile], has_weights: bool) -> dict[int, str]:
    reasons = {column.index: reason_to_leave_out(table, column) for column in columns}
    counters = [j for j in reasons if reasons[j] == COUNTER]
    if len(counters) == 1 and all(reasons.values()) and (has_weights or len(table.names) == 1):
        reasons[counters[0]] = None  # such as the values 0, 1, 2, ... of a frequency table
    return {j: reason for j, reason in reasons.items() if reason}


def _check_numbers(table: Table, column: ColumnProfile, notation: Notation) -> list[str]:
    """Refuse a column with a cell that is no number. Returns notes on its signs."""
    j, name = column.index, table.names[column.index]
    if column.n_unreadable and not column.n_numbers and holds_categories(table, j):
        raise ValueError(
            f"Column {name!r} of {table.name} holds text, such as "
            f"{table.cells([column.first_unreadable], j)[0][:60]!r}, where numbers are needed; use "
            "other columns, or fit categories with Mixture, or cluster without --components."
        )
    if column.n_unreadable:
        part, row = table.locate(column.first_unreadable)
        raise part.bad_cell(row, j, notation)
    notes = [f"Read {name} without its sign {notation.unit}."] * bool(notation.unit)
    return notes + [f"In {name}, read numbers such as (1) or 1- as negative."] * notation.accounting


def _check_count(table: Table, wanted: list[int], are_certain: bool) -> None:
    if len(wanted) > limits.FITTED_COLUMNS and not are_certain:
        is_typed = [arrow.is_numeric(kind) for kind in table.types]
        wanted = [j for j in wanted if is_typed[j] or holds_numbers(table.first_cells(j)[:20])]
    if len(wanted) > limits.FITTED_COLUMNS:
        raise ValueError(
            f"{table.name} has {len(wanted):,} columns to fit and the limit is "
            f"{limits.FITTED_COLUMNS:,}; choose fewer with --columns, or reduce them first."
        )


def _nothing_to_fit(table: Table, left_out: dict[int, str]) -> ValueError:
    found = ", ".join(f"{table.names[j]!r}: {left_out[j]}" for j in sorted(left_out)[:8])
    return ValueError(
        f"{table.name} has no numeric column to fit ({found}); name the columns to use, "
        "or pass --delimiter if the file is split wrongly."
    )
