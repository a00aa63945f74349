"""Normal components seen through errors that differ from row to row.

A row x with error covariance S has the covariance T = Σ + S in a component, so every pair of a row
and a component needs its own factorisation T = L D Lᵀ. Lanes run over rows. A missing cell is one
with an infinite error: its entry of D⁻¹ is zero, and it drops out of everything.

    rows     (n, d), with NaN for missing cells
    errors   (n, d) variances or (n, d²) covariances, with any value at missing cells
    table    a row [ weight | mean μ | Σ (d² or d) ] a component; whole if the errors are

A matrix is a flat vector, and `side` is d for whole matrices and 0 for diagonal ones.
"""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import exact_helper, helper, kernel
from mixtura.kernels.lanes import WIDE, Lanes, if_above, load, log, repeat, store, total

_TILE = 8 * WIDE
_LOG_2_PI = math.log(2 * math.pi)
_ROUNDING = 1e-14  # of a variance: what is left of it after elimination is known no better
_FARTHEST = 1e300  # keeps an overflowing distance from becoming ∞ − ∞

# A tile has d rows of cells, d that are 1 where a cell is seen, and then the errors.
_CELLS, _SEEN, _ERRORS = range(3)
# The factors begin with d rows of D⁻¹. Then come d each of L⁻¹(x − μ) and of scratch, and then L.
_RESIDUALS, _SCRATCH, _LOWER = range(1, 4)


@kernel
def measure(rows: Floats, errors: Floats, table: Floats, found: Floats) -> None:
    """Write δ = (x − μ)ᵀT⁻¹(x − μ) to `found[0]` (k, n), and log det 2πT to `found[1]`."""
    n, d = rows.shape
    tile, factors = _allocate(d, errors, table)
    results = np.empty((2, _TILE))
    for start in range(0, n, _TILE):
        size = _read_tile(rows, errors, start, tile)
        for c in range(len(table)):
            for i in range(0, size, WIDE):
                _factorise(tile, i, d, table, c, factors)
                distance = volume = repeat(0.0, WIDE)
                for a in range(d):
                    y, precision = _get(factors, _RESIDUALS * d + a), _get(factors, a)
                    distance += y * precision * y
                    volume += if_above(precision, 0.0, _LOG_2_PI - log(precision), 0.0)
                store(results, 0, i, if_above(_FARTHEST, distance, distance, _FARTHEST))
                store(results, 1, i, volume)
            for part in range(2):
                for i in range(np.uintp(size)):
                    found[part, c, np.uintp(start) + i] = results[part, i]


@kernel
def add_scores(rows: Floats, errors: Floats, table: Floats, shares: Floats, sums: Floats) -> None:
    """Add [ Σ r w | Σ r wwᵀ | Σ r T⁻¹ ] to each component's row of `sums`, where w = T⁻¹(x − μ)
    and r is in `shares` (k, n). Of whole matrices, only the lower half is written."""
    n, d = rows.shape
    side, cells = _side(d, table), table.shape[1] - 1 - d
    tile, factors = _allocate(d, errors, table)
    weights, running = np.empty((1, _TILE)), np.zeros((sums.shape[1], WIDE))
    for start in range(0, n, _TILE):
        size = _read_tile(rows, errors, start, tile)
        for c in range(len(table)):
            for i in range(_TILE):
                weights[0, i] = shares[c, np.uintp(start + i)] if i < size else 0.0
            for i in range(0, size, WIDE):
                share = load(weights, 0, i, WIDE)
                if total(share) == 0:
                    continue
                _factorise(tile, i, d, table, c, factors)
                _invert_lower(d, side, factors)
                for a in range(d):
                    score = repeat(0.0, WIDE)
                    for j in range(a, d if side else a + 1):
                        cell = _get(factors, _LOWER * d + j * side + a) * _get(factors, j)
                        score += cell * _get(factors, _RESIDUALS * d + j)
                    _put(factors, _SCRATCH * d + a, score)
                    _add(running, a, share * score)
                    for b in range(0 if side else a, a + 1):
                        inverse = repeat(0.0, WIDE)
                        for j in range(a, d if side else a + 1):
                            row = _LOWER * d + j * side
                            cell = _get(factors, row + a) * _get(factors, j)
                            inverse += cell * _get(factors, row + b)
                        product = share * score * _get(factors, _SCRATCH * d + b)
                        _add(running, d + a * side + b, product)
                        _add(running, d + cells + a * side + b, share * inverse)
            for j in range(len(running)):
                sums[c, j] += total(_get(running, j))
                _put(running, j, repeat(0.0, WIDE))


