"""The pass as one fused loop: densities, responsibilities and moments, tile by tile.

A tile is up to `TILE` rows, transposed so that lanes run over rows. Nothing larger than a tile is
kept. Models and moments are tables with one row a component:

    factors  [ log(weight / √det 2πΣ) | mean μ   | L⁻¹ (d²), where Σ = LLᵀ, or 1/σ (d) ]
    moments  [ Σ r                    | Σ r z    | Σ r zzᵀ (d², lower half) or Σ r z² (d) ]

with r a row's weighted responsibility and z = x − μ, so no digits are lost far from the origin.

A Student t component is a normal whose covariance is divided, row by row, by a gamma variable.
Its moments weigh each row by that variable's mean, u = (ν + d)/(ν + δ), where δ is the squared
Mahalanobis distance, so far rows count for little.
"""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import exact_helper, helper, kernel
from mixtura.kernels.lanes import (
    NARROW,
    WIDE,
    Lanes,
    exp,
    if_above,
    load,
    log,
    repeat,
    sqrt,
    store,
    total,
)

TILE = 256
_STRIDE = TILE + 16  # not a power of two, so that a tile's columns use different cache sets
_FARTHEST = 1e300  # keeps an overflowing distance from becoming ∞ − ∞
_NEGLIGIBLE_ROOT = 1e-10  # a responsibility below its square changes no moment
_FAINT = 2 * math.log(_NEGLIGIBLE_ROOT)
_NEGLIGIBLE_T_ROOT = 1e-4  # heavy tails give every row a little of every component

# The rows of the per-tile scratch table.
_WEIGHT, _TOP, _LABEL, _LOG_DENSITY, _SHARE, _POWER, _NORMALISER = range(7)


