"""Turn the parameters of `NonparametricMixture` into a family and checked settings."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.estimators.nonparametric.input import as_column, check_theta, refuse_unused
from mixtura.families import FAMILIES, Family
from mixtura.families.base import CONSTANTS
from mixtura.mixing.distance.criteria import CRITERIA
from mixtura.mixing.methods import METHODS
from mixtura.mixing.settings import Settings


def make_family(options: Mapping[str, Any]) -> Family:
    """The family that the parameters `family`, `df` and `shape` describe."""
    family = options["family"]
    if isinstance(family, Family):
        refuse_unused(family.name, {name: options.get(name) for name in CONSTANTS})
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}; choose from {', '.join(FAMILIES)}.")
    kind = FAMILIES[family]
    refuse_unused(family, {n: options.get(n) for n in CONSTANTS if n != kind.constant})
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
    if method != "npmle" and not family.has_cdf:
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


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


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
