"""Find the rows in what `NonparametricMixture` is given: arrays, files, mapped or Dask arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

from mixtura.data.named import NamedColumns
from mixtura.data.opening import as_source
from mixtura.data.source import locating
from mixtura.estimators.nonparametric import input as check
from mixtura.estimators.nonparametric.streams import SAMPLED_ROWS, Training, streamed
from mixtura.families import Family
from mixtura.mixing.observations import is_constant

if TYPE_CHECKING:
    from mixtura.files.scan import Scan


def is_scan(X: Any) -> TypeGuard["Scan"]:
    return hasattr(type(X), "with_roles")  # without importing Arrow to find out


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
    check.pick_known(family, {**scan.roles, **numbers})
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
        default = check.pick_known(family, unmet)
        number = default if number is None else number
        with locating(scan):
            if scan.is_held:
                return _held(family, *in_memory(scan, family, number)), scan.columns[0]
            return streamed(family, scan, number), scan.columns[0]

    known = {**defaults, **{role: value for role, value in given.items() if value is not None}}
    weight, value = known.get("weight"), check.pick_known(family, known)
    extra = {"value": value} if is_vector(value) else {}
    source, name = (
        as_source(X, extra if weight is None else {"weight": weight, **extra}, {}),
        check.column_name(X),
    )
    if source is None:
        return _held(family, X, value, weight), name
    if (n_columns := source.n_columns) != 1:
        raise ValueError(f"The data has {n_columns} columns; give exactly one column.")
    if 0 < source.n_rows <= SAMPLED_ROWS:
        rows = source.sample(source.n_rows, 0)
        weight = rows.weights if rows.weights.size else None
        return _held(family, rows.values[:, 0], rows.extras.get("value", value), weight), name
    return streamed(family, source, None if extra else value), name


def _held(family: Family, X: Any, known: Any, weight: Any) -> Training:
    rows = check.training_rows(family, X, known, weight)
    n_rows = len(rows)
    if not rows.weight.all():
        rows = rows[rows.weight > 0]
    common = float(rows.known[0]) if is_constant(rows.known) else None
    return Training(rows, rows, n_rows, rows.total_weight, common)
