"""Climbs that cannot collapse: a component with too few rows keeps a pooled covariance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.finite.coordinates.projection import MOST_COLUMNS
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.model import Model
from mixtura.finite.optimize.centring import climb_means
from mixtura.finite.optimize.climb import Climb, Effort, climb
from mixtura.finite.optimize.steps import quasi_newton_step
from mixtura.finite.prepare.repeats import HEAVIEST
from mixtura.finite.problem import COVARIANCE, MEAN, WEIGHT, Iterate, Problem, nothing_held


class Maximum(NamedTuple):
    point: Iterate
    borrowed: Bools  # (k,)
    likelihoods: list[float]  # before each step of the last climb
    converged: bool

    @property
    def model(self) -> Model:
        return self.point.model


def climb_or_borrow(
    problem: Problem,
    start: Model,
    effort: Effort,
    pool: Callable[[Model], Floats],
    fixed: Bools | None = None,
    pooled: bool = False,
) -> Maximum:
    """Climb from `start`, and again if that changes which components lack rows.

    `pool` gives a model's covariances under the prior, unless those of the start are `pooled`
    already. `fixed` (k, 3) marks parameters to keep as they are.
    """
    fixed = nothing_held(len(start)) if fixed is None else fixed
    free, model = ~fixed[:, COVARIANCE], start
    borrowed = problem.lacks_rows(start.weights * problem.source.total_weight) & free
    new, first = borrowed & (not pooled), not pooled
    while True:
        held = fixed.copy()
        held[:, COVARIANCE] |= borrowed
        if np.count_nonzero(borrowed):
            if new.any():
                covariances = model.covariances.copy()
                covariances[new] = pool(model)[new]
                model = model.with_covariances(covariances)
            model = problem.constrain(model, np.repeat(~borrowed[:, None], 3, axis=1))
        point, likelihoods, converged = _climb(problem, model, held, effort, borrowed)
        # A given start's weights are a guess. After that borrowers are only added, so this ends.
        lacking = _lacks_rows(problem, point) & free | borrowed & (not first)
        if (lacking == borrowed).all():
            return Maximum(point, borrowed, likelihoods, converged)
        model, new, borrowed, first = point.model, lacking & ~borrowed, lacking, False


def _climb(problem: Problem, start: Model, held: Bools, effort: Effort, borrowed: Bools) -> Climb:
    """The general climb, unless the table is wide, all components borrow, and plain EM will do."""
    rows = problem.source
    wide = start.n_columns > MOST_COLUMNS and not start.diagonal and borrowed.all()
    if wide and isinstance(rows, Block) and not (rows.incomplete or rows.extras):
        default = effort.rule is quasi_newton_step and effort.per_row is None
        if default and not held[:, [WEIGHT, MEAN]].any():
            quick = climb_means(rows, start, effort)
            if quick.converged:
                return quick
    return climb(problem, start, held, effort)


def _lacks_rows(problem: Problem, point: Iterate) -> Bools:
    """Rows that are each recorded twice can be enough in number, and still lie flat."""
    lacking = problem.lacks_rows(point.counts)
    doubtful = ~lacking & (point.counts < HEAVIEST * problem.fewest_rows)
    if problem.floor is not None and np.count_nonzero(doubtful):
        lacking |= on_floor(point.model, problem.floor, ~doubtful)
    return lacking
