"""The arithmetic between two Gaussian passes, compiled because small fits repeat it so often.

Every array is a table with one row a component: [ weight | mean (d) | covariance (d² or d) ].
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


@kernel
def factorise(table: Floats, d: int, factors: Floats) -> bool:
    """Write the table that `sweep` reads; False if a weight or covariance is not valid."""
    diagonal = table.shape[1] == 1 + 2 * d
    side = 0 if diagonal else d
    lower, inverse = np.empty((side, side)), np.empty((side, side))
    total = 0.0
    for c in range(len(table)):
        total += table[c, 0]
    for c in range(len(table)):
        if not table[c, 0] > 0.0:
            return False
        if not diagonal:
            _read_matrix(table, c, d, lower)
            if not cholesky(lower, d):
                return False
            invert_lower(lower, d, inverse)
            _write_matrix(inverse, factors, c, d)
        constant = math.log(table[c, 0] / total) - 0.5 * d * _LOG_2PI
        for j in range(d):
            factors[c, 1 + j] = table[c, 1 + j]
            if diagonal:
                if not 0.0 < table[c, 1 + d + j] < math.inf:
                    return False
                factors[c, 1 + d + j] = 1.0 / math.sqrt(table[c, 1 + d + j])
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
        for a in range(d):
            shift = moves * moments[c, 1 + a]
            image[c, 1 + a] = table[c, 1 + a] + shift
            for b in range(0 if side else a, a + 1):
                cell = 1 + d + a * side + b
                covariance = (moments[c, cell] - shift * moments[c, 1 + b]) / count
                image[c, cell] = image[c, 1 + d + b * side + a] = covariance + ridge * (a == b)
        if held[c, 2] or moments[c, 0] < fewest_rows:
            for j in range(1 + d, width):
                image[c, j] = table[c, j]


@kernel
def take_step(table: Floats, d: int, step: Floats) -> None:
    """Add `table` to `step`, keeping the weights' sum and the covariances' symmetry exact.

    Quasi-Newton steps would otherwise amplify rounding errors until they left the model's family.
    """
    k, width = table.shape
    side = 0 if width == 1 + 2 * d else d
    excess = length = 0.0
    for c in range(k):
        excess += step[c, 0]
        length += abs(step[c, 0])
    for c in range(k):
        if length:  # in proportion, so that a fixed weight takes no share
            step[c, 0] -= excess * abs(step[c, 0]) / length
        for j in range(width):
            step[c, j] += table[c, j]
        for a in range(side):
            for b in range(a):
                step[c, 1 + d + b * d + a] = step[c, 1 + d + a * d + b]


@kernel
def find_thin(table: Floats, floor: Floats, margin: float, thin: Bools) -> bool:
    """Of the components marked in `thin` (k,), leave marked those whose covariance does not exceed
    `margin` × diag(floor) in every direction. `floor` is (1, d) or (k, d)."""
    d = floor.shape[1]
    side = 0 if table.shape[1] == 1 + 2 * d else d
    excess = np.empty((side, side))
    found = False
    for c in range(len(table)):
        if not thin[c]:
            continue
        thin[c], own = False, c % len(floor)
        if side:
            _read_matrix(table, c, d, excess)
            for j in range(d):
                excess[j, j] -= margin * max(floor[own, j], LEAST_RELATIVE_VARIANCE * excess[j, j])
            thin[c] = not cholesky(excess, d)
        else:
            for j in range(d):
                thin[c] |= table[c, 1 + d + j] <= margin * floor[own, j]
        found |= thin[c]
    return found


@kernel
def differentiate(
    table: Floats, d: int, factors: Floats, moments: Floats, image: Floats, state: Floats
) -> None:
    """Write to `state` (3, k, ·) Θ, the log-likelihood's gradient, and the ascent δ = M(Θ) − Θ.

    With n a component's count and P its precision, the gradient is N δα/α, n P δμ and
    ½ n P (δΣ + δμ δμᵀ) P. Found from δ, it vanishes where the iteration stops, whatever floors and
    ridges M applies.
    """
    side = 0 if table.shape[1] == 1 + 2 * d else d
    precision, change, half = np.empty((side, side)), np.empty((side, side)), np.empty((side, side))
    gradient, ascent = state[1], state[2]
    free_rows = free_weight = 0.0
    for c in range(len(table)):
        for j in range(table.shape[1]):
            state[0, c, j] = table[c, j]
            ascent[c, j] = image[c, j] - table[c, j]
        if ascent[c, 0] != 0.0:
            free_rows += moments[c, 0]
            free_weight += table[c, 0]
    for c in range(len(table)):
        count = moments[c, 0]
        gradient[c, 0] = count / table[c, 0] - free_rows / free_weight if ascent[c, 0] else 0.0
        if not side:
            for j in range(d):
                inverse = factors[c, 1 + d + j] * factors[c, 1 + d + j]
                shift = ascent[c, 1 + j]
                gradient[c, 1 + j] = count * inverse * shift
                relative = (ascent[c, 1 + d + j] + shift * shift) * inverse
                gradient[c, 1 + d + j] = 0.5 * count * inverse * relative
            continue
        _read_matrix(factors, c, d, half)
        _product(half, half, precision)
        _read_matrix(ascent, c, d, change)
        for a in range(d):
            slope = 0.0
            for b in range(d):
                slope += precision[a, b] * ascent[c, 1 + b]
                change[a, b] = 0.5 * count * (change[a, b] + ascent[c, 1 + a] * ascent[c, 1 + b])
            gradient[c, 1 + a] = count * slope
        _product(change, precision, half)
        _product(half, precision, change)
        _write_matrix(change, gradient, c, d)


@kernel
def compare(table: Floats, factors: Floats, d: int) -> Floats:
    """Three tables (3, k, k) on each component i as component j sees it, with A = Σⱼ⁻¹Σᵢ:

    what a row of i loses under j's shape, ½ (tr A − d − log det A); what it loses under the best
    multiple of that shape, ½ (d log(tr A / d) − log det A); and the squared distance of i's mean.
    """
    k, width = table.shape
    side = 0 if width == 1 + 2 * d else d
    whitener, precision = np.empty((side, side)), np.empty((side, side))
    precisions, found = np.empty((1, width)), np.empty((3, k, k))
    for j in range(k):
        if side:
            _read_matrix(factors, j, d, whitener)
            _product(whitener, whitener, precision)
            _write_matrix(precision, precisions, 0, d)
        else:
            for cell in range(1 + d, width):
                precisions[0, cell] = factors[j, cell] * factors[j, cell]
        for i in range(k):
            trace = distance = 0.0
            for cell in range(np.uintp(1 + d), np.uintp(width)):
                trace += precisions[0, cell] * table[i, cell]
            for a in range(d):
                y = 0.0
                for b in range(np.uintp(1 if side else a + 1), np.uintp(a + 2)):
                    y += factors[j, np.uintp(d + a * side) + b] * (table[i, b] - table[j, b])
                distance += y * y
            shrinkage = factors[i, 0] - factors[j, 0] + math.log(table[j, 0] / table[i, 0])
            found[0, i, j] = (trace - d) / 2 + shrinkage
            found[1, i, j] = d * math.log(trace / d) / 2 + shrinkage
            found[2, i, j] = distance
    return found
