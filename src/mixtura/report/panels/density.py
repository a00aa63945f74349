"""One column's histogram, with each cluster's curve over it."""

import numpy as np
from matplotlib.axes import Axes

from mixtura.arrays import Floats
from mixtura.report import canvas
from mixtura.report.canvas import INK, tidy
from mixtura.report.panels.scene import Scene


def draw_density(axes: Axes, scene: Scene, column: int, logarithmic: bool) -> None:
    """`logarithmic` puts the counts on a log scale, where a few rows can be seen beside many."""
    fit, scale = scene.fit, scene.scale(column)
    seen = np.isfinite(scene.values[:, column])
    values, labels = scene.values[seen, column], scene.labels[seen]
    weights = None if scene.weights is None else scene.weights[seen]
    n_rows = len(values) if weights is None else float(weights.sum())
    edges = scale.bin_edges(n_rows)
    widths = np.diff(scale.place(edges))
    width = float(np.median(widths))
    counts = np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0]

    # A curve is the rows that the model expects in a bar centred at each place, so it is on the
    # bars' scale whatever the axis, and a spike is as high as its bar.
    means = scale.place(fit.unscaled(column, fit.means[:, column]))
    places = np.union1d(np.linspace(0, 1, 600), means.clip(0, 1))
    x = scale.value(places)
    low, high = scale.value(places - width / 2), scale.value(places + width / 2)
    curves = fit.weights[:, None] * (fit.below(column, high) - fit.below(column, low))
    curves *= n_rows or 1 / (high - low)
    scale.apply(axes, "x", 9)
    if counts.any():
        canvas.draw_histogram(axes, counts * (width / widths).round(9), edges, logarithmic)
    elif logarithmic:
        axes.set(yscale="log", ylim=(curves.max(axis=1).min() / 10 or None, 3 * curves.max()))
    axes.plot(x, curves.sum(axis=0), color=INK, linewidth=1, zorder=3)
    for cluster, shade in enumerate(scene.colours):
        members = curves[fit.clusters == cluster]
        if len(members) > 1:
            axes.plot(x, members.T, color=shade, linewidth=0.7, linestyle="--")
        curve = members.sum(axis=0)
        curve[curve < (0 if logarithmic else 0.01 * curve.max())] = np.nan
        axes.plot(x, curve, color=shade, linewidth=1.6, zorder=4)
        axes.fill_between(x, curve, color=shade, alpha=0.18, linewidth=0)
    if not logarithmic:
        axes.set_ylim(bottom=0)

    _call_out_small(axes, scene, column, x, curves.sum(axis=0))
    shown = fit.small[labels] | (len(values) <= 500)
    rug = np.flatnonzero(shown)[:: 1 + int(shown.sum()) // 2_000]
    shades = scene.colours[labels[rug]].tolist()
    axes.vlines(values[rug], 0, 0.035, shades, transform=axes.get_xaxis_transform(), linewidth=1)
    is_even = n_rows and widths.max() < 2.1 * width
    measure = ("rows in a bin" if is_even else "density") + ", log scale" * logarithmic
    tidy(axes, x=scale.label(fit.names[column], 70), y=measure)


def _call_out_small(axes: Axes, scene: Scene, column: int, x: Floats, curve: Floats) -> None:
    fit, (floor, ceiling) = scene.fit, axes.get_ylim()
    small = np.flatnonzero(fit.small)[:8]
    for level, cluster in enumerate(small[fit.centre(column)[small].argsort()].tolist()):
        centre = float(fit.centre(column)[cluster].clip(x[0], x[-1]))
        height = float(np.clip(np.interp(centre, x, curve), floor, 0.85 * ceiling))
        shade = canvas.colour(cluster)
        canvas.call_out(axes, fit.size(cluster), centre, height, shade, level * (len(small) > 2))
