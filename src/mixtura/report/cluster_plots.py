"""Pictures of clusters: which panels a figure has, and where they go."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from mixtura.report import canvas
from mixtura.report.canvas import Picture, plain
from mixtura.report.clustering import Clustering
from mixtura.report.panels.density import draw_density
from mixtura.report.panels.heat_map import draw_heat_map, heat_map_height
from mixtura.report.panels.scatter import draw_scatter
from mixtura.report.panels.scene import Scene

CAPTIONS = {
    "density": "The rows, each cluster in colour with its components dashed, and the sum in black.",
    "pairs": "Every row in its cluster's colour. An ellipse holds about 90% of a main component.",
    "projection": "The rows along the sums of columns that best separate the clusters.",
    "heatmap": "Where each cluster lies high or low in each column.",
}
_WIDE = 6  # columns; beyond, a few pairs miss too much
_PAIRED_COLUMNS = 4
_LOW_BARS = 500  # with up to this many rows, the bars are so low that a single row shows
_LEGEND_ROWS, _LEGEND_ENTRY = 5, 1.85  # inches


class _Part(NamedTuple):
    """A band of the figure, with its size in inches."""

    width: float
    height: float
    draw: Callable[[SubFigure], None]


def default_kinds(fit: Clustering) -> list[str]:
    d, is_divided = len(fit.names), len(fit.shares) > 1
    rows = "density" if d == 1 else "projection" if d > _WIDE and is_divided else "pairs"
    has_more_to_show = is_divided and (d > 2 or bool(fit.levels))
    return [rows] * (d > 0) + ["heatmap"] * (has_more_to_show or d == 0)


def plot_clusters(scene: Scene, kinds: list[str], figure: Figure | None = None) -> Figure:
    """The given kinds of picture, one above another."""
    parts: list[_Part] = []
    for kind in kinds:
        if kind not in CAPTIONS:
            raise ValueError(
                f"There is no kind of plot {kind!r}; choose from {', '.join(CAPTIONS)}."
            )
        if kind == "heatmap":
            n_profiles = len(scene.fit.names) + len(scene.fit.levels)
            width = parts[0].width if parts else 2.6 + min(max(0.7 * n_profiles, 3), 9.4)
            draw = partial(draw_heat_map, fit=scene.fit)
            parts.append(_Part(width, heat_map_height(scene.fit, width), draw))
        elif not scene.fit.names:
            raise ValueError('All the columns are categories, which only the "heatmap" can show.')
        elif kind == "density" or len(scene.fit.names) == 1:
            parts.append(_densities(scene))
        else:
            parts.append(_pairs(scene) if kind == "pairs" else _projection(scene))
    heights = [part.height for part in parts]
    figure = figure or Picture((parts[0].width, sum(heights)), dpi=canvas.DOTS_PER_INCH)
    bands = figure.subfigures(len(parts), height_ratios=heights, squeeze=False)[:, 0]
    for part, band in zip(parts, bands, strict=True):
        part.draw(band)
    return figure


def _densities(scene: Scene) -> _Part:
    fit = scene.fit
    is_faint = bool(fit.shares.min() < 0.02) and (fit.n_rows or math.inf) > _LOW_BARS
    shown = [(column, is_faint) for column in fit.telling_columns(4)]
    if len(fit.names) == 1 and is_faint:
        shown.insert(0, (0, False))
    panels = [partial(draw_density, scene=scene, column=j, logarithmic=log) for j, log in shown]
    return _grid(scene, [*panels], 1, 9, 4.2 if len(panels) == 1 else 3.0)


def _pairs(scene: Scene) -> _Part:
    pairs = combinations(scene.fit.telling_columns(_PAIRED_COLUMNS), 2)
    return _scatters(scene, [(scene, x, y) for x, y in pairs])


def _projection(scene: Scene) -> _Part:
    """Beside the first two directions go the next or, if there are none, the best columns."""
    fit = scene.fit
    n = max(min(len(fit.shares) - 1, len(fit.names), 4), 2)
    turned = scene.projected(n)
    x, y = fit.telling_columns(2)
    return _scatters(scene, [(turned, 0, 1), (turned, n - 2, n - 1) if n > 2 else (scene, x, y)])


def _scatters(scene: Scene, views: list[tuple[Scene, int, int]]) -> _Part:
    across = min(len(views), 3)
    width, height = {1: (7.5, 6.0), 2: (6.0, 5.2), 3: (4.2, 3.9)}[across]
    panels = [partial(draw_scatter, scene=s, x=x, y=y, inches=width - 1) for s, x, y in views]
    return _grid(scene, [*panels], across, width, height)


def _grid(
    scene: Scene, panels: list[Callable[[Axes], None]], across: int, width: float, height: float
) -> _Part:
    """Panels of the given size, labels included, under a legend."""
    fit, down = scene.fit, len(panels) // across
    entries_across = int(across * width / _LEGEND_ENTRY)
    shown = fit.extremes(entries_across * _LEGEND_ROWS)
    top = 0.45 + 0.21 * math.ceil(len(shown) / entries_across)

    def draw(figure: SubFigure) -> None:
        gaps = {"wspace": 1.0 / (width - 1.05), "hspace": 0.8 / (height - 0.8)}
        grid = canvas.margins(figure, 1.0, 0.25, top, 0.75) | gaps
        for panel, axes in zip(
            panels, figure.subplots(down, across, squeeze=False, gridspec_kw=grid).flat, strict=True
        ):
            panel(axes)
        marks = [Line2D([], [], color=scene.colours[c], marker="o", linestyle="") for c in shown]
        sizes = {c: fit.size(c) + ", small" * bool(fit.small[c]) for c in shown}
        labels = [f"{plain(fit.title(c), 20)}: {size}" for c, size in sizes.items()]
        kind = "Classes" if fit.titles else "Clusters"
        some = f" (the largest and smallest of {len(fit.shares)})" * (len(shown) < len(fit.shares))
        figure.legend(
            marks, labels, title=kind + some, loc="upper left", alignment="left",
            frameon=False, fontsize=9, handletextpad=0.1, columnspacing=1.0, ncols=entries_across,
            bbox_to_anchor=(grid["left"] / 2, 1),
        )  # fmt: skip

    return _Part(across * width, top + down * height, draw)
