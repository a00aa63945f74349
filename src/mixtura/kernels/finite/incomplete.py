"""What the Gaussian pass needs to treat NaN cells exactly, as missing at random.

With P a component's precision, M a row's missing columns and O the others, the missing cells have
covariance C = (P_MM)⁻¹ and mean μ_M − C P_MO (x_O − μ_O). The row filled with that mean has the
Mahalanobis distance of its observed part, and log-density lower by ½ log det 2πC. Work on C is
shared by adjacent rows with the same missing columns.

Rows differ in their holes, so here lanes run over components, `NARROW` of them at a time. A matrix
of such a group has a line for each of its cells.
"""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.kernels.compiler import helper, kernel
from mixtura.kernels.lanes import NARROW, Lanes, load, log, repeat, store

_LOG_2PI = math.log(2 * math.pi)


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
def _list_missing(rows: Floats, i: int, columns: Ints) -> int:
    """Write row i's missing columns, and return how many they are."""
    m = 0
    for j in range(rows.shape[1]):
        columns[m] = j
        m += math.isnan(rows[i, j])
    return m


@helper
def _group(table: Floats, first: int) -> Floats:
    """The components from `first` on of a table (k, cells), with the last in any spare lanes."""
    group = np.empty((table.shape[1], NARROW))
    for lane in range(NARROW):
        c = min(first + lane, len(table) - 1)
        for cell in range(len(group)):
            group[cell, lane] = table[c, cell]
    return group


@helper
def _missing_covariance(precision: Floats, d: int, columns: Ints, m: int, inverse: Floats) -> Lanes:
    """Write C to `inverse` (m², ·) by Gauss–Jordan elimination, and return ½ log det 2πC."""
    for a in range(m):
        for b in range(m):
            store(inverse, a * m + b, 0, load(precision, columns[a] * d + columns[b], 0, NARROW))
    log_determinant = repeat(m * _LOG_2PI, NARROW)
    for p in range(m):
        pivot = load(inverse, p * m + p, 0, NARROW)
        log_determinant -= log(pivot)
        scale = 1.0 / pivot
        store(inverse, p * m + p, 0, repeat(1.0, NARROW))
        for b in range(m):
            store(inverse, p * m + b, 0, load(inverse, p * m + b, 0, NARROW) * scale)
        for a in range(m):
            if a != p:
                multiple = load(inverse, a * m + p, 0, NARROW)
                store(inverse, a * m + p, 0, repeat(0.0, NARROW))
                for b in range(m):
                    taken = multiple * load(inverse, p * m + b, 0, NARROW)
                    store(inverse, a * m + b, 0, load(inverse, a * m + b, 0, NARROW) - taken)
    return 0.5 * log_determinant


@kernel
def expect_missing(rows: Floats, runs: Ints, means: Floats, precisions: Floats) -> Floats:
    """The `fills` (k, n + cells) that `sweep` takes, from means (k, d) and precisions (k, d²)."""
    n, d = rows.shape
    columns = np.empty(d, np.intp)
    n_cells = 0
    for run in range(len(runs) - 1):
        n_cells += _list_missing(rows, runs[run], columns) * (runs[run + 1] - runs[run])
    fills, found = np.empty((len(means), n + n_cells)), np.empty((n + n_cells, NARROW))
    covariance, slopes = np.empty((d * d, NARROW)), np.empty((d, NARROW))

    for first in range(0, len(means), NARROW):
        mean, precision, cell = _group(means, first), _group(precisions, first), n
        for run in range(len(runs) - 1):
            m = _list_missing(rows, runs[run], columns)
            log_volume = _missing_covariance(precision, d, columns, m, covariance)
            for i in range(np.uintp(runs[run]), np.uintp(runs[run + 1])):
                store(found, i, 0, log_volume)
                for a in range(m):
                    slope, line = repeat(0.0, NARROW), columns[a] * d
                    for j in range(d):
                        if rows[i, j] == rows[i, j]:
                            z = rows[i, j] - load(mean, j, 0, NARROW)
                            slope += z * load(precision, line + j, 0, NARROW)
                    store(slopes, a, 0, slope)
                for a in range(m):
                    value = load(mean, columns[a], 0, NARROW)
                    for b in range(m):
                        value -= load(covariance, a * m + b, 0, NARROW) * load(slopes, b, 0, NARROW)
                    store(found, cell + a, 0, value)
                cell += m
        for c in range(first, min(first + NARROW, len(means))):
            for i in range(len(found)):
                fills[c, i] = found[i, c - first]
    return fills


@kernel
def add_missing_spread(
    rows: Floats, runs: Ints, precisions: Floats, probabilities: Floats, moments: Floats
) -> None:
    """Add Σ r C to the second moments, with r the weighted responsibilities (n, k)."""
    d = rows.shape[1]
    side = 0 if moments.shape[1] == 1 + 2 * d else d
    columns, counts = np.empty(d, np.intp), np.zeros((1, NARROW))
    covariance = np.empty((d * d, NARROW))
    for first in range(0, len(moments), NARROW):
        precision, size = _group(precisions, first), min(NARROW, len(moments) - first)
        spread = np.zeros((moments.shape[1], NARROW))
        for run in range(len(runs) - 1):
            m = _list_missing(rows, runs[run], columns)
            for lane in range(size if m else 0):
                count = 0.0
                for i in range(np.uintp(runs[run]), np.uintp(runs[run + 1])):
                    count += probabilities[i, np.uintp(first + lane)]
                counts[0, lane] = count
            _missing_covariance(precision, d, columns, m, covariance)
            for a in range(m):
                for b in range(0 if side else a, a + 1):
                    cell = 1 + d + columns[a] * side + columns[b]
                    added = load(counts, 0, 0, NARROW) * load(covariance, a * m + b, 0, NARROW)
                    store(spread, cell, 0, load(spread, cell, 0, NARROW) + added)
        for lane in range(size):
            for cell in range(len(spread)):
                moments[first + lane, cell] += spread[cell, lane]
