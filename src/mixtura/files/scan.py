"""Columns of one or many files as a source of rows, in memory that does not grow with them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block, Result, Work, concatenate, sample_positions
from mixtura.data.columns import Levels
from mixtura.data.source import ExternalSource
from mixtura.data.threads import pipelined
from mixtura.data.uncertainty import ERRORS
from mixtura.files.read.opening import open_table
from mixtura.files.read.options import ReadKeywords, ReadOptions
from mixtura.files.read.selection import FITTED, LABEL_ROLES, Request, Selection
from mixtura.files.read.store import Loader
from mixtura.files.read.table import Table
from mixtura.files.wording import quoted


class Piece(NamedTuple):
    """Consecutive rows."""

    values: Floats  # (n, d)
    extras: dict[str, Floats]  # by role, (n,) or, for a tuple of columns, (n, k)
    used: Bools | None  # where these n stand among the file's rows, if any were skipped

    @property
    def counts(self) -> Floats:
        return self.extras.get("weight", np.ones(len(self.values)))

    def rows(self) -> Block:
        extras = dict(self.extras)
        return Block(self.values, extras.pop("weight", None), False, extras)


class Tally(NamedTuple):
    n_rows: int
    total_weight: float
    first_skipped: int | None  # among all the table's rows


class Scan(ExternalSource, AbstractContextManager["Scan"]):
    """A `Source`. The files are read when their rows are first needed."""

    def __init__(self, table: Table, request: Request, skip_missing: bool) -> None:
        self.table, self.roles = table, request.roles
        self._request, self._skip_missing = request, skip_missing
        self._groups = request.find(table)
        self._variants: dict[str, Scan] = {}
        self._selection: Selection | None = None
        self._lock = threading.Lock()  # so that threads which share a scan read its files once

    def __repr__(self) -> str:
        return f"<Scan of {self.table.name}>"

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Delete the scratch files now, not when the scan is no longer referred to."""
        self.table.scratch.close()

    def with_roles(self, **roles: str | tuple[str, ...]) -> "Scan":
        """The same files with columns named for more roles, which then are not fitted."""
        if roles.items() <= self.roles.items():
            return self
        request = replace(self._request, roles={**self.roles, **roles})
        groups = request.find(self.table)
        taken = {j for role in roles for j in groups[role]}
        rest = tuple(n for n in request.names or () if self.table.find(n) not in taken)
        return self._variant(replace(request, names=rest or request.names))

    def with_levels(self, levels: Levels | None, **role_levels: Levels | None) -> "Scan":
        """The same files with some of the named columns read as codes of categories.

        `levels` gives each one's levels by its position; a cell not among them is `UNSEEN`.
        With None, they are those of text, booleans or categories, and their levels are found.
        """
        wanted = {FITTED: levels, **role_levels}
        known = self._selection.levels if self._selection else {}
        if all(one is not None and known.get(role) == one for role, one in wanted.items()):
            return self
        if not levels and (levels is not None or self._request.names is None):
            del wanted[FITTED]
        kept = {role: one for role, one in self._request.levels.items() if role != FITTED}
        return self._variant(replace(self._request, levels=kept | wanted))

    def _variant(self, request: Request) -> "Scan":
        other = Scan(self.table, request, self._skip_missing)
        return self if request == self._request else self._variants.setdefault(repr(request), other)

    @property
    def selection(self) -> Selection:
        with self._lock:
            if self._selection is None:
                self._check_open()
                self._selection = Selection(self.table, self._request)
            return self._selection

    @property
    def levels(self) -> Levels:
        return self.role_levels(FITTED)

    def role_levels(self, role: str) -> Levels:
        """The levels of the role's columns of categories, by their position among its columns."""
        return self.selection.levels[role]

    @property
    def columns(self) -> list[str]:
        return self.selection.names

    @property
    def is_held(self) -> bool:
        """Whether the rows are few enough to be in memory, as one piece."""
        return self.selection.store.is_held

    @property
    def n_columns(self) -> int:
        return len(self._groups[FITTED] if self._request.names else self.columns)

    @property
    def n_rows(self) -> int:
        may_skip = self._skip_missing and self.selection.has_gaps
        return self.tally.n_rows if may_skip else self.selection.store.n_rows

    @property
    def total_weight(self) -> float:
        return self.tally.total_weight if "weight" in self.roles else float(self.n_rows)

    @cached_property
    def tally(self) -> Tally:
        n_rows, total, first_skipped = 0, 0.0, None
        for piece in self.pieces():
            if first_skipped is None and piece.used is not None:
                first_skipped = n_rows + int(piece.used.argmin())
            n_rows, total = n_rows + len(piece.values), total + float(piece.counts.sum())
        if not n_rows:
            needed = [*self.columns, *self._needed.values()]
            raise ValueError(
                f"No row of {self.table.name} has values in {quoted(needed)}; "
                "fill them in or use other columns."
            )
        return Tally(n_rows, total, first_skipped)

    def pieces(self) -> Iterator[Piece]:
        """All rows in order. A piece is empty where all its rows were skipped."""
        if self.is_held:
            return iter([self._sampled])
        return (self._piece(load()) for load in self._loaders())

    def whole(self) -> Piece:
        """All rows in memory, however many."""
        if self.is_held:
            return self._sampled
        return self._piece(np.concatenate([load() for load in self._loaders()]))

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterable[Result]:
        def work(load: Loader) -> list[Result]:
            rows = self._marked(self._piece(load()))
            return [function(rows)] if rows.n_rows else []

        if self.is_held:
            return self._marked(self._sampled).map(function, work_per_row)
        return chain.from_iterable(pipelined(work, self._loaders()))

    def sample(self, size: int, seed: int) -> Block:
        if self.is_held or size <= len(self._sampled.values):
            return self._marked(self._sampled).sample(size, seed)
        positions, start, parts = sample_positions(self.n_rows, size, seed), 0, []
        for piece in self.pieces():
            parts.append(self._marked(piece)[within(positions, start, len(piece.values))])
            start += len(piece.values)
        return concatenate(parts)

    def table_rows(self, rows: Sequence[int]) -> list[int]:
        """Where some of the scan's rows stand among all the table's, skipped ones included."""
        if self.n_rows == self.selection.store.n_rows:
            return list(rows)
        waiting, found, start, first = np.unique(rows), [], 0, 0
        for values, _, used in self.pieces():
            places = np.arange(len(values)) if used is None else np.flatnonzero(used)
            found += (first + places[within(waiting, start, len(values))]).tolist()
            start, first = start + len(values), first + len(values if used is None else used)
            if start > waiting[-1]:
                break
        return [found[position] for position in waiting.searchsorted(rows)]

    def locate(self, row: int) -> str:
        return self.table.where(self.table_rows([row])[0])

    @property
    def _needed(self) -> dict[str, str]:
        """The roles, such as the scale, without whose value a row is of no use."""
        single = {role: name for role, name in self.roles.items() if isinstance(name, str)}
        return {role: single[role] for role in single if role not in ("weight", *LABEL_ROLES)}

    @cached_property
    def _sampled(self) -> Piece:
        return self._piece(self.selection.store.sample)

    def _check_open(self) -> None:
        if not self.table.scratch.close.alive:
            raise ValueError(f"The scan of {self.table.name} is closed; scan the files again.")

    def _loaders(self) -> Iterator[Loader]:
        self._check_open()
        return self.selection.store.loaders()

    def _marked(self, piece: Piece) -> Block:
        rows = piece.rows()
        rows.incomplete = self.selection.has_gaps and bool(np.isnan(rows.values).any())
        return rows

    def _piece(self, block: Floats) -> Piece:
        values, extras = self.selection.split(block)
        for at, number in self._request.constant_errors(self.table).items():
            extras[ERRORS] = np.insert(extras[ERRORS], at, number, axis=1)
        if not (self._skip_missing and self.selection.has_gaps):
            return Piece(values, extras, None)
        used = ~np.asarray(np.isnan(values).all(axis=1))
        for role in self._needed:
            used &= ~np.isnan(extras[role])
        if used.all():
            return Piece(values, extras, None)
        return Piece(values[used], {role: extras[role][used] for role in extras}, used)


