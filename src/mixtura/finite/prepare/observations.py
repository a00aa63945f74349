"""Turn recorded rows into what a search assumes: independent observations, without ties."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, beside, on_host
from mixtura.data.source import Source
from mixtura.data.views import View
from mixtura.finite.prepare.repeats import HEAVIEST, Repeats, collapsed
from mixtura.finite.prepare.resolution import SAMPLE_SIZE, Resolution

_MOST_ROWS, _MOST_CELLS = 2**17, 2**22  # that counts are written out to


class Prepared(NamedTuple):
    """`source` has the rows with their ties spread by the `resolution`, and with weights that
    count independent observations: the given weights over the `design_effect`, and trimmed."""

    source: Source
    resolution: Resolution
    design_effect: float


def prepare(source: Source, sampling: bool = False, spread_codes: bool = True) -> Prepared:
    """From rows with frequency weights, or with `sampling` weights that add up to Kish's size.

    Without `spread_codes`, the values of a column that has only two or three stay as they are.
    """
    sample = source.sample(SAMPLE_SIZE, 0)
    whole = sample.n_rows >= source.n_rows
    weighted = sample.weights.size > 0
    resolution = None if weighted else Resolution.of(sample)
    repeats = Repeats()
    if resolution is None or all(len(column.pieces) for column in resolution.columns):
        repeats = Repeats.of(sample.with_weights(None) if sampling else sample)
    effect = repeats.design_effect

    weigh = partial(_weighed, repeats, sampling)
    if resolution is None or repeats.matter:
        if whole:
            rows = weigh(effect, sample)
            if not sampling:
                rows = _written_out(collapsed(rows) if repeats.matter else rows)
            source = rows
            weigh = partial(_weighed, Repeats(), False)
            effect, sample = 1.0, rows.sample(SAMPLE_SIZE, 0)
        if not sampling:
            # A row that stands for many observations is still only one draw of a sample.
            effect = max(effect, _kish(sample) if _kish(sample) > HEAVIEST else 1.0)
        resolution = Resolution.of(weigh(effect, sample))
    spreading = resolution if spread_codes else resolution.without_codes()

    overall = 1.0 if whole else _overall_effect(repeats, sample, source, sampling)
    plain = effect == overall == 1 and (whole or not (sampling or repeats.matter))
    if plain and not spreading.has_ties:
        return Prepared(source, resolution, repeats.design_effect)
    for_passes = partial(_changed, partial(weigh, overall), spreading)
    if plain and isinstance(source, Block):
        return Prepared(for_passes(source), resolution, repeats.design_effect)
    total = source.total_weight * weigh(overall, sample).total_weight / sample.total_weight
    for_samples = partial(_changed, partial(weigh, effect), spreading)
    view = _SampledView(source, for_passes, source.n_rows, source.n_columns, total, for_samples)
    return Prepared(view, resolution, max(overall, repeats.design_effect))


@dataclass(frozen=True)
class _SampledView(View):
    """A view whose samples are changed in their own way."""

    change_sample: Callable[[Block], Block]

    def sample(self, size: int, seed: int) -> Block:
        return self.change_sample(self.source.sample(size, seed))


def _overall_effect(repeats: Repeats, sample: Block, source: Source, sampling: bool) -> float:
    """A sample holds a weighted row's copies whole, but only its share of a repeated row's."""
    if sample.weights.size and not sampling:
        return repeats.design_effect
    return 1 + (repeats.design_effect - 1) * source.n_rows / sample.n_rows


def _kish(rows: Block) -> float:
    return float(rows.weights @ rows.weights / rows.total_weight) if rows.weights.size else 1.0


def _weighed(repeats: Repeats, sampling: bool, effect: float, block: Block) -> Block:
    if effect == 1 and not (sampling and block.weights.size) and not len(repeats.hashes):
        return block
    weights = repeats.trimmed(block) / effect
    return block.with_weights(np.minimum(weights, HEAVIEST) if sampling else weights)


def _written_out(rows: Block) -> Block:
    """A row of weight m as m rows, so that they can be spread; past a limit, as fewer."""
    most = min(_MOST_ROWS, _MOST_CELLS // rows.n_columns)
    copies = np.maximum(np.round(rows.counts() * min(most / rows.total_weight, 1)), 1)
    which = np.repeat(np.arange(rows.n_rows), copies.astype(np.intp))
    weights = (rows.counts() / copies)[which]
    return rows[which].with_weights(None if (weights == 1).all() else weights)


def _changed(weigh: Callable[[Block], Block], resolution: Resolution, block: Block) -> Block:
    changed = resolution.spread(weigh(on_host(block)))
    if isinstance(block, DeviceBlock):  # the pass that follows is far more work than the copies
        weights = beside(block.values, changed.weights)
        return block.with_values(beside(block.values, changed.values)).with_weights(weights)
    return changed
