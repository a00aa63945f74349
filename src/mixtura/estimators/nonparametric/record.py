"""A fitted mixing distribution as the entries of a model file, and back."""

from dataclasses import asdict
from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.deferred import Deferred
from mixtura.data.weights import Weighting
from mixtura.estimators.nonparametric.options import make_family
from mixtura.estimators.saving import Record, restore_weighting
from mixtura.families import FAMILIES, Family
from mixtura.mixing.diagnostics import Finding
from mixtura.mixing.model import MixingModel
from mixtura.mixing.moderation import Level, Moderation
from mixtura.mixing.noise import Noise
from mixtura.mixing.npmle.certificate import Certificate
from mixtura.mixing.npmle.gradient import Curve
from mixtura.mixing.observations import Atoms
from mixtura.mixing.prior.distribution import NO_KERNELS, Prior
from mixtura.mixing.prior.kernels import Kernels
from mixtura.mixing.prior.trend import Term, Trend

_BESIDE_IN_VERSION_1 = 0.04


def family_entries(family: Family) -> dict[str, object]:
    """The arguments from which `make_family` makes it again."""
    if FAMILIES.get(family.name) is not type(family):
        raise ValueError(
            f"The family {type(family).__name__} cannot be saved, as it has no name to be found "
            "by; give its class a name and decorate it with mixtura.families.register."
        )
    constants = {family.constant: getattr(family, family.constant)} if family.constant else {}
    return {"family": family.name, "df": None, "shape": None, **constants}


def to_record(model: MixingModel) -> dict[str, object]:
    noise, without_null, certificate = (
        model.noise,
        model.prior_without_null,
        model.certificate.get(),
    )
    parts = noise.moderation
    moderation = parts and asdict(parts) | {"level": parts.level._asdict()}
    return {
        "method": model.method,
        "noise": family_entries(model.family)
        | {"scale_df": noise.scale_df, "moderation": moderation, "factor": noise.factor},
        **model.atoms._asdict(),
        "log_likelihood": model.log_likelihood,
        "optimality_gap": certificate.gap,
        "converged": model.converged,
        "n_iter": model.n_iter,
        "weighting": asdict(model.weighting),
        "known": {"common": noise.known, **model.typical_known._asdict()},
        "prior": _prior_entries(model.prior),
        "prior_without_null": without_null and _prior_entries(without_null.get()),
        "curve": certificate.curve._asdict(),
        "findings": {
            "model": [finding._asdict() for finding in model.model_checks.get()],
            "fit": [finding._asdict() for finding in model.fit_checks.get()],
        },
    }


def _prior_entries(prior: Prior) -> dict[str, object]:
    return {
        "null": prior.null,
        **prior.atoms._asdict(),
        "kernels": prior.kernels._asdict(),
        "trend": asdict(prior.trend),
        "beside": prior.beside,
    }


def restore_model(record: Record, n_covariates: int) -> MixingModel:
    """Version 1 has no "noise", "method" or "weighting", and one bandwidth in place of kernels."""
    parameters, known = record.part("parameters"), record.part("known")
    part = record.part("noise") if record.has("noise") else parameters
    family = make_family(*map(part.entries.get, ("family", "df", "shape")))
    moderation = _moderation(part.part("moderation")) if part.has("moderation") else None
    common, scale_df = _positive(known, "common"), _positive(part, "scale_df")
    noise = Noise(family, common, scale_df, moderation, _positive(part, "factor") or 1.0)
    if record.has("weighting"):
        weighting = restore_weighting(record)
    else:
        total = _number(record, "total_weight", 1e-300)
        weighting = Weighting(False, int(_number(record, "n_rows")), total, total)
    typical = _atoms(known, (1e-300, np.inf))
    read_prior = partial(_prior, family, typical, weighting.effective_size, n_covariates)
    prior, without_null = read_prior(record.part("prior")), None
    if record.has("prior_without_null"):
        without_null = Deferred.known(read_prior(record.part("prior_without_null")))
    curve = Curve(*_columns(record.part("curve"), "theta", "height"))
    model_checks, fit_checks = (
        Deferred.known(
            tuple(_finding(Record(one)) for one in record.part("findings").items(name, dict))
        )
        for name in ("model", "fit")
    )
    return MixingModel(
        noise, (record if record.has("method") else parameters).get("method", str), prior.null,
        _atoms(record, family.bounds), _number(record, "log_likelihood"),
        record.get("converged", bool), int(_number(record, "n_iter")), weighting, typical,
        Deferred.known(Certificate(_number(record, "optimality_gap"), curve)),
        Deferred.known(prior), without_null, model_checks, fit_checks,
    )  # fmt: skip