@kernel
def sweep(
    rows: Floats,
    weights: Floats,
    factors: Floats,
    df: float,
    fills: Floats,
    moments: Floats,
    tail_sums: Floats,
    labels: Ints,
    scores: Floats,
    probabilities: Floats,
) -> float:
    """Return the log-likelihood of `rows` (n, d). An empty array switches its part off.

    In: `weights` (n,); `df`, the degrees of freedom ν, infinite for normal components; `fills`
    (k, n + cells), for each component what to add to each row's log-density, then a value for each
    NaN cell in row order.
    Out: `moments` (k, ·), added to; with a finite ν, `tail_sums` (k, 2), to which Σ r and
    Σ r log(1 + δ/ν) are added; `labels` (n,), each row's likeliest component; `scores` (n, 1 or 2),
    its log-density, then its log joint density with that component; `probabilities` (n, k), times
    the rows' weights. For labels alone the likelihood is not computed.
    """
    n, d = rows.shape
    k = len(factors)
    diagonal = factors.shape[1] == 1 + 2 * d
    tile = np.empty((d, _STRIDE))
    centred = np.empty((d + 1, _STRIDE))
    roots = np.empty((k, _STRIDE))
    scratch = np.empty((7, _STRIDE))
    heavy = df < math.inf
    logs = np.empty((2 * k * heavy, _STRIDE))
    live, near = np.empty(_STRIDE, np.intp), np.empty(k, np.intp)
    holes = np.empty((TILE * d if fills.size else 0, 2), np.intp)

    log_likelihood = 0.0
    first_fill = n
    for start in range(0, n, TILE):
        size = min(TILE, n - start)
        padded = -(-size // WIDE) * WIDE
        n_holes = _read_tile(rows, weights, start, size, padded, tile, scratch, holes)
        if heavy:
            _prepare_tails(df, d, padded, holes, n_holes, scratch)
        for c in range(k):
            _fill(tile, holes, n_holes, fills, c, first_fill)
            constant = 0.0 if heavy else factors[c, 0]
            if diagonal:
                _diagonal_joint(tile, padded, factors, c, constant, roots)
            else:
                _full_joint(tile, padded, factors, c, constant, roots)
            if heavy:
                _student_joint(df, padded, factors[c, 0], c, scratch, roots, logs)
            if fills.size:
                for i in range(size):
                    roots[c, i] += fills[c, start + i]
        if labels.size:
            _write_likeliest(roots, start, size, scratch, labels)
        if moments.size or scores.size or probabilities.size:
            # Probabilities are exact however small they are.
            faint = -math.inf if probabilities.size else _FAINT
            log_likelihood += _normalise(roots, padded, faint, scratch, near)
            _write_rows(roots, scratch, start, size, scores, probabilities)
        for c in range(len(moments)):
            negligible = _NEGLIGIBLE_T_ROOT if heavy else _NEGLIGIBLE_ROOT
            n_live = _weigh(roots, c, padded, negligible, scratch) if near[c] else 0
            if n_live:
                if heavy:
                    _weigh_tails(roots, c, padded, logs, tail_sums)
                _fill(tile, holes, n_holes, fills, c, first_fill)
                if diagonal:
                    _add_diagonal_moments(tile, padded, factors, roots, c, moments)
                else:
                    length = _centre(tile, padded, factors, roots, c, n_live, live, centred)
                    _add_products(centred, d, length, c, moments)
        first_fill += n_holes
    return log_likelihood


@helper
def _read_tile(
    rows: Floats,
    weights: Floats,
    start: int,
    size: int,
    padded: int,
    tile: Floats,
    scratch: Floats,
    holes: Ints,
) -> int:
    """Transpose rows into `tile`, pad it with weightless rows, and list its NaN cells."""
    d = rows.shape[1]
    first = np.uintp(start)  # unsigned indices spare Numba the test for negative ones
    for j in range(d):
        for i in range(np.uintp(size)):
            tile[j, i] = rows[first + i, j]
        for i in range(size, padded):
            tile[j, i] = 0.0
    for i in range(0, padded, WIDE):
        store(scratch, _WEIGHT, i, repeat(1.0, WIDE))
    if weights.size:
        for i in range(np.uintp(size)):
            scratch[_WEIGHT, i] = weights[first + i]
    for i in range(size, padded):
        scratch[_WEIGHT, i] = 0.0

    n_holes = 0
    if holes.size:
        for i in range(size):
            for j in range(d):
                holes[n_holes, 0] = j
                holes[n_holes, 1] = i
                n_holes += tile[j, i] != tile[j, i]
    return n_holes


@helper
def _fill(tile: Floats, holes: Ints, n_holes: int, fills: Floats, c: int, first: int) -> None:
    for hole in range(n_holes):
        tile[np.uintp(holes[hole, 0]), np.uintp(holes[hole, 1])] = fills[c, np.uintp(first + hole)]


@helper
def _diagonal_joint(
    tile: Floats, padded: int, factors: Floats, c: int, constant: float, roots: Floats
) -> None:
    d = len(tile)
    for i in range(0, padded, WIDE):
        distance = repeat(0.0, WIDE)
        for j in range(d):
            y = (load(tile, j, i, WIDE) - factors[c, np.uintp(1 + j)]) * factors[
                c, np.uintp(1 + d + j)
            ]
            distance += y * y
        store(roots, c, i, _log_joint(distance, constant))


@helper
def _full_joint(
    tile: Floats, padded: int, factors: Floats, c: int, constant: float, roots: Floats
) -> None:
    """‖L⁻¹(x − μ)‖², four rows of the triangle at a time after its first d mod 4."""
    d = len(tile)
    corner = d % 4
    for i in range(0, padded, WIDE):
        distance = repeat(0.0, WIDE)
        for a in range(corner):
            y0 = repeat(0.0, WIDE)
            for j in range(a + 1):
                z = load(tile, j, i, WIDE) - factors[c, np.uintp(1 + j)]
                y0 += z * factors[c, np.uintp(1 + d + a * d + j)]
            distance += y0 * y0
        for a in range(corner, d, 4):
            first = 1 + d + a * d
            y0 = y1 = y2 = y3 = repeat(0.0, WIDE)
            for j in range(a + 4):
                z = load(tile, j, i, WIDE) - factors[c, np.uintp(1 + j)]
                y0 += z * factors[c, np.uintp(first + j)]
                y1 += z * factors[c, np.uintp(first + d + j)]
                y2 += z * factors[c, np.uintp(first + 2 * d + j)]
                y3 += z * factors[c, np.uintp(first + 3 * d + j)]
            distance += (y0 * y0 + y1 * y1) + (y2 * y2 + y3 * y3)
        store(roots, c, i, _log_joint(distance, constant))


@exact_helper
def _log_joint(distance: Lanes, constant: float) -> Lanes:
    return constant - 0.5 * if_above(_FARTHEST, distance, distance, _FARTHEST)


@helper
def _prepare_tails(
    df: float, d: int, padded: int, holes: Ints, n_holes: int, scratch: Floats
) -> None:
    """For each row, with m cells observed: (ν + m)/2, and the t's constant less the normal's."""
    for i in range(padded):
        scratch[_POWER, i] = (df + d) / 2
    for hole in range(n_holes):
        scratch[_POWER, holes[hole, 1]] -= 0.5
    power = normaliser = 0.0
    for i in range(padded):
        if scratch[_POWER, i] != power:
            power = scratch[_POWER, i]
            normaliser = math.lgamma(power) - math.lgamma(df / 2)
            normaliser -= (power - df / 2) * math.log(df / 2)
        scratch[_NORMALISER, i] = normaliser


@helper
def _student_joint(
    df: float, padded: int, constant: float, c: int, scratch: Floats, roots: Floats, logs: Floats
) -> None:
    """Turn −δ/2 into the t's log joint density, and keep log(1 + δ/ν) and u for the moments."""
    for i in range(0, padded, WIDE):
        base = 1.0 - load(roots, c, i, WIDE) * (2 / df)
        power, logarithm = load(scratch, _POWER, i, WIDE), log(base)
        store(logs, 2 * c, i, logarithm)
        store(logs, 2 * c + 1, i, power * (2 / df) / base)
        store(roots, c, i, constant + load(scratch, _NORMALISER, i, WIDE) - power * logarithm)


@helper
def _weigh_tails(roots: Floats, c: int, padded: int, logs: Floats, tail_sums: Floats) -> None:
    """Add to component c's tail sums, and multiply its roots by √u."""
    count = logarithms = repeat(0.0, WIDE)
    for i in range(0, padded, WIDE):
        root = load(roots, c, i, WIDE)
        count += root * root
        logarithms += root * root * load(logs, 2 * c, i, WIDE)
        store(roots, c, i, root * sqrt(load(logs, 2 * c + 1, i, WIDE)))
    tail_sums[c, 0] += total(count)
    tail_sums[c, 1] += total(logarithms)


@helper
def _write_likeliest(roots: Floats, start: int, size: int, scratch: Floats, labels: Ints) -> None:
    for i in range(0, size, WIDE):
        top, label = repeat(-np.inf, WIDE), repeat(0.0, WIDE)
        for c in range(len(roots)):
            joint = load(roots, c, i, WIDE)
            label = if_above(joint, top, float(c), label)
            top = if_above(joint, top, joint, top)
        store(scratch, _LABEL, i, label)
    for i in range(np.uintp(size)):
        labels[np.uintp(start) + i] = np.int32(scratch[_LABEL, i])


@helper
def _normalise(roots: Floats, padded: int, faint: float, scratch: Floats, near: Ints) -> float:
    """Turn log joint densities into square roots of unnormalised responsibilities.

    With roots, the moments are the symmetric product of one matrix with itself. A component
    is left out, and not marked as `near` (k,), if it is `faint` beside the likeliest in every row,
    as most are where rows come cluster by cluster.
    """
    k = len(roots)
    for i in range(0, padded, WIDE):
        top = load(roots, 0, i, WIDE)
        for c in range(1, k):
            joint = load(roots, c, i, WIDE)
            top = if_above(joint, top, joint, top)
        store(scratch, _TOP, i, top)
        store(scratch, _SHARE, i, repeat(0.0, WIDE))
    for c in range(k):
        near[c] = 0
        for i in range(0, padded, WIDE):
            behind = load(roots, c, i, WIDE) - load(scratch, _TOP, i, WIDE)
            if total(if_above(faint, behind, 0.0, 1.0)):
                near[c] = 1
                break
        for i in range(0, padded * near[c], WIDE):
            root = exp(0.5 * (load(roots, c, i, WIDE) - load(scratch, _TOP, i, WIDE)))
            store(roots, c, i, root)
            store(scratch, _SHARE, i, load(scratch, _SHARE, i, WIDE) + root * root)
    log_likelihood = repeat(0.0, WIDE)
    for i in range(0, padded, WIDE):
        density = load(scratch, _SHARE, i, WIDE)
        weight = load(scratch, _WEIGHT, i, WIDE)
        log_density = load(scratch, _TOP, i, WIDE) + log(density)
        log_likelihood += weight * log_density
        store(scratch, _LOG_DENSITY, i, log_density)
        store(scratch, _SHARE, i, sqrt(weight / density))
    return float(total(log_likelihood))


@helper
def _write_rows(
    roots: Floats, scratch: Floats, start: int, size: int, scores: Floats, probabilities: Floats
) -> None:
    first = np.uintp(start)
    for column in range(scores.shape[1]):
        for i in range(np.uintp(size)):
            scores[first + i, column] = scratch[_TOP if column else _LOG_DENSITY, i]
    for c in range(probabilities.shape[1]):
        for i in range(np.uintp(size)):
            root = roots[c, i] * scratch[_SHARE, i]
            probabilities[first + i, c] = root * root


@helper
def _weigh(roots: Floats, c: int, padded: int, negligible: float, scratch: Floats) -> int:
    """Scale component c's roots to √(weight × responsibility); count those that matter."""
    n_live = repeat(0.0, WIDE)
    for i in range(0, padded, WIDE):
        root = load(roots, c, i, WIDE)
        matters = if_above(root, negligible, 1.0, 0.0)
        store(roots, c, i, root * matters * load(scratch, _SHARE, i, WIDE))
        n_live += matters
    return int(total(n_live))


@helper
def _add_diagonal_moments(
    tile: Floats, padded: int, factors: Floats, roots: Floats, c: int, moments: Floats
) -> None:
    d = len(tile)
    count = repeat(0.0, WIDE)
    for i in range(0, padded, WIDE):
        root = load(roots, c, i, WIDE)
        store(roots, c, i, root * root)
        count += root * root
    moments[c, 0] += total(count)
    for j in range(d):
        mean = factors[c, 1 + j]
        first = second = repeat(0.0, WIDE)
        for i in range(0, padded, WIDE):
            z = load(tile, j, i, WIDE) - mean
            weighted = z * load(roots, c, i, WIDE)
            first += weighted
            second += weighted * z
        moments[c, 1 + j] += total(first)
        moments[c, 1 + d + j] += total(second)


@helper
def _centre(
    tile: Floats,
    padded: int,
    factors: Floats,
    roots: Floats,
    c: int,
    n_live: int,
    live: Ints,
    centred: Floats,
) -> int:
    """Write √r (1, x − μ) for each row, or only for the live ones where they are few."""
    d = len(tile)
    if 16 * n_live > padded * min(d - 3, 12):
        for i in range(0, padded, WIDE):
            store(centred, 0, i, load(roots, c, i, WIDE))
        for j in range(d):
            mean = factors[c, 1 + j]
            for i in range(0, padded, WIDE):
                z = load(tile, j, i, WIDE) - mean
                store(centred, 1 + j, i, z * load(roots, c, i, WIDE))
        return padded

    length = np.uintp(0)
    for i in range(padded):
        live[length] = i
        centred[0, length] = roots[c, i]
        length += np.uintp(roots[c, i] > 0.0)
    store(centred, 0, length, repeat(0.0, NARROW))
    for j in range(d):
        mean = factors[c, 1 + j]
        for position in range(length):
            z = tile[j, np.uintp(live[position])] - mean
            centred[1 + j, position] = z * centred[0, position]
        store(centred, 1 + j, length, repeat(0.0, NARROW))
    return int(length)


@helper
def _add_products(centred: Floats, d: int, length: int, c: int, moments: Floats) -> None:
    """Add the lower half of `centred @ centred.T`, in 3 × 3 blocks that stay in registers."""
    for a in range(0, d + 1, 3):
        a1, a2 = min(a + 1, d), min(a + 2, d)
        for b in range(0, a + 1, 3):
            b1, b2 = min(b + 1, d), min(b + 2, d)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = repeat(0.0, NARROW)
            for i in range(0, length, NARROW):
                v0 = load(centred, b, i, NARROW)
                v1 = load(centred, b1, i, NARROW)
                v2 = load(centred, b2, i, NARROW)
                u = load(centred, a, i, NARROW)
                s00, s01, s02 = s00 + u * v0, s01 + u * v1, s02 + u * v2
                u = load(centred, a1, i, NARROW)
                s10, s11, s12 = s10 + u * v0, s11 + u * v1, s12 + u * v2
                u = load(centred, a2, i, NARROW)
                s20, s21, s22 = s20 + u * v0, s21 + u * v1, s22 + u * v2
            _add_three(moments, c, d, a, b, total(s00), total(s01), total(s02))
            _add_three(moments, c, d, a + 1, b, total(s10), total(s11), total(s12))
            _add_three(moments, c, d, a + 2, b, total(s20), total(s21), total(s22))


@exact_helper
def _add_three(
    moments: Floats, c: int, d: int, a: int, b: int, s0: float, s1: float, s2: float
) -> None:
    """Add entries b to b + 2 of row a of the product; its column 0 is the count and Σ r z."""
    if a <= d:
        start = a * d + b
        moments[c, np.uintp(start if b else a)] += s0
        if b + 1 <= a:
            moments[c, np.uintp(start + 1)] += s1
        if b + 2 <= a:
            moments[c, np.uintp(start + 2)] += s2
