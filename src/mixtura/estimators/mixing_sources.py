"""The input of `NonparametricMixture` that is not in memory: files, mapped and Dask arrays."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard, TypeVar

import numpy as np

from mixtura.data import rows as data
from mixtura.data.named import NamedColumns
from mixtura.data.places import renumbered
from mixtura.data.reductions import Reduction
from mixtura.data.sources import as_source
from mixtura.estimators import mixing_input as check
from mixtura.estimators.checks import check_some_weight
from mixtura.families import Family
from mixtura.mixing.rows import Rows, is_constant
from mixtura.mixing.streams import WORK_PER_ROW, Stream, counted_rows

if TYPE_CHECKING:
    from mixtura.files.scan import Scan

Result = TypeVar("Result")

_SAMPLED_ROWS = 50_000


class Training(NamedTuple):
    rows: Rows | Stream  # valid, and of positive weight
    sample: Rows  # all of them if they are in memory
    n_rows: int  # those of no weight too
    total_weight: float
    known: float | None  # if it is common


def is_scan(X: Any) -> TypeGuard["Scan"]:
    return hasattr(type(X), "with_roles")  # without importing DuckDB to find out


def is_vector(value: Any) -> bool:
    return bool(getattr(value, "ndim", None)) or isinstance(value, list | tuple)


def is_source(X: Any) -> bool:
    return is_scan(X) or as_source(X) is not None


def bind(scan: "Scan", family: Family, given: Mapping[str, Any]) -> tuple["Scan", float | None]:
    """The scan with the columns that the arguments name, and the number given as `known`."""
    for name, value in given.items():
        if is_vector(value) or (name == "weight" and not isinstance(value, str | None)):
            raise ValueError(
                f"The rows of files cannot be matched with a separate {name}; give the name of "
                "the column that holds it."
            )
    scan = scan.with_roles(**{role: name for role, name in given.items() if isinstance(name, str)})
    numbers = {role: v for role, v in given.items() if not isinstance(v, str | None)}
    if twice := numbers.keys() & scan.roles.keys():
        raise ValueError(f"The {twice.pop()} is both a column and a number; give only one.")
    both = {**scan.roles, **numbers}
    check.pick_known(family, **{role: both[role] for role in both if role != "weight"})
    if len(scan.columns) > 1:
        raise ValueError(
            f"The scan has the columns {', '.join(map(repr, scan.columns))}; choose one with "
            "columns=, and name any scale, exposure, trials or weight as such."
        )
    return scan, numbers.get(family.known or "")


def in_memory(scan: "Scan", family: Family, number: float | None) -> tuple[NamedColumns, Any, Any]:
    """All of a bound scan's x, `known` and weights."""
    values, extras, _ = scan.whole()
    known = extras.get(family.known or "", number)
    return NamedColumns(values, scan.columns), known, extras.get("weight")


def training_data(
    family: Family, X: Any, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> tuple[Training, str | None]:
    """The checked rows and their column's name.

    `given` has the weight, scale, exposure and trials, and `defaults` holds where it has None.
    """
    if is_scan(X):
        scan, number = bind(X, family, given)
        own = family.known if family.known in scan.roles else None
        unmet = {role: value for role, value in defaults.items() if role != own}
        default: Any = check.pick_known(family, **unmet)
        number = default if number is None else number
        with scan.locating():
            if scan.is_held:
                return _held(family, *in_memory(scan, family, number)), scan.columns[0]
            return _streamed(family, _WithKnown(scan, own), number), scan.columns[0]

    known = {**defaults, **{role: value for role, value in given.items() if value is not None}}
    weight = known.pop("weight", None)
    value = check.pick_known(family, **known)
    extra = [value] if is_vector(value) else []
    source, name = as_source(X, weight, extra), check.column_name(X)
    if source is None:
        return _held(family, X, value, weight), name
    if (n_columns := source.n_columns - len(extra)) != 1:
        raise ValueError(f"The data has {n_columns} columns; give exactly one column.")
    if 0 < source.n_rows <= _SAMPLED_ROWS:
        rows = source.sample(source.n_rows, 0)
        weight = rows.weights if rows.weights.size else None
        return _held(family, rows.values[:, 0], rows.values[:, 1] if extra else value, weight), name
    return _streamed(family, source, None if extra else value), name


def _held(family: Family, X: Any, known: Any, weight: Any) -> Training:
    rows = check.training_rows(family, X, known, weight)
    n_rows = len(rows)
    if not rows.weight.all():
        rows = rows[rows.weight > 0]
    common = float(rows.known[0]) if is_constant(rows.known) else None
    return Training(rows, rows, n_rows, float(rows.weight.sum()), common)


@dataclass(frozen=True)
class _WithKnown:
    """A scan whose scale, exposure or trials is a second column."""

    scan: "Scan"
    role: str | None

    @property
    def n_rows(self) -> int:
        return self.scan.n_rows

    @property
    def n_columns(self) -> int:
        return 1 + bool(self.role)

    @property
    def total_weight(self) -> float:
        return self.scan.total_weight

    def map(self, function: Callable[[data.Rows], Result], work_per_row: int) -> Iterable[Result]:
        return self.scan.map(function, work_per_row, self.role)

    def sample(self, size: int, seed: int) -> data.Rows:
        return self.scan.sample(size, seed, self.role)


class _Survey(NamedTuple):
    n_rows: int
    fault: str | None = None  # the first
    total_weight: float = 0.0
    low: float = np.inf  # of `known`
    high: float = -np.inf
    example: Rows | None = None


def _streamed(family: Family, source: data.Source, number: Any) -> Training:
    if not source.n_rows:
        raise ValueError("The data has no rows; give at least one.")
    found = Reduction(partial(_survey, family, number), _merge).over(source, WORK_PER_ROW)
    if found.fault:
        raise ValueError(found.fault)
    check_some_weight(found.example is not None)
    common = found.low if found.low == found.high else None
    stream = Stream(source, common, found.n_rows, found.total_weight)
    sample = stream.sample(_SAMPLED_ROWS) if common is None else None
    assert found.example is not None
    return Training(stream, sample or found.example, found.n_rows, found.total_weight, common)


def _survey(family: Family, number: Any, block: data.Rows) -> _Survey:
    """The checks of rows in memory, on one block."""
    if not block.n_rows:
        return _Survey(0)
    x, known = block.values[:, 0], block.values[:, 1] if block.n_columns > 1 else number
    try:
        if block.weights.size and not block.weights.any():
            check.checked_rows(family, x, 1.0 if known is None else known)
            return _Survey(block.n_rows)
        checked = check.training_rows(
            family, x, known, block.weights if block.weights.size else None
        )
    except ValueError as error:
        return _Survey(block.n_rows, str(error))
    rows = counted_rows(block, float(checked.known[0]) if is_constant(checked.known) else None)
    low, high = float(rows.known.min()), float(rows.known.max())
    return _Survey(block.n_rows, None, block.total_weight, low, high, rows[:1].copy())


def _merge(before: _Survey, after: _Survey) -> _Survey:
    return _Survey(
        before.n_rows + after.n_rows,
        before.fault or (after.fault and renumbered(after.fault, before.n_rows)),
        before.total_weight + after.total_weight,
        min(before.low, after.low),
        max(before.high, after.high),
        before.example or after.example,
    )
