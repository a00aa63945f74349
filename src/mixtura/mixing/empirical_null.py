"""A null whose centre and width come from the middle of the data (Efron, 2004)."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.observations import Observations, is_constant, weighted_quantiles

_FEWEST_FOR_NULL = 100  # rows
_WHOLE_BELL = 3.0  # widths
_AGREE = 2.3  # standard errors


class _Bell(NamedTuple):
    centre: float
    factor: float
    error: float = 0.0
    """The standard error of the factor's logarithm."""


def empirical_null(family: Family, rows: Observations) -> tuple[float, float]:
    """The null's centre and the factor of all scales, by maximum likelihood on the middle rows."""
    if rows.total_weight < _FEWEST_FOR_NULL:
        raise ValueError(
            f"An empirical null takes {_FEWEST_FOR_NULL} rows or more, and there are "
            f"{rows.total_weight:.0f}; give the null as a number, such as 0."
        )
    bell = _Bell(*middle(family, rows))
    if bell.factor == 0:
        raise ValueError(
            "Half of the rows have the same value, so the null has no width; leave those out."
        )
    # Rows within this many widths are taken to be null. More rows afford a purer middle (Efron).
    reach = max(4.3 * rows.total_weight**-0.113, 1.25)
    for _ in range(2):
        bell = _fit_within(reach, family, rows, bell)
    # A width that is too small by chance makes discoveries of pure noise. The whole bell gives a
    # far steadier one, which is taken unless it shows that effects have widened it.
    whole = _fit_within(_WHOLE_BELL, family, rows, bell)
    agree = math.log(whole.factor / bell.factor) < _AGREE * bell.error
    return (whole if agree else bell)[:2]


def _fit_within(reach: float, family: Family, rows: Observations, start: _Bell) -> _Bell:
    z, unit = (rows.x - start.centre) / (start.factor * rows.known), float(np.median(rows.known))
    central = Observations(z, unit / rows.known, rows.weight)[np.abs(z) < reach]
    loss = partial(_truncated_loss, family, central, (-_end(-z, reach), _end(z, reach)))
    best = minimize(loss, [0, 0], bounds=[(-1, 1), (-0.7, 0.7)])
    step = np.array([0, 0.01])
    curvature = (loss(best.x + step) + loss(best.x - step) - 2 * best.fun) / step[1] ** 2
    return _Bell(
        float(start.centre + best.x[0] * unit * start.factor),
        start.factor * math.exp(best.x[1]),
        max(curvature * central.total_weight, 1.0) ** -0.5,
    )


def middle(family: Family, rows: Observations, centre: float | None = None) -> tuple[float, float]:
    """The median, and how many times too far from it (or from `centre`) half of the rows lie."""
    if centre is None:
        centre = float(weighted_quantiles(rows.x, rows.weight / rows.known, [0.5])[0])
    distance = weighted_quantiles(np.abs(rows.x - centre) / rows.known, rows.weight, [0.5])[0]
    return centre, float(distance) / noise_quantile(family, 0.75)


def noise_quantile(family: Family, level: float) -> float:
    """Of a location family's noise at a scale of one, for a level above a half."""
    zero, one = np.zeros(1), np.ones(1)
    return float(brentq(lambda z: family.cdf(z * one, zero, one)[0] - level, 0, 1e12, maxiter=500))


def _end(z: Floats, reach: float) -> float:
    """Midway between the values on either side of `reach`, as far as rounded ones truly extend."""
    beyond = z >= reach
    return float(z[~beyond].max() + z[beyond].min()) / 2 if beyond.any() else reach


def _truncated_loss(
    family: Family, central: Observations, ends: tuple[float, float], parameters: Floats
) -> float:
    """`central.known` is how far a unit shift of the centre moves each row's z."""
    offset = central.known[:1] if is_constant(central.known) else central.known
    mean, sd, (low, high) = parameters[0] * offset, np.exp(parameters[1:]), np.array(ends)[:, None]
    inside = family.cdf(high, mean, sd) - family.cdf(low, mean, sd)
    terms = family.log_density(central.x, mean, sd) - np.log(inside + 1e-300)
    return -float(central.weight @ terms) / central.total_weight
