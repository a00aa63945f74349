"""Parameters that a caller changes after a fit, as scikit-learn's attributes allow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.estimators.base import Estimator, Fit, FromFit
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.estimators.gaussian.parameters import check_model, structure_named

# Of the last three, which say the same, the first that was changed counts.
ASSIGNABLE = ("weights_", "means_", "covariances_", "precisions_cholesky_", "precisions_")


class Assignable(FromFit[Floats]):
    """A parameter, handed out as a copy that the estimator keeps, so that edits can be seen.

    Reading one checks nothing, since the caller may be halfway through assigning the others.
    """

    def __get__(self, estimator: Estimator[Fit] | None, owner: type | None = None) -> Floats:
        if estimator is None:
            return cast(Floats, self)
        if "_fitted" not in vars(estimator):
            raise AttributeError(f"There is no {self.name} before a fit; call fit first.")
        copy: Floats = self.read(estimator._fitted).copy()
        setattr(estimator, self.name, copy)
        return copy


def changes(
    attributes: Mapping[str, ArrayLike], fitted: GaussianFit | None
) -> dict[str, ArrayLike]:
    """Those of an estimator's parameters that are not the fitted value's."""
    return {
        name: attributes[name]
        for name in ASSIGNABLE
        if name in attributes
        and (fitted is None or not _is_same(attributes[name], getattr(fitted, name[:-1])))
    }


def _is_same(value: ArrayLike, fitted: Floats) -> bool:
    """By bytes, since every prediction asks and NumPy's comparison would outlast one of a row."""
    value = np.asarray(value)
    return value.shape == fitted.shape and value.tobytes() == fitted.tobytes()


def assign(
    changed: Mapping[str, ArrayLike], fitted: GaussianFit | None, covariance_type: str
) -> GaussianFit:
    """A fitted value with the changed parameters, without what was true only of the old ones."""
    shapes = next((name for name in ASSIGNABLE[2:] if name in changed), "covariances_")
    names = (*ASSIGNABLE[:2], shapes)
    if fitted is None and (missing := [name for name in names if name not in changed]):
        raise ValueError(f"The model has no {missing[0]}; assign that too, or call fit.")
    weights, means, shape = (
        np.asarray(changed[name] if name in changed else getattr(fitted, name[:-1]))
        for name in names
    )
    covariance_type = fitted.covariance_type if fitted else covariance_type
    if not np.isclose(total := weights.sum(), 1) and total > 0:  # some components were dropped
        weights = weights / total
    model = check_model(weights, means, shape, structure_named(covariance_type), names)
    new = GaussianFit.given(model, covariance_type)
    if fitted is None:
        return new
    columns = fitted.columns if fitted.columns.count == model.n_columns else new.columns
    fixed = fitted.fixed if len(model) == fitted.n_components else new.fixed
    return replace(
        fitted, columns=columns, model=model, fixed=fixed, flags=new.flags, errors=None,
        saved_clusters=None, predictive=None, calibration=None,
    )  # fmt: skip
