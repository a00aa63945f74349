"""Turn recorded rows into what a search assumes: independent observations, without ties."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np

from mixtura.data.block import Block, Result
from mixtura.data.device import AnyBlock, namespace
from mixtura.data.source import Source
from mixtura.data.views import View
from mixtura.finite.prepare.levels import tally
from mixtura.finite.prepare.repeats import HEAVIEST, Repeats, clump_size, collapsed
from mixtura.finite.prepare.resolution import SAMPLE_SIZE, Resolution

_FEW_ROWS = 500  # on whose order a search could depend, so that copies are sorted as counts are
_SPREAD_AT_ONCE = 10_000  # rows; of more, a search may need only a sample
_MOST_ROWS, _MOST_CELLS = 2**17, 2**22  # that counts are written out to


@dataclass(frozen=True)
class _Reweighting:
    """Trims the `repeats`, divides by a design `effect`, and holds every weight to `most`."""

    repeats: Repeats
    effect: float = 1.0
    most: float = np.inf

    @property
    def idle(self) -> bool:
        return self.effect == 1 and self.most == np.inf and not len(self.repeats.hashes)

    def __call__(self, block: AnyBlock) -> AnyBlock:
        if self.idle:
            return block
        # Trimming matters where clumps are looked for, and a device's samples come to the host.
        weights = self.repeats.trimmed(block) if isinstance(block, Block) else block.counts()
        return block.with_weights(namespace(weights).clip(weights / self.effect, max=self.most))


@dataclass(frozen=True)
class Prepared:
    """Some rows, the `resolution` of their `sample`, and how to make observations of them."""

    resolution: Resolution
    sample: Block
    _rows: Source
    _for_passes: _Reweighting
    _for_samples: _Reweighting
    _total_weight: float

    @cached_property
    def source(self) -> Source:
        """The rows with their ties spread, and with weights that count observations."""
        return self._spread(self.resolution, self.resolution)

    def readings(self) -> Iterator[Source]:
        """The rows for a search whose variances keep to `resolution.floor()`.

        A column of two or three values may be very coarsely rounded, or exact. If there is one,
        the second reading follows the first.
        """
        few = self._rows.n_rows <= _SPREAD_AT_ONCE
        for resolution in self.resolution.readings():
            yield self._spread(resolution, resolution if few else resolution.of_masses())

    def _spread(self, resolution: Resolution, in_sums: Resolution) -> Source:
        rows, alike = self._rows, self._for_passes.effect == self._for_samples.effect
        if alike and isinstance(rows, Block) and in_sums is resolution:
            return resolution.spread(self._for_passes(rows))
        if alike and self._for_passes.idle and not resolution.has_ties:
            return rows
        sizes = rows.n_rows, rows.n_columns, self._total_weight
        for_passes = partial(_changed, self._for_passes, in_sums)
        for_samples = partial(_changed, self._for_samples, resolution)
        return _SpreadView(rows, for_passes, *sizes, for_samples, resolution)


def prepare(source: Source, sampling: bool = False) -> Prepared:
    """From rows with frequency weights, or with `sampling` weights that add up to Kish's size."""
    sample = source.sample(SAMPLE_SIZE, 0)
    weighted = sample.weights.size > 0
    counted = sample.with_weights(None) if sampling else sample
    tallies = tally(counted, untied=weighted and not sampling)
    found = Repeats.of(counted, tallies)
    repeats = found or Repeats()
    unchanged = _Reweighting(repeats, repeats.design_effect)
    if not weighted and unchanged.idle and (not found or sample.n_rows > _FEW_ROWS):
        resolution = Resolution.of(sample, tallies)
        return Prepared(resolution, sample, source, unchanged, unchanged, source.total_weight)

    in_sample = overall = repeats.design_effect
    if sampling or not weighted:  # a sample has only its share of the copies of a repeated row
        overall = 1 + (in_sample - 1) * source.n_rows / sample.n_rows
    most = HEAVIEST if sampling else np.inf
    if sampling:
        unit = max(clump_size(np.minimum(sample.counts(), most)), 1.0)
        in_sample, overall, most = in_sample * unit, overall * unit, most / unit
    for_passes = _Reweighting(repeats, overall, most)
    if sample.n_rows >= source.n_rows and not sampling:
        source = _written_out(for_passes(collapsed(sample)))
        sample, repeats, in_sample = source.sample(SAMPLE_SIZE, 0), Repeats(), 1.0
        for_passes = _Reweighting(repeats)
    if sample.n_rows < source.n_rows and not sampling:
        # However many observations a row stands for, it is only one draw of a sample.
        in_sample = max(in_sample, clump_size(repeats.trimmed(sample)))
    for_samples = _Reweighting(repeats, in_sample, most)
    total = source.total_weight * for_passes(sample).total_weight / sample.total_weight
    sample = for_samples(sample)
    return Prepared(Resolution.of(sample), sample, source, for_passes, for_samples, total)


@dataclass(frozen=True)
class _SpreadView(View):
    """Spreading every row takes as long as a small fit, and sums hardly notice it. So passes may
    leave ties as they are, but rows that are drawn, or that a pass picks out, have none."""

    change_sample: Callable[[Block], Block]
    resolution: Resolution

    def sample(self, size: int, seed: int) -> Block:
        return self.change_sample(self.source.sample(size, seed))

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        found = super().reduce(function, merge, work_per_row, portable)
        return cast(Result, self.resolution.spread(found)) if isinstance(found, Block) else found


def _written_out(rows: Block) -> Block:
    """A row of weight m as m rows, so that they can be spread; past a limit, as fewer."""
    most = min(_MOST_ROWS, _MOST_CELLS // max(rows.n_columns, 1))
    copies = np.maximum(np.round(rows.counts() * min(most / rows.total_weight, 1)), 1)
    which = np.repeat(np.arange(rows.n_rows), copies.astype(np.intp))
    weights = (rows.counts() / copies)[which]
    return rows[which].with_weights(None if (weights == 1).all() else weights)


def _changed(reweight: _Reweighting, resolution: Resolution, block: AnyBlock) -> AnyBlock:
    return resolution.spread(reweight(block))
