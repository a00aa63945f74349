"""How the prior's location and spread vary with a row's precision and covariates.

Both are additive models, the spread in logarithms. A term is included if a score test gives
evidence for it, and its coefficients are shrunk by the ridge with the most evidence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.columns import UNSEEN
from mixtura.mixing.observations import is_constant, weighted_quantiles
from mixtura.mixing.prior.scoring import Candidate, Regression, maximize
from mixtura.mixing.prior.selection import evidence, one_kernel, select_kernels

_SOME_EVIDENCE, _CLEAR_EVIDENCE = 1.5, 4.5  # logs of Bayes factors
_KNOT_LEVELS = np.array([0, 0.01, 0.07, 0.27, 0.5, 0.73, 0.93, 0.99, 1])
_MOST_WIDENING = 0.7  # of a log-spread
_SLOPE_VARIANCES = 16.0, 1.0  # of a line in the location, and of one in the log-spread
_PRIOR_VARIANCES = 4.0 ** np.arange(-5, 2)


@dataclass(frozen=True)
class Term:
    """A function of one variable: straight between its knots, and level beyond them.

    The knots of a categorical variable are its codes. A missing value contributes the average,
    which is zero, give or take `scatter`.
    """

    variable: int
    """0 for the log of the row's spread, and j + 1 for covariate j."""
    moves_spread: bool
    knots: Floats
    values: Floats
    errors: Floats
    """The standard error of each value."""
    scatter: float
    """The standard deviation of the term over the fitted rows."""


