"""The arithmetic between two Gaussian passes, compiled because small fits repeat it so often.

Every array is a table with one row a component: [ weight | mean (d) | covariance (d² or d) ].
A step and a gradient are such tables made flat, except that a shared covariance appears only once,
in the first row. Nothing that costs d³ is done twice for the same matrix.
"""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.kernels.compiler import helper, kernel
from mixtura.kernels.finite.triangles import cholesky, invert_lower, transposed_product

_LOG_2PI = math.log(2 * math.pi)
_EMPTY = 1e-15  # the count given to a component without rows, so that its logarithm is finite

# A variance below this share of its own columns' variances is mostly rounding error.
LEAST_RELATIVE_VARIANCE = 1e-11
# Moments about a mean that is off by δ give a covariance with an error of up to this times δ².
_CANCELLATION = 1e-12


@helper
def _read_matrix(table: Floats, c: int, d: int, matrix: Floats) -> None:
    for a in range(d):
        for b in range(d):
            matrix[a, b] = table[c, np.uintp(1 + d + a * d + b)]


@helper
def _write_matrix(matrix: Floats, table: Floats, c: int, d: int) -> None:
    for a in range(d):
        for b in range(d):
            table[c, np.uintp(1 + d + a * d + b)] = matrix[a, b]


@helper
def _product(left: Floats, right: Floats, product: Floats) -> None:
    if len(left) < 12:
        transposed_product(left, right, len(left), product)
    else:
        np.dot(left.T, right, product)


@helper
def _same_covariance(table: Floats, c: int, other: Floats, other_c: int, d: int) -> bool:
    j = 1 + d
    while j < table.shape[1] and table[c, j] == other[other_c, j]:
        j += 1
    return bool(j == table.shape[1])


@helper
def _copy_covariance(source: Floats, source_c: int, table: Floats, c: int, d: int) -> None:
    for j in range(np.uintp(1 + d), np.uintp(table.shape[1])):
        table[c, j] = source[source_c, j]


@kernel
def factorise(table: Floats, d: int, known: Floats, known_factors: Floats, factors: Floats) -> bool:
    """Write the table that `sweep` reads; False if a weight or covariance is not valid.

    `known` is an earlier table of the same shape, with its factors, or has no rows.
    """
    diagonal = table.shape[1] == 1 + 2 * d
    side = 0 if diagonal else d
    lower, inverse = np.empty((side, side)), np.empty((side, side))
    total = 0.0
    for c in range(len(table)):
        total += table[c, 0]
    for c in range(len(table)):
        if not table[c, 0] > 0.0:
            return False
        if diagonal:
            for j in range(1 + d, 1 + 2 * d):
                if not 0.0 < table[c, j] < math.inf:
                    return False
                factors[c, j] = 1.0 / math.sqrt(table[c, j])
        elif c and _same_covariance(table, c, table, c - 1, d):
            _copy_covariance(factors, c - 1, factors, c, d)
        elif len(known) and _same_covariance(table, c, known, c, d):
            _copy_covariance(known_factors, c, factors, c, d)
        else:
            _read_matrix(table, c, d, lower)
            if not cholesky(lower, d):
                return False
            invert_lower(lower, d, inverse)
            _write_matrix(inverse, factors, c, d)
        constant = math.log(table[c, 0] / total) - 0.5 * d * _LOG_2PI
        for j in range(d):
            factors[c, 1 + j] = table[c, 1 + j]
            constant += math.log(factors[c, 1 + d + j * (side + 1)])
        factors[c, 0] = constant
    return True


@kernel
def maximise(
    table: Floats,
    d: int,
    moments: Floats,
    held: Bools,
    fewest_rows: float,
    ridge: float,
    image: Floats,
) -> None:
    """Write the EM image of `table` with unconstrained covariances, from moments about its means.

    `held` (k, 3) marks the weights, means and covariances that stay as they are; so does the
    covariance of a component with under `fewest_rows` rows.

    Where a mean moves very far, as from a fill value of 1e20 to the rows, the covariance is the
    difference of two huge numbers. Its variances are raised by the most that this can lose, which
    keeps it positive definite. The addition vanishes as the means settle.
    """
    k, width = table.shape
    side = 0 if width == 1 + 2 * d else d
    free_rows = 0.0
    free_weight = 1.0
    for c in range(k):
        if held[c, 0]:
            free_weight -= table[c, 0]
        else:
            free_rows += moments[c, 0] + _EMPTY

    for c in range(k):
        count = moments[c, 0] + _EMPTY
        image[c, 0] = table[c, 0] if held[c, 0] else free_weight * count / free_rows
        moves = 0.0 if held[c, 1] else 1.0 / count
        kept = held[c, 2] or moments[c, 0] < fewest_rows
        for a in range(d):
            shift = moves * moments[c, 1 + a]
            image[c, 1 + a] = table[c, 1 + a] + shift
            if kept:
                continue
            for b in range(0 if side else a, a + 1):
                cell = 1 + d + a * side + b
                covariance = (moments[c, cell] - shift * moments[c, 1 + b]) / count
                image[c, cell] = image[c, 1 + d + b * side + a] = covariance
            image[c, 1 + d + a * side + a] += ridge + _CANCELLATION * shift * shift
        if kept:
            _copy_covariance(table, c, image, c, d)