def _prior(family: Family, known: Atoms, n: float, n_covariates: int, record: Record) -> Prior:
    null = _number(record, "null") if record.has("null") else None
    atoms, kernels, trend = _atoms(record, family.bounds, whole=False), NO_KERNELS, Trend()
    if not record.has("bandwidth"):
        kernels = Kernels(*_columns(record.part("kernels"), *Kernels._fields))
        terms = [
            _term(Record(one), n_covariates) for one in record.part("trend").items("terms", dict)
        ]
        trend = Trend(_number(record.part("trend"), "origin"), tuple(terms))
    elif bandwidth := _number(record, "bandwidth", 0):
        (support, weights), sharp = atoms, atoms.support == null
        centres = family.stabilize(support[~sharp])
        kernels = Kernels(centres, np.full(len(centres), bandwidth), weights[~sharp])
        atoms = Atoms(support[sharp], weights[sharp])
    if (np.r_[kernels.widths, kernels.weights] <= 0).any():
        raise ValueError("a kernel's width or weight is not positive")
    _check_sum(np.r_[atoms.weights, kernels.weights])
    beside = _number(record, "beside", 0) if record.has("beside") else _BESIDE_IN_VERSION_1
    return Prior(family, kernels, atoms, null, known, n, trend, beside)


def _moderation(record: Record) -> Moderation:
    df, scale, weights = _columns(record, "df", "scale", "weights")
    _check_sum(weights)
    if df.min() < (len(df) > 1) or scale.min() <= 0:
        raise ValueError("the true scales have no valid distribution")
    return Moderation(df, scale, weights, Level(*_columns(record.part("level"), *Level._fields)))


def _term(record: Record, n_covariates: int) -> Term:
    variable, spread = int(_number(record, "variable", 0)), record.get("moves_spread", bool)
    knots, values, errors = _columns(record, "knots", "values", "errors")
    if variable > n_covariates or not len(knots):
        raise ValueError("a term of the trend has no covariate or no knots")
    return Term(variable, spread, knots, values, errors, _number(record, "scatter", 0))


def _finding(record: Record) -> Finding:
    return Finding(record.get("kind", str), record.get("text", str), record.get("warning", bool))


def _number(record: Record, name: str, least: float = -np.inf) -> float:
    if not least <= (value := record.number(name)) < np.inf:
        raise ValueError(f"its entry {name!r} cannot be {value}")
    return value


def _positive(record: Record, name: str) -> float | None:
    return _number(record, name, 1e-300) if record.has(name) else None


def _columns(record: Record, *names: str) -> list[Floats]:
    columns = [record.floats(name) for name in names]
    if any(c.shape != (columns[0].size,) or not np.isfinite(c).all() for c in columns):
        raise ValueError(f"{' and '.join(names)} are not lists of as many finite numbers")
    return columns


def _atoms(record: Record, bounds: tuple[float, float], whole: bool = True) -> Atoms:
    support, weights = _columns(record, "support", "weights")
    if whole:
        _check_sum(weights)
    if (np.diff(support) <= 0).any() or ((support < bounds[0]) | (support > bounds[1])).any():
        raise ValueError("the support is not in rising order within the family's range")
    return Atoms(support, weights)


def _check_sum(weights: Floats) -> None:
    if abs(weights.sum() - 1) > 1e-9 or weights.min() <= 0:
        raise ValueError("the weights are not positive numbers that sum to one")
