"""Dask arrays and DataFrames: a pass is one task a chunk, run where the chunk is."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from itertools import compress
from uuid import uuid4

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.typing import DaskCollection

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, Result, Work, concatenate, sample_by_block
from mixtura.data.columns import Levels
from mixtura.data.device import Array
from mixtura.data.errors import RowError
from mixtura.data.shapes import WEIGHT, as_floats, check_one_a_row, count_columns
from mixtura.data.source import Answer, Check, ExternalSource
from mixtura.data.sources import dask_arrays as arrays

# What `Block` holds, in a form whose size Dask can tell.
Chunk = tuple[Floats, Floats, bool, dict[str, Floats]]

_KEPT_SHARE = 0.2  # of the workers' memory, for each of two forms; they start to spill at 0.6


class DaskSource(ExternalSource):
    """The rows of `X`, with their weights and extras. Nothing runs until it is needed."""

    is_lazy = True
    n_columns: int

    def __init__(self, X: DaskCollection, per_row: Mapping[str, object], levels: Levels | None):
        self._given, self._is_frame = X, isinstance(X, dd.DataFrame | dd.Series)
        self._levels: Levels = {}
        if self._is_frame:
            self._levels = arrays.frame_levels(X) if levels is None else levels
        self._per_row: dict[str, DaskCollection] = {
            name: given if dask.is_dask_collection(given) else as_floats(name, given)
            for name, given in per_row.items()
        }
        paired = {name: given for name, given in self._per_row.items() if np.ndim(given)}
        shuffled = arrays.shuffles(X) if paired else set()
        for name, given in paired.items():
            arrays.check_paired(name, given, shuffled)
        self._as_written = bool(shuffled)
        values = arrays.as_array(X, self._levels, self._as_written)
        self.n_columns, self.is_vector = count_columns(values.shape), values.ndim == 1
        self._values = values[:, None] if self.is_vector else values.rechunk({1: -1})

    @property
    def n_rows(self) -> int:
        return int(self._aligned[0].shape[0])

    @property
    def columns(self) -> Sequence[str] | None:
        return list(self._given.columns) if isinstance(self._given, dd.DataFrame) else None

    @property
    def levels(self) -> Levels:
        return self._levels

    @cached_property
    def total_weight(self) -> float:
        return float(sum(self.map(_weight, 1)) if WEIGHT in self._per_row else self.n_rows)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> list[Result]:
        return self._run(partial(_apply, function), self._chunks)

    def sample(self, size: int, seed: int) -> Block:
        chosen = sample_by_block(list(filter(None, self._aligned[0].chunks[0])), size, seed)
        chunks = [self._chunks[at] for at in chosen]
        return concatenate(self._run(_take, chunks, list(chosen.values())))

    def persisted(self, change: Callable[[Block], Block]) -> "DaskSource | None":
        if self._client is None or isinstance(self._chunks[0], Delayed):
            return None
        changed = copy.copy(self)
        changed._chunks = self._client.map(partial(_changed, change), self._chunks, pure=False)
        return changed

    def map_rows(self, check: Check, answer: Answer, portable: bool = False) -> DaskCollection:
        """A lazy array, or a lazy series or frame where an array could not follow the rows."""
        like = answer(self._example())[:0]
        describe = partial(_describe, check, answer, like)
        if self._is_frame and arrays.shuffles(self._given):
            of_partition = partial(_describe_partition, describe, self._levels, list(self._per_row))
            given = (
                self._given,
                *(part if np.ndim(part) else float(part) for part in self._per_row.values()),
            )
            options = {"meta": _labelled(like, None), "align_dataframes": False}
            return dd.map_partitions(of_partition, *given, enforce_metadata=False, **options)
        parts = self._aligned if self._per_row else [self._values]
        lengths = parts[0].chunks[0]
        edges = np.cumsum([0, *lengths], dtype=np.float64)
        spans = da.from_array(np.column_stack([edges[:-1], lengths]), chunks=(1, 2))
        indexed: list[object] = []
        for number, part in enumerate([spans, *parts]):  # they share only the axis of the rows
            indexed += [part, ("row", *(f"{number}.{axis}" for axis in range(1, part.ndim)))]
        new_axes = {f"answer.{axis}": size for axis, size in enumerate(like.shape[1:])}
        return da.blockwise(
            partial(_describe_span, describe, list(self._per_row)),
            ("row", *new_axes),
            *indexed,
            new_axes=new_axes,
            adjust_chunks={"row": lengths},
            align_arrays=False,
            concatenate=True,
            meta=like,
            name=f"mixtura-answers-{uuid4().hex}",
        )

    def _example(self) -> Block:
        """One row that any model takes, whose answer shows the shape and type of all."""
        values = [[float(column not in self._levels) for column in range(self.n_columns)]]
        shapes = {name: _row_shape(given) for name, given in self._per_row.items()}
        extras = {name: np.ones((1, *shape)) for name, shape in shapes.items()}
        return Block(np.array(values), None, False, extras)

    @cached_property
    def _aligned(self) -> list[da.Array]:
        """The values, then each of the weights and extras cut as they are."""
        values, *others = arrays.with_lengths(
            [self._values, *map(self._array, self._per_row.values())]
        )
        parts, lengths = [values], values.chunks[0]
        for name, array in zip(self._per_row, others, strict=True):
            whole = array if array.ndim else da.broadcast_to(array, values.shape[:1], (lengths,))
            check_one_a_row(name, whole.shape, values.shape[0])
            parts.append(whole.rechunk((lengths, *whole.shape[1:]), method="tasks"))
        return parts

    def _array(self, given: DaskCollection) -> da.Array:
        if dask.is_dask_collection(given):
            return arrays.as_array(given, {}, self._as_written)
        return da.from_array(given, name=False)

    @cached_property
    def _client(self) -> distributed.Client | None:
        """The client that Dask would compute with, if it would use one."""
        compute = get_scheduler(collections=[self._values])
        owner = compute.__self__ if inspect.ismethod(compute) else None
        return owner if isinstance(owner, distributed.Client) else None

    @cached_property
    def _chunks(self) -> list[Delayed | distributed.Future]:
        """The chunks that hold rows: futures where the cluster has room, otherwise recipes."""
        parts, lengths = self._aligned, self._aligned[0].chunks[0]
        # Optimising one array apart from the others would repeat the tasks that they share.
        pieces = (part.to_delayed(optimize_graph=len(parts) == 1).ravel() for part in parts)
        prepare = dask.delayed(partial(_prepare, list(self._per_row)))
        chunks = list(compress(map(prepare, lengths, *pieces), lengths))
        if self._client is None:
            return chunks
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        room = _KEPT_SHARE * sum(worker["memory_limit"] or 0 for worker in workers)
        fits = 8 * sum(part.size for part in parts) < room
        return list(self._client.compute(chunks)) if fits else chunks

    def _run(
        self,
        task: Callable[[Chunk], Result] | Callable[[Chunk, Ints], Result],
        chunks: list[Delayed | distributed.Future],
        *more: list[Ints],
    ) -> list[Result]:
        if self._client is None or not chunks or isinstance(chunks[0], Delayed):
            return list(dask.compute(*map(dask.delayed(task, pure=False), chunks, *more)))
        # Kept until the next pass is sent, which would otherwise wait 10 ms behind their release.
        self._futures = self._client.map(task, chunks, *more, key="mixtura-pass", pure=False)
        with _waiting():
            return list(self._client.gather(self._futures))


def _waiting() -> AbstractContextManager[object]:
    """Inside a task, give up the worker's thread: the tasks that are waited for may need it."""
    try:
        distributed.get_worker()
    except ValueError:
        return nullcontext()
    released: AbstractContextManager[object] = distributed.worker_client()
    return released


