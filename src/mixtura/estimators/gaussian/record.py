"""A `GaussianMixture` as plain JSON values, and back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mixtura.estimators.gaussian.errors import StandardErrors
from mixtura.estimators.gaussian.options import PARTS
from mixtura.finite.covariances import COVARIANCES

_FACTS = {
    "log_likelihood": float,
    "lower_bound": float,
    "n_rows": float,
    "n_iter": int,
    "n_passes": int,
    "converged": bool,
}


def to_record(mixture: Any) -> dict[str, Any]:
    clusters = mixture.clusters_
    fitted = {name: getattr(mixture, f"{name}_", None) for name in [*_FACTS, "lower_bounds"]}
    errors = getattr(mixture, "standard_errors_", None)
    record = {
        "parameters": mixture.get_params(),
        "covariance_type": next(n for n, s in COVARIANCES.items() if s == mixture._structure),
        **{part: getattr(mixture, f"{part}_") for part in PARTS},
        "clusters": clusters,
        "flags": mixture.flags_,
        "fixed": mixture._fixed,
        "notes": mixture.notes_,
        "fit": fitted if fitted["n_rows"] is not None else None,
        "standard_errors": errors and vars(errors),
    }
    return {name: _plain(value) for name, value in record.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.random.RandomState):  # its state is not a parameter of the model
        return None
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def restore(kind: Any, record: Mapping[str, Any]) -> Any:
    """The reverse of `to_record`; ValueError if a part is missing or does not fit the others."""
    try:
        return _restore(kind, record)
    except KeyError as error:
        raise ValueError(f"its entry {error} is missing") from error
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"an entry has the wrong form ({error})") from error


def _restore(kind: Any, record: Mapping[str, Any]) -> Any:
    parts = [np.array(record[part], dtype=np.float64) for part in PARTS]
    mixture = kind.from_parameters(*parts, record["covariance_type"])
    mixture.set_params(**record["parameters"])
    k = mixture.n_components_
    mixture._clusters = np.array(_listed(record, "clusters", int, k), dtype=np.intp)
    if set(mixture._clusters) != set(range(len(set(mixture._clusters)))):
        raise ValueError("its clusters are not numbered from 0 without gaps")
    mixture.flags_ = _listed(record, "flags", str | None, k)
    mixture.notes_ = _listed(record, "notes", str)
    mixture._fixed = np.array(record["fixed"], dtype=np.bool_).reshape(k, 3)
    if (fit := record["fit"]) is not None:
        for name, convert in _FACTS.items():
            unbounded = name == "lower_bound" and fit[name] is None  # no step was taken
            setattr(mixture, f"{name}_", -math.inf if unbounded else convert(fit[name]))
        mixture.lower_bounds_ = _listed(fit, "lower_bounds", float | int)
        mixture.standard_errors_ = None
    if (errors := record["standard_errors"]) is not None:
        weights, means, covariances = (
            np.array(errors[name], dtype=np.float64).reshape(getattr(mixture, f"{name}_").shape)
            for name in PARTS
        )
        withheld = _listed(errors, "withheld", str | None, k)
        mixture.standard_errors_ = StandardErrors(weights, means, covariances, withheld)
    return mixture


def _listed(record: Mapping[str, Any], name: str, kind: Any, size: int | None = None) -> list[Any]:
    items = record[name]
    fits = isinstance(items, list) and size in (None, len(items))
    if not fits or not all(isinstance(item, kind) for item in items):
        raise ValueError(f"its entry {name!r} has the wrong form")
    return list(items)
