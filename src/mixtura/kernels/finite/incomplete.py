"""What the Gaussian pass needs to treat NaN cells exactly, as missing at random.

With P a component's precision, M a row's missing columns and O the others, the missing cells have
covariance C = (P_MM)⁻¹ and mean μ_M − C P_MO (x_O − μ_O). The row filled with that mean has the
Mahalanobis distance of its observed part, and log-density lower by ½ log det 2πC. Work on C is
shared by adjacent rows with the same missing columns.
"""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import helper, kernel
from mixtura.kernels.finite.triangles import cholesky, invert_lower, transposed_product


@kernel
def find_runs(rows: Floats) -> Ints:
    """Where each run of rows with the same missing columns starts, then the number of rows."""
    n, d = rows.shape
    starts = np.zeros(n + 1, np.intp)
    n_runs = 1
    for i in range(1, n):
        differs = False
        for j in range(d):
            differs |= math.isnan(rows[i, j]) != math.isnan(rows[i - 1, j])
        starts[n_runs] = i
        n_runs += differs
    starts[n_runs] = n
    return starts[: n_runs + 1]


@helper
def _order_columns(rows: Floats, i: int, columns: Ints) -> int:
    """List row i's missing columns, then its observed ones; return how many are missing."""
    d = len(columns)
    m = 0
    for j in range(d):
        if math.isnan(rows[i, j]):
            columns[m] = j
            m += 1
        else:
            columns[d - 1 - (j - m)] = j
    return m


@helper
def _missing_covariance(
    precisions: Floats, c: int, columns: Ints, m: int, covariance: Floats, scratch: Floats
) -> float:
    """Write C and return ½ log det 2πC."""
    for a in range(m):
        for b in range(a + 1):
            covariance[a, b] = precisions[c, columns[a], columns[b]]
    cholesky(covariance, m)
    invert_lower(covariance, m, scratch)
    transposed_product(scratch, scratch, m, covariance)
    log_volume = 0.5 * m * math.log(2 * math.pi)
    for a in range(m):
        log_volume += math.log(scratch[a, a])
    return log_volume


@kernel
def expect_missing(rows: Floats, runs: Ints, means: Floats, precisions: Floats) -> Floats:
    """The `fills` (k, n + cells) that `sweep` takes, from means (k, d) and precisions (k, d, d)."""
    n, d = rows.shape
    columns = np.empty(d, np.intp)
    n_cells = 0
    for run in range(len(runs) - 1):
        n_cells += _order_columns(rows, runs[run], columns) * (runs[run + 1] - runs[run])
    fills = np.empty((len(means), n + n_cells))
    covariance, scratch, slopes = np.empty((d, d)), np.empty((d, d)), np.empty(d)

    first = n
    for run in range(len(runs) - 1):
        start, size = runs[run], runs[run + 1] - runs[run]
        m = _order_columns(rows, start, columns)
        for c in range(len(means)):
            log_volume = _missing_covariance(precisions, c, columns, m, covariance, scratch)
            for i in range(size):
                fills[c, np.uintp(start + i)] = log_volume
            for a in range(m):
                for j in range(d):
                    slopes[j] = 0.0
                    for b in range(m):
                        slopes[j] -= covariance[a, b] * precisions[c, columns[b], j]
                mean = means[c, columns[a]]
                for i in range(size):
                    value = mean
                    for j in range(np.uintp(d)):
                        z = rows[np.uintp(start + i), j] - means[c, j]
                        value += slopes[j] * z if z == z else 0.0
                    fills[c, np.uintp(first + i * m + a)] = value
        first += size * m
    return fills


@kernel
def add_missing_spread(
    rows: Floats, runs: Ints, precisions: Floats, probabilities: Floats, moments: Floats
) -> None:
    """Add Σ r C to the second moments, with r the weighted responsibilities (n, k)."""
    d = rows.shape[1]
    side = 0 if moments.shape[1] == 1 + 2 * d else d
    columns = np.empty(d, np.intp)
    covariance, scratch = np.empty((d, d)), np.empty((d, d))
    for run in range(len(runs) - 1):
        m = _order_columns(rows, runs[run], columns)
        for c in range(len(moments) if m else 0):
            count = 0.0
            for i in range(runs[run], runs[run + 1]):
                count += probabilities[np.uintp(i), c]
            if count > 1e-20:
                _missing_covariance(precisions, c, columns, m, covariance, scratch)
                for a in range(m):
                    for b in range(0 if side else a, a + 1):
                        cell = 1 + d + columns[a] * side + columns[b]
                        moments[c, cell] += count * covariance[a, b]