def _row_shape(given: DaskCollection) -> tuple[int, ...]:
    if isinstance(given, dd.DataFrame):
        return (len(given.columns),)
    return () if isinstance(given, dd.Series) else tuple(given.shape[1:])


def _prepare(names: list[str], length: float, values: Floats, *per_row: Floats) -> Chunk:
    for part in (values, *per_row):
        if len(part) != length and not math.isnan(length):
            raise ValueError(
                f"A chunk has {len(part)} rows where Dask expects {length:.0f}; correct its "
                "declared shape, or persist() data that changes from one reading to the next."
            )
    extras = dict(zip(names, per_row, strict=True))
    return _chunk(Block(values, extras.pop(WEIGHT, None), False, extras))


def _chunk(rows: Block) -> Chunk:
    return rows.values, rows.weights, rows.incomplete, rows.extras


def _changed(change: Callable[[Block], Block], chunk: Chunk) -> Chunk:
    return _chunk(change(Block(*chunk)))


def _apply(function: Work[Result], chunk: Chunk) -> Result:
    return function(Block(*chunk))


def _take(chunk: Chunk, positions: Ints) -> Block:
    return Block(*chunk)[positions]


def _weight(rows: Block) -> float:
    return rows.total_weight


def _describe(check: Check, answer: Answer, like: Array, chunk: Chunk, start: float) -> Array:
    """`start` is the chunk's first row, or NaN if that is not known."""
    try:
        return answer(check(Block(*chunk))) if len(chunk[0]) else like
    except RowError as error:
        if math.isnan(start):
            raise error.shifted(0, "its number within its partition") from None
        raise error.shifted(int(start)) from None


def _describe_span(
    describe: Callable[[Chunk, float], Array], names: list[str], span: Floats, *parts: Floats
) -> Array:
    start, length = span[0]
    return describe(_prepare(names, length, *parts), start)


def _describe_partition(
    describe: Callable[[Chunk, float], Array],
    levels: Levels,
    names: list[str],
    rows: pd.DataFrame,
    *per_row: pd.DataFrame,
) -> pd.Series | pd.DataFrame:
    values = arrays.partition_values(levels, rows if rows.ndim == 2 else rows.to_frame())
    extras = [
        arrays.partition_values({}, part)
        if not isinstance(part, float)
        else np.full(len(rows), part)
        for part in per_row
    ]
    return _labelled(describe(_prepare(names, len(rows), values, *extras), math.nan), rows.index)


def _labelled(answers: Array, index: pd.Index | None) -> pd.Series | pd.DataFrame:
    return (pd.Series if answers.ndim == 1 else pd.DataFrame)(answers, index=index)
