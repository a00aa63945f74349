"""Pictures of a normal mixture: a density, pairs of columns, and a heat map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from mixtura.arrays import Floats, Ints
from mixtura.report import canvas
from mixtura.report.canvas import INK, Picture, Span, colour, plain, tidy
from mixtura.report.cluster_summary import sized
from mixtura.report.clustering import Clustering
from mixtura.report.summary import number

KINDS = ("density", "pairs", "heatmap")
_PAIRED_COLUMNS = 6
_DOTS = 8_000  # beyond this many rows, a panel is an image of counts
_DOTTED_ROWS = 200  # a cluster of up to this many rows is always drawn as dots
_ELLIPSES = 10
_HEAT_MAP_SIZE = 40


@dataclass(frozen=True)
class Scene:
    fit: Clustering
    values: Floats  # (n, d); n may be zero
    labels: Ints  # each row's cluster
    weights: Floats | None = None

    @cached_property
    def colours(self) -> Floats:
        return to_rgba_array([colour(cluster) for cluster in range(len(self.fit.shares))])

    def span(self, column: int) -> Span:
        if len(self.values):
            return Span.of(self.values[:, column])
        means, sds = self.fit.means[:, column], self.fit.sds[:, column]
        return Span.of(np.r_[means - 3 * sds, means + 3 * sds])


def default_kinds(fit: Clustering) -> list[str]:
    if len(fit.names) == 1:
        return ["density"]
    return ["pairs", "heatmap"] if len(fit.names) > 2 and len(fit.shares) > 1 else ["pairs"]


def plot_clusters(scene: Scene, kinds: list[str], figure: Figure | None = None) -> Figure:
    """The given kinds of picture, side by side."""
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"There is no kind of plot {kind!r}; choose from {', '.join(KINDS)}.")
    if len(scene.fit.names) == 1:
        kinds = ["density" if kind == "pairs" else kind for kind in kinds]
    widths, heights = zip(*(_size(kind, scene.fit) for kind in kinds), strict=True)
    figure = figure or Picture((sum(widths), max(heights)), dpi=canvas.DOTS_PER_INCH)
    draw = {"density": _draw_densities, "pairs": _draw_pairs, "heatmap": _draw_heat_map}
    parts = figure.subfigures(1, len(kinds), width_ratios=widths, squeeze=False)[0]
    for kind, part in zip(kinds, parts, strict=True):
        draw[kind](part, scene)
    return figure


def _size(kind: str, fit: Clustering) -> tuple[float, float]:
    n_columns, n_clusters = len(fit.names), min(len(fit.shares), _HEAT_MAP_SIZE)
    if kind == "density":
        return 9, 2.2 + 2.2 * len(_density_panels(fit))
    if kind == "pairs":
        side = 5.6 + 0.9 * (min(n_columns, _PAIRED_COLUMNS) - 2)
        return side + 2.2, side
    return 2.6 + min(0.62 * n_columns, 11), 1.9 + 0.3 * n_clusters


def _density_panels(fit: Clustering) -> list[tuple[int, bool]]:
    """A column for each panel, and whether it counts on a logarithmic scale."""
    is_faint = bool(fit.shares.min() < 0.02)
    if len(fit.names) == 1:
        return [(0, False), (0, True)] if is_faint else [(0, False)]
    return [(column, is_faint) for column in fit.telling_columns(4)]


def _draw_densities(figure: SubFigure, scene: Scene) -> None:
    panels = _density_panels(scene.fit)
    grid = {**canvas.margins(figure, 0.95, 2.0, 0.3, 0.75), "hspace": 0.35}
    column_of_axes = figure.subplots(len(panels), squeeze=False, gridspec_kw=grid)[:, 0]
    for axes, (column, logarithmic) in zip(column_of_axes, panels, strict=True):
        _draw_density(axes, scene, column, logarithmic)
    _draw_legend(figure, scene.fit)


def _draw_density(axes: Axes, scene: Scene, column: int, logarithmic: bool) -> None:
    fit, span = scene.fit, scene.span(column)
    seen = np.isfinite(scene.values[:, column])
    values = span.pin(scene.values[seen, column])
    weights = None if scene.weights is None else scene.weights[seen]
    n_rows = len(values) if weights is None else float(weights.sum())
    edges = canvas.bin_edges(values, span, n_rows)
    counts = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=weights)[0]
    per_density = n_rows * (edges[1] - edges[0]) or 1.0

    means, sds = fit.means[:, column, None], fit.sds[:, column, None]
    sds = np.maximum(sds, (edges[1] - edges[0]) / np.sqrt(2 * np.pi))  # a spike as high as its bar
    x = np.r_[np.linspace(*span.limits, 600), (means + sds * np.linspace(-4, 4, 33)).ravel()]
    x = np.unique(x.clip(*span.limits))
    bells = fit.weights[:, None] * np.exp(-0.5 * ((x - means) / sds) ** 2) / sds
    bells *= per_density / np.sqrt(2 * np.pi)
    if counts.any():
        canvas.draw_histogram(axes, counts.astype(float), edges, logarithmic)
    elif logarithmic:
        axes.set(yscale="log", ylim=(bells.max(axis=1).min() / 10 or None, 3 * bells.max()))
    axes.plot(x, bells.sum(axis=0), color=INK, linewidth=1, zorder=3)
    for cluster in range(len(fit.shares)):
        members = bells[fit.clusters == cluster]
        if len(members) > 1:
            axes.plot(x, members.T, color=colour(cluster), linewidth=0.7, linestyle="--")
        curve = members.sum(axis=0)
        curve[curve < (0 if logarithmic else 0.01 * curve.max())] = np.nan
        axes.plot(x, curve, color=colour(cluster), linewidth=1.6, zorder=4)
        axes.fill_between(x, curve, color=colour(cluster), alpha=0.18, linewidth=0)
    axes.set_xlim(span.limits)
    if not logarithmic:
        axes.set_ylim(bottom=0)

    floor, ceiling = axes.get_ylim()
    small = np.flatnonzero(fit.small)[:8]
    for level, cluster in enumerate(small[fit.centres[small, column].argsort()].tolist()):
        centre = span.pin(fit.centres[cluster, column])
        height = np.clip(np.interp(centre, x, bells.sum(axis=0)), floor, 0.85 * ceiling)
        level *= len(small) > 2
        canvas.call_out(axes, sized(fit, cluster), float(centre), height, colour(cluster), level)
    shown = fit.small[scene.labels[seen]] | (len(values) <= 500)
    rug = np.flatnonzero(shown)[:: 1 + int(shown.sum()) // 2_000]
    shades = scene.colours[scene.labels[seen][rug]].tolist()
    axes.vlines(values[rug], 0, 0.035, shades, transform=axes.get_xaxis_transform(), linewidth=1)
    measure = ("rows in a bin" if n_rows else "density") + ", log scale" * logarithmic
    tidy(axes, x=span.label(fit.names[column], 70), y=measure)


def _draw_pairs(figure: SubFigure, scene: Scene) -> None:
    columns = scene.fit.telling_columns(_PAIRED_COLUMNS)
    spans = {column: scene.span(column) for column in columns}
    size = len(columns) - 1
    margins = canvas.margins(figure, 1.05, 2.0, 0.2, 0.8)
    grid = figure.add_gridspec(size, size, hspace=0.07, wspace=0.07, **margins)
    painter = _Painter(scene, spans, pixels=max(360 // size, 100))
    for row, y in enumerate(columns[1:]):
        for place, x in enumerate(columns[: row + 1]):
            axes = figure.add_subplot(grid[row, place])
            painter.draw_rows(axes, x, y)
            _draw_ellipses(axes, scene, x, y, spans)
            axes.set(xlim=spans[x].limits, ylim=spans[y].limits)
            is_left, is_bottom = place == 0, row == size - 1
            for axis, is_shown in ((axes.xaxis, is_bottom), (axes.yaxis, is_left)):
                axis.set_major_locator(canvas.round_ticks(8 if size < 3 else 4))
                axis.set_visible(is_shown)
            length = max(70 // size, 18)
            names = (spans[column].label(scene.fit.names[column], length) for column in (x, y))
            tidy(axes, "", *names)
    _draw_legend(figure, scene.fit)


class _Painter:
    """Draws every row: as a dot if there are few, else into an image shaded by log count."""

    def __init__(self, scene: Scene, spans: dict[int, Span], pixels: int) -> None:
        self.spans, self.pixels = spans, pixels
        self.values = {column: spans[column].pin(scene.values[:, column]) for column in spans}
        self.colours, self.labels = scene.colours, scene.labels
        sizes = np.bincount(scene.labels, minlength=len(scene.colours))
        self.is_image = len(scene.values) > _DOTS
        self.dots = np.flatnonzero((sizes <= _DOTTED_ROWS)[scene.labels] | (not self.is_image))
        size = np.where(scene.fit.small, 20, 12) * np.clip(1000 / (sizes + 1), 0.3, 1)
        self.dot_sizes = size[scene.labels[self.dots]] / len(spans) ** 0.7
        if self.is_image:
            self.cells = {column: self._cells(column) for column in spans}
            self.n_layers = min(len(sizes), len(canvas.COLOURS))  # one for each colour
            self.layers = scene.labels % self.n_layers * (pixels + 1) ** 2

    def _cells(self, column: int) -> Ints:
        """Each row's pixel along a column; missing values go to one past the last."""
        low, high = self.spans[column].limits
        place = (self.values[column] - low) * (self.pixels / (high - low))
        return np.nan_to_num(place, copy=False, nan=self.pixels).astype(np.intp)

    def draw_rows(self, axes: Axes, x: int, y: int) -> None:
        if self.is_image:
            side = self.pixels + 1
            cell = self.cells[y] * side + self.cells[x] + self.layers
            counts = np.bincount(cell, minlength=side * side * self.n_layers)
            counts = counts.reshape(-1, side, side)[:, :-1, :-1]
            image, total = self.colours[counts.argmax(axis=0)], counts.sum(axis=0)
            depth = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2))
            image[..., 3] = (0.35 + 0.6 * depth) * (total > 0)
            extent = (*self.spans[x].limits, *self.spans[y].limits)
            axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="none")
        shades = self.colours[self.labels[self.dots]]
        place = self.values[x][self.dots], self.values[y][self.dots]
        axes.scatter(*place, self.dot_sizes, shades, alpha=0.65, linewidths=0)


