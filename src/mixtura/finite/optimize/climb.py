"""The one fitting loop: take a rule's steps, never downhill, until little is left to gain."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.model import Model
from mixtura.finite.optimize.curvature import Curvature
from mixtura.finite.optimize.steps import StepRule, quasi_newton_step
from mixtura.finite.problem import Iterate, Problem
from mixtura.kernels.finite.parameters import take_step
from mixtura.kernels.finite.secants import GRADIENT

_ROUNDING = 1e-14  # the relative error of a log-likelihood
# Secants understate the gain along directions not yet explored, so the estimate must be this
# much smaller than the tolerance, this many times running.
_SAFETY_FACTOR = 1e4
_CONFIRMATIONS = 3
_SLOWEST_TAU = 1e-6
_MOST_HALVINGS = 8
_STEPS_TO_GOAL = 30  # steps like the last that a climb may be from its goal


@dataclass(frozen=True)
class Effort:
    """How to climb and when to stop.

    By default a climb ends when under `remaining` log-likelihood is left to gain in total. Given
    `per_row`, it ends as scikit-learn's does: one step after a step that gained less a row.
    """

    rule: StepRule = quasi_newton_step
    max_steps: int = 1000
    remaining: float = 0.01
    cautious: bool = True
    per_row: float | None = None
    earlier_likelihood: float = -float("inf")  # where the climb resumes another
    goal: float = -float("inf")  # a trial is given up once this likelihood is out of reach
    watch: Callable[[int, float], None] | None = None  # told each step's number and likelihood


class Climb(NamedTuple):
    point: Iterate
    likelihoods: list[float]  # before each step
    converged: bool


def climb(problem: Problem, start: Model, held: Bools, effort: Effort) -> Climb:
    """Maximise the likelihood from `start`, over the parameters that are not `held` (k, 3)."""
    point = problem.evaluate(problem.constrain(start, held) if effort.max_steps else start, held)
    curvature = Curvature(point.state.shape[1])
    likelihoods: list[float] = []
    before, settled = effort.earlier_likelihood, 0
    while len(likelihoods) < effort.max_steps:
        likelihood = point.log_likelihood
        likelihoods.append(likelihood)
        higher = _step(problem, point, held, effort.rule, curvature)
        if higher is None:
            return Climb(point, likelihoods, True)
        point = higher
        if effort.watch:
            effort.watch(len(likelihoods), point.log_likelihood)
        if effort.per_row is not None:
            done = abs(likelihood - before) < effort.per_row * problem.source.total_weight
            before = likelihood
        else:
            settled = _count_settled(
                settled, point, point.log_likelihood - likelihood, curvature, effort
            )
            done = settled >= (_CONFIRMATIONS if effort.cautious else 1)
        if done:
            return Climb(point, likelihoods, True)
        if len(likelihoods) > 1:
            pace = abs(point.log_likelihood - likelihoods[-2]) / 2
            if point.log_likelihood + _STEPS_TO_GOAL * pace < effort.goal:
                break
    return Climb(point, likelihoods, False)


def _count_settled(
    settled: int, point: Iterate, gained: float, curvature: Curvature, effort: Effort
) -> int:
    """For how many steps running has too little been left to gain?"""
    limit = effort.remaining / _SAFETY_FACTOR if effort.cautious else effort.remaining
    em_gain = 0.5 * abs(point.state[GRADIENT] @ point.ascent)
    # A slope this small needs no confirming if the last step made it so. One that was already
    # small may be a saddle's.
    if effort.cautious and em_gain < min(effort.remaining * _SLOWEST_TAU, gained / 1000):
        return _CONFIRMATIONS
    if not effort.cautious and em_gain < effort.remaining / 100:
        return 1
    if em_gain > limit or gained > 10 * limit:
        return 0
    if abs(gained) <= _ROUNDING * abs(point.log_likelihood):
        return settled + 1
    return settled + 1 if not curvature.convex_run and curvature.newton(point)[1] < limit else 0


def _step(
    problem: Problem, point: Iterate, held: Bools, rule: StepRule, curvature: Curvature
) -> Iterate | None:
    """The safeguard of every rule: shorten a step until it is valid, refuse it if it descends.

    The last resort is the EM step. In exact arithmetic it cannot descend, so if it does, what is
    left to gain is less than the rounding error of a nearly singular covariance, and there is no
    step. A ridge is different: it is asked for, and it leads away from the maximum by design.
    """
    least = point.log_likelihood - _ROUNDING * abs(point.log_likelihood)
    for step in rule(point, curvature):
        if (model := _valid_model(problem, point, step)) is not None:
            trial = problem.evaluate(problem.constrain(model, held), held)
            curvature.learn(point, trial)
            if trial.log_likelihood >= least:
                return trial
    point.image.is_valid(like=point.model)
    trial = problem.evaluate(point.image, held)
    curvature.learn(point, trial)
    return trial if trial.log_likelihood >= least or problem.ridge else None


def _valid_model(problem: Problem, point: Iterate, step: Floats) -> Model | None:
    """The model that `step` leads to, halving its difference from the EM step as need be."""
    model = point.model
    for _ in range(_MOST_HALVINGS):
        moved = model.with_table(np.empty(model.table.shape))
        take_step(model.table, model.n_columns, problem.structure.shared, step, moved.table)
        if moved.is_valid(like=model):
            return moved
        step = (step + point.ascent) / 2
    return None
