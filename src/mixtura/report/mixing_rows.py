"""Pictures of rows under a mixing distribution: the fit, shrinkage and a forest plot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import add
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, concatenate
from mixtura.data.source import Source
from mixtura.mixing.model import MixingModel
from mixtura.mixing.noise import Noise
from mixtura.report import canvas
from mixtura.report.canvas import BLUE, GREY, INK, RED, Span, tidy

_SAMPLED_ROWS, _INTERVALS, _WORK = 20_000, 400, 50
_FOREST_ROWS, _ROWS_AT_EACH_END = 40, 10

Keep = Callable[[Block], Ints]
Naming = Callable[[list[int]], list[str]]
"""From the numbers of some rows, counted from 0, to a heading followed by their names."""


def by_number(rows: list[int]) -> list[str]:
    return ["row", *(str(row + 1) for row in rows)]


class _Numbered(NamedTuple):
    """Some of `n_seen` consecutive rows, with their numbers among those."""

    rows: Block
    numbers: Ints
    n_seen: int


@dataclass(frozen=True)
class RowPanels:
    model: MixingModel
    source: Source
    name: str
    smooth: bool
    naming: Naming

    def fit(self, axes: Axes) -> None:
        family, values = self.model.family, self._shown.values[:, 0]
        span, n_rows = Span.of(values), self.source.total_weight
        x = np.linspace(*span.limits, 800)
        if family.discrete:
            first, last = values.min(), min(values.max(), np.ceil(span.high))
            width = np.ceil((last - first + 1) / 120)
            edges = np.arange(first - 0.5, last + width, width)
            x = np.unique(np.rint(np.linspace(first, last, 800)))
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        else:
            edges = canvas.bin_edges(values, span, n_rows)
            x = x[family.contains(x, np.ones_like(x))]
        counts: Floats = self.source.reduce(partial(_histogram, edges), add, _WORK)
        if self.model.weighting.sampling:
            counts, n_rows = counts * (self.source.n_rows / n_rows), self.source.n_rows

        logarithmic = bool(counts.max() > 300 * counts[counts > 0].min())
        canvas.draw_histogram(axes, counts, edges, logarithmic)
        expected = self.model.pdf(Block(x[:, None])) * n_rows * (edges[1] - edges[0])
        axes.plot(x, expected, color=BLUE, linewidth=1.6, marker="o" if len(x) <= 60 else "", ms=4)
        axes.set_xlim(edges[0], edges[-1])
        rows_label = "rows in a bin" + ", log scale" * logarithmic
        tidy(axes, "The data and the fitted mixture", span.label(self.name, 60), rows_label)

    def shrinkage(self, axes: Axes) -> None:
        raw = _raw(self.model.noise, self._shown)
        span = Span.of(raw)
        chosen = _spread_out(span.pin(raw), span)
        posterior = self.model.posterior(self._shown[chosen], self.smooth)
        raw, mean = span.pin(raw[chosen]), span.pin(posterior.mean)
        margin = span.high - span.low
        low, high = np.clip(posterior.interval(0.95), span.low - margin, span.high + margin)
        near = mean == posterior.mean
        alpha = 0.5 if len(raw) < 100 else 0.2
        axes.vlines(raw[near], low[near], high[near], BLUE, alpha=alpha, linewidth=1.2)
        axes.scatter(raw, mean, 14 if len(raw) < 100 else 6, INK, linewidths=0, zorder=3)
        axes.set(xlim=span.limits, ylim=axes.get_ylim())
        axes.plot(span.limits, span.limits, color=GREY, zorder=0, label="no shrinkage")
        axes.legend(loc="upper left", frameon=False, fontsize=9)
        name = self._raw_name
        if len(chosen) < self.source.n_rows:
            name += f" ({len(chosen):,} of {self.source.n_rows:,} rows)"
        parameter = self.model.family.parameter
        tidy(
            axes,
            "Shrinkage, with 95% intervals",
            span.label(name, 80),
            f"estimated true {parameter}",
        )

    def forest(self, axes: Axes) -> None:
        rows, numbers, n_rows = self._extremes
        posterior = self.model.posterior(rows, self.smooth)
        order = np.lexsort((-numbers, posterior.mean))
        is_cut = len(order) < n_rows
        height = np.arange(len(order)) + is_cut * (np.arange(len(order)) >= len(order) // 2)
        low, high = (ends[order] for ends in posterior.interval(0.95))
        raw = _raw(self.model.noise, rows)[order]
        # Far rows wait at the edge, so that the others can still be read.
        span, mean = Span.of(np.r_[low, high, raw]), posterior.mean[order]
        if span.n_beyond:
            low, high, mean, raw = map(span.pin, (low, high, mean, raw))
        axes.hlines(height, low, high, BLUE, linewidth=1.6)
        axes.scatter(mean, height, 16, INK, zorder=3, label="estimate")
        axes.scatter(raw, height, 22, RED, marker="x", linewidths=0.9, zorder=2, label="observed")
        if self.model.null is not None:
            axes.axvline(self.model.null, color=GREY, zorder=0)
        axes.legend(loc="best", frameon=False, fontsize=9)
        heading, *names = self.naming(numbers[order].tolist())
        axes.set_yticks(height, list(map(_clipped, names)))
        title = f"The {_ROWS_AT_EACH_END} highest and lowest" if is_cut else "Every row"
        name = self.model.family.parameter + " (far values at the edge)" * bool(span.n_beyond)
        tidy(axes, f"{title}, with 95% intervals", name, canvas.plain(heading))
        axes.tick_params("y", labelsize=8 if len(order) <= 25 else 6, length=0)

    @cached_property
    def _extremes(self) -> _Numbered:
        """Every row if they are few, else those with the highest and lowest posterior means."""
        size = _FOREST_ROWS if self.source.n_rows <= _FOREST_ROWS else _ROWS_AT_EACH_END
        keep = partial(_extremes, self.model, self.smooth, size)
        return self._kept(keep)

    @cached_property
    def _shown(self) -> Block:
        """An even sample, and the lowest and highest rows."""
        sample = self.source.sample(_SAMPLED_ROWS, 0)
        if sample.n_rows == self.source.n_rows:
            return sample
        return concatenate([sample, self._kept(partial(_raw_extremes, self.model.noise)).rows])

    def _kept(self, keep: Keep) -> _Numbered:
        found: _Numbered = self.source.reduce(partial(_first, keep), partial(_merge, keep), _WORK)
        return found

    @property
    def _raw_name(self) -> str:
        role, noise = self.model.family.known, self.model.noise
        is_rate = role in ("exposure", "trials") and noise.known != 1
        return self.name + f" / {role}" * is_rate


def _raw(noise: Noise, rows: Block) -> Floats:
    return noise.family.estimate(rows.values[:, 0], noise.stated(rows))


def _clipped(name: str) -> str:
    """To fit beside an axis. Codes differ at their ends, and words at their beginnings."""
    return canvas.plain(name if len(name) <= 12 else f"{name[:5]}…{name[-5:]}")


def _histogram(edges: Floats, rows: Block) -> Floats:
    values, limits = rows.values[:, 0].clip(edges[0], edges[-1]), (edges[0], edges[-1])
    return np.histogram(values, len(edges) - 1, limits, weights=rows.counts())[0].astype(float)


def _extremes(model: MixingModel, smooth: bool, size: int, rows: Block) -> Ints:
    return _both_ends(model.posterior(rows, smooth).mean, size)


def _raw_extremes(noise: Noise, rows: Block) -> Ints:
    return _both_ends(_raw(noise, rows), _INTERVALS // 2)


def _both_ends(values: Floats, size: int) -> Ints:
    """The positions of the `size` lowest and `size` highest values."""
    if len(values) <= 2 * size:
        return np.arange(len(values))
    return np.argpartition(values, [size, -size])[np.r_[:size, -size:0]]


def _first(keep: Keep, rows: Block) -> _Numbered:
    kept = keep(rows) if rows.n_rows else np.arange(0)
    return _Numbered(rows[kept], kept, rows.n_rows)


def _merge(keep: Keep, before: _Numbered, after: _Numbered) -> _Numbered:
    rows, kept, _ = _first(keep, concatenate([before.rows, after.rows]))
    numbers = np.r_[before.numbers, before.n_seen + after.numbers]
    return _Numbered(rows, numbers[kept], before.n_seen + after.n_seen)


def _spread_out(values: Floats, span: Span) -> Ints:
    """Rows from all along the axis, so that the lonely ones and the top ones are among them."""
    if len(values) <= 2 * _INTERVALS:
        return np.arange(len(values))
    cells = ((values - span.low) * (_INTERVALS / (span.high - span.low))).astype(np.intp)
    last_in_cell = np.full(_INTERVALS + 1, -1)
    last_in_cell[cells] = np.arange(len(values))
    regular = np.linspace(0, len(values) - 1, _INTERVALS // 2).astype(np.intp)
    ends = _both_ends(values, _ROWS_AT_EACH_END)
    return np.unique(np.r_[last_in_cell[last_in_cell >= 0], regular, ends])
