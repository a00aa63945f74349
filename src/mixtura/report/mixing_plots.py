"""Pictures of a mixing distribution: its prior, its atoms and their optimality."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixtura.arrays import Floats
from mixtura.data.source import Source
from mixtura.mixing.model import MixingModel
from mixtura.report import canvas
from mixtura.report.canvas import BLUE, GREY, INK, RED, Picture, Span, tidy
from mixtura.report.mixing_rows import Naming, RowPanels, by_number
from mixtura.report.mixing_summary import small_groups
from mixtura.report.summary import bound, percent, row_count

KINDS = ("fit", "prior", "shrinkage", "forest", "atoms", "cdf", "optimality")
_NEED_ROWS = ("fit", "shrinkage", "forest")
_BAND_POINTS = 15


def plot_mixing(
    model: MixingModel, rows: Source | None, name: str, kind: str | None = None,
    figure: Figure | None = None, smooth: bool = True, naming: Naming = by_number,
) -> Figure:  # fmt: skip
    """One kind of picture, or all that suit what is given."""
    if kind is not None and kind not in KINDS:
        raise ValueError(f"There is no kind of plot {kind!r}; choose from {', '.join(KINDS)}.")
    if rows is None and kind in _NEED_ROWS:
        raise ValueError(f"The {kind} plot shows rows; give the data as X.")
    left_out = (*_NEED_ROWS, *["cdf"] * (not model.family.has_cdf)) if rows is None else ("cdf",)
    kinds = [kind] if kind else [each for each in KINDS if each not in left_out]
    across, down = min(len(kinds), 2), (len(kinds) + 1) // 2
    size = (1.5 + 5 * across, 0.6 + 3.8 * down)
    figure = figure or Picture(size, dpi=canvas.DOTS_PER_INCH)
    left = 1.3 if model.weighting.size > 1e5 else 1.0  # room for longer numbers on the axes
    margins = canvas.margins(figure, left, 0.3, 0.5, 0.75)
    grid = figure.add_gridspec(down, across, hspace=0.33, wspace=0.22, **margins)
    of_model = {
        "prior": _draw_prior,
        "cdf": _draw_cdf,
        "atoms": _draw_atoms,
        "optimality": _draw_optimality,
    }
    of_rows = None if rows is None else RowPanels(model, rows, name, smooth, naming)
    for place, each in enumerate(kinds):
        axes = figure.add_subplot(grid[place])
        if each in of_model:
            of_model[each](axes, model)
        elif of_rows:
            {"fit": of_rows.fit, "shrinkage": of_rows.shrinkage, "forest": of_rows.forest}[each](
                axes
            )
    return figure


def _draw_prior(axes: Axes, model: MixingModel) -> None:
    prior, theta = model.prior, _prior_points(model, 600)
    if len(prior.kernels.weights):
        density = prior.pdf(theta)
        axes.fill_between(theta, density, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(theta, density, color=BLUE, linewidth=1.6)
        axes.set_ylim(0, 1.15 * density.max() or 1)
        for null, weight in zip(*prior.atoms, strict=True):
            axes.axvline(null, color=INK, linewidth=1.8, label=f"{percent(weight)} exactly null")
            axes.legend(loc="upper right", frameon=False, fontsize=9)
    else:
        axes.vlines(prior.atoms.support, 0, prior.atoms.weights, BLUE, linewidth=1.8)
    title = "The prior behind posteriors" + ", for a typical row" * bool(prior.trend.terms)
    tidy(axes, title, model.family.parameter, "density" if len(prior.kernels.weights) else "share")


def _draw_cdf(axes: Axes, model: MixingModel) -> None:
    theta = _prior_points(model, 600)
    steps = np.linspace(theta[0], theta[-1], _BAND_POINTS)
    low, high = model.prior.cdf_interval(steps)
    axes.fill_between(steps, low, high, color=GREY, linewidth=0, label="95% confidence")
    axes.plot(theta, model.prior.cdf(theta), color=BLUE, linewidth=1.6)
    axes.legend(loc="lower right", fontsize=9, edgecolor="white")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    tidy(axes, "The share of true values below each point", model.family.parameter, "share")


def _prior_points(model: MixingModel, count: int) -> Floats:
    """Across the atoms and the bulk of the prior, within the parameter's range."""
    span, (lowest, highest) = _parameter_span(model), model.family.bounds
    share = min(max(0.005, 2 / model.prior.n), 0.05)
    low, high = model.prior.quantile([share, 1 - share])
    return np.linspace(
        max(min(span.low, low), lowest), min(max(span.high, high), highest), count + 2
    )[1:-1]


def _draw_atoms(axes: Axes, model: MixingModel) -> None:
    span = _parameter_span(model)
    support, weights = span.pin(model.atoms.support), model.atoms.weights
    shades = np.full(len(support), BLUE)
    logarithmic = bool(weights.min() < 0.01 * weights.max())
    floor = max(weights.min() / 3, 0.01 / model.weighting.size) if logarithmic else 0
    groups = small_groups(model)
    for level, group in enumerate(groups):
        shades[group] = RED
        if len(groups) <= 8:
            label = row_count(weights[group].sum() * model.weighting.size)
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
    parameter = model.family.parameter
    title = f"Atoms: the likeliest distribution of the {parameter}"
    tidy(axes, title, parameter + _edge_note(span), "share of rows" + ", log scale" * logarithmic)


def _draw_optimality(axes: Axes, model: MixingModel) -> None:
    span = _parameter_span(model)
    theta, height = model.certificate.get().curve
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.plot(theta, height, color=BLUE, linewidth=1.4)
    axes.scatter(
        model.atoms.support, np.interp(model.atoms.support, theta, height), 18, INK, zorder=3
    )
    axes.set_xlim(span.limits)
    axes.set_yscale("asinh")
    axes.set_yticks([0, *(sign * 10.0**power for sign in (1, -1) for power in range(12))])
    axes.yaxis.set_major_formatter("{x:,.7g}")
    axes.minorticks_off()
    seen = height[(theta >= span.low) & (theta <= span.high)]
    axes.set_ylim(1.3 * seen.min(initial=-1), 2 * seen.max(initial=0.25))
    title = f"Optimality: at most {bound(model.optimality_gap)} left to gain"
    tidy(axes, title, model.family.parameter, "gain from a new atom, D(θ)")


def _parameter_span(model: MixingModel) -> Span:
    """The atoms and some noise around them, without the very far ones."""
    family, typical = model.family, model.typical_known
    noise = min(family.spread(typical.support))
    middle = np.repeat(model.atoms.support, np.ceil(200 * model.atoms.weights).astype(int))
    position = family.stabilize(middle)
    return Span.of(np.r_[family.theta_at(position - noise), family.theta_at(position + noise)])


def _edge_note(span: Span) -> str:
    return " (far atoms at the edge)" if span.n_beyond else ""