def within(positions: Ints, start: int, length: int) -> Ints:
    """Those of sorted row numbers that lie in a piece, counted from its start."""
    return positions[slice(*positions.searchsorted([start, start + length]))] - start


def scan(
    path_or_glob: str | PathLike[str] | Sequence[str | PathLike[str]],
    columns: Sequence[str] | str | None = None,
    *,
    weight: str | None = None,
    scale: str | None = None,
    exposure: str | None = None,
    trials: str | None = None,
    skip_missing: bool = False,
    **options: Unpack[ReadKeywords],
) -> Scan:
    """The rows of files, folders or patterns such as "cells/*.parquet", as an estimator's `X`.

    Parameters
    ----------
    path_or_glob : path or list of paths
        Delimited text, Parquet, a workbook or a ``.npy`` file; a folder; or a pattern.
    columns : str or list of str, optional
        The columns to fit; by default, all that hold measurements. An estimator that takes
        categories fits a column of text only if it is named here.
    weight, scale, exposure, trials : str, optional
        The columns that give each row's value of these.
    skip_missing : bool, default False
        Whether to leave out rows with no values, or without their scale, exposure or trials.
        `NonparametricMixture` otherwise refuses them.
    **options
        `missing`, a list of codes for a missing value such as ``[-999, "ND"]``; `exclude`, columns
        not to fit; and `encoding`, `delimiter`, `decimal`, `header_row`, `first_row`, `footer_rows`
        and `sheet`, as the command takes them.

    Returns
    -------
    Scan
        The rows, which are read when they are first needed.

    Examples
    --------
    >>> scan("examples/data/faithful.csv", exclude="waiting").columns
    ['eruptions']
    """
    paths = list(path_or_glob) if isinstance(path_or_glob, list | tuple) else [path_or_glob]
    files = [Path(one).expanduser() for one in paths if isinstance(one, str | PathLike) and one]
    if not files or len(files) < len(paths):
        raise ValueError(
            'scan takes a path or a list of them; name files, or a pattern such as "cells/*.csv".'
        )
    names = (columns,) if isinstance(columns, str) else None if columns is None else tuple(columns)
    roles = {"weight": weight, "scale": scale, "exposure": exposure, "trials": trials}
    for name in [*(names or []), *(name for name in roles.values() if name is not None)]:
        if not isinstance(name, str):
            raise ValueError(f"{name!r} is not the name of a column; give names as text.")
    if names == ():
        raise ValueError("The list of columns is empty; name at least one, or leave it out.")
    plain = Scan(open_table(files, ReadOptions(**options)), Request(names), skip_missing)
    return plain.with_roles(**{role: name for role, name in roles.items() if name})
