"""Tell which source of rows a caller's `X` is."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from mixtura.data.block import Source

_SMALL_CELLS = 2**22  # a mapped array of no more is as good as in memory: 32 MB in float64


def as_source(X: Any, sample_weight: Any = None, extra: Sequence[Any] = ()) -> Source | None:
    """`X` as a source of unchecked rows, or None if it is ordinary input in memory.

    A vector is one column. Each of `extra`, a number a row, becomes a further column.
    """
    if type(X) is np.ndarray:
        return None
    if isinstance(X, np.memmap):
        from mixtura.data.mapped import MappedSource

        return MappedSource(X, sample_weight, extra) if X.size > _SMALL_CELLS else None
    if type(X).__module__.startswith("dask.") and hasattr(type(X), "ndim"):
        from mixtura.data.dask_source import DaskSource

        return DaskSource(X, sample_weight, extra)
    if hasattr(X, "map") and isinstance(getattr(X, "n_columns", None), Integral):
        if isinstance(sample_weight, str) and hasattr(X, "with_roles"):
            X, sample_weight = X.with_roles(weight=sample_weight), None
        if sample_weight is not None or extra:
            raise ValueError(
                "Rows that are read in blocks cannot be matched with a separate array; "
                'name one of their columns instead, as in scan(path, weight="count").'
            )
        source: Source = X
        return source
    if isinstance(X, Iterator):
        raise ValueError(
            "An iterator can be read only once, and a fit reads its rows many times; give an "
            "array, a numpy.memmap or a Dask array, or write the rows to files and give scan(path)."
        )
    if hasattr(X, "__dlpack__") and hasattr(X, "device") and not isinstance(X, np.ndarray):
        from mixtura.data.device_source import DeviceSource

        return DeviceSource(X, sample_weight, extra)
    return None


def column_names(source: Source) -> list[str] | None:
    """As in scikit-learn, columns have names only if all are text."""
    names = getattr(source, "columns", None)
    named = names is not None and all(isinstance(name, str) for name in names)
    return list(names or ()) if named else None
