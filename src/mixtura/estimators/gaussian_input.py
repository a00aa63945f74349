"""Turn the `X` of `GaussianMixture`'s methods into checked rows."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mixtura.data.block import Block
from mixtura.data.inputs import Columns, Reader
from mixtura.data.source import Source
from mixtura.data.views import divide_weights

MOST_COLUMNS = 2000  # for whole covariance matrices, each of which then takes 32 MB


def _columns(estimator: Any) -> Columns:
    names = getattr(estimator, "feature_names_in_", None)
    return Columns(estimator.n_features_in_, None if names is None else tuple(names))


def _reader(estimator: Any, reset: bool = False) -> Reader:
    return Reader(type(estimator).__name__, None if reset else _columns(estimator))


def column_label(estimator: Any, column: int) -> str:
    return _columns(estimator).label(column)


def checked_rows(estimator: Any, X: Any) -> Block:
    return cast(Block, checked_source(estimator, X, None))


def checked_source(estimator: Any, X: Any, sample_weight: Any) -> Source:
    return _reader(estimator).checked(X, sample_weight)[0]


def training_rows(estimator: Any, X: Any, sample_weight: Any, reset: bool) -> Source:
    rows, columns, *_ = _reader(estimator, reset).training(X, sample_weight)
    estimator.n_features_in_ = columns.count
    vars(estimator).pop("feature_names_in_", None)
    if columns.names:
        estimator.feature_names_in_ = np.array(columns.names, dtype=object)
    return rows


def counted_rows(rows: Source) -> tuple[Source, float]:
    """Weights that are all below 1 cannot be counts, so there the heaviest counts as one."""
    heaviest = rows.reduce(_heaviest, max, 1) if rows.total_weight < rows.n_rows else 1.0
    return (rows, 1.0) if heaviest >= 1 else (divide_weights(rows, heaviest), heaviest)


def _heaviest(block: Block) -> float:
    return float(block.counts().max(initial=0))


def for_each_row(estimator: Any, X: Any, answer: Callable[[Any], Any]) -> Any:
    return _reader(estimator).for_each_row(answer, X)
