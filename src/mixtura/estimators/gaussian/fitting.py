"""From options and rows to a fitted value. The estimator and the command both come this way."""

import math
from dataclasses import replace

from mixtura.data.inputs import Training
from mixtura.data.uncertainty import carries_errors
from mixtura.estimators.gaussian.fitted import GaussianFit, History
from mixtura.estimators.gaussian.inference import FREE_WORK, with_errors
from mixtura.estimators.gaussian.options import Options, make_settings
from mixtura.estimators.notes import fit_notes
from mixtura.estimators.outliers import calibrate
from mixtura.finite.fit import Result, Settings, fit
from mixtura.finite.measurement.shrinkage import predictive_covariances
from mixtura.finite.problem import COVARIANCE, nothing_held

_BORROWED = "too few rows for a covariance of its own, so it borrows its shape"
_LONE = "a single row, which may be an outlier or a typo"
_SPIKE = "a spike: in some direction its rows are tied, so its variance there is the floor"
_NO_SPREAD = (
    "in some direction the errors explain all its spread, so its variance there is the floor"
)

# A gain so small that a million more steps like it would stay under the default tolerance.
_NO_GAIN = 1e-8
_ROUNDING = 1e-14  # the relative error of a log-likelihood


def fit_gaussian(
    options: Options, training: Training, warm: GaussianFit | None = None
) -> GaussianFit:
    """`warm` is the fit to resume, if any."""
    rows = training.counted()
    settings = replace(make_settings(options, rows, warm), sampling=training.weighting.sampling)
    result = fit(rows, settings)
    if warm is not None and _has_come_to_rest(result, settings):
        result = replace(result, converged=True)

    limit = options.max_components if result.at_limit else None
    notes = fit_notes(training, result.dependent, limit)
    if not result.converged and options.max_iter:
        notes.append(not_converged(options.max_iter))
    noisy = carries_errors(rows)
    flat = _NO_SPREAD if noisy else _SPIKE
    alone = result.model.weights * rows.total_weight < 1.5
    fitted = GaussianFit(
        training.columns,
        options.covariance_type,
        result.model,
        nothing_held(len(result.model)) if settings.fixed is None else settings.fixed,
        tuple(
            _BORROWED if borrowed else flat if floored else _LONE if lone else None
            for borrowed, floored, lone in zip(result.borrowed, result.floored, alone, strict=True)
        ),
        tuple(notes),
        settings.ridge or 0.0,
        History(
            float(result.log_likelihood * training.weighting.unit),
            tuple(value / rows.total_weight for value in result.likelihoods),
            training.weighting,
            math.ceil(result.passes),
            result.converged,
        ),
        calibration=calibrate(result.model, rows),
    )
    if noisy:
        wide = predictive_covariances(result.model, rows)
        held = fitted.fixed[:, COVARIANCE]
        wide[held] = result.model.covariances[held]
        fitted = replace(fitted, predictive=wide)
    if options.verbose:
        ending = "Converged" if result.converged else "Stopped"
        print(f"{ending} after {len(result.likelihoods)} steps.")
    is_regular = result.converged and not len(result.dependent)
    return with_errors(fitted, training, FREE_WORK) if is_regular else fitted


def _has_come_to_rest(result: Result, settings: Settings) -> bool:
    """The default stopping rule needs several steps, which a loop of short warm starts lacks."""
    if settings.effort.per_row is not None or not result.likelihoods:
        return False
    gain = abs(result.log_likelihood - result.likelihoods[-1])
    return gain < max(_NO_GAIN, _ROUNDING * abs(result.log_likelihood))


def not_converged(max_iter: int) -> str:
    return f"The fit did not converge in {max_iter} steps; raise max_iter."
