"""An axis that follows the bulk of a column and still shows every row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FixedLocator, LogLocator

from mixtura.arrays import Floats
from mixtura.files.wording import count
from mixtura.report.canvas import Span, bar_width, plain, round_ticks, rounding

_MARGIN = 0.12  # of the bulk's length, for the rows that lie beyond it on one side
_SHADE = "#f0f2f5"


@dataclass(frozen=True)
class Scale:
    """Maps values to places from 0 to 1: evenly, or by log(value + offset) for a skewed column.

    Rows far beyond the bulk are squeezed into a shaded margin, in their order.
    """

    knots: Floats  # (4,), after any logarithm: the axis's start, the bulk's ends, the axis's end
    places: Floats  # (4,), those of the knots
    offset: float | None
    step: float  # to which the values are rounded, or 0
    commonest: float
    n_beyond: int
    n_missing: int = 0

    @classmethod
    def of(cls, values: Floats) -> Self:
        n_missing, values = int(np.isnan(values).sum()), values[np.isfinite(values)]
        values = values if values.size else np.array([0.0, 1.0])
        some = values[:: 1 + values.size // 20_000]
        offset = _log_offset(some) if values.min() >= 0 else None
        if offset == 0 and not values.all():
            offset = float(values[values > 0].min())
        step, commonest = rounding(some)
        # A rounded value stands for the half step on either side of it.
        ends = np.array([values.min(), values.max()]) + np.array([-step, step]) / 2
        if offset is not None:
            ends[0] = max(ends[0], (values.min() - offset) / 2)
        first, last = _stretch(ends, offset)
        stretched = _stretch(values, offset)
        low, high = _bulk(stretched, first, last)
        n_beyond = int(np.count_nonzero((stretched < low) | (stretched > high)))

        pad = 0.04 * (high - low) or 0.05 * abs(low) or 0.5
        knots = [first - pad, low, high, last + pad]
        lengths = [pad, high - low, pad]
        for side, beyond in ((0, first - low), (-1, last - high)):
            if abs(beyond) > 1e-6 * pad:
                knots[side] += beyond / 4
                lengths[side] = min(_MARGIN * (high - low), abs(beyond) * 1.25 + pad)
        places = np.cumsum([0, *lengths]) / sum(lengths)
        return cls(np.array(knots), places, offset, step, commonest, n_beyond, n_missing)

    @classmethod
    def even(cls, low: float, high: float) -> Self:
        places = np.linspace(0, 1, 4)
        return cls(low + (high - low) * places, places, None, 0.0, 0.0, 0)

    def place(self, values: Floats) -> Floats:
        return _extended(_stretch(values, self.offset), self.knots, self.places)

    def value(self, places: Floats) -> Floats:
        stretched = _extended(places, self.places, self.knots)
        return stretched if self.offset is None else np.exp(stretched.clip(max=700)) - self.offset

    @property
    def limits(self) -> Floats:
        return self.value(np.array([0.0, 1.0]))

    @property
    def margins(self) -> list[tuple[float, float]]:
        """The stretches of places that are squeezed."""
        slopes = np.diff(self.knots) / np.maximum(np.diff(self.places), 1e-12)
        squeezed = [side for side in (0, 2) if slopes[side] > 1.001 * slopes[1] > 0]
        return [(self.places[side], self.places[side + 1]) for side in squeezed]

    def bin_edges(self, n_rows: float) -> Floats:
        """Bars of about one width on the page. Each holds a whole number of steps."""
        width = bar_width(1.0, n_rows)
        if not self.step:
            return self.value(np.linspace(0, 1, round(1 / width) + 1))
        anchor = self.commonest - self.step / 2
        if self.offset is None:
            one = self.step * np.diff(self.places)[1] / np.diff(self.knots)[1]
            width = one * max(round(width / one), 1)
        start = float(self.place(np.array(anchor)) % width) - width
        edges = self.value(np.arange(start, 1 + width, width))
        edges = np.unique(anchor + self.step * np.rint((edges - anchor) / self.step))
        return edges if self.offset is None else np.unique(edges.clip(min=self.limits[0]))

    def label(self, name: str, length: int) -> str:
        remarks = ["log scale"] * (self.offset is not None)
        remarks += [f"{count(self.n_beyond, 'row')} in the margin"] * bool(self.margins)
        remarks += [f"{self.n_missing:,} missing"] * bool(self.n_missing)
        return plain(name, length) + f"\n({'; '.join(remarks)})" * bool(remarks)

    def apply(self, axes: Axes, side: Literal["x", "y"], most_ticks: int) -> None:
        """Make it the x or y axis of `axes`, whose coordinates stay the column's own."""
        if self.offset is not None or self.margins:
            rescale = axes.set_xscale if side == "x" else axes.set_yscale
            rescale("function", functions=(self.place, self.value))
        axes.set(**{f"{side}lim": tuple(self.limits)})
        for margin in self.margins:
            shade = axes.axvspan if side == "x" else axes.axhspan
            shade(*self.value(np.array(margin)), color=_SHADE, linewidth=0, zorder=-1)
        axis = axes.xaxis if side == "x" else axes.yaxis
        ticks = self._ticks(most_ticks, 0.6)
        text = _tick_format(ticks)
        if side == "x":  # where long texts would touch
            longest = max((len(text(tick)) for tick in ticks), default=0)
            ticks = self._ticks(most_ticks, max(0.6, 0.14 * (longest + 1)))
        axis.set_major_locator(FixedLocator(ticks))
        axis.set_major_formatter(lambda tick, _: text(tick))

    def _ticks(self, most: int, gap: float) -> list[float]:
        """Round values, `gap / most` of the axis apart; a margin shows about how far it reaches."""
        low, high = self.value(self.places[1:3]) if self.margins else self.limits
        if self.offset is None:
            candidates = [round_ticks(most).tick_values(low, high)]
        else:
            least = max(low, self.offset / 2)
            between = [3] if high > 30 * least else [2, 5]
            decades = (LogLocator(10, subs, numticks=99) for subs in ([1], between))
            candidates = [[0.0], *(locator.tick_values(least, high) for locator in decades)]
        inside = [tick for tick in np.concatenate(candidates).tolist() if low <= tick <= high]
        if self.offset:
            inside = [tick for tick in inside if not 0 < tick < self.offset / 2]
        far = self.value(np.array([a + (0.75 if a else 0.25) * (b - a) for a, b in self.margins]))
        digits = [1 - math.floor(math.log10(max(tick - high, low - tick))) for tick in far]
        ticks: list[float] = []
        for tick in [*map(round, far.tolist(), digits), *inside]:
            if (
                np.abs(self.place(np.array(ticks)) - self.place(np.array(tick))) > gap / most
            ).all():
                ticks.append(tick)
        return sorted(ticks)


