"""A bounded sample that keeps the small clusters whole, for pictures of many rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, join
from mixtura.data.device import AnyBlock, DeviceBlock, beside, namespace, on_host, to_host
from mixtura.data.source import Source

Likeliest = Callable[[Block | DeviceBlock], Ints]  # each row's cluster, of k

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill [0, 1) evenly, and follow no period


def thinned(source: Source, likeliest: Likeliest, k: int, cells: int) -> Block:
    """About `cells` numbers at most, in rows weighted to stand for those that are left out."""
    most, work = cells / (source.n_columns * k), 30 * k * source.n_columns
    sizes: Floats = source.reduce(partial(_sizes, likeliest, k), np.add, work, portable=True)
    thin = partial(_thin, likeliest, np.maximum(sizes / most, 1.0))
    return source.reduce(thin, join, work, portable=True)


def _sizes(likeliest: Likeliest, k: int, block: Block | DeviceBlock) -> Floats:
    xp, sizes = namespace(block.values), np.zeros(k)
    if block.n_rows:
        present, counts = xp.unique_counts(likeliest(block))
        sizes[to_host(present)] = to_host(counts)
    return sizes


def _thin(likeliest: Likeliest, strides: Floats, block: AnyBlock) -> Block:
    if not block.n_rows or strides.max() == 1:
        return on_host(block)
    xp = namespace(block.values)
    stride = xp.take(beside(block.values, strides), likeliest(block))
    places = xp.arange(1, block.n_rows + 1, dtype=xp.float64, device=block.values.device)
    weighted = block.with_weights(block.counts() * stride)
    return on_host(weighted[places * _GOLDEN % 1.0 * stride < 1])
