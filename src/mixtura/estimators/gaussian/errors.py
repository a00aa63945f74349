"""Standard errors of a fitted `GaussianMixture`, in the shapes of its attributes."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.finite.covariances import Covariance
from mixtura.finite.model import Model
from mixtura.finite.optimize.information import Information, error_table

_MOST_PARAMETERS = 5000
_FLAT = (
    "the likelihood is flat or not at a maximum here; use the rows of the fit, let it converge, "
    "or fit fewer components"
)


@dataclass(frozen=True)
class StandardErrors:
    """Zero for a fixed parameter, and NaN for a component that has a reason in `withheld`."""

    weights: Floats
    means: Floats
    covariances: Floats
    withheld: list[str | None]


def standard_errors(
    information: Information, model: Model, structure: Covariance, flags: list[str | None]
) -> StandardErrors:
    """From the observed information; a flagged component's likelihood is not regular."""
    size = information.chart.size
    if size > _MOST_PARAMETERS:
        raise ValueError(
            f"The model has {size} free parameters, over the limit of {_MOST_PARAMETERS} for "
            "standard errors; use fewer columns or a simpler covariance type."
        )
    table = error_table(information) if size else np.zeros(model.table.shape)
    withheld = [flag or (_FLAT if table is None else None) for flag in flags]
    errors = model.with_table(np.zeros(model.table.shape) if table is None else table)
    errors.table[[reason is not None for reason in withheld]] = np.nan
    covariances = structure.to_public(errors.covariances)
    return StandardErrors(errors.weights.copy(), errors.means.copy(), covariances, withheld)
