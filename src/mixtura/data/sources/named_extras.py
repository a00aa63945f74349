"""Weights and extras for a source that has its own columns to name, as a scan of files does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from mixtura.data.block import Block
from mixtura.data.columns import Levels
from mixtura.data.shapes import WEIGHT
from mixtura.data.source import ExternalSource
from mixtura.data.uncertainty import ERRORS, check_order
from mixtura.data.views import View


def with_named_extras(source: ExternalSource, per_row: Mapping[str, object]) -> ExternalSource:
    """Each of `per_row` is a column's name or, for an extra, several names or one number."""
    roles: dict[str, str | tuple[str, ...]] = {}
    numbers: dict[str, float] = {}
    for name, given in per_row.items():
        names = as_names(given, source.n_columns if name == ERRORS else 0)
        if names and (name != WEIGHT or isinstance(names, str)):
            roles[name] = names
        elif isinstance(given, Real) and name != WEIGHT:
            numbers[name] = float(given)
        else:
            raise ValueError(
                f"Rows that are read in blocks cannot be matched with a separate {name} array; "
                'name one of their columns instead, as in scan(path, weight="count").'
            )
    named = source.with_roles(**roles) if roles else source
    if isinstance(errors := roles.get(ERRORS), tuple):
        check_order(errors, named.columns or ())
    if not numbers:
        return named
    sizes = named.n_rows, named.n_columns, named.total_weight
    return _Completed(named, partial(_complete, numbers), *sizes, portable=False)


def as_names(given: object, n_columns: int = 0) -> str | tuple[str, ...]:
    """A name, or as text a list that has names in it or a number for each of `n_columns`; empty if
    `given` is anything else."""
    if isinstance(given, list | tuple) and (
        any(isinstance(one, str) for one in given)
        or (len(given) == n_columns and all(isinstance(one, Real) for one in given))
    ):
        return tuple(map(str, given))
    return given if isinstance(given, str) else ()


def _complete(numbers: Mapping[str, float], rows: Block) -> Block:
    extras = dict(rows.extras)
    for name, number in numbers.items():
        if name in extras:
            raise ValueError(f"The {name} is both a column and a number; give only one.")
        extras[name] = np.full(rows.n_rows, number)
    return Block(rows.values, rows.weights, rows.incomplete, extras)


@dataclass(frozen=True)
class _Completed(View, ExternalSource):
    """A source whose blocks get further extras."""

    source: ExternalSource

    @property
    def columns(self) -> Sequence[str] | None:
        return self.source.columns

    @property
    def levels(self) -> Levels:
        return self.source.levels
