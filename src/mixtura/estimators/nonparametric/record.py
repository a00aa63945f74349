"""A fitted `NonparametricMixture` as plain JSON values, and back."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.deferred import Deferred
from mixtura.estimators.nonparametric.input import check_known
from mixtura.estimators.nonparametric.options import make_family, make_settings
from mixtura.families import FAMILIES, Family
from mixtura.mixing.diagnostics import Finding
from mixtura.mixing.npmle.certificate import Certificate
from mixtura.mixing.npmle.gradient import Curve
from mixtura.mixing.observations import Atoms
from mixtura.mixing.posterior.smoothing import Prior

if TYPE_CHECKING:
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture

_FACTS: dict[str, type] = {
    "log_likelihood": float,
    "optimality_gap": float,
    "converged": bool,
    "n_iter": int,
    "n_rows": int,
    "total_weight": float,
}


def to_record(model: "NonparametricMixture") -> dict[str, Any]:
    family, prior = model.family_, model._prior.get()
    if FAMILIES.get(family.name) is not type(family):
        raise ValueError(
            f"The family {type(family).__name__} cannot be saved, as it has no name to be found "
            "by; give its class a name and decorate it with mixtura.families.register."
        )
    parameters = {**model.get_params(), "family": family.name, "df": None, "shape": None}
    if family.constant is not None:
        parameters[family.constant] = getattr(family, family.constant)
    if isinstance(parameters["random_state"], np.random.Generator | np.random.RandomState):
        parameters["random_state"] = None
    theta, height = model.optimality_curve()
    return {
        "parameters": {name: np.asarray(value).tolist() for name, value in parameters.items()},
        **_plain(model._atoms),
        **{name: getattr(model, f"{name}_") for name in _FACTS},
        "known": {"common": model.known_, **_plain(model._typical_known)},
        "prior": {"bandwidth": prior.bandwidth, "null": prior.null, **_plain(prior.atoms)},
        "curve": {"theta": theta.tolist(), "height": height.tolist()},
        "findings": {
            "model": [finding._asdict() for finding in model._checks.get()],
            "fit": [finding._asdict() for finding in model._findings],
        },
    }


def restore(kind: type["NonparametricMixture"], record: dict[str, Any]) -> "NonparametricMixture":
    try:
        model = kind(**record["parameters"])
        _restore(model, record)
    except KeyError as error:
        raise ValueError(f"the model has no entry {error}") from None
    except (TypeError, OverflowError) as error:
        raise ValueError(f"an entry of the model has the wrong type: {error}") from None
    return model


def _restore(model: "NonparametricMixture", record: dict[str, Any]) -> None:
    family = model.family_ = make_family(model.get_params())
    make_settings(model.get_params(), family)
    model.support_, model.weights_ = _atoms(record, family)
    facts = {name: _value(record, name, kind) for name, kind in _FACTS.items()}
    gap = facts.pop("optimality_gap")
    for name, value in facts.items():
        setattr(model, f"{name}_", value)
    model.n_features_in_ = 1

    known, prior, curve = record["known"], record["prior"], record["curve"]
    model.known_ = None if known["common"] is None else _value(known, "common", float)
    model._typical_known = _atoms(known)
    check_known(family, model._typical_known.support, len(model._typical_known.support))
    check_known(family, 1.0 if model.known_ is None else model.known_, 1)
    model._certificate = Deferred.known(
        Certificate(gap, Curve(*_columns(curve, "theta", "height")))
    )
    bandwidth = _value(prior, "bandwidth", float)
    if bandwidth < 0:
        raise ValueError("the prior's bandwidth is negative")
    null = model._null = None if prior["null"] is None else _value(prior, "null", float)
    of_model, model._findings = (
        [
            Finding(_value(f, "kind", str), _value(f, "text", str), _value(f, "warning", bool))
            for f in found
        ]
        for found in (record["findings"]["model"], record["findings"]["fit"])
    )
    model._prior = Deferred.known(Prior(_atoms(prior, family), bandwidth, null))
    model._checks = Deferred.known(of_model)


def _plain(atoms: Atoms) -> dict[str, Any]:
    return {"support": atoms.support.tolist(), "weights": atoms.weights.tolist()}


def _value(entries: dict[str, Any], name: str, kind: type) -> Any:
    value = entries[name]
    number = kind in (int, float) and type(value) in (int, float) and np.isfinite(float(value))
    if not number and (type(value) is not kind or kind is float):
        raise ValueError(f"{name} is {value!r}, not a valid {kind.__name__}")
    return kind(value)


def _columns(entries: dict[str, Any], *names: str) -> Floats:
    columns = [entries[name] for name in names]
    same_length = len({len(column) for column in columns}) == 1 and len(columns[0]) > 0
    numbers = all(type(value) in (int, float) for column in columns for value in column)
    if not (same_length and numbers and np.isfinite(np.array(columns, np.float64)).all()):
        raise ValueError(f"{' and '.join(names)} are not lists of as many finite numbers")
    return np.array(columns, np.float64)


def _atoms(entries: dict[str, Any], family: Family | None = None) -> Atoms:
    support, weights = _columns(entries, "support", "weights")
    if weights.min() <= 0 or abs(weights.sum() - 1) > 1e-9:
        raise ValueError("the weights are not positive numbers that sum to one")
    if (np.diff(support) <= 0).any():
        raise ValueError("the support is not in rising order")
    if family is not None and (support[0] < family.bounds[0] or support[-1] > family.bounds[1]):
        raise ValueError(f"the support is outside the range of the {family.name} family")
    return Atoms(support, weights)
