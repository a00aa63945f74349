"""Dask arrays and DataFrames: a pass is one task a chunk, run where the chunk is."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, concatenate, sample_positions, split_positions
from mixtura.data.errors import RowError
from mixtura.data.shapes import WEIGHT, check_one_a_row, check_real, count_columns
from mixtura.data.source import Answer, ExternalSource

Result = TypeVar("Result")
# What `Block` holds, in a form whose size Dask can tell.
Chunk = tuple[Floats, Floats, bool, dict[str, Floats]]

_KEPT_SHARE = 0.2  # of the workers' memory, for each of two forms; they start to spill at 0.6


class DaskSource(ExternalSource):
    """The rows of `X`, with their weights and extras. Nothing runs until it is needed."""

    def __init__(self, X: Any, per_row: Mapping[str, Any]) -> None:
        self._names = None
        if not isinstance(X, da.Array):
            self._names = list(X.columns) if X.ndim == 2 else [X.name]
        values = _as_array(X)
        self._n_columns = count_columns(values.shape)
        self._values = values[:, None] if values.ndim == 1 else values.rechunk({1: -1})
        self._per_row = per_row

    @property
    def n_rows(self) -> int:
        return int(self._measured.shape[0])

    @property
    def n_columns(self) -> int:
        return self._n_columns

    @property
    def columns(self) -> Sequence[str] | None:
        return self._names if all(isinstance(name, str) for name in self._names or ()) else None

    @cached_property
    def total_weight(self) -> float:
        return float(sum(self.map(_weight, 1)) if WEIGHT in self._per_row else self.n_rows)

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]:
        return self._run(partial(_apply, function), self._chunks)

    def sample(self, size: int, seed: int) -> Block:
        lengths = np.array([length for length in self._measured.chunks[0] if length])
        positions = sample_positions(self.n_rows, size, seed)
        chosen = split_positions(positions, np.cumsum(lengths) - lengths)
        pairs = [pair for pair in zip(self._chunks, chosen, strict=True) if len(pair[1])]
        return concatenate(self._run(_take, *map(list, zip(*pairs, strict=True))))

    def persisted(self, change: Callable[[Block], Block]) -> "DaskSource | None":
        if dask.is_dask_collection(self._chunks[0]):
            return None
        changed = copy.copy(self)
        changed._chunks = self._client.map(partial(_changed, change), self._chunks, pure=False)
        return changed

    def map_rows(self, answer: Answer, like: Any, portable: bool = False) -> Any:
        return self._values.map_blocks(
            partial(_describe, answer, like),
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
        arrays = [self._measured, *(self._aligned(*item) for item in self._per_row.items())]
        lengths, prepare = self._measured.chunks[0], partial(_prepare, list(self._per_row))
        parts = zip(lengths, *(array.to_delayed().ravel() for array in arrays), strict=True)
        chunks = [dask.delayed(prepare)(length, *part) for length, *part in parts if length]
        if self._client is None:
            return chunks
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        room = _KEPT_SHARE * sum(worker["memory_limit"] or 0 for worker in workers)
        fits = 8 * sum(array.size for array in arrays) < room
        return self._client.compute(chunks) if fits else chunks

    def _run(self, task: Callable[..., Result], chunks: list[Any], *more: Any) -> list[Result]:
        if not chunks or dask.is_dask_collection(chunks[0]):
            return list(dask.compute(*map(dask.delayed(task, pure=False), chunks, *more)))
        # Kept until the next pass is sent, which would otherwise wait 10 ms behind their release.
        self._futures = self._client.map(task, chunks, *more, key="mixtura-pass", pure=False)
        return self._client.gather(self._futures)  # type: ignore[no-any-return]

    def _aligned(self, name: str, given: Any) -> Any:
        """Cut as the rows are."""
        if dask.is_dask_collection(given):
            array = _with_lengths(_as_array(given))
        elif np.ndim(given):
            array = da.from_array(np.asarray(given, dtype=np.float64), name=False)
        else:
            array = da.full(self.n_rows, float(given))
        check_one_a_row(name, array.shape, self.n_rows)
        return array.rechunk((self._measured.chunks[0], *array.shape[1:]))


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


def _prepare(names: list[str], length: int, values: Floats, *per_row: Floats) -> Chunk:
    for part in (values, *per_row):
        if len(part) != length:
            raise ValueError(
                f"A chunk has {len(part)} rows where Dask expects {length}; correct its declared "
                "shape, or persist() data that changes from one reading to the next."
            )
    extras = dict(zip(names, per_row, strict=True))
    return _chunk(Block(values, extras.pop(WEIGHT, None), False, extras))


def _chunk(rows: Block) -> Chunk:
    return rows.values, rows.weights, rows.incomplete, rows.extras


def _changed(change: Callable[[Block], Block], chunk: Chunk) -> Chunk:
    return _chunk(change(Block(*chunk)))


def _apply(function: Callable[[Block], Result], chunk: Chunk) -> Result:
    return function(Block(*chunk))


def _take(chunk: Chunk, positions: Ints) -> Block:
    return Block(*chunk)[positions]


def _weight(rows: Block) -> float:
    return rows.total_weight


def _describe(answer: Answer, like: Any, values: Any, block_info: Any = None) -> Any:
    start = block_info[0]["array-location"][0][0]
    try:
        return answer(Block(values)) if len(values) else like
    except RowError as error:
        if math.isnan(start):
            raise error.shifted(0, "its number within its partition") from None
        raise error.shifted(int(start)) from None
