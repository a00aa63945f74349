"""Views of a surveyed source: with missing cells marked, and with only its informative rows."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mixtura.data.block import Block, Result, Work, join
from mixtura.data.device import AnyBlock, DeviceBlock, namespace, on_host, to_host
from mixtura.data.source import ExternalSource, Source
from mixtura.data.survey import Survey
from mixtura.data.views import View, changed

_MOST_OVERSAMPLING = 4


def _marked(block: AnyBlock) -> AnyBlock:
    """The block, saying truly whether its cells may be NaN."""
    xp = namespace(block.values)
    return block.with_values(block.values, bool(xp.any(xp.isnan(block.values))))


def marked_rows(source: Source, found: Survey) -> Source:
    """All the rows of a surveyed source, fit for a pass."""
    return changed(source, _marked, source.n_columns, portable=True) if found.incomplete else source


def informative_part(block: AnyBlock) -> AnyBlock:
    """The rows with a positive weight and a value.

    In memory, those that lack the same columns are made adjacent, so that they share work.
    """
    xp = namespace(block.values)
    weighted = block.weights.shape[0] > 0
    if not block.incomplete:
        return block[block.weights > 0] if weighted and not xp.all(block.weights > 0) else block
    informative, missing = block.counts() > 0, xp.isnan(block.values)
    if isinstance(block, DeviceBlock):
        return block[informative & ~xp.all(missing, axis=1)]
    # NumPy is slow along short rows, so only those with holes are looked at that way.
    holed = np.zeros(block.n_rows, np.bool_)
    holed[np.flatnonzero(missing) // block.n_columns] = True
    rows = np.flatnonzero(informative & holed)
    patterns = np.packbits(missing.take(rows, axis=0), axis=1)
    order = np.lexsort(patterns.T)
    some = (patterns != np.packbits(np.ones(block.n_columns, np.bool_))).any(axis=1)
    rows = np.concatenate([np.flatnonzero(informative & ~holed), rows[order[some[order]]]])
    weights = block.weights[rows] if weighted else None
    extras = {name: part[rows] for name, part in block.extras.items()}
    return Block(block.values.take(rows, axis=0), weights, True, extras)


@dataclass(frozen=True)
class InformativeRows(View):
    """The informative rows of a surveyed source. Each sample is drawn once."""

    _persisted: Source | None  # the same rows, where a cluster keeps them
    _samples: dict[tuple[int, int], Block] = field(default_factory=dict)

    @classmethod
    def of(cls, source: ExternalSource, found: Survey) -> "InformativeRows":
        sizes = found.n_informative, source.n_columns, found.informative_weight
        changes = found.incomplete or found.n_informative < found.n_rows
        kept = source.persisted(_marked_informative) if changes else None
        return cls(marked_rows(source, found), informative_part, *sizes, kept)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterable[Result]:
        run = self._persisted.map if self._persisted else super().map
        return run(function, work_per_row, portable)

    def sample(self, size: int, seed: int) -> Block:
        if (size, seed) not in self._samples:
            self._samples[size, seed] = self._draw(size, seed)
        return self._samples[size, seed]

    def _draw(self, size: int, seed: int) -> Block:
        dilution = self.source.n_rows / self.n_rows
        if dilution < _MOST_OVERSAMPLING:
            return super().sample(round(size * dilution), seed)
        draw = partial(_share_of, size / self.n_rows, seed)
        return self.reduce(draw, join, self.n_columns, portable=True)


def _marked_informative(block: Block) -> Block:
    return informative_part(_marked(block))


def _share_of(share: float, seed: int, block: Block | DeviceBlock) -> Block:
    """Every (1/share)th row, from a place that differs between blocks."""
    first = to_host(block.values[: min(block.n_rows, 1), :])
    offset = np.random.default_rng([seed, zlib.crc32(first.tobytes())]).random()
    rows = np.arange(offset, block.n_rows * min(share, 1)) / min(share, 1)
    positions = np.minimum(rows.astype(np.intp), block.n_rows - 1)
    return on_host(block[positions])
