"""Measurement errors as an extra of a block: their shapes, their checks, and their columns.

They are standard errors (n, d), one standard error for all the cells of a row (n,), or covariances
(n, d, d). Those of a missing cell are never read.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.columns import Columns, text_names
from mixtura.data.device import AnyBlock, DeviceBlock, beside, namespace
from mixtura.data.errors import RowError
from mixtura.data.shapes import as_floats
from mixtura.data.source import Source
from mixtura.data.survey import LARGEST
from mixtura.data.views import changed
from mixtura.kernels.compiler import frozen

ERRORS = "errors"
Errors = ArrayLike | None  # as a caller gives them; for a scan, the names of columns

_ROUNDING = 1e-6  # by which correlations that were kept in float32 can miss
_JUDGED_ROWS = 1000
_OVERSTATED, _CHANCE = 0.5, 1e-6  # a share of the errors' variance, and the chance of so little


def has_errors(rows: Block | DeviceBlock) -> bool:
    return ERRORS in rows.extras


def _errors(rows: Block) -> Floats:
    errors, d = rows.extras[ERRORS], rows.n_columns
    if errors.shape[1:] not in ((), (d,), (d, d)):
        raise ValueError(
            f"Each row has errors of shape {errors.shape[1:]}, but the data has {d} columns; give "
            f"standard errors of shape (n, {d}), with 0 for a column that is exact, or "
            f"covariances of shape (n, {d}, {d})."
        )
    return errors


def aligned_errors(given: object, columns: Columns, n_rows: int) -> Floats:
    """Errors in memory. A frame that has the data's own column names is matched by name."""
    errors, d = as_floats(ERRORS, given), columns.count
    if errors.shape in ((d,), (d, d)) and n_rows != d:
        shape = ", ".join(map(str, (n_rows, *errors.shape)))
        raise ValueError(
            f"The errors have shape {errors.shape} but the data has {n_rows} rows; if they hold "
            f"for every row, give np.broadcast_to(errors, ({shape}))."
        )
    names = text_names(getattr(given, "columns", ()))
    if names and columns.names and names != columns.names and set(names) == set(columns.names):
        return errors[:, [names.index(name) for name in columns.names]]
    check_order(names or (), columns.names or ())
    return errors


def check_order(errors: Sequence[str], columns: Sequence[str]) -> None:
    """Errors go with columns by position. Refuse one, such as "e_x", that is named after another
    column than its own, unless that column has such errors too."""
    if len(errors) != len(columns):
        return
    unmatched = [pair for pair in zip(errors, columns, strict=True) if not _is_named_after(*pair)]
    for error, column in unmatched:
        for _, other in unmatched:
            if _is_named_after(error, other):
                raise ValueError(
                    f"The errors {error!r} are given for column {column!r}, but are named after "
                    f"{other!r}; give the errors in the order of the columns, or rename them."
                )


def _is_named_after(error: str, column: str) -> bool:
    words, own = (" ".join(re.findall(r"[^\W_]+", name.lower())) for name in (error, column))
    return f" {own} " in f" {words} " and not words.replace(" ", "").isdigit()


def is_correlated(rows: Block) -> bool:
    """Are the errors whole matrices of two or more columns?"""
    return _errors(rows).ndim == 3 and rows.n_columns > 1


def error_variances(rows: Block) -> Floats:
    """Shape (n, d), with any value at missing cells."""
    errors = _errors(rows)
    if errors.ndim == 3:
        return errors.diagonal(0, 1, 2)
    squares = np.square(errors[:, None] if errors.ndim == 1 else errors)
    return squares if squares.shape == rows.values.shape else squares.repeat(rows.n_columns, 1)


def error_table(rows: Block) -> Floats:
    """Variances (n, d), or covariances (n, d²) if they are correlated."""
    if is_correlated(rows):
        return frozen(rows.extras[ERRORS].reshape(rows.n_rows, -1))
    return frozen(error_variances(rows))


def without_errors(rows: AnyBlock) -> AnyBlock:
    if not has_errors(rows):
        return rows
    extras = {name: part for name, part in rows.extras.items() if name != ERRORS}
    return type(rows)(rows.values, rows.weights, rows.incomplete, extras)


def take_columns(rows: AnyBlock, kept: Ints) -> AnyBlock:
    """Some columns of the values and of their errors."""
    xp, columns, extras = namespace(rows.values), beside(rows.values, kept), dict(rows.extras)
    for axis in range(1, extras[ERRORS].ndim if has_errors(rows) else 1):
        extras[ERRORS] = xp.take(extras[ERRORS], columns, axis=axis)
    values = xp.take(rows.values, columns, axis=1)
    return type(rows)(values, rows.weights, rows.incomplete, extras)


def carries_errors(source: Source) -> bool:
    return has_errors(source if isinstance(source, Block) else source.sample(1, 0))


