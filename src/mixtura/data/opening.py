"""Tell what kind of thing a caller's `X` is, and make unchecked rows of it."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import cast

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.columns import Levels
from mixtura.data.device import Array, ForeignArray
from mixtura.data.shapes import WEIGHT, as_floats, check_one_a_row
from mixtura.data.source import ExternalSource
from mixtura.data.sources.named_extras import with_named_extras

_SMALL_CELLS = 2**22  # a mapped array of no more is as good as in memory: 32 MB in float64


def as_source(
    X: object, per_row: Mapping[str, object] | None = None, levels: Levels | None = None
) -> ExternalSource | None:
    """`X` as a source, or None if it is ordinary input in memory. A vector is one column.

    `per_row` has the weights and extras by name. `levels` are those of `Columns`, or None where
    they are to be found from `X`.
    """
    if type(X) is np.ndarray:
        return None
    per_row = per_row or {}
    if isinstance(X, ExternalSource):
        return with_named_extras(X.with_levels(levels), per_row)
    if isinstance(X, np.memmap):
        from mixtura.data.sources.mapped import MappedSource

        return MappedSource(X, per_row) if X.size > _SMALL_CELLS else None
    if type(X).__module__.startswith("dask."):
        from mixtura.data.sources.dask_chunks import DaskSource

        return DaskSource(X, per_row, levels)
    if isinstance(X, Iterator):
        raise ValueError(
            "An iterator can be read only once, and a fit reads its rows many times; give an "
            "array, a numpy.memmap or a Dask array, or write the rows to files and give scan(path)."
        )
    if not isinstance(X, np.ndarray) and isinstance(X, ForeignArray):
        from mixtura.data.sources.on_device import DeviceSource

        return DeviceSource(cast(Array, X), per_row)
    return None


def as_table(X: object, vector: bool) -> Floats:
    """Shape (n, d) from an array or a list. If `vector`, one of fewer dimensions is one column."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if vector and isinstance(X, Real):
        X = np.array([X], dtype=np.float64)
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        table = X.reshape(-1, 1) if vector and X.ndim < 2 else X
        if table.ndim == 2 and table.shape[1]:
            return table
    # Importing it takes a second, so plain arrays, which are all that the command has, go without.
    from sklearn.utils import check_array

    options = {"ensure_all_finite": False, "ensure_min_samples": 0, "ensure_2d": not vector}
    values: Floats = check_array(X, dtype=np.float64, order="C", **options)
    return values if values.ndim == 2 else values.reshape(-1, 1)


def as_block(values: Floats, per_row: Mapping[str, object]) -> Block:
    """Rows in memory with their weights and extras, of which a number holds for every row."""
    if not per_row:
        return Block(values)
    extras = {}
    for name, given in per_row.items():
        array = as_floats(name, given)
        extras[name] = array if array.ndim else np.full(len(values), array)
        check_one_a_row(name, extras[name].shape, len(values))
    return Block(values, extras.pop(WEIGHT, None), False, extras)
