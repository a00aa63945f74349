"""Dask collections as Dask arrays of numbers whose rows stay paired.

Dask optimises each collection apart. `M[["x"]]` and `M.w` of a merged frame then become two
merges, each of its own columns, and a shuffle leaves the rows of a partition in whatever order
they arrive. So such frames are taken as they are written, which makes them share one shuffle, and
the caller computes all parts of a chunk in one graph.
"""

import math
from functools import partial
from uuid import uuid4

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.typing import DaskCollection
from dask.utils import key_split

from mixtura.arrays import Floats
from mixtura.data.columns import Levels
from mixtura.data.frames import as_frame, find_levels, frame_values, in_order
from mixtura.data.shapes import check_real

_SHUFFLES = {"diskshuffle", "taskshuffle", "p2pshuffle", "hashjoinp2p"}  # as Dask names the tasks


def shuffles(collection: DaskCollection) -> set[object]:
    """The keys of its tasks that may give their rows in another order each time."""
    return {key for key in collection.__dask_graph__() if key_split(key) in _SHUFFLES}


def check_paired(name: str, given: object, shuffled: set[object]) -> None:
    """Refuse an array that cannot follow the rows through the shuffles `shuffled`."""
    if shuffled and not (dask.is_dask_collection(given) and shuffled & shuffles(given)):
        raise ValueError(
            f"The rows come from a merge or a shuffle, whose order can change, so they cannot be "
            f"paired with a separate {name} array; give columns of the same Dask frame, or "
            "persist() that frame first."
        )


def frame_levels(frame: dd.DataFrame | dd.Series) -> Levels:
    """`find_levels` of all partitions. It reads the frame only if a column is not numeric."""
    if all(dtype.kind in "iuf" for dtype in _dtypes(frame).values()):
        return {}
    found = dask.compute(*map(dask.delayed(_levels_of), [make_meta(frame), *frame.to_delayed()]))
    return {
        column: in_order(level for part in found for level in part.get(column, ()))
        for column in sorted(set().union(*found))
    }


def as_array(collection: DaskCollection, levels: Levels, as_written: bool = False) -> da.Array:
    """Of a frame or a series, it has a chunk for each partition, and NaN for missing cells."""
    if isinstance(collection, da.Array):
        check_real(collection.dtype.kind in "biuf", collection.dtype)
        chunk = da.utils.meta_from_array(collection)
        if not isinstance(chunk, np.ndarray) or np.ma.isMaskedArray(chunk):
            raise ValueError(
                f"The Dask array's chunks are of the type {type(chunk).__name__}; convert them to "
                "plain NumPy arrays with map_blocks, with NaN for missing cells."
            )
        return collection
    if not isinstance(collection, dd.DataFrame | dd.Series):
        raise ValueError(f"A Dask {type(collection).__name__} has no rows; give an array or frame.")
    for position, (name, dtype) in enumerate(_dtypes(collection).items()):
        check_real(position in levels or dtype.kind in "biuf", dtype, f"Column {name!r}")
    # Simplifying drops unused columns. Optimising would also join small partitions of files, and
    # the answers for the rows would then not fit the frame's own partitions.
    frame = collection if as_written else collection.simplify()
    parts, name = frame.to_delayed(optimize_graph=False), f"mixtura-values-{uuid4().hex}"
    width = [(len(frame.columns),)] if frame.ndim == 2 else []
    convert = partial(partition_values, levels)
    tasks = {(name, i, *[0] * len(width)): (convert, part.key) for i, part in enumerate(parts)}
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=parts[:1])  # all share one
    return da.Array(graph, name, ((math.nan,) * len(parts), *width), np.float64)


def with_lengths(arrays: list[da.Array]) -> list[da.Array]:
    """The arrays with the lengths of their chunks known, from one reading of them all."""
    lengths = dask.compute(*map(_lengths, arrays))
    return [
        da.Array(array.dask, array.name, (found, *array.chunks[1:])[: array.ndim], meta=array)
        for array, found in zip(arrays, lengths, strict=True)
    ]


def _lengths(array: da.Array) -> tuple[int | Delayed, ...]:
    if not array.ndim or not math.isnan(array.shape[0]):
        return tuple(array.chunks[0]) if array.ndim else ()
    chunks = array.to_delayed(optimize_graph=False).reshape(array.numblocks[0], -1)
    return tuple(map(dask.delayed(len), chunks[:, 0]))


def partition_values(levels: Levels, partition: pd.DataFrame | pd.Series) -> Floats:
    return frame_values(as_frame(partition), levels).reshape(partition.shape)


def _levels_of(partition: pd.DataFrame | pd.Series) -> Levels:
    return find_levels(as_frame(partition))


def _dtypes(frame: dd.DataFrame | dd.Series) -> dict[object, "np.dtype[np.float64]"]:
    return dict(frame.dtypes) if frame.ndim == 2 else {frame.name: frame.dtype}
