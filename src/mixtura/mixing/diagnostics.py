"""Checks of the model against the data, as sentences that name a cause and its remedy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.empirical_null import middle, noise_quantile
from mixtura.mixing.likelihood.marginal import mixture_cdf
from mixtura.mixing.likelihood.tiling import by_tiles, log_mixture, log_table, normalize
from mixtura.mixing.npmle.fit import Estimate, solve
from mixtura.mixing.observations import Atoms, Observations, is_constant, weighted_quantiles
from mixtura.mixing.prior.trend import Trend
from mixtura.mixing.settings import Settings

GAP = "gap"
_SIGNIFICANT = 3.3  # standard errors: about one false alarm in a thousand
_CLEAR_GAIN = 4.5  # log-likelihood units that the NPMLE seldom gains by chance
_NUDGE = 0.3  # spreads
_LEAST_SIGNIFICANT = 1.2  # z: below the laxest threshold in use, one-sided at 10%
_MISSING_ROWS = 12.0  # expected in an empty stretch, which chance then leaves empty once in 10⁵
_NOTABLE_CORRELATION = 0.2
_EMPIRICAL = 'If most rows should be null, fit with null="empirical" (--null empirical).'
_ESTIMATED = "If the scales were estimated from a few replicates, give scale_df (--scale-df)."


class Finding(NamedTuple):
    kind: str
    text: str
    warning: bool


def model_findings(
    family: Family, rows: Observations, settings: Settings, start: Atoms | None
) -> tuple[Finding, Finding | None]:
    """Whether the rows differ, and whether the noise is narrower than stated.

    Both judge the model, so they use a free NPMLE of the rows' nodes. `start` is one, unless
    it has a null.
    """
    free = replace(settings, support=None, null=None)
    atoms = start
    if atoms is None or settings.null is not None:
        tol = max(0.01, 1e-8 * rows.total_weight) * (len(start.support) if start else 1)
        atoms = solve(family, rows, free, tol, start).point.atoms
    narrower = _narrower(family, rows, atoms)
    if narrower and family.known == "scale" and not is_constant(rows.known):
        narrower = narrower._replace(text=f"{narrower.text} {_ESTIMATED}")
    if narrower and settings.null is not None and family.known == "scale":
        narrower = narrower._replace(text=f"{narrower.text} {_EMPIRICAL}")
    return _common_value(
        family, rows, float(rows.weight @ log_mixture(family, rows, atoms))
    ), narrower


def gap(family: Family, rows: Observations, atoms: Atoms, null: float | None) -> Finding | None:
    """Noise fills in any hole around the null, unless rows were chosen for their significance."""
    centre, stated = null or 0.0, np.abs(rows.x - (null or 0.0)) / rows.known
    # A few rows may have slipped through, and rounding blurs the edge.
    edge = float(weighted_quantiles(stated, rows.weight, [0.003])[0])
    if not _LEAST_SIGNIFICANT < edge < 10 or rows.total_weight < _MISSING_ROWS:
        return None
    if null is None and not rows.x.min() < 0 < rows.x.max():  # zero may mean nothing here
        return None
    some = rows[:: 1 + len(rows) // 500]
    low, high = (
        mixture_cdf(family, replace(some, x=centre + side * edge * some.known), atoms)
        for side in (-1, 1)
    )
    expected = rows.total_weight * float(np.average(high - low, weights=some.weight))
    if expected < _MISSING_ROWS + 0.02 * rows.total_weight:
        return None
    text = (
        f"There is a gap in the data: hardly a row lies within {edge:.3g} scales of {centre:g}, "
        f"where noise should have put about {expected:,.0f}. If only significant rows were kept, "
        "the estimates and error rates are wrong; fit all rows, significant or not."
    )
    return Finding(GAP, text, True)


def estimated_scales(family: Family, rows: Observations) -> Finding | None:
    """Rows whose estimated scale came out too large vary less than it says, unlike the rest.

    No distribution of θ can put over half of the rows within the noise's quartiles of one point.
    """
    if is_constant(rows.known):
        return None
    centre, _ = middle(family, rows)
    near = np.abs(rows.x - centre) < noise_quantile(family, 0.75) * rows.known
    low, high = weighted_quantiles(rows.known, rows.weight, [0.3, 0.7])
    shares, errors = [], []
    for part in (rows.known <= low, rows.known >= high):
        shares.append(float(np.average(near[part], weights=rows.weight[part])))
        errors.append(0.5 / math.sqrt(rows.weight[part].sum()))
    if shares[1] < 0.5 + max(_SIGNIFICANT * errors[1], 0.015) or shares[0] > 0.5 - errors[0]:
        return None
    text = (
        "The scales look like estimates from a few replicates: rows with large ones vary less "
        "than they say, and rows with small ones more. Intervals are then too short and "
        "discoveries too many. Give their degrees of freedom as scale_df (--scale-df), with the "
        "normal family."
    )
    return Finding("scale-df", text, True)


def misplaced_null(family: Family, rows: Observations, null: float | None) -> Finding | None:
    """The middle of the data is one bell, but away from the null or wider than the noise."""
    (centre, width), n = middle(family, rows), rows.total_weight
    z = (rows.x - (centre if null is None else null)) / rows.known
    low, offset, high = weighted_quantiles(z, rows.weight, [0.1, 0.5, 0.9])
    # A minority of real effects on one side moves and widens the middle too, but lopsidedly.
    lopsided, error = abs(high + low - 2 * offset), 1.25 * max(width, 0.5) / math.sqrt(n)
    if null is not None and width < 1.5 and abs(offset) > max(_SIGNIFICANT * error, 0.08, lopsided):
        text = (
            f"The middle of the data lies at {centre:.3g}, not at the null of {null:g}, so nearly "
            f"every row counts as an effect. {_EMPIRICAL}"
        )
        return Finding("null-off-centre", text, True)
    # A minority on both sides widens the whole far more than the middle, and any effects widen
    # the precise rows more than the others. Wrong scales widen all alike.
    inner, whole = (_excess_variance(family, rows, centre, focus) for focus in (1.0, 0.1))
    clear = max(0.1, 2 * _SIGNIFICANT / math.sqrt(n))
    if not max(clear, 0.7 * whole) < inner < min(1.3 * whole, 3) or lopsided > 0.1 + 4 * error:
        return None
    imprecise = rows[rows.known >= np.median(rows.known)]
    if _excess_variance(family, imprecise, centre, 1.0) < 0.7 * inner:
        return None
    text = (
        f"The middle of the data is one bell, {math.sqrt(1 + inner):.2f} times as wide as the "
        "noise. Either nearly every row has an effect of its own or the noise is wider than "
        "stated, and the rows cannot tell which."
    )
    return Finding("noise-wider", text + f" {_EMPIRICAL}" * (null is not None), null is not None)


def skewed(entanglement: float) -> Finding | None:
    """From the correlation of the rows' values with their estimated scales."""
    if abs(entanglement) < _NOTABLE_CORRELATION:
        return None
    text = (
        f"The values {'rise' if entanglement > 0 else 'fall'} with their estimated standard errors "
        f"(rank correlation {entanglement:.2f}), as when replicates are skewed or their spread "
        "follows their mean. A row's error then shares its noise, so estimates, intervals and "
        "error rates are rough. Transform the replicates before averaging them, for example by "
        "logarithms, or fit their totals with the poisson, binomial or gamma family."
    )
    return Finding("skewed", text, True)