def unless_exact(source: Source) -> Source:
    """`source`, without its errors if they are all zero."""
    if not carries_errors(source) or noisy_columns(source).any():
        return source
    return changed(source, without_errors, source.n_columns, portable=True)


def noisy_columns(source: Source) -> Bools:
    """Which columns (d,) have a positive error in any row."""
    if not carries_errors(source):
        return np.zeros(source.n_columns, np.bool_)
    noisy: Bools = source.reduce(_noisy_columns, np.logical_or, 10 * source.n_columns)
    return noisy


def _noisy_columns(rows: Block) -> Bools:
    return np.asarray(((error_variances(rows) > 0) & ~np.isnan(rows.values)).any(axis=0))


def overstated_columns(source: Source) -> Ints:
    """Those that scatter far less than their errors would, even if all true values were equal."""
    if not carries_errors(source):
        return np.empty(0, np.intp)
    rows = source.sample(_JUDGED_ROWS, 0)
    variances = error_variances(rows)
    used = (variances > LARGEST**-2) & ~np.isnan(rows.values)
    precisions, values = used / np.where(used, variances, 1.0), np.where(used, rows.values, 0.0)
    centres = (precisions * values).sum(axis=0) / np.maximum(precisions.sum(axis=0), 1e-300)
    with np.errstate(over="ignore"):
        squares, df = (precisions * (values - centres) ** 2).sum(axis=0), used.sum(axis=0) - 1
    return np.flatnonzero((squares < _OVERSTATED * df) & (chdtr(df.clip(1), squares) < _CHANCE))


def check_errors(rows: Block, columns: Columns) -> None:
    """Refuse errors of a wrong shape, and the first row whose errors cannot be those of any row."""
    errors, seen = _errors(rows), ~np.isnan(rows.values)
    if errors.ndim < 3:
        deviations = np.where(seen, errors.reshape(len(seen), -1), 0.0)
        _check_sizes("standard error", deviations, LARGEST, columns)
        return
    errors = np.where(seen[:, None] & seen[..., None], errors, 0.0)
    _check_sizes("error variance", errors.diagonal(0, 1, 2), LARGEST**2, columns)
    _check_covariances(errors)


def check_exact(exact: Ints, columns: Columns, rows: Block) -> None:
    """Refuse errors in the `exact` columns of a fit, whose scales may be unable to take any."""
    for column in exact[_noisy_columns(rows)[exact]].tolist() if has_errors(rows) else []:
        raise ValueError(
            f"Column {columns.label(column)} has errors, but it had none in the fit; give 0 for "
            "them, or fit the model with errors too."
        )


def require_errors(were_fitted: bool, errors: object) -> None:
    """For methods that must see the rows just as the fit did."""
    if were_fitted and errors is None:
        raise ValueError("The model was fitted with errors; give the same errors= here too.")


def _check_sizes(name: str, sizes: Floats, largest: float, columns: Columns) -> None:
    usable = (sizes >= 0) & (sizes <= largest)
    if usable.all():
        return
    row, column = divmod(int(usable.argmin()), sizes.shape[1])
    size = sizes[row, column]
    if size < 0:
        fault = f"negative ({size:g}); make it positive, or 0 if the value is exact"
    elif np.isnan(size):
        fault = "missing, but its value is not; give it, or mark the value as missing too"
    else:
        fault = f"too large ({size:g}); mark the value as missing if nothing is known of it"
    raise RowError(f"The {name} in ", row, f" of column {columns.label(column)} is {fault}.")


def _check_covariances(errors: Floats) -> None:
    """They are judged as correlations, so that no column's unit hides a fault in another's."""
    deviations = np.sqrt(errors.diagonal(0, 1, 2))
    bounds, before = deviations[:, None] * deviations[..., None], "The error covariance of "
    for row in np.flatnonzero(~np.isfinite(errors).all(axis=(1, 2))).tolist():
        raise RowError(before, row, " has a missing or infinite cell; give 0 for no correlation.")
    for row in np.flatnonzero((abs(errors - errors.mT) > _ROUNDING * bounds).any((1, 2))).tolist():
        raise RowError(before, row, " is not symmetric; fill in both of its halves.")
    faulty = (np.abs(errors) > (1 + _ROUNDING) * bounds).any(axis=(1, 2))
    correlations = np.clip(errors, -bounds, bounds) / np.where(bounds > 0, bounds, 1.0)
    slack = _ROUNDING * errors.shape[1]
    try:  # several times as quick as the eigenvalues, but it does not say which row fails
        np.linalg.cholesky(correlations + slack * np.eye(errors.shape[1]))
    except np.linalg.LinAlgError:
        faulty |= np.linalg.eigvalsh(correlations)[:, 0] < -slack / 2
    for row in np.flatnonzero(faulty).tolist():
        remedy = "check its correlations, and that its diagonal holds variances"
        raise RowError(before, row, f" is not positive semidefinite; {remedy}.")
