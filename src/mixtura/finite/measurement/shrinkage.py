"""What is known of each row's true values once it has been measured.

Each cell follows a mixture of k normals. A *statistic* takes their shares, means and variances,
which broadcast to (k, n, d), and gives a number for each cell.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, ndtr, ndtri

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.data.threads import map_in_order
from mixtura.data.uncertainty import ERRORS, error_variances, has_errors
from mixtura.finite.components.measured import posteriors
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.measurement.reliability import Reliability
from mixtura.finite.model import Model
from mixtura.finite.passes import total_sums, work_per_row

Statistic = Callable[[Floats, Floats, Floats], Floats]

_CERTAIN = 200.0  # log-odds past which nothing changes
_MOST_STEPS = 60
_TOLERANCE = 1e-9  # of a quantile's probability, relative to that of its tail


def predictive_covariances(model: Model, source: Source) -> Floats:
    """Those that posteriors use, for a `model` that was fitted to these rows with errors."""
    sums = total_sums(source, model)
    return Reliability.of(model, sums.moments[:, 0], sums.information).predictive(model)


def true_values(
    statistic: Statistic, model: Model, rows: Block, n_fitted: float = math.inf
) -> Floats:
    """The statistic of every cell, shape (n, d), under a `model` learnt from `n_fitted` rows.

    Rows without errors are exact.
    """
    if not has_errors(rows):
        extras = {**rows.extras, ERRORS: np.zeros(rows.n_rows)}
        rows = Block(rows.values, None, rows.incomplete, extras)
    found = np.empty(rows.values.shape)

    def fill(block: slice) -> None:
        some = rows[block]
        for part, shares, means, variances in posteriors(model, some):
            cells = shares, means, variances
            if n_fitted < math.inf:
                cells = _with_strays(some[part.cut], part.distances, n_fitted, *cells)
            found[block][part.cut] = statistic(*cells)

    model.is_valid()  # factorise once, not in every thread
    map_in_order(fill, rows.cuts(10 * work_per_row(model)))
    return found


def _with_strays(
    rows: Block,
    distances: Floats,
    n_fitted: float,
    shares: Floats,
    means: Floats,
    variances: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The cells' mixtures with one more normal, for a *stray*: a row unlike any that was fitted.

    Normal tails would drag such a row back to the nearest component, however far off it lies. So
    each component gets, at odds of 1 to `n_fitted`, the tails of Student's t with 2 degrees of
    freedom, and a row from those keeps its measurement. Such a tail thins as the square of the
    distance, so a cell's odds fall by its reliability: a large error is no sign of a stray.
    """
    seen = ~np.isnan(rows.values)
    noise, power = np.where(seen, error_variances(rows), 0.0), 1 + seen.sum(axis=1) / 2
    log_ratios = gammaln(power) - power * np.log1p(distances / 2) + distances / 2  # t to normal
    ratios = np.exp(np.minimum(log_ratios, _CERTAIN))[..., None]
    reliabilities = np.divide(variances, noise, out=np.zeros_like(variances), where=noise > 0)
    odds = (shares * ratios * reliabilities).sum(axis=0, keepdims=True) / n_fitted
    return (
        np.concatenate([np.broadcast_to(shares, means.shape), odds]) / (1 + odds),
        np.concatenate([means, np.where(seen, rows.values, means[:1])]),
        np.concatenate([variances, noise[None]]),
    )


def true_columns(
    statistic: Statistic, coordinates: Coordinates, model: Model, rows: Block, n_fitted: float
) -> Floats:
    """`true_values` for a model in `coordinates`. Columns that had no errors stay as they are."""
    roles = coordinates.roles
    found = statistic(np.ones((1, 1, 1)), rows.values[None], np.zeros((1, 1, 1)))
    if len(roles.noisy):
        fitted = true_values(statistic, model, coordinates.encode(rows), n_fitted)
        found[:, roles.noisy] = fitted[:, roles.measured.searchsorted(roles.noisy)]
    return found


def mean(shares: Floats, means: Floats, variances: Floats) -> Floats:
    """Taken about the first component's, so that an exact value keeps all its digits."""
    found: Floats = means[0] + (shares * (means - means[0])).sum(axis=0)
    return found


def deviation(shares: Floats, means: Floats, variances: Floats) -> Floats:
    apart = means - mean(shares, means, variances)
    found: Floats = np.sqrt((shares * (variances + apart**2)).sum(axis=0))
    return found


def quantile(level: float, shares: Floats, means: Floats, variances: Floats) -> Floats:
    """By Newton's method, kept between the components' own quantiles."""
    if level > 0.5:  # so that the far tail keeps its digits
        return -quantile(1 - level, shares, -means, variances)
    shape = means.shape[1:]
    parts = np.broadcast_arrays(shares, means, np.sqrt(variances))
    shares, means, deviations = (part.reshape(len(part), -1) for part in parts)
    own = means + deviations * ndtri(level)
    found, low, high = mean(shares, own, variances), own.min(axis=0), own.max(axis=0)
    deviations, waiting = np.maximum(deviations, 1e-150), np.flatnonzero(low < high)
    for _ in range(_MOST_STEPS):
        at, share, scale = found[waiting], shares[:, waiting], deviations[:, waiting]
        z = np.clip((at - means[:, waiting]) / scale, -30, 30)
        excess = (share * ndtr(z)).sum(axis=0) - level
        density = (share * np.exp(-z * z / 2) / scale).sum(axis=0) / np.sqrt(2 * np.pi)
        low[waiting[excess < 0]], high[waiting[excess > 0]] = at[excess < 0], at[excess > 0]
        far = np.abs(excess) > _TOLERANCE * level
        waiting, guess = waiting[far], (at - excess / np.maximum(density, 1e-300))[far]
        if not len(waiting):
            break
        inside = (low[waiting] < guess) & (guess < high[waiting])
        found[waiting] = np.where(inside, guess, (low[waiting] + high[waiting]) / 2)
    return found.reshape(shape)