def dependence(family: Family, trend: Trend, covariates: Sequence[str]) -> list[Finding]:
    """What the prior was found to vary with, among the precision and the named covariates."""
    precision = {"scale": "standard error", "trials": "number of trials"}.get(str(family.known))
    names, clauses = [f"the {precision or 'exposure'}", *covariates], []
    for moves_spread, what in ((False, "location"), (True, "spread")):
        variables = sorted({t.variable for t in trend.terms if t.moves_spread == moves_spread})
        if variables:
            clauses.append(f"its {what} with {' and '.join(names[v] for v in variables)}")
    found = []
    if clauses:
        text = (
            f"The distribution of the true {family.parameter} varies: {', and '.join(clauses)}. "
            "Posteriors allow for that; the atoms describe all rows together."
        )
        found.append(Finding("dependence", text, False))
    used = {term.variable for term in trend.terms}
    if idle := [name for index, name in enumerate(covariates, 1) if index not in used]:
        text = f"The data gives no clear evidence that the prior varies with {' or '.join(idle)}."
        found.append(Finding("covariates", text, False))
    return found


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


def _excess_variance(family: Family, rows: Observations, centre: float, focus: float) -> float:
    """v − 1 for the normal scores z that have variance v, from E exp(−a z² / 2) = 1 / √(1 + a v).

    The larger the `focus` a, the less the tails count.
    """
    z = ndtri(family.cdf(-np.abs(rows.x - centre), np.zeros(1), rows.known).clip(1e-300))
    mean = float(np.average(np.exp(-focus * z**2 / 2), weights=rows.weight))
    return (max(mean, 1e-9) ** -2 - 1) / focus - 1


def _common_value(family: Family, rows: Observations, best: float) -> Finding:
    def loss(position: float) -> float:
        table = log_table(family, rows, family.theta_at(np.array([[position]])))
        return -float(rows.weight @ np.maximum(table[0], -1e290 / len(rows)))

    position, spread = rows.placed(family)
    tried = np.unique(np.quantile(position, np.linspace(0, 1, 17)))
    tried = np.r_[tried[0] - 3 * spread.max(), tried, tried[-1] + 3 * spread.max()]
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

    def log_blurred(some: Observations, window: slice) -> Floats:
        centres = family.stabilize(atoms.support[window, None])
        room = np.minimum(centres - family.span[0], family.span[1] - centres)
        nudge = np.minimum(_NUDGE * family.spread(some.known), room)
        table = log_table(family, some, family.theta_at(np.r_[centres - nudge, centres + nudge]))
        return normalize(table, np.log(np.tile(atoms.weights[window], 2) / 2))

    blurred = by_tiles(family, rows, atoms.support, log_blurred)
    change = np.expm1(np.minimum(blurred - log_mixture(family, rows, atoms), 9)) * 2 / _NUDGE**2
    total, n = float(rows.weight @ change), rows.total_weight
    error = math.sqrt(max(float(rows.weight @ change**2), 0.0))
    # The atoms were fitted to these rows, which biases the score, most where θ takes few values.
    bias = 2 * len(atoms.support) + 0.6 * math.sqrt(n * (len(atoms.support) - 1))
    if total > -_SIGNIFICANT * error - bias or total > -0.03 * n:
        return None
    stated = "stated" if family.known == "scale" else f"the {family.name} family implies"
    text = (
        f"The noise looks narrower than {stated}: the rows vary less than noise alone would make "
        f"them (about {math.sqrt(max(1 + total / n, 0.0)):.2f} times as much), so estimates are "
        f"shrunk too far. Check the {'scale' if family.known == 'scale' else 'family'}."
    )
    return Finding("noise-narrower", text, True)