@dataclass(frozen=True)
class Trend:
    """A row's position is origin + location + exp(log-spread) · (a draw of the prior − origin)."""

    origin: float = 0.0
    terms: tuple[Term, ...] = ()

    def at(self, variables: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
        """The shift, the stretch and the blur of each row's prior, which allow for the errors."""
        variables = [np.where(values == UNSEEN, np.nan, values) for values in variables]
        means, variances = np.zeros((2, 2, len(variables[0])))
        for term in self.terms:
            where, kind = variables[term.variable], int(term.moves_spread)
            means[kind] += np.nan_to_num(np.interp(where, term.knots, term.values))
            errors = np.interp(where, term.knots, term.errors)
            variances[kind] += np.nan_to_num(errors, nan=term.scatter) ** 2
        # A spread well below the noise is known only to be small, and intervals would trust its
        # estimate. This gives its root mean square under a flat prior instead.
        widening = np.minimum(2 * variances[1], _MOST_WIDENING)
        stretch = np.exp(np.clip(means[1] + widening, -30, 30))
        return means[0] + self.origin * (1 - stretch), stretch, np.sqrt(variances[0])

    def doubted(self, entanglement: float) -> "Trend":
        """Where an estimated scale shares its row's noise, so does a location that is read from it.
        Left alone, the fit would take that noise for the truth, and be sure of it."""
        share = 2 * abs(entanglement) / max(1 - entanglement**2, 0.25)
        terms = (
            replace(term, errors=np.hypot(term.errors, share * np.exp(term.knots)))
            if term.variable == 0 and not term.moves_spread
            else term
            for term in self.terms
        )
        return replace(self, terms=tuple(terms))


@dataclass(frozen=True)
class _Option:
    """A term to be: p functions of one variable, at its knots (p, knots) and at the rows (p, n)."""

    variable: int
    moves_spread: bool
    knots: Floats
    basis: Floats
    design: Floats

    def regression(self, variance: float) -> Regression:
        ones = np.ones(len(self.design))
        return Regression(self.design, ones * self.moves_spread, ones / variance)


class _Test(NamedTuple):
    margin: float
    """How far the evidence for a term exceeds what is needed."""
    variance: float
    """Of the coefficients' prior."""
    price: float
    """What the fit with the term must gain to confirm that."""


def select_terms(
    start: Candidate, variables: Sequence[Floats], categorical: Sequence[bool]
) -> tuple[Candidate, tuple[Term, ...]]:
    """Forward selection."""
    options = list(_options(variables, categorical, start.problem.cases.rows.weight))
    best, chosen = start, []
    while options:
        tests = [_score_test(best, option) for option in options]
        # A location that is left out passes for a spread, so locations come first.
        ranks = [
            (t.margin > 0, not o.moves_spread, t.margin)
            for t, o in zip(tests, options, strict=True)
        ]
        index = ranks.index(max(ranks))
        (margin, variance, price), option = tests[index], options.pop(index)
        if margin <= 0:
            break
        regression = best.problem.regression.joined(option.regression(variance))
        coefficients = np.append(best.placement.coefficients, np.zeros(len(option.design)))
        placement = replace(best.problem, regression=regression).placed(coefficients)
        trial = maximize(Candidate(placement, best.kernels, best.null_weight), regress=True)
        if evidence(trial) > evidence(best) + price:
            # Kernels that stood in for the term would now hold it back.
            afresh = select_kernels(one_kernel(trial.placement))
            best = maximize(afresh, regress=True) if evidence(afresh) > evidence(trial) else trial
            chosen.append(option)
    return best, tuple(_terms(best, chosen))


def _terms(fit: Candidate, chosen: Sequence[_Option]) -> Iterator[Term]:
    """In the units of the data. A line and a curve in one variable make one term."""
    weight = np.abs(fit.problem.cases.rows.weight)
    owners = [(option.variable, option.moves_spread) for option in chosen for _ in option.basis]
    for key in dict.fromkeys(owners):
        options = [option for option in chosen if (option.variable, option.moves_spread) == key]
        own, unit = np.array([owner == key for owner in owners]), fit.problem.cases.stretch[0]
        unit = 1.0 if options[0].moves_spread else unit
        basis = unit * np.concatenate([option.basis for option in options])
        coefficients, design = fit.placement.coefficients[own], fit.problem.regression.design[own]
        errors = np.sqrt(np.abs(np.sum(basis * (_covariance(fit)[own][:, own] @ basis), axis=0)))
        known = weight * design.any(axis=0) + 1e-300
        scatter = unit * float(np.average((coefficients @ design) ** 2, weights=known)) ** 0.5
        yield Term(*key, options[0].knots, coefficients @ basis, errors, scatter)


def _covariance(candidate: Candidate) -> Floats:
    """Of the regression's coefficients."""
    p = len(candidate.placement.coefficients)
    return np.asarray(np.linalg.inv(candidate.derivatives[1])[-p:, -p:], np.float64)


def location_error(candidate: Candidate) -> float:
    """The typical standard error of a row's fitted location."""
    regression, rows = candidate.problem.regression, candidate.problem.cases.rows
    if not len(regression.ridge):
        return 0.0
    design = regression.design * (1 - regression.moves_spread[:, None])
    variances = np.sum(design * (_covariance(candidate) @ design), axis=0)
    return float(np.sqrt(max(rows.weight @ variances / rows.total_weight, 0.0)))


def _options(
    variables: Sequence[Floats], categorical: Sequence[bool], weight: Floats
) -> Iterator[_Option]:
    """A line and a curve for each numeric variable, and a level for each category."""
    for index, (values, is_categorical) in enumerate(zip(variables, categorical, strict=True)):
        known = ~np.isnan(values)
        if not known.any() or is_constant(values[known]):
            continue
        share = np.abs(weight[known]) / np.abs(weight[known]).sum()
        if is_categorical:
            knots = np.unique(values[known])
            bases = [np.eye(len(knots))]
        else:
            knots = np.unique(weighted_quantiles(values[known], share, _KNOT_LEVELS))
            sd = np.sqrt(share @ np.square(values[known] - share @ values[known]))
            bases = [((knots - knots[0]) / sd)[None], np.eye(len(knots))][: len(knots) - 1]
        for basis in bases:
            design = np.array([np.interp(values, knots, line) for line in basis])
            mean = (design[:, known] @ share)[:, None]
            for moves_spread in (False, True):
                yield _Option(
                    index, moves_spread, knots, basis - mean, np.nan_to_num(design - mean)
                )


def _score_test(current: Candidate, option: _Option) -> _Test:
    scores = current.regression_scores(option.regression(1.0))
    weighted = scores * current.problem.cases.rows.weight
    shared = current.scores @ weighted.T
    information = weighted @ scores.T - shared.T @ np.linalg.solve(current.derivatives[1], shared)
    sizes, directions = np.linalg.eigh(information)
    slopes = weighted.sum(axis=1) @ directions
    growth = 1 + _PRIOR_VARIANCES[:, None] * np.maximum(sizes, 0.0)
    logs = np.sum(slopes**2 * _PRIOR_VARIANCES[:, None] / growth - np.log(growth), axis=1) / 2
    # The outer product overstates the information far from the fit, and so understates the term.
    variance = 2 * float(_PRIOR_VARIANCES[logs.argmax()])
    if len(sizes) == 1:
        variance = _SLOPE_VARIANCES[option.moves_spread]
    occam = float(np.log(growth[logs.argmax()]).sum()) / 2
    return _Test(float(logs.max()) - _needed(option), variance, _needed(option) + occam)


def _needed(option: _Option) -> float:
    """A covariate was given because it may move the location. Precision is always there, and a
    spread that only seems to vary makes some intervals far too short."""
    return _SOME_EVIDENCE if option.variable and not option.moves_spread else _CLEAR_EVIDENCE
