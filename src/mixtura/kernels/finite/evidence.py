"""The evidence for components whose covariances are partly pooled, and the posterior behind it.

The model is set out in `finite.evidence.prior`. Tables have one row a component:

    statistics  [ count n | mean | covariance of its rows (d² or d) | log volume s | ... ]
    moments and factors, as in `sweep`

A matrix is a flat vector, and `side` is d for whole matrices and 0 for diagonal ones.
"""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import helper, kernel
from mixtura.kernels.finite.triangles import cholesky, dot, invert_lower, transposed_product

# The shared parameters: these numbers, then the shape Ψ and its inverse.
POOLING, SHRINKAGE, DIAGONAL_SCALE, TYPICAL_VOLUME, VOLUME_VARIANCE, SHAPE = range(6)
# The hyperprior: these numbers, then the factors of the means' prior, then the variances' floor.
FIXED_POOLING, ISOTROPIC, USUAL_POOLING, FEW_ROWS = range(4)
USUAL_VOLUME_VARIANCE, VOLUME_CONFIDENCE, ORIGIN = range(4, 7)

MOST_POOLING = 1e6  # rows; beyond, the evidence would be lost in rounding errors
_LEAST_POOLING = 1.0
_LONGEST_STEP = 3.0  # of a parameter's logarithm
_ROUNDING = 1e-11  # the relative error that a variance can have


@helper
def digamma_gap(x: float) -> float:
    """ψ(x) − log x, to six digits or more."""
    shifted = x + 1.5
    series = (1 / 24 - 7 / 960 / (shifted * shifted)) / (shifted * shifted)
    return math.log1p(1.5 / x) + series - 1 / x - 1 / (x + 1)


@helper
def _invert(
    matrix: Floats, d: int, side: int, whitener: Floats, precision: Floats, work: Floats
) -> float:
    """Write L⁻¹ and the inverse of a matrix LLᵀ, and return its log-determinant."""
    log_determinant = 0.0
    if not side:
        for j in range(d):
            precision[j] = 1 / matrix[j]
            whitener[j] = math.sqrt(precision[j])
            log_determinant += math.log(matrix[j])
        return log_determinant
    lower, inverse = work[0], work[1]
    for a in range(d):
        for b in range(a + 1):
            lower[a, b] = matrix[np.uintp(a * d + b)]
        lower[a, a] *= 1 + _ROUNDING
    if not cholesky(lower, d):
        return math.nan
    invert_lower(lower, d, inverse)
    transposed_product(inverse, inverse, d, lower)
    for a in range(d):
        log_determinant -= 2 * math.log(inverse[a, a])
        for b in range(d):
            whitener[np.uintp(a * d + b)] = inverse[a, b]
            precision[np.uintp(a * d + b)] = lower[a, b]
    return log_determinant


@helper
def _wishart(
    df: float, rows: float, d: int, side: int, log_prior: float, log_posterior: float
) -> tuple[float, float, float]:
    """For a scatter of so many `rows` under an inverse Wishart prior with `df` degrees of freedom,
    given the log-determinants of the prior's and the posterior's centres: the log-evidence, and
    E log det Σ⁻¹ less its plug-in value under the posterior and under the prior."""
    evidence = df / 2 * (log_prior - log_posterior - d * math.log1p(rows / df))
    evidence -= rows / 2 * (log_posterior + d * math.log(math.pi * (df + rows)))
    after = before = 0.0
    repeats = 1 if side else d
    for j in range(max(side, 1)):
        evidence += repeats * (math.lgamma((df + rows - j) / 2) - math.lgamma((df - j) / 2))
        after += repeats * (digamma_gap((df + rows - j) / 2) + math.log1p(-j / (df + rows)))
        before += repeats * (digamma_gap((df - j) / 2) + math.log1p(-j / df))
    return evidence, after, before


@helper
def _scale_step(df: float, rows: float, d: int, trace: float) -> tuple[float, float]:
    """The change in the logarithm of a prior's scale that the evidence asks for, and the
    information behind it. `trace` is that of the prior's centre over the posterior's."""
    share = trace * df / (df + rows)
    up, down = max(df * (d - share), 1e-12), max(rows * share, 1e-12)
    step = math.log(up / down)
    return step, (up - down) / step / 2 if abs(step) > 1e-6 else down / 2


@helper
def _strength_step(strength: float, freedom: float, misfit: float, usual: float) -> float:
    """MacKay's update: the misfit that a prior this strong expects, over that which is seen."""
    ratio = (freedom * strength + 1) / (max(misfit, 0.0) * strength + strength / usual)
    ratio = min(max(ratio, 1 / _LONGEST_STEP), _LONGEST_STEP)
    return min(max(strength * ratio, _LEAST_POOLING), MOST_POOLING)


