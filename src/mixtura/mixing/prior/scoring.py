"""Fit given kernels by penalised likelihood, with the method of scoring.

The outer product of the rows' scores stands in for the Hessian (Berndt, Hall, Hall and Hausman,
1974). As in the NPMLE, the weights are free and n times their sum is subtracted, which makes them
sum to one by themselves. Positions are in units of the width of the data.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.likelihood.matrix import NULL_PSEUDO_COUNT
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.expansion import Expansion, expand, likelihood_at
from mixtura.mixing.prior.kernels import Kernels

_WIDENING = 0.75
"""The penalty is this times the log of each kernel's variance. The likelihood alone often peaks at
no width at all, which gives intervals of no length (Chung and others, 2013)."""
_KERNEL_PSEUDO_COUNT = 1.0
_ROWS_PER_NULL_PSEUDO_COUNT = 40
_TOLERANCE, _MOST_STEPS = 0.04, 60
_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Regression:
    """What moves each row's prior: (its shift, the log of its stretch) = coefficients @ design."""

    design: Floats
    """Shape (p, n)."""
    moves_spread: Floats
    """Shape (p,): 1 for a coefficient of the stretch, and 0 for one of the shift."""
    ridge: Floats
    """Shape (p,): the precision of each coefficient's own prior."""

    def joined(self, other: "Regression") -> "Regression":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Regression(*map(np.concatenate, parts))


@dataclass(frozen=True)
class Problem:
    """What stays fixed while kernels are fitted."""

    family: Family
    cases: Cases
    null: float | None
    background: Kernels
    regression: Regression

    @cached_property
    def n(self) -> float:
        return self.cases.rows.total_weight

    @cached_property
    def null_pseudo_count(self) -> float:
        """Imaginary null rows. They settle what the data cannot, but never outnumber it."""
        share = self.n / _ROWS_PER_NULL_PSEUDO_COUNT
        return 0.0 if self.null is None else min(NULL_PSEUDO_COUNT, max(share, 0.5))

    @cached_property
    def null_likelihood(self) -> Floats:
        if self.null is None:
            return np.zeros(len(self.cases))
        return likelihood_at(self.family, self.cases, self.null)

    def placed(self, coefficients: Floats) -> "Placement":
        if not len(coefficients):
            return Placement(self, coefficients, self.cases)
        design, of_spread = self.regression.design, self.regression.moves_spread
        shift, log_stretch = (coefficients * np.array([1 - of_spread, of_spread])) @ design
        cases = self.cases
        stretch = cases.stretch * np.exp(np.clip(log_stretch, -30, 30))
        moved = replace(cases, shift=cases.shift + cases.stretch * shift, stretch=stretch)
        return Placement(self, coefficients, moved)


@dataclass(frozen=True)
class Placement:
    """The rows on the prior's scale, for given coefficients of the regression."""

    problem: Problem
    coefficients: Floats
    cases: Cases

    @cached_property
    def expansions(self) -> list[Expansion]:
        return expand(self.problem.family, self.cases)

    @cached_property
    def own(self) -> tuple[Floats, Floats]:
        """Each row's position and spread."""
        cases, (position, spread) = self.cases, self.cases.rows.placed(self.problem.family)
        return (position - cases.shift) / cases.stretch, spread / cases.stretch

    @cached_property
    def background(self) -> Floats:
        return np.asarray(self.likelihoods(self.problem.background).sum(axis=0) + 1e-150)

    def likelihoods(self, kernels: Kernels) -> Floats:
        """Each kernel's weight times each row's likelihood of it, (k, n)."""
        return np.hstack([each.likelihoods(kernels) for each in self.expansions]).clip(0)