def _tick_format(ticks: list[float]) -> Callable[[float], str]:
    """As in 300k and 20M if they are that large and round; with no comma if they may be years."""
    largest = max(map(abs, ticks), default=0.0)
    abridged = 1e6 <= largest < 1e15 and all(math.isclose(float(f"{t:.4g}"), t) for t in ticks)
    comma = "," if largest >= 1e4 else ""

    def text(tick: float) -> str:
        if abridged and abs(tick) >= 1e3:
            return EngFormatter(sep="")(tick)
        return f"{tick:z{comma}.12g}".replace("-", "−")

    return text


def _log_offset(values: Floats) -> float | None:
    """What to add before taking logarithms, if the upper half is far longer than the lower."""
    if not values.any():
        return None
    offset = 0.0 if values.all() else float(np.quantile(values[values > 0], 0.01))
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], method="nearest")
    is_skewed = high - middle > 3 * (middle - low) and high + offset > 5 * (low + offset)
    return offset if is_skewed else None


def _bulk(values: Floats, first: float, last: float) -> tuple[float, float]:
    """The middle 98% of the rows and, on each side, a tail that ends soon or else a little room."""
    some = values[:: 1 + values.size // 20_000]
    near = Span.of(some)
    some = some[(some >= near.low) & (some <= near.high)]
    low, high = map(float, np.quantile(some, [0.01, 0.99], method="nearest"))
    if not (length := high - low):
        return first, last

    def reach(tail: Floats, end: float) -> float:
        if end < 0.7 * length:
            return end
        ending = float(tail[tail < length].max(initial=0))
        return 0.1 * length + ending * (ending < 0.7 * length)

    below, above = low - values[values < low], values[values > high] - high
    return low - reach(below, low - first), high + reach(above, last - high)


def _stretch(values: Floats, offset: float | None) -> Floats:
    return values if offset is None else np.log(np.maximum(values + offset, 1e-300))


def _extended(x: Floats, xs: Floats, ys: Floats) -> Floats:
    """Linear interpolation that carries on beyond both ends."""
    before, after = np.diff(ys)[::2] / np.diff(xs)[::2]
    beyond = before * np.minimum(x - xs[0], 0) + after * np.maximum(x - xs[-1], 0)
    return np.asarray(np.interp(x, xs, ys) + beyond)
