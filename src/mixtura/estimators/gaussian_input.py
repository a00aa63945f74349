"""Turn the `X` of `GaussianMixture`'s methods into checked rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.data.device import AnyBlock
from mixtura.data.errors import RowError
from mixtura.data.informative import InformativeRows, informative_part, marked_rows
from mixtura.data.named import NamedColumns
from mixtura.data.opening import as_source
from mixtura.data.source import ExternalSource, Source, locating
from mixtura.data.survey import LARGEST, Cell, Survey, inspect_cells, survey
from mixtura.data.views import divide_weights
from mixtura.estimators.checks import check_sample_weight, check_some_weight, refuse_weight

MOST_COLUMNS = 2000  # for whole covariance matrices, each of which then takes 32 MB

# The search samples all the rows of a source this small, so it may as well be fetched once.
_FETCHED_ROWS, _FETCHED_CELLS = 60_000, 2**20
_NO_ROWS = "The data has no rows; give at least two rows of numbers."


def column_label(estimator: Any, column: int) -> str:
    """How a message names a column."""
    return _label(_names(estimator), column)


def _names(estimator: Any) -> Any:
    return getattr(estimator, "feature_names_in_", None)


def _label(names: Any, column: int) -> str:
    return f"{column} (counting from 0)" if names is None else repr(str(names[column]))


def checked_rows(
    estimator: Any, X: Any, sample_weight: ArrayLike | None = None, reset: bool = False
) -> Block:
    """Finite or NaN values. `reset` records the columns; otherwise they must match the record."""
    values = _as_array(estimator, X, reset)
    if not len(values):
        raise ValueError(_NO_ROWS)
    incomplete = False
    flat = values.reshape(-1)
    if not np.einsum("i,i->", flat, flat) < LARGEST:  # one quick look finds every special value
        incomplete, extreme = inspect_cells(values)
        if extreme:
            _refuse_extreme(_names(estimator), extreme)
    return Block(values, check_sample_weight(sample_weight, len(values)), incomplete)


def checked_source(estimator: Any, X: Any, sample_weight: Any) -> Source:
    """`checked_rows` for rows that may be anywhere."""
    source = _source(estimator, X, sample_weight, reset=False)
    if source is None:
        return checked_rows(estimator, X, sample_weight)
    return marked_rows(source, _checked_survey(estimator, source))


def training_rows(
    estimator: Any, X: Any, sample_weight: Any, reset: bool
) -> Block | InformativeRows:
    """`checked_source` without the rows that carry no information, arranged for fast passes."""
    rows: Block | InformativeRows
    source = _source(estimator, X, sample_weight, reset)
    if source is None:
        rows = checked_rows(estimator, X, sample_weight, reset)
        if rows.incomplete or rows.weights.size:
            rows = informative_part(rows)
        if rows.incomplete:
            _check_seen(estimator, ~np.isnan(np.fmax.reduce(rows.values, axis=0, initial=np.nan)))
    else:
        found = _checked_survey(estimator, source)
        _check_seen(estimator, found.seen)
        rows = InformativeRows.of(source, found)
        if rows.n_rows <= min(_FETCHED_ROWS, _FETCHED_CELLS // rows.n_columns):
            rows = informative_part(rows.sample(rows.n_rows, 0))
    magnitudes = np.fmax.reduce(np.abs(rows.sample(1000, 0).values), axis=0)
    for column in np.flatnonzero((magnitudes > 0) & (magnitudes < 1 / LARGEST)).tolist():
        raise ValueError(
            f"The values of column {column_label(estimator, column)} are below {1 / LARGEST:g}, "
            "too small to square; rescale the column or take logarithms."
        )
    return rows


def counted_rows(rows: Block | InformativeRows) -> tuple[Source, float]:
    """The rows with their weights as counts, and the weight that counts as one.

    Weights that are all below 1 cannot be counts of rows, so there the heaviest counts as one.
    """
    if isinstance(rows, Block):
        heaviest = float(rows.weights.max()) if rows.weights.size else 1.0
    else:
        heaviest = rows.heaviest
    return (rows, 1.0) if heaviest >= 1 else (divide_weights(rows, heaviest), heaviest)


def for_each_row(estimator: Any, X: Any, answer: Callable[[Any], Any]) -> Any:
    """`answer` of the checked rows, kept where they are: in NumPy, in Dask or on a device."""
    source: Any = _source(estimator, X, None, reset=False)
    if source is None:
        return answer(checked_rows(estimator, X))
    if not type(X).__module__.startswith("dask.") and not source.n_rows:
        raise ValueError(_NO_ROWS)
    like = answer(Block(np.zeros((1, source.n_columns))))[:0]
    return source.map_rows(partial(_checked_answer, _names(estimator), answer), like, True)


def _checked_answer(names: Any, answer: Callable[[AnyBlock], Any], block: AnyBlock) -> Any:
    incomplete, extreme = inspect_cells(block.values)
    if extreme:
        _refuse_extreme(names, extreme)
    return answer(type(block)(block.values, None, incomplete))


def _source(estimator: Any, X: Any, sample_weight: Any, reset: bool) -> ExternalSource | None:
    """An unchecked source whose columns are those of the fit, or None for rows in memory."""
    source = as_source(X, {"weight": sample_weight})
    if source is None:
        return None
    if getattr(X, "ndim", 2) != 2:
        raise ValueError(
            "Expected 2D array, got 1D array instead; give a table, such as X[:, None] or "
            "X.to_frame() for one column."
        )
    if (names := source.columns) is not None:
        _match_names(estimator, list(names), reset)
    else:
        shape = np.empty((0, source.n_columns))
        validate_data(estimator, shape, reset=reset, skip_check_array=True)
    return source


def _checked_survey(estimator: Any, source: Source) -> Survey:
    if not source.n_rows:
        raise ValueError(_NO_ROWS)
    found = survey(source)
    with locating(source):  # files add the row's file and line
        if found.extreme:
            _refuse_extreme(_names(estimator), found.extreme)
        if found.bad_weight:
            refuse_weight(found.bad_weight.row, found.bad_weight.value)
    check_some_weight(found.total_weight > 0)
    return found


def _check_seen(estimator: Any, seen: Bools) -> None:
    for column in np.flatnonzero(~seen).tolist():
        raise ValueError(
            f"Column {column_label(estimator, column)} has no values; leave it out or fill it."
        )


def _as_array(estimator: Any, X: Any, reset: bool) -> Floats:
    unnamed = not reset and not hasattr(estimator, "feature_names_in_")
    plain = type(X) is np.ndarray and X.dtype == np.float64
    if unnamed and plain and X.shape[1:] == (estimator.n_features_in_,):
        return np.ascontiguousarray(X)  # scikit-learn's validation would outlast a prediction
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if not isinstance(X, NamedColumns):
        options = {"ensure_all_finite": False, "ensure_min_samples": 0, "order": "C"}
        values: Floats = validate_data(estimator, X, reset=reset, dtype=np.float64, **options)
        return values
    _match_names(estimator, list(X.columns), reset)
    return np.ascontiguousarray(X.values, dtype=np.float64)


def _match_names(estimator: Any, names: list[str], reset: bool) -> None:
    if reset:
        estimator.n_features_in_ = len(names)
        estimator.feature_names_in_ = np.array(names, dtype=object)
    fitted = list(getattr(estimator, "feature_names_in_", names))
    if fitted != names or len(fitted) != estimator.n_features_in_:
        raise ValueError(f"The columns {names} are not those of the fit; give the same ones.")


def _refuse_extreme(names: Any, cell: Cell) -> NoReturn:
    column = f" of column {_label(names, cell.column)}"
    if np.isinf(cell.value):
        remedy = "correct it or mark it as missing"
        raise RowError("There is an infinity in ", cell.row, f"{column}; {remedy}.")
    raise RowError(
        f"The value {cell.value:g} in ",
        cell.row,
        f"{column} is too large to square; correct it, rescale the column or take logarithms.",
    )
