"""What all pictures share. Nothing here touches pyplot or Matplotlib's global settings."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from mixtura.arrays import Floats
from mixtura.files.wording import count
from mixtura.report.summary import printable, shorten

INK, GREY, BLUE, RED = "#22262b", "#cfd4da", "#2f6db3", "#d1402f"
COLOURS = (
    BLUE, RED, "#1f9e74", "#e69a17", "#8a56c2", "#17b5d4", "#e06ab4", "#8aa61e", "#8c5a3c",
    "#25356e", "#f08a6b", "#5d6b78", "#0b5c3b", "#8f1450", "#b59a00", "#111111", "#9aa3f0",
    "#5fd08a",
)  # fmt: skip
_FAR = 50  # widths of the middle 80% of the rows
DOTS_PER_INCH = 130


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def as_png(figure: Figure) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", dpi=DOTS_PER_INCH)
    return png.getvalue()


def colour(cluster: int) -> str:
    """The rows that are in no cluster, −1, are grey."""
    return "#a9b0b8" if cluster < 0 else COLOURS[cluster % len(COLOURS)]


def plain(text: str, length: int = 32) -> str:
    """Users' text as a label, in which dollar signs start no formula."""
    return shorten(printable(text), length).replace("$", r"\$")


def margins(
    figure: Figure | SubFigure, left: float, right: float, top: float, bottom: float
) -> dict[str, float]:
    """Margins in inches, as a grid takes them. Automatic layout would draw everything twice."""
    width, height = figure.bbox.width / figure.dpi, figure.bbox.height / figure.dpi
    return {
        "left": left / width,
        "right": 1 - right / width,
        "top": 1 - top / height,
        "bottom": bottom / height,
    }


def round_ticks(most: int) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10])


def tidy(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9, length=3, colors=INK)
    axes.set_xlabel(x)
    axes.set_ylabel(y)
    if title:
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK)


@dataclass(frozen=True)
class Span:
    """An axis that shows every row, except that very far ones wait at its edge."""

    low: float
    high: float
    n_beyond: int = 0

    @classmethod
    def of(cls, values: Floats) -> "Span":
        values = values[np.isfinite(values)]
        if not values.size:
            return cls(0.0, 1.0)
        first, last = np.quantile(
            values[:: 1 + values.size // 20_000], [0.1, 0.9], method="nearest"
        )
        reach = _FAR * (last - first) or np.inf
        near = values[(values >= first - reach) & (values <= last + reach)]
        low, high = float(near.min()), float(near.max())
        margin = 0.05 * (high - low) or 0.05 * abs(low) or 0.5
        return cls(low - margin, high + margin, values.size - near.size)

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def pin(self, values: Floats) -> Floats:
        inset = 0.015 * (self.high - self.low)
        return np.clip(values, self.low + inset, self.high - inset)

    def label(self, name: str, length: int = 32) -> str:
        beyond = f"\n({count(self.n_beyond, 'far row')} at the edge)" if self.n_beyond else ""
        return plain(name, length) + beyond


def rounding(values: Floats) -> tuple[float, float]:
    """The step to which values are rounded, or 0 if most are not tied, and the commonest value.

    If many rows heap on round values, the step is the one between those. Gaps near the usual one
    are averaged, since inches kept as centimetres step by 2 or 3.
    """
    distinct, counts = np.unique(values, return_counts=True)
    commonest = float(distinct[counts.argmax()]) if len(values) else 0.0
    if not 1 < len(distinct) <= len(values) / 2:
        return 0.0, commonest
    neighbours = np.maximum(np.r_[counts[1:], counts[-1]], np.r_[counts[0], counts[:-1]])
    heaps = counts - 1.3 * neighbours > 2 * np.sqrt(counts)
    if heaps.sum() >= 5 and counts[heaps].sum() > 0.25 * len(values):
        distinct, counts = distinct[heaps], counts[heaps]
    gaps, ties = np.diff(distinct), np.minimum(counts[1:], counts[:-1])
    usual = np.quantile(gaps, 0.5, weights=ties, method="inverted_cdf")
    return float(np.average(gaps, weights=ties * (np.abs(gaps / usual - 1) < 0.6))), commonest


def bar_width(length: float, n_rows: float) -> float:
    return length / int(np.clip(4 * np.sqrt(n_rows), 20, 160))


def bin_edges(values: Floats, span: Span, n_rows: float) -> Floats:
    """Bins that hold equally many of the possible values, where those are rounded."""
    values = values[:: 1 + values.size // 20_000]
    start, width = span.low, bar_width(span.high - span.low, n_rows)
    step, commonest = rounding(values)
    if 0 < step < (span.high - span.low) / 3:
        width = step * max(round(width / step), 1)
        anchor = commonest - step / 2
        start = anchor - width * np.ceil((anchor - span.low) / width)
    return np.asarray(start + width * np.arange(np.ceil((span.high - start) / width) + 1))


def draw_histogram(axes: Axes, counts: Floats, edges: Floats, logarithmic: bool) -> None:
    axes.stairs(counts, edges, fill=True, color=GREY)
    top = float(counts.max())
    if logarithmic:
        axes.set_yscale("log")
        axes.set_ylim(0.3 * min(counts[counts > 0].min(), 1), 3 * top)
        axes.yaxis.set_major_formatter("{x:,.7g}")
        axes.minorticks_off()
    else:
        axes.set_ylim(0, 1.2 * top)
        axes.yaxis.set_major_locator(round_ticks(6))
        axes.yaxis.set_major_formatter("{x:,.9g}")


def call_out(axes: Axes, text: str, x: float, y: float, shade: str, level: int = 0) -> None:
    arrow = {"arrowstyle": "-", "color": shade, "linewidth": 0.8, "shrinkB": 3}
    axes.annotate(
        text, (x, y), (0, 22 + 15 * (level % 3)), textcoords="offset points", arrowprops=arrow,
        color=shade, fontsize=9, fontweight="bold", ha="center",
    )  # fmt: skip