@helper
def _start_of(c: int, d: int, width: int, shared: bool) -> int:
    """Where a component begins in a step or a gradient."""
    return width + (c - 1) * (1 + d) if shared and c else c * width


@kernel
def take_step(table: Floats, d: int, shared: bool, step: Floats, moved: Floats) -> None:
    """Write `table` plus `step` (p,), keeping the weights' sum and the covariances' symmetry exact.

    Quasi-Newton steps would otherwise amplify their rounding errors.
    """
    k, width = table.shape
    side = 0 if width == 1 + 2 * d else d
    excess = length = 0.0
    for c in range(k):
        excess += step[_start_of(c, d, width, shared)]
        length += abs(step[_start_of(c, d, width, shared)])
    for c in range(k):
        own = step[_start_of(c, d, width, shared) :]
        for j in range(1 + d if shared and c else width):
            moved[c, j] = table[c, j] + own[j]
        if length:  # in proportion, so that a fixed weight takes no share
            moved[c, 0] -= excess * abs(own[0]) / length
        if shared and c:
            _copy_covariance(moved, c - 1, moved, c, d)
            continue
        for a in range(side):
            for b in range(a):
                moved[c, 1 + d + b * d + a] = moved[c, 1 + d + a * d + b]


@kernel
def find_thin(table: Floats, floor: Floats, margin: float, thin: Bools) -> bool:
    """Of the components marked in `thin` (k,), leave marked those whose covariance does not exceed
    `margin` × diag(floor) in every direction. `floor` is (1, d) or (k, d)."""
    d = floor.shape[1]
    side = 0 if table.shape[1] == 1 + 2 * d else d
    excess = np.empty((side, side))
    found, last = False, -1
    for c in range(len(table)):
        if not thin[c]:
            continue
        thin[c], own = False, c % len(floor)
        if not side:
            for j in range(d):
                thin[c] |= table[c, 1 + d + j] <= margin * floor[own, j]
        elif last >= 0 and len(floor) == 1 and _same_covariance(table, c, table, last, d):
            thin[c] = thin[last]
        else:
            _read_matrix(table, c, d, excess)
            for j in range(d):
                excess[j, j] -= margin * max(floor[own, j], LEAST_RELATIVE_VARIANCE * excess[j, j])
            thin[c] = not cholesky(excess, d)
        found, last = found or thin[c], c
    return found


@kernel
def differentiate(
    table: Floats,
    d: int,
    shared: bool,
    factors: Floats,
    moments: Floats,
    image: Floats,
    state: Floats,
) -> None:
    """Write to `state` (3, p) Θ, the log-likelihood's gradient, and the ascent δ = M(Θ) − Θ.

    With n a component's count and P its precision, the gradient is N δα/α, n P δμ and
    ½ n P (δΣ + δμ δμᵀ) P. Found from δ, it vanishes where the iteration stops, whatever floors and
    ridges M applies.
    """
    k, width = table.shape
    side = 0 if width == 1 + 2 * d else d
    precision, change, half = np.empty((side, side)), np.empty((side, side)), np.empty((side, side))
    mean_slope = np.empty(d)  # P δμ
    free_rows = free_weight = 0.0
    for c in range(k):
        if image[c, 0] != table[c, 0]:
            free_rows += moments[c, 0]
            free_weight += table[c, 0]
    for c in range(k):
        count, start, follows = moments[c, 0], _start_of(c, d, width, shared), shared and c > 0
        position, gradient, ascent = state[0, start:], state[1, start:], state[2, start:]
        for j in range(1 + d if follows else width):
            position[j], gradient[j], ascent[j] = table[c, j], 0.0, image[c, j] - table[c, j]
        if ascent[0]:
            gradient[0] = count / table[c, 0] - free_rows / free_weight
        slopes = state[1, (0 if shared else start) + 1 + d :]  # those of the covariance
        if not side:
            for j in range(d):
                inverse, shift = factors[c, 1 + d + j] * factors[c, 1 + d + j], ascent[1 + j]
                gradient[1 + j] = count * inverse * shift
                relative = (image[c, 1 + d + j] - table[c, 1 + d + j] + shift * shift) * inverse
                slopes[j] += 0.5 * count * inverse * relative
            continue

        for a in range(d):
            mean_slope[a] = 0.0
        for a in range(d):
            whitener, whitened = factors[c, 1 + d + a * d :], 0.0
            for b in range(a + 1):
                whitened += whitener[b] * ascent[1 + b]
            for b in range(a + 1):
                mean_slope[b] += whitener[b] * whitened
        if not follows:  # `change` goes from δΣ to P δΣ P
            for a in range(d):
                for b in range(d):
                    change[a, b] = ascent[np.uintp(1 + d + a * d + b)]
            if not _same_covariance(table, c, image, c, d):
                _read_matrix(factors, c, d, half)
                _product(half, half, precision)
                _product(change, precision, half)
                _product(half, precision, change)
        for a in range(d):
            gradient[1 + a] = count * mean_slope[a]
            for b in range(d):
                slopes[np.uintp(a * d + b)] += (
                    0.5 * count * (change[a, b] + mean_slope[a] * mean_slope[b])
                )
