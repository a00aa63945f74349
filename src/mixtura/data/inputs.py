"""The way from what a caller passes to checked rows, which every estimator takes."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.data.columns import Columns, Levels, text_names
from mixtura.data.device import Array, on_host
from mixtura.data.informative import InformativeRows, informative_part, marked_rows
from mixtura.data.named import NamedColumns
from mixtura.data.opening import as_block, as_source, as_table
from mixtura.data.shapes import WEIGHT, count_columns
from mixtura.data.source import Answer, ExternalSource, Source
from mixtura.data.survey import LARGEST, Survey, check_some_weight, checked_block, survey
from mixtura.data.uncertainty import ERRORS, aligned_errors, check_errors, has_errors, unless_exact
from mixtura.data.weights import Weighting, read_weights

__all__ = ["Columns", "Reader", "Training"]

Extras = Mapping[str, object] | None

# A search samples all the rows of a source this small, so they may as well be fetched once.
_FETCHED_ROWS, _FETCHED_CELLS = 60_000, 2**20
_NO_ROWS = "The data has no rows; give at least two rows of numbers."


class Training(NamedTuple):
    """The rows that have a positive weight and a value, arranged for fast passes."""

    rows: Source
    columns: Columns
    weighting: Weighting
    n_given: int  # the number of rows before any was left out

    def counted(self) -> Source:
        """The rows with their weights as counts."""
        return self.weighting.counted(self.rows)


@dataclass(frozen=True, slots=True)
class Reader:
    """What input a model takes.

    Parameters
    ----------
    owner : The estimator's name, for messages.
    columns : Those of the fit, which the input must match; None for a new fit.
    vector : Whether a one-dimensional array is taken as one column.
    categories : Whether a new fit takes a frame's categorical, text and boolean columns as codes.
    check : The model's own check of a block's cells and extras, which raises a `RowError` that
        counts within the block. It runs before the general checks, and it must pickle.

    Each of the methods' `extras` is None, one number for all rows, an array of shape (n, ...), or
    the name or names of columns of a scan.
    """

    owner: str
    columns: Columns | None = None
    vector: bool = False
    categories: bool = False
    check: Callable[[Block], None] | None = None

    def open(
        self, X: object, sample_weight: object = None, extras: Extras = None
    ) -> tuple[Block | ExternalSource, Columns]:
        """Rows whose shapes and columns are checked, but not their cells."""
        given = {WEIGHT: sample_weight, **(extras or {})}
        per_row = {name: value for name, value in given.items() if value is not None}
        source = as_source(X, per_row, self._levels)
        if source is None:
            values, columns = self._in_memory(X)
            if not len(values):
                raise ValueError(_NO_ROWS)
            if ERRORS in per_row:
                per_row[ERRORS] = aligned_errors(per_row[ERRORS], columns, len(values))
            return as_block(values, per_row), columns
        self._check_dimensions(source.is_vector)
        names = None if source.columns is None else text_names(source.columns)
        return source, self._matched(Columns(source.n_columns, names, source.levels))

    def checked(
        self, X: object, sample_weight: object = None, extras: Extras = None
    ) -> tuple[Source, Columns]:
        """All rows in order, with finite or NaN cells and usable weights."""
        rows, columns = self.open(X, sample_weight, extras)
        if isinstance(rows, Block):
            return self._checked_whole(columns, rows), columns
        return marked_rows(rows, self._survey(columns, rows)), columns

    def training(
        self,
        X: object,
        sample_weight: object = None,
        extras: Extras = None,
        weight_type: str = "auto",
    ) -> Training:
        """`checked`, for a fit: every column has values, and rows may be left out or reordered."""
        given, columns = self.open(X, sample_weight, extras)
        rows: Source
        if isinstance(given, Block):
            rows = block = informative_part(self._checked_whole(columns, given))
            if block.incomplete:
                _check_seen(columns, ~np.isnan(np.fmax.reduce(block.values, 0, initial=np.nan)))
        else:
            found = self._survey(columns, given)
            _check_seen(columns, found.seen)
            rows = InformativeRows.of(given, found)
            if rows.n_rows <= min(_FETCHED_ROWS, _FETCHED_CELLS // rows.n_columns):
                rows = informative_part(rows.sample(rows.n_rows, 0))
        _check_magnitudes(columns, rows.sample(1000, 0).values)
        rows = unless_exact(rows)
        return Training(rows, columns, read_weights(rows, weight_type), given.n_rows)

    def for_each_row(
        self, answer: Answer, X: object, extras: Extras = None, portable: bool = True
    ) -> Array:
        """`answer` of the checked rows, kept where they are: in NumPy, in Dask or on a device.

        `answer` must pickle, and take a `DeviceBlock` too if it is `portable`.
        """
        rows, columns = self.open(X, None, extras)
        if isinstance(rows, Block):
            return answer(self._checked_block(columns, rows))
        if not rows.is_lazy and not rows.n_rows:
            raise ValueError(_NO_ROWS)
        return rows.map_rows(partial(self._checked_block, columns), answer, portable)

    @property
    def _levels(self) -> Levels | None:
        """None where they are to be found from the input."""
        if self.columns is not None:
            return self.columns.levels
        return None if self.categories else {}

    def _in_memory(self, X: object) -> tuple[Floats, Columns]:
        if isinstance(X, NamedColumns):
            return X.values, self._matched(Columns(X.shape[1], tuple(X.columns), X.levels))
        if self.columns and self.columns.levels and _holds_objects(X, self.columns.count):
            from mixtura.data.frames import object_values

            return object_values(np.asarray(X), self.columns.levels), self.columns
        if type(X) is not np.ndarray:
            from mixtura.data import frames  # which the command has no use for

        if type(X) is np.ndarray or not (frames.is_frame(X) or frames.is_series(X)):
            values = as_table(X, self.vector)
            return values, self._matched(Columns(values.shape[1]))
        frame = frames.as_frame(X)
        self._check_dimensions(frames.is_series(X))
        names = None if frames.is_series(X) else text_names(frame.columns)
        levels = frames.find_levels(frame) if self._levels is None else self._levels
        columns = self._matched(Columns(count_columns(frame.shape), names, levels), X)
        return frames.frame_values(frame, levels), columns

    def _check_dimensions(self, is_vector: bool) -> None:
        if is_vector and not self.vector:
            raise ValueError(
                "Expected 2D array, got 1D array instead; give a table, such as X[:, None] or "
                "X.to_frame() for one column."
            )

    def _matched(self, given: Columns, frame: object = None) -> Columns:
        """The fit's columns if there are any, unless `given` are others."""
        fitted = self.columns
        if fitted is None or given == fitted:
            return given
        if given.names and fitted.names and given.names != fitted.names:
            if frame is not None:
                _refuse_as_scikit_learn(fitted, frame)
            raise ValueError(
                f"The columns {list(given.names)} are not those of the fit; give "
                f"{list(fitted.names)}, in that order."
            )
        # These words are scikit-learn's, because its checks and its users' filters look for them.
        if given.count != fitted.count:
            raise ValueError(
                f"X has {given.count} features, but {self.owner} is expecting {fitted.count} "
                "features as input; give the columns of the fit."
            )
        if given.levels != fitted.levels:
            raise ValueError(
                "The fit had other columns of categories than this data; give a data frame with "
                "the columns of the fit."
            )
        if fitted.names and not given.names and not (self.vector and fitted.count == 1):
            text = f"X does not have valid feature names, but {self.owner} was fitted with"
            warnings.warn(f"{text} feature names", stacklevel=2)
        if given.names and not fitted.names and frame is not None and not self.vector:
            text = f"X has feature names, but {self.owner} was fitted without"
            warnings.warn(f"{text} feature names", stacklevel=2)
        return fitted

    def _checked_block(self, columns: Columns, block: Block) -> Block:
        if has_errors(block) and block.n_rows:
            check_errors(on_host(block), columns)
        if self.check is not None and block.n_rows:
            self.check(on_host(block))
        return checked_block(block, columns)

    def _checked_whole(self, columns: Columns, block: Block) -> Block:
        block = self._checked_block(columns, block)
        check_some_weight(block.total_weight > 0)
        return block

    def _survey(self, columns: Columns, source: Source) -> Survey:
        if not source.n_rows:
            raise ValueError(_NO_ROWS)
        found = survey(source, partial(self._checked_block, columns))
        check_some_weight(found.total_weight > 0)
        return found


def _refuse_as_scikit_learn(fitted: Columns, frame: object) -> None:
    """Its message lists the names that are new and those that are gone."""
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import validate_data

    stand_in = BaseEstimator()
    stand_in.feature_names_in_ = np.array(fitted.names, dtype=object)
    validate_data(stand_in, frame, reset=False, skip_check_array=True)


def _holds_objects(X: object, n_columns: int) -> bool:
    """Is it a table such as `sample` gives for a fit with categories?"""
    return isinstance(X, np.ndarray) and X.dtype == object and X.shape[1:] == (n_columns,)


def _check_seen(columns: Columns, seen: Bools) -> None:
    for column in np.flatnonzero(~seen).tolist():
        raise ValueError(f"Column {columns.label(column)} has no values; leave it out or fill it.")


def _check_magnitudes(columns: Columns, values: Floats) -> None:
    magnitudes = np.fmax.reduce(np.abs(values), axis=0)
    for column in np.flatnonzero((magnitudes > 0) & (magnitudes < 1 / LARGEST)).tolist():
        raise ValueError(
            f"The values of column {columns.label(column)} are below {1 / LARGEST:g}, "
            "too small to square; rescale the column or take logarithms."
        )
