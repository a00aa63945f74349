"""From rows to their prior."""

from collections.abc import Sequence

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family, Scales
from mixtura.mixing.likelihood.tiling import log_mixture
from mixtura.mixing.observations import Atoms, Observations, weighted_quantiles
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.distribution import Prior
from mixtura.mixing.prior.kernels import Kernels
from mixtura.mixing.prior.scoring import Problem, Regression
from mixtura.mixing.prior.selection import centre_errors, one_kernel, select_kernels
from mixtura.mixing.prior.trend import Trend, location_error, select_terms

_BACKGROUND_WIDTHS = np.array([2.0, 6.0, 24.0, 200.0, 1e4])  # in widths of the data
_WIDEST_ON_LOG_SCALE = 3.0  # beyond it, a kernel's far tail would rule the moments of θ
_LARGEST_SHOULDER = 0.15  # of its kernel
_ALIKE = 1.3  # a ratio of spreads within which no prior can depend on them
_IQR = 1.349  # of a standard normal


def fit_kernels(
    family: Family, cases: Cases, null: float | None,
    covariates: Sequence[Floats] = (), categorical: Sequence[bool] = (), by_precision: bool = True,
) -> tuple[Kernels, float, Trend]:  # fmt: skip
    """The kernels, the weight of the null, and how the kernels move from row to row."""
    rows = cases.rows
    position, spread = rows.placed(family)
    low, median, high = weighted_quantiles(position, np.abs(rows.weight), [0.25, 0.5, 0.75])
    origin = (low + 2 * median + high) / 4
    noise = weighted_quantiles(spread, np.abs(rows.weight), [0.5])[0]
    unit = float(max((high - low) / _IQR, noise))
    background = _background(family, np.ptp(position) / unit, unit, rows.total_weight)
    regression = Regression(np.empty((0, len(rows))), np.empty(0), np.empty(0))
    scaled = Cases.of(family, rows, cases.t_noise, origin, unit)
    placement = Problem(family, scaled, null, background, regression).placed(np.empty(0))

    best = select_kernels(one_kernel(placement))
    variables = [
        np.log(spread) * (by_precision and spread.max() > _ALIKE * spread.min()),
        *covariates,
    ]
    best, terms = select_terms(best, variables, [False, *categorical])

    # A new θ differs from a kernel's fitted centre by the error of that centre too.
    errors = np.hypot(centre_errors(best), location_error(best))
    found = best.kernels._replace(widths=np.hypot(best.kernels.widths, errors))
    found = _with_shoulder(found, rows.total_weight).joined(background)
    total = found.weights.sum() + best.null_weight
    widths = np.minimum(unit * found.widths, unit * background.widths.max())
    kernels = Kernels(origin + unit * found.centres, widths, found.weights / total)
    return kernels, best.null_weight / total, Trend(float(origin), terms)


def on_support(prior: Prior, rows: Observations, support: Floats, best: Atoms) -> Atoms:
    """A prior on given points: the maximum-likelihood weights, moved towards those of the smooth
    prior for as long as that loses no more than their number of parameters."""
    smooth = np.diff(np.r_[0.0, prior.cdf((support[1:] + support[:-1]) / 2), 1.0])
    smooth = np.maximum(smooth, 0.0) + 1e-3 / len(support) / (rows.total_weight + 1)
    affordable = rows.weight @ log_mixture(prior.family, rows, best) - len(best.support)
    for share in np.geomspace(1, 1 / (rows.total_weight + 1), 12):
        weights = np.r_[share * smooth, (1 - share) * best.weights]
        atoms = Atoms.pooled(np.r_[support, best.support], weights)
        if rows.weight @ log_mixture(prior.family, rows, atoms) >= affordable:
            break
    return atoms


def _with_shoulder(kernels: Kernels, n: float) -> Kernels:
    """m rows cannot show whether √m of them come from a kernel twice as wide, and the top rows
    would be just those. So the kernel that covers the most ground gets such a companion."""
    main = int(np.argmax(kernels.weights * kernels.widths))
    centre, width, weight = kernels.take(slice(main, main + 1))
    shoulder = np.minimum(np.sqrt(weight / n), _LARGEST_SHOULDER * weight)
    weights = kernels.weights - shoulder * (np.arange(len(kernels.weights)) == main)
    return kernels._replace(weights=weights).joined(Kernels(centre, 2 * width, shoulder))


def _background(family: Family, extent: float, unit: float, n: float) -> Kernels:
    """Ever wider kernels that together weigh as much as two rows: room for what is yet unseen."""
    widest = np.ptp(family.span) / 2 / unit
    if isinstance(family, Scales):
        widest = max(_WIDEST_ON_LOG_SCALE / unit, 1.5)
    widths = np.append(_BACKGROUND_WIDTHS, [2 * extent] if extent > 5e3 else [])
    widths = np.unique(np.minimum(widths, widest))
    weights = 0.5 ** np.arange(len(widths))
    return Kernels(np.zeros(len(widths)), widths, weights / weights.sum() * 2 / (n + 2))
