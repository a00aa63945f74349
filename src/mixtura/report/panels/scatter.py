"""Every row in two columns, in its cluster's colour, with outlines of the model."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke

from mixtura.arrays import Bools, Floats, Ints
from mixtura.report.canvas import COLOURS, plain, tidy
from mixtura.report.clustering import Clustering
from mixtura.report.panels.scene import Scene

_DOTS = 10_000  # beyond this many rows, a panel is an image of counts
_DOTTED_ROWS = 200  # a cluster of up to this many rows is always drawn as dots
_OUTLINES = 6  # more ellipses than this would be a tangle
_OUTLINED_ROWS = 5  # the shape of fewer rows is mostly borrowed from the other components
_NUMBERED = 4  # from this many clusters, colours alone are hard to match with the legend


def draw_scatter(axes: Axes, scene: Scene, x: int, y: int, inches: float) -> None:
    """`inches` is about the panel's width."""
    across, up = _positions(scene, x), _positions(scene, y)
    sizes = np.bincount(scene.labels, minlength=len(scene.colours))
    dots = np.flatnonzero((sizes <= _DOTTED_ROWS)[scene.labels] | (len(across) <= _DOTS))
    dots = dots[~np.isnan(across[dots] + up[dots])]  # a warped axis would give those a place
    if len(across) > _DOTS:
        pixels = int(min(60 * inches, 1.7 * math.sqrt(len(across))))
        places = scene.scale(x).place(across), scene.scale(y).place(up)
        image = AxesImage(axes, origin="lower", interpolation="none", extent=(0, 1, 0, 1))
        image.set(data=_image(scene, *places, pixels), transform=axes.transAxes)
        axes.add_image(image)
    dots = dots[np.argsort(-sizes[scene.labels[dots]], kind="stable")]  # small clusters on top
    area = np.where(scene.fit.small, 1.5, 1) * np.clip(400 / (sizes + 1), 0.2, 1) * 3 * inches
    area[sizes <= 20] = 20
    labels = scene.labels[dots]
    axes.scatter(across[dots], up[dots], area[labels], scene.colours[labels], alpha=0.7, lw=0)
    scene.scale(x).apply(axes, "x", most_ticks := round(1.3 * inches) + 2)
    scene.scale(y).apply(axes, "y", most_ticks)
    _draw_outlines(axes, scene, x, y, inches)
    _mark_clusters(axes, scene, x, y)
    names = (scene.scale(j).label(scene.fit.names[j], int(12 * inches)) for j in (x, y))
    tidy(axes, "", *names)


def _positions(scene: Scene, column: int) -> Floats:
    """The values; many rounded ones are spread over their step, as they would hide each other."""
    values, step = scene.values[:, column], scene.scale(column).step
    if len(values) < 500 or not step:
        return values
    spread = values + step * np.random.default_rng(column).uniform(-0.5, 0.5, len(values))
    return spread.clip(*scene.scale(column).limits)


def _image(scene: Scene, across: Floats, up: Floats, pixels: int) -> Floats:
    """Each pixel in the colour of most of its rows, and shaded by the log of their number."""
    side, n_layers = pixels + 1, min(len(scene.colours), len(COLOURS))

    def cells(places: Floats) -> Ints:  # a missing value goes to one past the last
        return np.nan_to_num(places * pixels, nan=pixels).clip(0, pixels).astype(np.intp)

    cell = (scene.labels % n_layers * side + cells(up)) * side + cells(across)
    counts = np.bincount(cell, minlength=n_layers * side**2).reshape(-1, side, side)[:, :-1, :-1]
    image, total = scene.colours[counts.argmax(axis=0)], counts.sum(axis=0)
    depth = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2))
    image[..., 3] = (0.35 + 0.6 * depth) * (total > 0)
    return np.asarray(image)


def _draw_outlines(axes: Axes, scene: Scene, x: int, y: int, inches: float) -> None:
    """An ellipse around 90% of each component or, over rows, of each main one."""
    outlines = scene.fit.outlines(x, y)
    shades = scene.colours[scene.fit.clusters] * [0.7, 0.7, 0.7, 0.9]
    if len(scene.values):
        outlines[~_are_main(scene.fit)] = np.nan
        # A margin, or a log scale near zero, would bend an ellipse out of shape.
        for j, column in enumerate((x, y)):
            scale = scene.scale(column)
            places = scale.place(outlines[..., j])
            for start, end in scale.margins:
                outlines[places > start if start else places < end] = np.nan
            if scene.fit.log_unit(column):
                outlines[outlines[..., j] == 0] = np.nan
            elif scale.offset is not None:
                outlines[(places < 0).any(axis=1)] = np.nan
    lines = LineCollection(list(outlines), colors=shades, linewidths=inches / 5)
    axes.add_collection(lines, autolim=False)


def _are_main(fit: Clustering) -> Bools:
    """The components with a fair part of their cluster; if those are many, with most of it.

    One that only covers a cluster's stray rows is wide, and would hide where the cluster lies.
    """
    parts = fit.weights / np.bincount(fit.clusters, fit.weights)[fit.clusters]
    main = (parts > 0.15) & (fit.weights * (fit.n_rows or math.inf) >= _OUTLINED_ROWS)
    return np.asarray(main & (parts > 0.8) if main.sum() > _OUTLINES else main)


def _mark_clusters(axes: Axes, scene: Scene, x: int, y: int) -> None:
    """A ring around each small cluster that the eye might miss, and numbers if there are many."""
    fit = scene.fit
    centres = np.column_stack([scene.scale(j).place(fit.centre(j)) for j in (x, y)])
    extents = np.maximum(_extents(scene, x), _extents(scene, y))
    for cluster in np.flatnonzero(((centres > 0) & (centres < 1)).all(axis=1)).tolist():
        if fit.label(cluster) < 0:
            continue
        shade, is_tiny = scene.colours[cluster] * [0.7, 0.7, 0.7, 1], extents[cluster] < 0.06
        if fit.small[cluster] and is_tiny:
            ring = {"marker": "o", "ms": 15, "mfc": "none", "mec": shade, "mew": 0.9}
            axes.plot(*centres[cluster], transform=axes.transAxes, clip_on=False, **ring)
        if len(centres) >= _NUMBERED:
            axes.annotate(
                plain(fit.title(cluster), 12), centres[cluster], (10, 8) if is_tiny else (0, 0),
                "axes fraction", "offset points", color=shade, fontsize=9, fontweight="bold",
                ha="center", va="center",
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )  # fmt: skip


def _extents(scene: Scene, column: int) -> Floats:
    """The share of the axis that each cluster's rows span or, without rows, its outlines."""
    fit, values, labels = scene.fit, scene.values[:, column], scene.labels
    if not len(values):
        points = fit.outlines(column, column)[..., 0]
        values, labels = points.ravel(), fit.clusters.repeat(points.shape[1])
    low, high = np.full((2, len(fit.shares)), np.nan)
    np.fmin.at(low, labels, values)
    np.fmax.at(high, labels, values)
    return scene.scale(column).place(high) - scene.scale(column).place(low)
