"""Turn the `X` of `GaussianMixture`'s methods into checked rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from mixtura.arrays import Floats
from mixtura.data.named import NamedColumns
from mixtura.data.rows import Rows
from mixtura.estimators.checks import check_sample_weight

MOST_COLUMNS = 2000  # for whole covariance matrices, each of which then takes 32 MB
_LARGEST = 1e100  # so that squares and their sums stay finite


def column_label(estimator: Any, column: int) -> str:
    """How a message names a column."""
    names = getattr(estimator, "feature_names_in_", None)
    return f"{column} (counting from 0)" if names is None else repr(str(names[column]))


def checked_rows(
    estimator: Any, X: Any, sample_weight: ArrayLike | None = None, reset: bool = False
) -> Rows:
    """Finite or NaN values. `reset` records the columns; otherwise they must match the record."""
    values = _as_array(estimator, X, reset)
    if not len(values):
        raise ValueError("The data has no rows; give at least two rows of numbers.")
    incomplete = False
    flat = values.reshape(-1)
    if not np.einsum("i,i->", flat, flat) < _LARGEST:  # one quick look finds every special value
        _refuse_extremes(estimator, values)
        incomplete = bool(np.isnan(flat).any())
    return Rows(values, check_sample_weight(sample_weight, len(values)), incomplete)


def training_rows(estimator: Any, X: Any, sample_weight: ArrayLike | None, reset: bool) -> Rows:
    """`checked_rows` without those that carry no information, arranged for fast passes."""
    rows = checked_rows(estimator, X, sample_weight, reset)
    if rows.weights.size and not rows.weights.all():
        rows = rows[rows.weights > 0]
    if rows.incomplete:
        missing = np.isnan(rows.values)
        for column in np.flatnonzero(missing.all(axis=0)).tolist():
            raise ValueError(
                f"Column {column_label(estimator, column)} has no values; leave it out or fill it."
            )
        # Rows with the same missing columns share their work when they are adjacent.
        order = np.lexsort(np.packbits(missing, axis=1).T)
        rows = rows[order[~missing[order].all(axis=1)]]
    magnitudes = np.fmax.reduce(np.abs(rows.sample(1000, 0).values), axis=0)
    for column in np.flatnonzero((magnitudes > 0) & (magnitudes < 1 / _LARGEST)).tolist():
        raise ValueError(
            f"The values of column {column_label(estimator, column)} are below {1 / _LARGEST:g}, "
            "too small to square; rescale the column or take logarithms."
        )
    return rows


def _as_array(estimator: Any, X: Any, reset: bool) -> Floats:
    unnamed = not reset and not hasattr(estimator, "feature_names_in_")
    plain = type(X) is np.ndarray and X.dtype == np.float64
    if unnamed and plain and X.shape[1:] == (estimator.n_features_in_,):
        return np.ascontiguousarray(X)  # scikit-learn's validation would outlast a prediction
    if not isinstance(X, NamedColumns):
        options = {"ensure_all_finite": False, "ensure_min_samples": 0, "order": "C"}
        values: Floats = validate_data(estimator, X, reset=reset, dtype=np.float64, **options)
        return values
    if reset:
        estimator.n_features_in_ = len(X.columns)
        estimator.feature_names_in_ = np.array(X.columns, dtype=object)
    fitted = list(getattr(estimator, "feature_names_in_", X.columns))
    if fitted != list(X.columns) or len(fitted) != estimator.n_features_in_:
        raise ValueError(f"The columns {X.columns} are not those of the fit; give the same ones.")
    return np.ascontiguousarray(X.values, dtype=np.float64)


def _refuse_extremes(estimator: Any, values: Floats) -> None:
    extreme = (values > _LARGEST) | (values < -_LARGEST)
    if extreme.any():
        row, column = np.unravel_index(extreme.argmax(), extreme.shape)
        place = f"row {row} (counting from 0) of column {column_label(estimator, int(column))}"
        if np.isinf(values[row, column]):
            raise ValueError(f"There is an infinity in {place}; correct it or mark it as missing.")
        raise ValueError(
            f"The value {values[row, column]:g} in {place} is too large to square; correct it, "
            "rescale the column or take logarithms."
        )
