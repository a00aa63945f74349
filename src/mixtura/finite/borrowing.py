"""Climbs that cannot collapse: a component with too few rows keeps a pooled covariance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort, climb
from mixtura.finite.prepare.repeats import HEAVIEST
from mixtura.finite.problem import COVARIANCE, Iterate, Problem, nothing_held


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
            covariances = model.covariances.copy()
            if new.any():
                covariances[new] = pool(model)[new]
            lent = np.column_stack([~borrowed] * 3)
            model = problem.constrain(model.with_covariances(covariances), lent)
        point, likelihoods, converged = climb(problem, model, held, effort)
        # A given start's weights are a guess. After that borrowers are only added, so this ends.
        lacking = _lacks_rows(problem, point) & free | borrowed & (not first)
        if (lacking == borrowed).all():
            return Maximum(point, borrowed, likelihoods, converged)
        model, new, borrowed, first = point.model, lacking & ~borrowed, lacking, False


def _lacks_rows(problem: Problem, point: Iterate) -> Bools:
    """Rows that are each recorded twice can be enough in number, and still lie flat."""
    lacking = problem.lacks_rows(point.counts)
    doubtful = ~lacking & (point.counts < HEAVIEST * problem.fewest_rows)
    if problem.floor is not None and doubtful.any():
        lacking |= doubtful & on_floor(point.model, problem.floor)
    return lacking