@helper
def _pool(
    statistics: Floats,
    d: int,
    side: int,
    least_df: float,
    prior: Floats,
    shared: Floats,
    work: Floats,
) -> tuple[float, float]:
    """Set Ψ to the components' mean shape, drawn towards its diagonal, with determinant 1.

    Returns what the evidence loses because Ψ is fitted, and the rows that Ψ rests on, with
    those that its own prior counts for.
    """
    size = d * max(side, 1)
    shape, inverse = shared[SHAPE : SHAPE + size], shared[SHAPE + size :]
    floor = prior[ORIGIN + 1 + d + size :]
    scatter, whitener = np.zeros(size), np.empty(size)
    rows = 1e-3  # so few rows of the last Ψ decide only where all components are single rows
    for j in range(d):
        scatter[j * (side + 1)] = rows * shape[j * (side + 1)]
    for c in range(len(statistics)):
        count = statistics[c, 0]
        own = max(count - 1, 0.0)
        df = least_df * (1 + prior[FEW_ROWS] / (own + 1))
        weight = df / (df + own)
        rows += df / (df + own) * own
        weight *= count * math.exp(-statistics[c, 1 + d + size])
        for j in range(size):
            scatter[j] += weight * statistics[c, np.uintp(1 + d + j)]
        for j in range(d):
            scatter[j * (side + 1)] += weight * floor[j]

    top = shared[SHRINKAGE] + d - 1 if side else 0.0
    scale, log_prior = math.exp(shared[DIAGONAL_SCALE]) / rows, 0.0
    for j in range(size):
        shape[j] = scatter[j] / (top + rows)
    for j in range(side):
        shape[j * (d + 1)] *= 1 + top * scale
        log_prior += math.log(scale * scatter[j * (d + 1)])
    log_shape = _invert(shape, d, side, whitener, inverse, work)
    cost = d / 2 * math.log1p(rows / 2)
    if side:
        trace = 0.0
        for j in range(d):
            trace += scale * scatter[j * (d + 1)] * inverse[j * (d + 1)]
        evidence, after, before = _wishart(top, rows, d, side, log_prior, log_shape)
        fitted = -(rows * (log_shape + d * math.log(2 * math.pi)) + dot(scatter, inverse)) / 2
        cost += fitted - evidence
        misfit = trace - d - log_prior + log_shape
        freedom = (after - before) * (d - 1) / (d + 1)  # the diagonal is fitted, and cannot miss
        usual = prior[USUAL_POOLING]
        shared[SHRINKAGE] = _strength_step(shared[SHRINKAGE], freedom, misfit, usual)
        step = _scale_step(top, rows, d, trace)[0]
        shared[DIAGONAL_SCALE] += min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
    unit = math.exp(log_shape / d)
    for j in range(size):
        shape[j] /= unit
        inverse[j] *= unit
    return cost, rows + top


@helper
def _log_prior_of_mean(mean: Floats, d: int, side: int, origin: Floats) -> float:
    """A multivariate Cauchy density, whose constant, centre and whitener are in `origin`."""
    distance = 0.0
    for a in range(d):
        y = 0.0
        for b in range(0 if side else a, a + 1):
            y += origin[np.uintp(1 + d + a * side + b)] * (mean[b] - origin[np.uintp(1 + b)])
        distance += y * y
    return float(origin[0] - (d + 1) / 2 * math.log1p(min(distance, 1e300)))


