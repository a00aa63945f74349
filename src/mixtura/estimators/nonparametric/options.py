"""The arguments of `NonparametricMixture`, and the family and settings that they describe."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.estimators.nonparametric.inputs import refuse_unused
from mixtura.estimators.rules import check_rules, whole
from mixtura.families import FAMILIES, Family
from mixtura.mixing.distance.criteria import CRITERIA
from mixtura.mixing.methods import METHODS
from mixtura.mixing.settings import Settings


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_switch(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


_RULES = {
    "split": (is_switch, "True or False"),
    "weighted": (is_switch, "True or False"),
    "norm": (lambda value: value in ("squares", "sup"), "squares or sup"),
    "tol": (
        lambda value: value is None or (_is_number(value) and value > 0),
        "a positive number of log-likelihood units",
    ),
    "max_iter": (whole(1), "a whole number from 1 up"),
    "null": (
        lambda value: value is None or _is_number(value) or str(value) == "empirical",
        'the number that means no effect, such as 0, or "empirical"',
    ),
}


@dataclass(eq=False, repr=False)
class MixingOptions:
    """The estimator inherits its constructor from here, and the command uses it alone."""

    family: str | Family = "normal"
    _: KW_ONLY
    method: str = "npmle"
    scale: float | None = None
    df: float | None = None
    shape: float | None = None
    null: float | Literal["empirical"] | None = None
    support: ArrayLike | None = None
    split: bool = True
    weighted: bool = True
    norm: str = "squares"
    tol: float | None = None
    max_iter: int = 500
    weight_type: str = "auto"
    random_state: int | np.random.Generator | np.random.RandomState | None = None


def make_family(family: object, df: object = None, shape: object = None) -> Family:
    constants = {"df": df, "shape": shape}
    if isinstance(family, Family):
        refuse_unused(family.name, constants)
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}; choose from {', '.join(FAMILIES)}.")
    kind = FAMILIES[family]
    value = constants.pop(kind.constant or "", None)
    refuse_unused(family, constants)
    if kind.constant is None:
        return kind()
    if not _is_number(value) or value <= 0:
        given = "" if value is None else f", not {value!r}"
        raise ValueError(
            f"The {family} family needs {kind.constant}; give a positive number{given}."
        )
    return kind(**{kind.constant: float(value)})


def make_settings(options: MixingOptions, family: Family) -> Settings:
    method, null, support = options.method, options.null, None
    if options.support is not None:
        support = np.unique(as_theta(options.support, family, "The support point"))
    if method not in METHODS:
        raise ValueError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    check_rules(options, _RULES)
    if method != "npmle" and not family.has_cdf:
        raise ValueError(
            f"The {method} method needs a cdf, which the {family.name} family lacks; "
            "use the npmle method, or add a cdf to the family."
        )
    if options.norm == "sup" and (method == "npmle" or CRITERIA[method].sup_norm is False):
        raise ValueError(
            f"The {method} method has no sup-norm form; leave norm out, or use a measure method."
        )
    if null is not None and method != "npmle":
        raise ValueError(
            f"The {method} method cannot favour a null value, and its error rates would be too "
            "low; use the npmle method, or leave null out."
        )
    if null == "empirical" and not (family.known == "scale" and family.has_cdf):
        raise ValueError(
            f"An empirical null needs normal or t noise, not {family.name}; give the null as a "
            "number, or fit z-values."
        )
    if support is not None and not len(support):
        raise ValueError("The support is empty; give at least one point, or leave it out.")
    return Settings(
        method, support, float(as_theta(null, family, "The null")[0]) if _is_number(null) else None,
        null == "empirical", bool(options.split), bool(options.weighted), options.norm == "sup",
        options.tol, int(options.max_iter),
    )  # fmt: skip


def as_theta(values: ArrayLike, family: Family, what: str) -> Floats:
    """Checked values of the family's parameter, shape (m,)."""
    try:
        theta = np.asarray(values, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise ValueError(f"{what} {values!r} is not a number; give numbers.") from None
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