class Candidate:
    """Kernels and a null weight, with how well they fit."""

    def __init__(self, placement: Placement, kernels: Kernels, null_weight: float) -> None:
        self.placement, self.kernels, self.null_weight = placement, kernels, null_weight
        self.problem = problem = placement.problem
        slopes = np.concatenate([each.slopes(kernels) for each in placement.expansions], axis=2)
        self.density: Floats = slopes[0].sum(axis=0).clip(0)
        self.density += placement.background + null_weight * problem.null_likelihood
        self.kernel_scores: Floats = np.divide(slopes, self.density, out=slopes)
        """The slope of each row's log-density in each kernel's log-weight, centre and
        log-variance: (3, k, n). The first is also the probability that the row came from it."""
        self._total = problem.n + problem.null_pseudo_count
        self.value = float(
            problem.cases.rows.weight @ np.log(self.density)
            - self._total * (kernels.weights.sum() + null_weight)
            + problem.null_pseudo_count * math.log(null_weight or 1.0)
            - problem.regression.ridge @ np.square(placement.coefficients) / 2
        )
        """The log-likelihood up to a constant, with the null's pseudo-counts and the ridge."""
        self.penalised = self.value + float(
            2 * _WIDENING * np.log(kernels.widths).sum()
            + _KERNEL_PSEUDO_COUNT * np.log(kernels.weights).sum()
        )

    def regression_scores(self, regression: Regression) -> Floats:
        """To move a row's prior is to move all its kernels at once. Shape (p, n)."""
        _, by_centre, by_variance = self.kernel_scores
        stretch = self.placement.cases.stretch / self.problem.cases.stretch
        by_shift = by_centre.sum(axis=0) / stretch
        by_stretch = self.kernels.centres @ by_centre + 2 * by_variance.sum(axis=0)
        chosen: Floats = np.where(regression.moves_spread[:, None], by_stretch, by_shift)
        return regression.design * chosen

    @cached_property
    def scores(self) -> Floats:
        """Those of the kernels, the null's log-weight and the coefficients: (3k + 1 + p, n)."""
        problem = self.problem
        parts = [self.kernel_scores.reshape(-1, len(self.density))]
        parts.append(self.null_weight * problem.null_likelihood[None] / self.density)
        if len(self.placement.coefficients):
            parts.append(self.regression_scores(problem.regression))
        return np.concatenate(parts)

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient of the penalised log-likelihood, and the information."""
        problem, (_, widths, weights), k = self.problem, self.kernels, len(self.kernels.widths)
        weight, ridge = problem.cases.rows.weight, problem.regression.ridge
        weighted = self.scores * weight
        gradient, information = weighted.sum(axis=1), weighted @ self.scores.T
        gradient[:k] += _KERNEL_PSEUDO_COUNT - self._total * weights
        gradient[2 * k : 3 * k] += _WIDENING
        gradient[3 * k] += problem.null_pseudo_count - self._total * self.null_weight
        gradient[3 * k + 1 :] -= ridge * self.placement.coefficients
        # With few rows the outer product is singular, and these terms keep the steps finite.
        floor = [np.full(k, _KERNEL_PSEUDO_COUNT), 0.2 / (1 + widths**2), np.full(k, _WIDENING)]
        information.flat[:: len(gradient) + 1] += np.concatenate(
            [*floor, [problem.null_pseudo_count or 1.0], ridge]
        )
        return gradient, information

    def stepped(self, step: Floats) -> "Candidate":
        (centres, widths, weights), placement = self.kernels, self.placement
        k = len(centres)
        growth = np.exp(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
        widths = np.minimum(widths * np.sqrt(growth[2 * k : 3 * k]), self._widest)
        kernels = Kernels(centres + step[k : 2 * k], widths, weights * growth[:k])
        if len(step) > 3 * k + 1:
            placement = self.problem.placed(placement.coefficients + step[3 * k + 1 :])
        return Candidate(placement, kernels, self.null_weight * growth[3 * k])

    @cached_property
    def _widest(self) -> Floats:
        """A kernel that holds hardly a row would widen for ever."""
        position, spread = self.placement.own
        farthest = np.abs(self.kernels.centres[:, None] - [position.min(), position.max()])
        return np.asarray(np.minimum(farthest.max(axis=1) + 3 * spread.min(), self._limit))

    @property
    def _limit(self) -> float:
        return float(self.problem.background.widths.max())


def maximize(start: Candidate, goal: float = -math.inf, regress: bool = False) -> Candidate:
    """Levenberg–Marquardt steps. They stop early if a `goal` for the value is out of sight.

    The regression's coefficients, whose every change needs a new expansion, move only if asked.
    """
    best, damping, tolerance = start, 1e-4, _TOLERANCE * (5 if regress else 1)
    free = slice(None if regress else 3 * len(start.kernels.weights) + 1)
    for _ in range(_MOST_STEPS):
        gradient, information = best.derivatives
        damped = information + np.diag(damping * np.abs(information.diagonal()))
        trial = best.stepped(np.asarray(np.linalg.solve(damped[free, free], gradient[free]), float))
        gain = trial.penalised - best.penalised
        if gain > 0:
            best = trial
            if gain < max(tolerance, 0.05 * (goal - best.value)) and damping < 0.01:
                break
            damping /= 8
        elif gain > -_TOLERANCE / 10 or (damping := max(damping * 10, 1e-4)) > 1e3:
            break
    return best
