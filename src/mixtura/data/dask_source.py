"""Dask arrays and DataFrames: a pass is one task a chunk, run where the chunk is."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, concatenate, sample_positions, split_positions
from mixtura.data.shapes import check_one_a_row, check_real, count_columns

Result = TypeVar("Result")
Chunk = tuple[Floats, Floats, bool]  # what `Block` holds, in a form whose size Dask can tell

_KEPT_SHARE = 0.2  # of the workers' memory, for each of two forms; they start to spill at 0.6


class DaskSource:
    """The columns of `X`, then each of the vectors `extra`. Nothing runs until it is needed."""

    lazy = True

    def __init__(self, X: Any, sample_weight: Any, extra: Sequence[Any]) -> None:
        if not isinstance(X, da.Array):
            self.columns = list(X.columns) if X.ndim == 2 else [X.name]
        values = _as_array(X)
        self.n_columns = count_columns(values.shape) + len(extra)
        self._values = values[:, None] if values.ndim == 1 else values.rechunk({1: -1})
        self._weights, self._extra = sample_weight, extra

    @property
    def n_rows(self) -> int:
        return int(self._measured.shape[0])

    @cached_property
    def total_weight(self) -> float:
        return float(self.n_rows if self._weights is None else sum(self.map(_weight, 1)))

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]:
        return self._run(partial(_apply, function), self._chunks)

    def sample(self, size: int, seed: int) -> Block:
        lengths = np.array([length for length in self._measured.chunks[0] if length])
        positions = sample_positions(self.n_rows, size, seed)
        chosen = split_positions(positions, np.cumsum(lengths) - lengths)
        pairs = [pair for pair in zip(self._chunks, chosen, strict=True) if len(pair[1])]
        return concatenate(self._run(_take, *map(list, zip(*pairs, strict=True))))

    def kept(self, change: Callable[[Block], Block]) -> "DaskSource | None":
        """For `map` alone: the chunks changed once and for all, if the cluster has room."""
        if dask.is_dask_collection(self._chunks[0]):
            return None
        changed = copy.copy(self)
        changed._chunks = self._client.map(partial(_changed, change), self._chunks, pure=False)
        return changed

    def map_rows(self, function: Callable[[Block, int | None], Any], like: Any) -> Any:
        """A lazy array of `function(block, first row if known)`, with rows shaped as `like`'s."""
        return self._values.map_blocks(
            partial(_describe, function, like),
            chunks=(self._values.chunks[0], *((size,) for size in like.shape[1:])),
            drop_axis=1 if like.ndim == 1 else None,
            dtype=like.dtype,
            meta=like,
        )

    @cached_property
    def _measured(self) -> Any:
        return _with_lengths(self._values)

    @cached_property
    def _client(self) -> Any:
        """The `distributed` client that Dask would compute with, if it would."""
        return getattr(get_scheduler(collections=[self._values]), "__self__", None)

    @cached_property
    def _chunks(self) -> list[Any]:
        """The chunks that hold rows: futures where the cluster has room, otherwise recipes."""
        columns = [self._measured, *(self._aligned("value", part) for part in self._extra)]
        lengths = self._measured.chunks[0]
        weights = [None] * len(lengths)
        if self._weights is not None:
            weights = self._aligned("weight", self._weights).to_delayed()
        parts = zip(lengths, weights, *(part.to_delayed().ravel() for part in columns), strict=True)
        chunks = [dask.delayed(_prepare)(length, *part) for length, *part in parts if length]
        if self._client is None:
            return chunks
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        room = _KEPT_SHARE * sum(worker["memory_limit"] or 0 for worker in workers)
        fits = 8 * self.n_rows * (self.n_columns + (self._weights is not None)) < room
        return self._client.compute(chunks) if fits else chunks

    def _run(self, task: Callable[..., Result], chunks: list[Any], *more: Any) -> list[Result]:
        if not chunks or dask.is_dask_collection(chunks[0]):
            return list(dask.compute(*map(dask.delayed(task, pure=False), chunks, *more)))
        # Kept until the next pass is sent, which would otherwise wait 10 ms behind their release.
        self._futures = self._client.map(task, chunks, *more, key="mixtura-pass", pure=False)
        return self._client.gather(self._futures)  # type: ignore[no-any-return]

    def _aligned(self, what: str, vector: Any) -> Any:
        """One number a row, cut as the rows are."""
        chunks = (self._measured.chunks[0],)
        if dask.is_dask_collection(vector):
            array = _with_lengths(_as_array(vector))
            check_one_a_row(what, array.shape, self.n_rows)
            return array.rechunk(chunks)
        array = np.asarray(vector, dtype=np.float64)
        if not array.ndim:
            return da.full(self.n_rows, float(array), chunks=chunks)
        check_one_a_row(what, array.shape, self.n_rows)
        return da.from_array(array, chunks=chunks, name=False)


def _as_array(X: Any) -> Any:
    """A Dask array of a DataFrame or a Series, with NaN for their missing cells."""
    if isinstance(X, da.Array):
        check_real(X.dtype.kind in "biuf", X.dtype)
        chunk = da.utils.meta_from_array(X)
        if not isinstance(chunk, np.ndarray) or np.ma.isMaskedArray(chunk):
            raise ValueError(
                f"The Dask array's chunks are of the type {type(chunk).__name__}; convert them to "
                "plain NumPy arrays with map_blocks, with NaN for missing cells."
            )
        return X
    for name, dtype in X.dtypes.items() if X.ndim == 2 else [(X.name, X.dtype)]:
        check_real(dtype.kind in "biuf", dtype, f"Column {name!r}")
    return X.astype(np.float64).to_dask_array()


def _with_lengths(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def _prepare(length: int, weights: Any, values: Any, *extra: Any) -> Chunk:
    for part in (values, *extra, *([] if weights is None else [weights])):
        if len(part) != length:
            raise ValueError(
                f"A chunk has {len(part)} rows where Dask expects {length}; correct its declared "
                "shape, or persist() data that changes from one reading to the next."
            )
    rows = Block(np.column_stack([values, *extra]) if extra else values, weights)
    return rows.values, rows.weights, False


def _changed(change: Callable[[Block], Block], chunk: Chunk) -> Chunk:
    rows = change(Block(*chunk))
    return rows.values, rows.weights, rows.incomplete


def _apply(function: Callable[[Block], Result], chunk: Chunk) -> Result:
    return function(Block(*chunk))


def _take(chunk: Chunk, positions: Ints) -> Block:
    return Block(*chunk)[positions]


def _weight(rows: Block) -> float:
    return rows.total_weight


def _describe(
    function: Callable[[Block, int | None], Any], like: Any, values: Any, block_info: Any = None
) -> Any:
    start = block_info[0]["array-location"][0][0]
    return (
        function(Block(values), None if math.isnan(start) else int(start)) if len(values) else like
    )
