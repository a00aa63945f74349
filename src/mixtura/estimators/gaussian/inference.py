"""The observed information of a fitted normal mixture, and the standard errors that it gives."""

from dataclasses import replace

import numpy as np

from mixtura.data.inputs import Training
from mixtura.data.source import Source
from mixtura.estimators.gaussian.fitted import GaussianFit, StandardErrors
from mixtura.finite.optimize.information import Information, error_table
from mixtura.finite.optimize.sandwich import score_products
from mixtura.finite.problem import COVARIANCE, Problem

# Budgets for standard errors, in multiply-adds: about 3 ms and 5 s.
FREE_WORK, CHEAP_WORK = 4e7, 5e10

_MOST_PARAMETERS = 5000
_FLAT = (
    "the likelihood is flat or not at a maximum here; use the rows of the fit, let it converge, "
    "or fit fewer components"
)


def information(fitted: GaussianFit, rows: Source) -> Information:
    """A flagged component's likelihood is not regular, so its covariance counts as held."""
    held = fitted.fixed.copy()
    flagged = np.array([flag is not None for flag in fitted.flags])
    held[:, COVARIANCE] |= flagged.all() if fitted.structure.shared else flagged
    return Information(Problem(rows, fitted.structure, ridge=fitted.ridge), fitted.model, held)


def standard_errors(fitted: GaussianFit, training: Training) -> StandardErrors:
    rows = training.counted()
    observed, model = information(fitted, rows), fitted.model
    size = observed.chart.size
    if size > _MOST_PARAMETERS:
        raise ValueError(
            f"The model has {size} free parameters, over the limit of {_MOST_PARAMETERS} for "
            "standard errors; use fewer columns or a simpler covariance type."
        )
    sandwich = size > 0 and training.weighting.sampling
    products = score_products(rows, model, observed.chart) if sandwich else None
    table = error_table(observed, products) if size else np.zeros(model.table.shape)
    withheld = [flag or (_FLAT if table is None else None) for flag in fitted.flags]
    errors = model.with_table(np.zeros(model.table.shape) if table is None else table)
    errors.table[[reason is not None for reason in withheld]] = np.nan
    covariances = fitted.structure.to_public(errors.covariances)
    return StandardErrors(errors.weights.copy(), errors.means.copy(), covariances, withheld)


def with_errors(fitted: GaussianFit, training: Training, budget: float) -> GaussianFit:
    """The fit with standard errors, if it lacks them and they take under `budget` multiply-adds."""
    size, rows = fitted.n_parameters, training.rows
    passes = size * (4 if training.weighting.sampling else 2)
    work = passes * Problem(rows, fitted.structure).work_per_pass(fitted.model) + 20 * size**3
    if fitted.errors is not None or work >= budget:
        return fitted
    return replace(fitted, errors=standard_errors(fitted, training))