@kernel
def shrink(rows: Floats, errors: Floats, table: Floats, found: Floats) -> None:
    """Write the means of the true values in each component to `found[0]` (k, n, d), and their
    variances to `found[1]`.

    They are μ + Σw and Σ − ΣT⁻¹Σ, or equally x − Sw and S − ST⁻¹S. Each cell takes the form with
    the smaller variance, which loses no digits and leaves an exact cell exactly as it is.
    """
    n, d = rows.shape
    side = _side(d, table)
    tile, factors = _allocate(d, errors, table)
    results = np.empty((2 * d, _TILE))
    for start in range(0, n, _TILE):
        size = _read_tile(rows, errors, start, tile)
        for c in range(len(table)):
            for i in range(0, size, WIDE):
                _factorise(tile, i, d, table, c, factors)
                for j in range(d):
                    own, error = table[c, 1 + d + j * side + j], _error(tile, i, d, j, j)
                    precise = if_above(own, error, load(tile, _SEEN * d + j, i, WIDE), 0.0)
                    mean = if_above(precise, 0.0, load(tile, j, i, WIDE), table[c, 1 + j])
                    variance = if_above(precise, 0.0, error, own)
                    for a in range(0 if side else j, d if side else j + 1):
                        negated = 0.0 - _error(tile, i, d, j, a)
                        y = if_above(precise, 0.0, negated, table[c, 1 + d + j * side + a])
                        for b in range(0 if side else a, a):
                            lower = _get(factors, _LOWER * d + a * side + b)
                            y -= lower * _get(factors, _SCRATCH * d + b)
                        _put(factors, _SCRATCH * d + a, y)
                        mean += y * _get(factors, a) * _get(factors, _RESIDUALS * d + a)
                        variance -= y * _get(factors, a) * y
                    store(results, j, i, mean)
                    store(results, d + j, i, if_above(variance, 0.0, variance, 0.0))
            for i in range(size):
                for j in range(d):
                    found[0, c, start + i, j] = results[j, i]
                    found[1, c, start + i, j] = results[d + j, i]


@exact_helper
def _get(array: Floats, row: int) -> Lanes:
    return load(array, row, 0, WIDE)


@exact_helper
def _put(array: Floats, row: int, lanes: Lanes) -> None:
    store(array, row, 0, lanes)


@exact_helper
def _add(array: Floats, row: int, lanes: Lanes) -> None:
    store(array, row, 0, load(array, row, 0, WIDE) + lanes)


@exact_helper
def _side(d: int, table: Floats) -> int:
    return 0 if table.shape[1] == 1 + 2 * d else d


@helper
def _allocate(d: int, errors: Floats, table: Floats) -> tuple[Floats, Floats]:
    tile = np.empty((_ERRORS * d + errors.shape[1], _TILE + WIDE))
    return tile, np.empty((_LOWER * d + table.shape[1] - 1 - d, WIDE))


@helper
def _read_tile(rows: Floats, errors: Floats, start: int, tile: Floats) -> int:
    """Transpose rows into `tile`, pad it with empty rows, and return their number."""
    d, size, first = rows.shape[1], min(_TILE, len(rows) - start), np.uintp(start)
    whole = errors.shape[1] > d
    for j in range(d):
        for i in range(np.uintp(size)):
            cell = rows[first + i, j]
            tile[_CELLS * d + j, i] = cell if cell == cell else 0.0
            tile[_SEEN * d + j, i] = cell == cell
    for j in range(errors.shape[1]):
        a, b = divmod(j, d) if whole else (j, j)
        for i in range(np.uintp(size)):
            seen = tile[_SEEN * d + a, i] * tile[_SEEN * d + b, i]
            tile[_ERRORS * d + j, i] = errors[first + i, j] if seen else 0.0
    for j in range(len(tile)):
        store(tile, j, size, repeat(0.0, WIDE))
    return size


@exact_helper
def _error(tile: Floats, i: int, d: int, a: int, b: int) -> Lanes:
    """Entry (a, b) of S."""
    if len(tile) > _ERRORS * d + d:
        return load(tile, _ERRORS * d + a * d + b, i, WIDE)
    return load(tile, _ERRORS * d + a, i, WIDE) if a == b else repeat(0.0, WIDE)


@exact_helper
def _factorise(tile: Floats, i: int, d: int, table: Floats, c: int, factors: Floats) -> None:
    """Write the `factors` of component c for the rows from i on, a row of L at a time."""
    side = _side(d, table)
    for a in range(d):
        row = a * side
        variance = pivot = _error(tile, i, d, a, a) + table[c, np.uintp(1 + d + row + a)]
        residual = load(tile, _CELLS * d + a, i, WIDE) - table[c, np.uintp(1 + a)]
        for b in range(0 if side else a, a):
            cell = _error(tile, i, d, a, b) + table[c, np.uintp(1 + d + row + b)]
            for j in range(b):
                cell -= _get(factors, _SCRATCH * d + j) * _get(factors, _LOWER * d + b * d + j)
            lower = cell * _get(factors, b)
            _put(factors, _SCRATCH * d + b, cell)
            _put(factors, _LOWER * d + row + b, lower)
            pivot -= lower * cell
            residual -= lower * _get(factors, _RESIDUALS * d + b)
        pivot = if_above(pivot, _ROUNDING * variance, pivot, _ROUNDING * variance)
        _put(factors, a, load(tile, _SEEN * d + a, i, WIDE) / pivot)
        _put(factors, _RESIDUALS * d + a, residual)


@exact_helper
def _invert_lower(d: int, side: int, factors: Floats) -> None:
    """Replace L by its inverse, with the diagonal of ones written out."""
    for a in range(d):
        row = _LOWER * d + a * side
        _put(factors, row + a, repeat(1.0, WIDE))
        for b in range(0 if side else a, a):
            cell = repeat(0.0, WIDE)
            for j in range(b, a):
                cell -= _get(factors, row + j) * _get(factors, _LOWER * d + j * d + b)
            _put(factors, row + b, cell)
