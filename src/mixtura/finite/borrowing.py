"""Fits that cannot collapse: a component with too few rows for a covariance borrows one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort, climb
from mixtura.finite.passes import likeliest
from mixtura.finite.problem import AMPLE, COVARIANCE, Point, Problem, nothing_held

_TOO_NARROW = 3.0  # the ratio of variances from which a borrowed shape is scaled up
_WIDEST = 3.0  # times the nearest lender's variance


class Fit(NamedTuple):
    point: Point
    borrowed: Bools  # (k,)
    likelihoods: list[float]  # before each step of the last climb
    converged: bool

    @property
    def model(self) -> Model:
        return self.point.model


def fit_soundly(
    problem: Problem,
    start: Model,
    effort: Effort,
    fixed: Bools | None = None,
    lenders: Model | None = None,
) -> Fit:
    """Climb from `start`, and again whenever a component starts or stops borrowing.

    `fixed` (k, 3) marks parameters to keep as they are. `lenders` offer their shapes if none of
    the model's own components can.
    """
    fixed = nothing_held(len(start)) if fixed is None else fixed
    free = ~fixed[:, COVARIANCE]
    counts = start.weights * problem.source.total_weight
    borrowed = problem.lacks_rows(counts) & free
    released = np.zeros(len(start), np.bool_)
    model = observed = start
    stale = True  # the start's own shapes are not yet fit to lend
    while True:
        held, borrowing = fixed, np.count_nonzero(borrowed)
        if borrowing:
            model = _lend(problem, model, observed, counts, borrowed, lenders)
            held = fixed.copy()
            held[:, COVARIANCE] |= borrowed
        point, likelihoods, converged = climb(problem, model, held, effort)
        model, counts = point.model, point.counts
        lacking = problem.lacks_rows(counts) & free
        if not borrowing and not np.count_nonzero(lacking):
            return Fit(point, borrowed, likelihoods, converged)

        # A component that shrinks again after its release borrows for good, so this ends.
        wanted = lacking | (borrowed & released)
        if not stale and (wanted == borrowed).all():
            return Fit(point, borrowed, likelihoods, converged)
        released |= borrowed & ~wanted
        borrowed, stale = wanted, False
        observed = problem.maximise(model, point.moments, fixed, 0.0)


def ample(problem: Problem, model: Model, counts: Floats) -> Bools:
    """Which components have a covariance good enough to lend, shape (k,)."""
    enough = counts >= problem.ample_rows
    if problem.floor is None:
        return enough
    regular = enough > on_floor(model, problem.floor)
    return regular if np.count_nonzero(regular) else enough


def _lend(
    problem: Problem,
    model: Model,
    observed: Model,
    counts: Floats,
    borrowed: Bools,
    lenders: Model | None,
) -> Model:
    """Give each borrower the shape of the ample components."""
    own = ample(problem, model, counts) & ~borrowed
    lenders = model[own] if own.any() else lenders or _pooled(problem, observed, counts)
    lent = model.with_table(model.table.copy())
    lent.covariances[borrowed] = shapes_near(lenders, model.means[borrowed])
    lent = problem.constrain(lent, ~np.column_stack([borrowed] * 3))
    return lent if problem.structure.shared else _widened(lent, observed, borrowed)


def _widened(lent: Model, observed: Model, borrowed: Bools) -> Model:
    """Scale up the borrowed shapes that are clearly too narrow for their rows."""
    k, d = lent.means.shape
    widths = (_flat_precisions(lent) * observed.covariances.reshape(k, -1)).sum(axis=1) / d
    narrow = borrowed & (widths > _TOO_NARROW)
    if not narrow.any():
        return lent
    table = lent.table.copy()
    table[narrow, 1 + d :] *= widths[narrow, None]
    return lent.with_table(table)


def shapes_near(lenders: Model, places: Floats) -> Floats:
    """A covariance for each of `places` (m, d): the lenders' average, in which no one lender's thin
    direction misleads. Those far wider than the nearest lender are scaled down first."""
    k, d = lenders.means.shape
    nearest = likeliest(lenders, Block(places))
    shapes = lenders.covariances.reshape(k, -1)
    widths = _flat_precisions(lenders)[nearest] @ shapes.T / d
    blends: Floats = np.einsum("ij,jp->ip", np.minimum(_WIDEST / widths, 1) / k, shapes)
    return blends.reshape(-1, *lenders.covariances.shape[1:])


def _flat_precisions(model: Model) -> Floats:
    """Σ⁻¹ with the cells that the model stores of Σ, shape (k, d²) or (k, d)."""
    return (model.whiteners**2 if model.diagonal else model.precisions).reshape(len(model), -1)


def pools_whole_shape(problem: Problem, counts: Floats) -> bool:
    """Do components with these counts (k,) have the rows for one covariance between them?"""
    needed = AMPLE * problem.source.n_columns * problem.sparsity
    return bool(counts.sum() - len(counts) >= needed)


def _pooled(problem: Problem, observed: Model, counts: Floats) -> Model:
    """One component with the rows' pooled covariance, or its diagonal if even they are few."""
    shape = np.tensordot(counts / counts.sum(), observed.covariances, 1)
    if not observed.diagonal and not pools_whole_shape(problem, counts):
        shape = np.diag(np.diag(shape))
    if problem.floor is not None:
        problem = replace(problem, floor=np.atleast_2d(problem.floor).min(axis=0))
    return problem.constrain(Model.of(np.ones(1), observed.means[:1], shape[None]))
