"""Checks of the model against the data, as sentences for a summary."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import rankdata

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.mixing.likelihood.marginal import mixture_cdf
from mixtura.mixing.likelihood.tiling import for_each_tile, log_mixture, log_table, normalize
from mixtura.mixing.npmle.fit import Estimate, solve
from mixtura.mixing.observations import Atoms, Observations, is_constant
from mixtura.mixing.settings import Settings

_SIGNIFICANT = 3.3  # standard errors: about one false alarm in a thousand
_CLEAR_GAIN = 4.5  # log-likelihood units that the NPMLE seldom gains by chance
_RANKED_ROWS = 4000
_NUDGE = 0.3  # spreads


class Finding(NamedTuple):
    kind: str
    text: str
    warning: bool


def model_findings(
    family: Family, rows: Observations, settings: Settings, start: Atoms | None
) -> list[Finding]:
    """The findings that need only the nodes. They judge the model, so they use the NPMLE."""
    atoms, best = _npmle(family, rows, settings, start)
    found = [_common_value(family, rows, best)]
    noise = _narrower(family, rows, atoms)
    if noise is None and family.known == "scale":
        if is_constant(rows.known):
            noise = _wide_bulk(family, rows, atoms, settings.null)
        else:
            noise = _wider(family, rows, settings, atoms, best)
    return [*found, noise] if noise else found


def shortfall(fit: Estimate, settings: Settings) -> list[Finding]:
    if fit.converged:
        return []
    if settings.method != "npmle":
        text = f"The {settings.method} method stopped short of its optimum; use the npmle method."
    else:
        gap = fit.certificate.get().gap
        remedy = "raise max_iter" if fit.n_iter >= settings.max_iter else "accept a larger tol"
        text = (
            f"The fit stopped after {fit.n_iter} rounds with up to {gap:.3g} in "
            f"log-likelihood still to gain; {remedy}."
        )
    return [Finding("convergence", text, True)]


def dependence(family: Family, rows: Observations, atoms: Atoms) -> list[Finding]:
    """Under the model, where a row falls in its own distribution says nothing about `known`."""
    if is_constant(rows.known) or not family.has_cdf:
        return []
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _RANKED_ROWS)).astype(np.intp)]
    level = mixture_cdf(family, rows, atoms)
    if family.discrete:
        level -= np.exp(log_mixture(family, rows, atoms)) / 2
    weight = rows.weight / rows.weight.sum()
    level, rank = (v - weight @ v for v in (level, rankdata(rows.known)))
    products = level * rank
    correlation = weight @ products / math.sqrt((weight @ level**2) * (weight @ rank**2) + 1e-300)
    error = math.sqrt(weight @ products**2 / rows.weight.sum())
    if abs(weight @ products) <= _SIGNIFICANT * error or abs(correlation) < 0.05:
        return []
    cause = {"scale": "standard errors", "trials": "numbers of trials"}.get(
        str(family.known), "exposures"
    )
    text = (
        f"The estimates depend on their {cause} (rank correlation {correlation:+.2f}), which the "
        "model assumes they do not, so imprecise rows are shrunk towards the wrong values. "
        f"Fit groups with similar {cause} separately."
    )
    return [Finding("dependence", text, True)]


def _npmle(
    family: Family,
    rows: Observations,
    settings: Settings,
    start: Atoms | None,
    goal: float | None = None,
) -> tuple[Atoms, float]:
    free = replace(settings, support=None, null=None)
    ascent = solve(family, rows, free, max(0.01, 1e-8 * rows.total_weight), start, goal)
    return ascent.point.atoms, ascent.log_likelihood


def _common_value(family: Family, rows: Observations, best: float) -> Finding:
    def loss(position: float) -> float:
        table = log_table(family, rows, family.theta_at(np.array([[position]])))
        return -float(rows.weight @ np.maximum(table[0], -1e290 / len(rows)))

    position = np.clip(family.position(rows.x, rows.known), *family.span)
    tried = np.unique(np.quantile(position, np.linspace(0, 1, 17)))
    margin = 3 * family.spread(rows.known).max()
    tried = np.r_[tried[0] - margin, tried, tried[-1] + margin]
    index = 1 + int(np.argmin([loss(p) for p in tried[1:-1]]))
    low, width = tried[index - 1], tried[index + 1] - tried[index - 1]
    found = minimize_scalar(
        lambda t: loss(low + t * width), bounds=(0, 1), options={"xatol": 1e-12}
    )
    value = float(family.theta_at(np.array(low + found.x * width)))
    gain = max(best + found.fun, 0.0)
    single = f"a single common {family.parameter} of {value:.6g}"
    if gain > _CLEAR_GAIN:
        text = f"A mixture fits clearly better than {single}, by {gain:,.1f} in log-likelihood."
    else:
        text = (
            f"A mixture fits hardly better than {single}, by {gain:.1f} in log-likelihood: "
            "the data gives no clear evidence that the rows differ."
        )
    return Finding("common-value", text, bool(gain <= _CLEAR_GAIN))


def _narrower(family: Family, rows: Observations, atoms: Atoms) -> Finding | None:
    """A score test. Blurring the atoms changes each row's density by nothing on average, if the
    noise is as stated. No mixture can make up for noise that is smaller."""
    blurred = np.empty(len(rows))

    def work(index: Ints | slice, window: slice) -> None:
        part, centres = rows[index], family.stabilize(atoms.support[window, None])
        room = np.minimum(centres - family.span[0], family.span[1] - centres)
        nudge = np.minimum(_NUDGE * family.spread(part.known), room)
        table = log_table(family, part, family.theta_at(np.r_[centres - nudge, centres + nudge]))
        blurred[index] = normalize(table + np.log(np.tile(atoms.weights[window], 2)[:, None] / 2))

    for_each_tile(family, rows, atoms.support, work)
    change = np.expm1(np.minimum(blurred - log_mixture(family, rows, atoms), 9)) * 2 / _NUDGE**2
    total, n = float(rows.weight @ change), rows.total_weight
    error = math.sqrt(max(float(rows.weight @ change**2), 0.0))
    if total > -_SIGNIFICANT * error - 2 * len(atoms.support) or total > -0.03 * n:
        return None
    stated = "stated" if family.known == "scale" else f"the {family.name} family implies"
    text = (
        f"The noise looks narrower than {stated}: the rows vary less than noise alone would make "
        f"them (about {math.sqrt(max(1 + total / n, 0.0)):.2f} times as much), so estimates are "
        f"shrunk too far. Check the {'scale' if family.known == 'scale' else 'family'}."
    )
    return Finding("noise-narrower", text, True)


def _wider(
    family: Family, rows: Observations, settings: Settings, atoms: Atoms, best: float
) -> Finding | None:
    """Where scales differ, effects cannot imitate noise that grows with the scale."""
    factor, highest = 1.0, best
    while factor < 8:
        wider = Observations(rows.x, rows.known * factor * 1.1, rows.weight)
        atoms, value = _npmle(family, wider, settings, atoms, goal=highest)
        if value <= highest:
            break
        factor, highest = factor * 1.1, value
    if highest - best < _CLEAR_GAIN:
        return None
    text = (
        f"The noise looks wider than stated: scales {factor:.1f} times as large raise the "
        f"log-likelihood by {highest - best:,.1f}. Intervals are then too short and discoveries "
        "too many. Check the scales."
    )
    return Finding("noise-wider", text, True)


def _wide_bulk(
    family: Family, rows: Observations, atoms: Atoms, null: float | None
) -> Finding | None:
    """With one scale, wide noise shows only as one bell that is too wide in its very middle."""
    scale, n = float(rows.known[0]), rows.total_weight
    median = atoms.support[np.cumsum(atoms.weights).searchsorted(0.5)]
    grid = Observations.of(median + scale * np.linspace(-12, 12, 481), scale)

    def widths(mixing: Atoms) -> Floats:
        ends = np.interp([0.025, 0.25, 0.75, 0.975], mixture_cdf(family, grid, mixing), grid.x)
        return np.array([ends[2] - ends[1], ends[3] - ends[0]])

    middle, whole = widths(atoms) / widths(Atoms(np.array([median]), np.ones(1)))
    one_bell = 0.5 * (whole**2 - 1) < middle**2 - 1 < 1.5 * (whole**2 - 1)
    if not (one_bell and 1.05 < middle < 2 and (middle - 1) * math.sqrt(n) > _SIGNIFICANT):
        return None
    text = (
        f"The middle of the data is one bell, {middle:.2f} times as wide as the noise. Either "
        "nearly every row has an effect of its own or the noise is wider than stated, and rows "
        "of one scale cannot tell which."
    )
    if null is not None:
        text += " If most rows should be null, discoveries are overstated: check the scale."
    return Finding("noise-wider", text, null is not None)