@kernel
def condition(
    statistics: Floats,
    d: int,
    prior: Floats,
    shared: Floats,
    learn: bool,
    table: Floats,
    factors: Floats,
    precisions: Floats,
    terms: Floats,
) -> float:
    """Return the log-evidence of labelled rows with these statistics, but for terms in k alone,
    and write each component's part of it to `terms` (k,). NaN if a covariance is not definite.

    Write the posterior to `table`, `factors` and `precisions`. Then move the volumes (NaN for a new
    component) a step towards their best values, and the `shared` parameters too if `learn`.
    """
    k, width = table.shape
    size = width - 1 - d
    side = 0 if size == d else d
    shape, inverse = shared[SHAPE : SHAPE + size], shared[SHAPE + size :]
    floor, work = prior[ORIGIN + width :], np.empty((2, side, side))
    tied = prior[VOLUME_CONFIDENCE] == math.inf
    least_df = shared[POOLING] + max(side - 1, 0)
    typical, variance = shared[TYPICAL_VOLUME], shared[VOLUME_VARIANCE]

    total = 0.0
    for c in range(k):
        count, volume = statistics[c, 0], statistics[c, width]
        total += count
        if tied:
            statistics[c, width] = typical
        elif volume != volume:
            seen = count * dot(statistics[c, 1 + d : width], inverse) + 0.1 * math.exp(typical)
            statistics[c, width] = math.log(seen / (max(count - 1, 0.0) * d + 0.1))
    evidence = 0.0
    pooled_rows = 1.0
    if learn and d > 1 and not prior[ISOTROPIC]:
        cost, pooled_rows = _pool(statistics, d, side, least_df, prior, shared, work)
        evidence -= cost

    freedom = misfit = known = pull = squares = information = 0.0
    for c in range(k):
        count, volume = statistics[c, 0], statistics[c, width]
        rows, scale = max(count - 1, 0.0), math.exp(volume)
        df = least_df * (1 + prior[FEW_ROWS] / (rows + 1))
        covariance, weight = table[c, 1 + d :], count / (df + rows)
        for j in range(size):
            own = weight * statistics[c, np.uintp(1 + d + j)]
            covariance[j] = df / (df + rows) * scale * shape[j] + own
        for j in range(d):
            covariance[j * (side + 1)] += weight * floor[j]
            table[c, 1 + j] = factors[c, 1 + j] = statistics[c, 1 + j]
        log_determinant = _invert(covariance, d, side, factors[c, 1 + d :], precisions[c], work)
        term, after, before = _wishart(df, rows, d, side, d * volume, log_determinant)
        trace = scale * dot(shape, precisions[c])
        step, sharpness = _scale_step(df, rows, d, trace)

        term += math.lgamma(rows + 1) - d / 2 * math.log(rows + 1)
        term += _log_prior_of_mean(table[c, 1 : 1 + d], d, side, prior[ORIGIN:])
        # The mean takes up one row. What is lacking of that row goes back, or units would matter.
        term += max(1 - count, 0.0) / 2 * (log_determinant + d * math.log(2 * math.pi))
        # A volume is known to 1/√sharpness, and the prior puts it within √variance of the typical.
        offset, certainty = volume - typical, sharpness * variance / (1 + sharpness * variance)
        if not tied:
            term -= offset * offset / variance / 2 + math.log1p(sharpness * variance) / 2
        terms[c] = term
        evidence += term
        table[c, 0] = (rows + 1) / max(total, k)
        factors[c, 0] = math.log(table[c, 0]) + digamma_gap(rows + 1) - d / (rows + 1) / 2
        factors[c, 0] += (after - log_determinant - d * math.log(2 * math.pi)) / 2

        freedom += df / least_df * (after - before) * (1 - df / (df + rows) * rows / pooled_rows)
        misfit += df / least_df * (trace - d - d * volume + log_determinant)
        wanted = offset + min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
        statistics[c, width] = typical + certainty * wanted
        influence = sharpness / (1 + sharpness * variance * (not tied))
        information, pull = information + influence, pull + influence * wanted
        known, squares = known + certainty, squares + (certainty * wanted) ** 2

    evidence -= math.log1p(information) / 2
    confidence, usual = prior[VOLUME_CONFIDENCE], prior[USUAL_VOLUME_VARIANCE]
    if not tied:
        evidence -= confidence / 2 * (usual / variance - 1 + math.log(variance / usual))
    if learn:
        shared[TYPICAL_VOLUME] += pull / (information + 1e-3)
        if not tied:
            spare = max(known - 1, 0.0)  # one volume goes into the typical one
            shared[VOLUME_VARIANCE] = (confidence * usual + squares) / (confidence + spare)
        if not prior[FIXED_POOLING]:
            freedom *= 1 - 1 / (d * (side + 1) / 2 if side else d)  # each volume is fitted
            shared[POOLING] = _strength_step(shared[POOLING], freedom, misfit, prior[USUAL_POOLING])
    return evidence


@kernel
def absorb(
    moments: Floats,
    tail_sums: Floats,
    d: int,
    df: float,
    factors: Floats,
    precisions: Floats,
    statistics: Floats,
) -> float:
    """Write the `statistics` of a pass's moments, and return Q, the expected log-likelihood of the
    labelled rows. The pass's log-likelihood less Q is the entropy of all that is hidden.

    For t components the weights u are rescaled to average 1, which is the best rescaling and saves
    many steps (Kent, Tyler and Vardi, 1994).
    """
    k, width = moments.shape
    side = 0 if width == 1 + 2 * d else d
    expected = 0.0
    for c in range(k):
        weight = moments[c, 0]
        count = statistics[c, 0] = tail_sums[c, 0] if df < math.inf else weight
        if not weight > 1e-200:
            continue
        expected += count * factors[c, 0]
        if df < math.inf:
            expected -= count * (df + d) / 2 * math.log(count / weight) - df / 2 * (count - weight)
        for a in range(d):
            shift = moments[c, 1 + a] / weight
            statistics[c, 1 + a] = factors[c, 1 + a] + shift
            for b in range(0 if side else a, a + 1):
                cell = np.uintp(a * side + b)
                second = moments[c, np.uintp(1 + d) + cell]
                expected -= second * precisions[c, cell] * (0.5 if a == b else 1.0)
                covariance = (second - shift * moments[c, 1 + b]) / weight
                if a == b:  # after a long move of the mean, what is left may be rounding error
                    covariance = max(covariance, 0.0) + _ROUNDING * shift * shift
                statistics[c, np.uintp(1 + d) + cell] = covariance
                statistics[c, np.uintp(1 + d + b * side + a)] = covariance
    return expected