def _draw_ellipses(axes: Axes, scene: Scene, x: int, y: int, spans: dict[int, Span]) -> None:
    """An ellipse around 90% of each component, or of each cluster if those would be a tangle."""
    fit = scene.fit
    centres, covariances, clusters = fit.means, fit.pair_covariances(x, y), fit.clusters
    if len(centres) > _ELLIPSES:
        centres, covariances = fit.centres, fit.cluster_covariances(x, y)
        clusters = np.arange(len(centres))
    variances, directions = np.linalg.eigh(covariances)
    angle = np.linspace(0, 2 * np.pi, 65)
    circle = np.sqrt(-2 * np.log(0.1)) * np.stack([np.cos(angle), np.sin(angle)])
    outlines = directions * np.sqrt(np.maximum(variances, 0))[:, None] @ circle
    outlines = outlines.transpose(0, 2, 1) + centres[:, None, [x, y]]
    shades = scene.colours[clusters] * [0.7, 0.7, 0.7, 0.9]
    width = 1.3 if len(spans) < 4 else 0.7
    axes.add_collection(LineCollection(list(outlines), colors=shades, linewidths=width))

    extent = np.ptp(outlines, axis=1) / [np.ptp(spans[x].limits), np.ptp(spans[y].limits)]
    across, up = (spans[column].pin(centres[:, column]) for column in (x, y))
    at_edge = (across != centres[:, x]) | (up != centres[:, y])
    easily_missed = fit.small[clusters] & (
        at_edge | (extent.max(axis=1) < 0.03 * len(spans) ** 0.7)
    )
    across, up = across[easily_missed], up[easily_missed]
    rings = shades[easily_missed].tolist()
    axes.scatter(
        across, up, s=260, c="none", edgecolors=rings or None, linestyles=":", lw=1.3, clip_on=False
    )


