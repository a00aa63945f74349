"""Tell which source of rows a caller's `X` is."""

from collections.abc import Iterator, Mapping

import numpy as np

from mixtura.data.source import ExternalSource

_SMALL_CELLS = 2**22  # a mapped array of no more is as good as in memory: 32 MB in float64


def as_source(X: object, per_row: Mapping[str, object] | None = None) -> ExternalSource | None:
    """`X` as a source of unchecked rows, or None if it is ordinary input in memory.

    A vector is one column. `per_row` has the "weight" and the extras, of which None is left out.
    """
    if type(X) is np.ndarray:
        return None
    per_row = {name: given for name, given in (per_row or {}).items() if given is not None}
    if isinstance(X, np.memmap):
        from mixtura.data.sources.mapped import MappedSource

        return MappedSource(X, per_row) if X.size > _SMALL_CELLS else None
    if type(X).__module__.startswith("dask.") and hasattr(type(X), "ndim"):
        from mixtura.data.sources.dask_chunks import DaskSource

        return DaskSource(X, per_row)
    if isinstance(X, ExternalSource):
        roles = {role: name for role, name in per_row.items() if isinstance(name, str)}
        if len(roles) < len(per_row):
            raise ValueError(
                "Rows that are read in blocks cannot be matched with a separate array; "
                'name one of their columns instead, as in scan(path, weight="count").'
            )
        return X.with_roles(**roles) if roles else X
    if isinstance(X, Iterator):
        raise ValueError(
            "An iterator can be read only once, and a fit reads its rows many times; give an "
            "array, a numpy.memmap or a Dask array, or write the rows to files and give scan(path)."
        )
    if hasattr(X, "__dlpack__") and hasattr(X, "device") and not isinstance(X, np.ndarray):
        from mixtura.data.sources.on_device import DeviceSource

        return DeviceSource(X, per_row)
    return None
