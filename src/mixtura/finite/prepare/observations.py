"""Turn recorded rows into what a search assumes: independent observations, without ties."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mixtura.data.block import Block
from mixtura.data.device import AnyBlock, namespace
from mixtura.data.source import Source
from mixtura.data.views import View
from mixtura.finite.prepare.repeats import HEAVIEST, Repeats, clump_size, collapsed, has_repeats
from mixtura.finite.prepare.resolution import SAMPLE_SIZE, Resolution

_FEW_ROWS = 500  # on whose order a search could depend, so that copies are sorted as counts are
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
    """The `resolution` of some rows, and the weight that makes one observation of them."""

    resolution: Resolution
    design_effect: float
    _rows: Source
    _for_passes: _Reweighting
    _for_samples: _Reweighting
    _total_weight: float

    @cached_property
    def source(self) -> Source:
        """The rows with their ties spread, and with weights that count observations."""
        return self.spread_by(self.resolution)

    def spread_by(self, resolution: Resolution, floored: bool = False) -> Source:
        """If variances are `floored` by `resolution.floor()`, passes over many rows can leave the
        evenly rounded columns as they are, which saves as much time as a small fit takes."""
        rows, alike = self._rows, self._for_passes.effect == self._for_samples.effect
        if alike and self._for_passes.idle and not resolution.has_ties:
            return rows
        lazy = floored and rows.n_rows > 2 * SAMPLE_SIZE
        in_passes = resolution.beyond_floor() if lazy else resolution
        for_passes = partial(_changed, self._for_passes, in_passes)
        if alike and isinstance(rows, Block) and (in_passes.has_ties or not lazy):
            return _changed(self._for_passes, resolution, rows)
        sizes = rows.n_rows, rows.n_columns, self._total_weight
        return _SampledView(
            rows, for_passes, *sizes, partial(_changed, self._for_samples, resolution)
        )


def prepare(source: Source, sampling: bool = False) -> Prepared:
    """From rows with frequency weights, or with `sampling` weights that add up to Kish's size."""
    sample = source.sample(SAMPLE_SIZE, 0)
    weighted, repeats = sample.weights.size > 0, Repeats()
    if not weighted:
        resolution = Resolution.of(sample)
        repeated = not any(c.all_distinct for c in resolution.columns) and has_repeats(sample)
        repeats = Repeats.of(sample) if repeated else repeats
        unchanged = _Reweighting(repeats, repeats.design_effect)
        if unchanged.idle and (not repeated or sample.n_rows > _FEW_ROWS):
            return Prepared(resolution, 1.0, source, unchanged, unchanged, source.total_weight)
    elif not sampling:
        repeats = Repeats.of(sample)
    elif has_repeats(sample):
        repeats = Repeats.of(sample.with_weights(None))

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
    resolution = Resolution.of(for_samples(sample))
    return Prepared(resolution, overall, source, for_passes, for_samples, total)


@dataclass(frozen=True)
class _SampledView(View):
    """A view whose samples are changed in their own way."""

    change_sample: Callable[[Block], Block]

    def sample(self, size: int, seed: int) -> Block:
        return self.change_sample(self.source.sample(size, seed))


def _written_out(rows: Block) -> Block:
    """A row of weight m as m rows, so that they can be spread; past a limit, as fewer."""
    most = min(_MOST_ROWS, _MOST_CELLS // rows.n_columns)
    copies = np.maximum(np.round(rows.counts() * min(most / rows.total_weight, 1)), 1)
    which = np.repeat(np.arange(rows.n_rows), copies.astype(np.intp))
    weights = (rows.counts() / copies)[which]
    return rows[which].with_weights(None if (weights == 1).all() else weights)


def _changed(reweight: _Reweighting, resolution: Resolution, block: AnyBlock) -> AnyBlock:
    return resolution.spread(reweight(block))