def _draw_legend(figure: SubFigure, fit: Clustering) -> None:
    most = int((figure.bbox.height / figure.dpi - 0.8) / 0.2)
    shown = _extremes(fit, most)
    marks = [Line2D([], [], color=colour(cluster), marker="o", linestyle="") for cluster in shown]
    labels = [f"{c}: {sized(fit, c)}{', small' * bool(fit.small[c])}" for c in shown]
    title = "Cluster" if len(shown) == len(fit.shares) else f"{most} of {len(fit.shares)} clusters"
    figure.legend(
        marks, labels, title=title, loc="upper right", alignment="left", frameon=False,
        fontsize=9, handletextpad=0.1, borderaxespad=1.0,
    )  # fmt: skip


def _extremes(fit: Clustering, most: int) -> list[int]:
    """All clusters if there is room, or else the largest and the smallest."""
    order = np.argsort(-fit.shares, kind="stable").tolist()
    return sorted(order if len(order) <= most else order[: most // 2] + order[most // 2 - most :])


def _draw_heat_map(figure: SubFigure, scene: Scene) -> None:
    fit = scene.fit
    columns, clusters = fit.telling_columns(_HEAT_MAP_SIZE), _extremes(fit, _HEAT_MAP_SIZE)
    spare = max(figure.bbox.height / figure.dpi - 1.9 - 0.45 * len(clusters), 0)
    axes = figure.subplots(gridspec_kw=canvas.margins(figure, 1.6, 1.0, 0.5, 1.4 + spare))
    contrasts = fit.contrasts[np.ix_(clusters, columns)]
    image = axes.imshow(contrasts, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    if len(columns) <= 18:
        for (row, place), contrast in np.ndenumerate(contrasts):
            column = columns[place]
            text = number(fit.centres[clusters[row], column], 10 * fit.spread[column])
            shade = "white" if abs(contrast) > 1.7 else INK
            axes.text(place, row, text, color=shade, fontsize=8, ha="center", va="center")
    names = [plain(fit.names[column], 22) for column in columns]
    axes.set_xticks(range(len(columns)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(clusters)), [f"{c}: {sized(fit, c)}" for c in clusters])
    tidy(axes, "Cluster means")
    axes.spines[:].set_visible(False)
    inches = axes.get_position().width * figure.bbox.width / figure.dpi
    bar = figure.colorbar(image, axes.inset_axes((1 + 0.12 / inches, 0, 0.14 / inches, 1)))
    bar.set_ticks([-3, 0, 3], labels=["low", "typical", "high"], fontsize=8)
