"""Pictures of a mixing distribution: the fit, the atoms, the optimality curve and shrinkage."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixtura.arrays import Floats, Ints
from mixtura.report import canvas
from mixtura.report.canvas import BLUE, GREY, INK, RED, Picture, Span, plain, tidy
from mixtura.report.mixing_summary import Mixing, NamedRows, small_groups
from mixtura.report.summary import bound, row_count

KINDS = ("fit", "atoms", "optimality", "shrinkage")
_NEED_ROWS = ("fit", "shrinkage")
_INTERVALS = 400


def plot_mixing(
    model: Mixing,
    data: NamedRows | None,
    kind: str | None = None,
    figure: Figure | None = None,
    smooth: bool = True,
) -> Figure:
    """One kind of picture, or all that can be drawn."""
    if kind is not None and kind not in KINDS:
        raise ValueError(f"There is no kind of plot {kind!r}; choose from {', '.join(KINDS)}.")
    if data is None and kind in _NEED_ROWS:
        raise ValueError(f"The {kind} plot shows rows; give the data as X.")
    kinds = [kind] if kind else [name for name in KINDS if data or name not in _NEED_ROWS]
    across, down = min(len(kinds), 2), (len(kinds) + 1) // 2
    size = (1.5 + 5 * across, 0.6 + 3.8 * down)
    figure = figure or Picture(size, dpi=canvas.DOTS_PER_INCH)
    left = 1.3 if model.total_weight_ > 1e5 else 1.0  # room for longer numbers on the axes
    grid = {**canvas.margins(figure, left, 0.3, 0.5, 0.75), "hspace": 0.33, "wspace": 0.22}
    panels = figure.subplots(down, across, squeeze=False, gridspec_kw=grid)
    for name, axes in zip(kinds, panels.flat, strict=True):
        if name == "atoms":
            _draw_atoms(axes, model)
        elif name == "optimality":
            _draw_optimality(axes, model)
        elif data and name == "fit":
            _draw_fit(axes, model, data)
        elif data:
            _draw_shrinkage(axes, model, data, smooth)
    return figure


def _draw_fit(axes: Axes, model: Mixing, data: NamedRows) -> None:
    family, span = model.family_, Span.of(data.x)
    n_rows = float(data.counts.sum())
    x = np.linspace(*span.limits, 800)
    if family.discrete:
        first, last = data.x.min(), min(data.x.max(), np.ceil(span.high))
        width = np.ceil((last - first + 1) / 120)
        edges = np.arange(first - 0.5, last + width, width)
        x = np.unique(np.rint(np.linspace(first, last, 800)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        edges = canvas.bin_edges(data.x, span, n_rows)
        x = x[family.contains(x, np.ones_like(x))]
    values = data.x.clip(edges[0], edges[-1])
    counts = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=data.weights)[0]

    logarithmic = bool(counts.max() > 300 * counts[counts > 0].min())
    canvas.draw_histogram(axes, counts.astype(float), edges, logarithmic)
    expected = model.pdf(x) * n_rows * (edges[1] - edges[0])
    axes.plot(x, expected, color=BLUE, linewidth=1.6, marker="o" if len(x) <= 60 else "", ms=4)
    axes.set_xlim(edges[0], edges[-1])
    rows_label = "rows in a bin" + ", log scale" * logarithmic
    tidy(axes, "The data and the fitted mixture", span.label(data.name, 60), rows_label)


def _draw_atoms(axes: Axes, model: Mixing) -> None:
    span = _parameter_span(model)
    support, weights = span.pin(model.support_), model.weights_
    shades = np.full(len(support), BLUE)
    logarithmic = bool(weights.min() < 0.01 * weights.max())
    floor = max(weights.min() / 3, 0.01 / model.total_weight_) if logarithmic else 0
    groups = small_groups(model)
    for level, group in enumerate(groups):
        shades[group] = RED
        if len(groups) <= 8:
            label = row_count(weights[group].sum() * model.total_weight_)
            top = group[weights[group].argmax()]
            level *= len(groups) > 3
            canvas.call_out(axes, label, support[top], weights[top], RED, level)
    axes.vlines(support, floor, weights, shades.tolist(), linewidth=1.8)
    axes.scatter(support, weights, 22, shades.tolist())
    if logarithmic:
        axes.set_yscale("log")
        axes.minorticks_off()
    axes.set(xlim=span.limits, ylim=(floor, weights.max() * (2 if logarithmic else 1.1)))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    parameter = model.family_.parameter
    title = f"The fitted distribution of the true {parameter}"
    tidy(axes, title, parameter + _edge_note(span), "share of rows" + ", log scale" * logarithmic)


def _draw_optimality(axes: Axes, model: Mixing) -> None:
    span = _parameter_span(model)
    theta, height = model.optimality_curve()
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.plot(theta, height, color=BLUE, linewidth=1.4)
    axes.scatter(model.support_, np.interp(model.support_, theta, height), 18, INK, zorder=3)
    axes.set_xlim(span.limits)
    axes.set_yscale("asinh")
    axes.set_yticks([0, *(sign * 10.0**power for sign in (1, -1) for power in range(12))])
    axes.yaxis.set_major_formatter("{x:,.7g}")
    axes.minorticks_off()
    seen = height[(theta >= span.low) & (theta <= span.high)]
    axes.set_ylim(1.3 * seen.min(initial=-1), 2 * seen.max(initial=0.25))
    title = f"Optimality: at most {bound(model.optimality_gap_)} left to gain"
    tidy(axes, title, model.family_.parameter, "gain from a new atom, D(θ)")


def _draw_shrinkage(axes: Axes, model: Mixing, data: NamedRows, smooth: bool) -> None:
    family = model.family_
    raw = family.estimate(data.x, data.known)
    span = Span.of(raw)
    inside = np.flatnonzero((raw >= span.low) & (raw <= span.high))
    chosen = inside[_spread_out(raw[inside], span)]
    shown, raw = data[chosen], raw[chosen]
    posterior = model.posterior(shown.x, smooth=smooth, **shown.keywords(family))
    low, high = posterior.interval(0.95)
    axes.vlines(raw, low, high, BLUE, alpha=0.5 if len(raw) < 100 else 0.2, linewidth=1.2)
    axes.scatter(raw, posterior.mean, 14 if len(raw) < 100 else 6, INK, linewidths=0, zorder=3)
    axes.set(xlim=span.limits, ylim=axes.get_ylim())
    axes.plot(span.limits, span.limits, color=GREY, zorder=0, label="no shrinkage")
    axes.legend(loc="upper left", frameon=False, fontsize=9)
    name = plain(data.name, 40)
    if family.known in ("exposure", "trials") and (data.known != 1).any():
        name += f" / {family.known}"
    if len(chosen) < (n_rows := data.n_pooled or len(data.x)):
        name += f" ({len(chosen):,} of {n_rows:,} rows)"
    tidy(axes, "Shrinkage, with 95% intervals", name, f"estimated true {family.parameter}")


def _spread_out(values: Floats, span: Span) -> Ints:
    """Rows from all along the axis, so that the lonely ones are among them."""
    if len(values) <= 2 * _INTERVALS:
        return np.arange(len(values))
    cells = ((values - span.low) * (_INTERVALS / (span.high - span.low))).astype(np.intp)
    last_in_cell = np.full(_INTERVALS + 1, -1)
    last_in_cell[cells] = np.arange(len(values))
    regular = np.linspace(0, len(values) - 1, _INTERVALS // 2).astype(np.intp)
    return np.union1d(last_in_cell[last_in_cell >= 0], regular)


def _parameter_span(model: Mixing) -> Span:
    """The atoms and some noise around them, without the very far ones."""
    family, typical = model.family_, model._typical_known
    noise = min(family.spread(typical.support))
    middle = np.repeat(model.support_, np.ceil(200 * model.weights_).astype(int))
    position = family.stabilize(middle)
    return Span.of(np.r_[family.theta_at(position - noise), family.theta_at(position + noise)])


def _edge_note(span: Span) -> str:
    return " (far atoms at the edge)" if span.n_beyond else ""
