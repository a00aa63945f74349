"""Turn the parameters and arguments of `NonparametricMixture` into checked values."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from mixtura.arrays import Bools, Floats
from mixtura.estimators.checks import check_sample_weight
from mixtura.families import FAMILIES, Family
from mixtura.mixing.criteria import CRITERIA
from mixtura.mixing.methods import METHODS
from mixtura.mixing.rows import Rows
from mixtura.mixing.settings import Settings

_LARGEST = 1e100  # second derivatives divide by the square of a scale
_LARGEST_COUNT = 1e10  # beyond it, rounding in a log-density exceeds the tolerance of a fit


def make_family(options: Mapping[str, Any]) -> Family:
    """The family that the parameters `family`, `df` and `shape` describe."""
    family = options["family"]
    if isinstance(family, Family):
        _refuse_unused(family.name, {name: options[name] for name in ("df", "shape")})
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}; choose from {', '.join(FAMILIES)}.")
    kind = FAMILIES[family]
    _refuse_unused(family, {n: options[n] for n in ("df", "shape") if n != kind.constant})
    if kind.constant is None:
        return kind()
    value: Any = options.get(kind.constant)
    if not _is_number(value) or value <= 0:
        given = "" if value is None else f", not {value!r}"
        raise ValueError(
            f"The {family} family needs {kind.constant}; give a positive number{given}."
        )
    return kind(**{kind.constant: float(value)})


def make_settings(options: Mapping[str, Any], family: Family) -> Settings:
    method, norm, tol, max_iter = (options[n] for n in ("method", "norm", "tol", "max_iter"))
    if method not in METHODS:
        raise ValueError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    if method != "npmle" and type(family).cdf is Family.cdf:
        raise ValueError(
            f"The {method} method needs a cdf, which the {family.name} family lacks; "
            "use the npmle method, or add a cdf to the family."
        )
    if norm not in ("squares", "sup"):
        raise ValueError(f"There is no norm {norm!r}; choose squares or sup.")
    if norm == "sup" and (method == "npmle" or CRITERIA[method].sup_norm is False):
        raise ValueError(
            f"The {method} method has no sup-norm form; leave norm out, or use a measure method."
        )
    for name in ("split", "weighted"):
        check_switch(name, options[name])
    if tol is not None and not (_is_number(tol) and tol > 0):
        raise ValueError(f"tol is {tol!r}; give a positive number of log-likelihood units.")
    if not isinstance(max_iter, Integral) or int(max_iter) < 1:
        raise ValueError(f"max_iter is {max_iter!r}; give a whole number from 1 up.")
    return Settings(
        method,
        _support(options["support"], family),
        _null(options["null"], family, method),
        bool(options["split"]),
        bool(options["weighted"]),
        norm == "sup",
        tol,
        int(max_iter),
    )


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is of type {type(value).__name__}; make it True or False.")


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


def pick_known(family: Family, **given: ArrayLike | None) -> ArrayLike | None:
    """The one of scale, exposure and trials that the family takes."""
    _refuse_unused(family.name, {k: v for k, v in given.items() if k != family.known}, family.known)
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
        raise ValueError(
            f"The {name} of row {row} (counting from 0) is {values[row]:g}; "
            f"make it {remedy}, or leave the row out."
        )
    return values[:1] if len(values) and values.min() == values.max() else values


def check_not_nan(x: Floats) -> None:
    _refuse_row(x, ~np.isnan(x), "a missing value (NaN); fill it in or leave the row out")


def checked_rows(family: Family, x: Floats, known: ArrayLike) -> Rows:
    """Refuses the first row that the family cannot have produced."""
    if not len(x):
        raise ValueError("The data has no rows; give at least one.")
    rows = Rows.of(x, check_known(family, known, len(x)))
    usable = np.isfinite(x) & family.contains(x, rows.known)
    if not usable.all():
        first = int(usable.argmin()) + 1
        check_not_nan(x[:first])
        _refuse_row(x, ~np.isinf(x[:first]), "an infinity; correct it or leave the row out")
        cause = f"but the {family.name} family takes {family.values}"
        _refuse_row(x, usable, f"{cause}; correct the row or choose another family")
    return rows


def weighted(rows: Rows, sample_weight: ArrayLike | None) -> Rows:
    weight = check_sample_weight(sample_weight, len(rows))
    return rows if weight is None else Rows(rows.x, rows.known, weight)


def training_rows(
    family: Family, X: ArrayLike, known: ArrayLike | None, sample_weight: ArrayLike | None
) -> Rows:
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
        raise ValueError(f"The value of row {row} (counting from 0) is {x[row]:g}, {reason}.")


def _refuse_unused(family: str, given: Mapping[str, Any], taken: str | None = None) -> None:
    for name, value in given.items():
        if value is not None:
            instead = f", or give {taken} instead" if taken else ""
            raise ValueError(f"The {family} family does not use {name}; leave it out{instead}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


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


def _support(support: ArrayLike | None, family: Family) -> Floats | None:
    if support is None:
        return None
    theta = np.unique(as_column(support, "The support"))
    if not len(theta):
        raise ValueError("The support is empty; give at least one point, or leave it out.")
    return check_theta(theta, family, "The support point")


def _null(null: Any, family: Family, method: str) -> float | None:
    if null is None:
        return None
    if not _is_number(null):
        raise ValueError(f"null is {null!r}; give the number that means no effect, such as 0.")
    if method != "npmle":
        raise ValueError(
            f"The {method} method cannot favour a null value, and its error rates would be too "
            "low; use the npmle method, or leave null out."
        )
    check_theta(np.array([float(null)]), family, "The null")
    return float(null)
