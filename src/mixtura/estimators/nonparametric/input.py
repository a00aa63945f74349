"""Turn the arrays given to `NonparametricMixture` into checked rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from mixtura.arrays import Bools, Floats
from mixtura.data.errors import RowError
from mixtura.estimators.checks import check_sample_weight
from mixtura.families import Family
from mixtura.mixing.observations import Observations

_LARGEST = 1e100  # second derivatives divide by the square of a scale
_LARGEST_COUNT = 1e10  # beyond it, rounding in a log-density exceeds the tolerance of a fit


def as_column(values: ArrayLike, what: str = "The data") -> Floats:
    """Shape (n,) from (n,), (n, 1) or a number; the caller's own memory where possible."""
    if issparse(values):
        raise TypeError(f"{what} is sparse; convert it with .toarray().")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported; {what.lower()} must be real numbers.")
    if array.ndim > 2 or (array.ndim == 2 and array.shape[1] != 1):
        raise ValueError(f"{what} has shape {array.shape}; give exactly one column.")
    try:
        column = array.astype(np.float64, copy=False).ravel()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} is not all numbers ({error}); convert or remove those.") from None
    return (
        np.where(np.ravel(values.mask), np.nan, column)
        if isinstance(values, np.ma.MaskedArray)
        else column
    )


def column_name(X: ArrayLike) -> str | None:
    """The name of a data frame's only column."""
    names = list(getattr(X, "columns", []))
    return names[0] if len(names) == 1 and isinstance(names[0], str) else None


def pick_known(family: Family, given: Mapping[str, Any]) -> Any:
    """The one of scale, exposure and trials that the family takes; `given` may have weights too."""
    others = {role: value for role, value in given.items() if role not in (family.known, "weight")}
    refuse_unused(family.name, others, family.known)
    return given.get(family.known or "")


def check_known(family: Family, known: ArrayLike, n_rows: int) -> Floats:
    """Shape (1,) for a common value, else (n_rows,)."""
    name = "number of trials" if family.known == "trials" else family.known
    values = as_column(known, f"The {name}")
    if np.ndim(known) and len(values) != n_rows:
        raise ValueError(
            f"The {name} has {len(values)} values but the data has {n_rows} rows; "
            "give one number, or one for each row."
        )
    usable, remedy = (values >= 1 / _LARGEST) & (values <= _LARGEST), "a positive, finite number"
    if family.known == "trials":
        usable, remedy = usable & (values == np.floor(values)), "a whole number from 1 up"
    if not usable.all():
        row = int(usable.argmin())
        if 0 < values[row] < math.inf and family.known != "trials":
            remedy = f"a number from {1 / _LARGEST:g} to {_LARGEST:g} by a change of units"
        if not np.ndim(known):
            raise ValueError(f"The {name} is {values[row]:g}; make it {remedy}.")
        raise RowError(
            f"The {name} of ", row, f" is {values[row]:g}; make it {remedy}, or leave the row out."
        )
    return values[:1] if len(values) and values.min() == values.max() else values


def check_not_nan(x: Floats) -> None:
    _refuse_row(x, ~np.isnan(x), "a missing value (NaN); fill it in or leave the row out")


def checked_rows(family: Family, x: Floats, known: ArrayLike) -> Observations:
    """Refuses the first row that the family cannot have produced."""
    if not len(x):
        raise ValueError("The data has no rows; give at least one.")
    rows = Observations.of(x, check_known(family, known, len(x)))
    usable = np.isfinite(x) & family.contains(x, rows.known)
    if not usable.all():
        first = int(usable.argmin()) + 1
        check_not_nan(x[:first])
        _refuse_row(x, ~np.isinf(x[:first]), "an infinity; correct it or leave the row out")
        cause = f"but the {family.name} family takes {family.values}"
        _refuse_row(x, usable, f"{cause}; correct the row or choose another family")
    return rows


def weighted(rows: Observations, sample_weight: ArrayLike | None) -> Observations:
    weight = check_sample_weight(sample_weight, len(rows))
    return rows if weight is None else Observations(rows.x, rows.known, weight)


def training_rows(
    family: Family, X: ArrayLike, known: ArrayLike | None, sample_weight: ArrayLike | None
) -> Observations:
    if known is None and family.known == "trials":
        raise ValueError(
            f"The {family.name} family needs trials; give one number, or one for each row."
        )
    rows = weighted(
        checked_rows(family, as_column(X), 1.0 if known is None else known), sample_weight
    )
    x, largest = rows.x, _LARGEST_COUNT if family.discrete else _LARGEST
    if max(x.max(), -x.min()) > largest:
        remedy = "use the normal family" if family.discrete else "change the units"
        _refuse_row(x, np.abs(x) <= largest, f"past the limit of {largest:g}; {remedy}")
    if family.bounds[0] == 0 and family.span[0] == -math.inf:
        _refuse_row(
            x,
            (np.abs(x) >= 1 / _LARGEST) | (rows.weight == 0),
            f"where the {family.name} family's likelihood grows without bound; if it is a "
            "rounded value, replace it by half the rounding step",
        )
    return rows


def _refuse_row(x: Floats, usable: Bools, reason: str) -> None:
    if not usable.all():
        row = int(usable.argmin())
        raise RowError("The value of ", row, f" is {x[row]:g}, {reason}.")


def refuse_unused(family: str, given: Mapping[str, Any], taken: str | None = None) -> None:
    for name, value in given.items():
        if value is not None:
            instead = f", or give {taken} instead" if taken else ""
            raise ValueError(f"The {family} family does not use {name}; leave it out{instead}.")


def check_theta(theta: Floats, family: Family, what: str) -> Floats:
    low, high = family.bounds
    inside = (low <= theta) & (theta <= high)
    with np.errstate(divide="ignore"):
        inside[inside] = np.isfinite(family.stabilize(theta[inside]))
    if not inside.all():
        raise ValueError(
            f"{what} {theta[inside.argmin()]:g} is not a possible {family.parameter} of the "
            f"{family.name} family; choose a finite value between {low:g} and {high:g}."
        )
    return theta
