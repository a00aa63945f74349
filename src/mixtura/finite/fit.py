"""A whole fit: set columns aside, find or take a start, climb, and say what needed help."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixtura.arrays import Bools, Ints
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.data.threads import serial_blas
from mixtura.data.views import divide_weights
from mixtura.finite.borrowing import Fit, fit_soundly
from mixtura.finite.covariances import Covariance
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.distribution import marginal
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.passes import responsibilities, total_moments
from mixtura.finite.prepare.collinearity import find_dependence, keep_columns
from mixtura.finite.prepare.copies import usual_copies
from mixtura.finite.prepare.floors import blunt_floor, variance_floor
from mixtura.finite.problem import COVARIANCE, WEIGHT, Problem, nothing_held, sparsity
from mixtura.finite.search.criterion import merit
from mixtura.finite.search.stages import LAST_SAMPLE, regrow, search

_SURVEYED_ROWS = 2500  # enough to see a column's rounding
_EMPTY = 1e-3  # rows


@dataclass(frozen=True)
class Settings:
    structure: Covariance
    effort: Effort
    k: int | None = None  # None: as many as pay, up to `limit`
    limit: int = 64
    ridge: float | None = None  # None: floors and borrowed shapes instead
    seeds: tuple[int, ...] = (0,)  # one search each
    starts: Callable[[Problem], Iterator[Model]] | None = None  # tried beside the searches
    fixed: Bools | None = None  # (k, 3)


@dataclass(frozen=True)
class Result:
    model: Model
    log_likelihood: float
    likelihoods: list[float]  # before each step of the last climb
    converged: bool
    passes: float  # rows visited, over the number of rows
    borrowed: Bools  # (k,)
    floored: Bools  # (k,)
    at_limit: bool
    dependent: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # columns


def fit(source: Source, settings: Settings) -> Result:
    """Fit a normal mixture to the rows of `source`."""
    with serial_blas():
        dependence = find_dependence(source, source.sample(_SURVEYED_ROWS, 0))
        if dependence is None:
            return _fit(source, settings)
        # What is fixed has all columns, and one variance cannot be thin in some columns only.
        structure, dependent = settings.structure, dependence.dependent
        if structure.diagonal:
            dependence = dependence.only(np.count_nonzero(dependence.slopes, axis=0) == 0)
        given = settings.fixed is not None or settings.ridge is not None
        if given or not len(dependence.dependent) or (structure.spherical and not settings.seeds):
            return replace(_fit(source, settings), dependent=dependent)

        starts = settings.starts(_guarded(Problem(source, structure))) if settings.starts else ()
        narrowed = (marginal(start, dependence.kept) for start in starts)
        kept = keep_columns(source, dependence.kept)
        result = _fit(kept, replace(settings, starts=lambda _: narrowed))
        model = dependence.restore(result.model, structure.diagonal)
        if structure.spherical:  # the search, at least, is spared a column that rewards any split
            start = iter([structure.impose(model)])
            final = _fit(source, replace(settings, k=len(model), seeds=(), starts=lambda _: start))
            passes = result.passes + final.passes
            return replace(final, passes=passes, at_limit=result.at_limit, dependent=dependent)
        log_likelihood = total_moments(source, model)[0]
        likelihoods = [
            value + log_likelihood - result.log_likelihood for value in result.likelihoods
        ]
        result = replace(result, log_likelihood=log_likelihood, likelihoods=likelihoods)
        return replace(result, model=model, dependent=dependent)


def _guarded(problem: Problem) -> Problem:
    """`problem` with floors in place of any ridge, as a search needs it."""
    if problem.floor is not None:
        return problem
    sample, structure = problem.source.sample(_SURVEYED_ROWS, 0), problem.structure
    floor = structure.even_out(variance_floor(sample.values))
    return replace(problem, floor=floor, ridge=0.0, sparsity=sparsity(sample, structure))


def _search(problem: Problem, settings: Settings, seed: int) -> Model:
    """Search the measurements first; categories make components only where those have too few."""
    structure, k, limit = problem.structure.relaxed, settings.k, settings.limit
    problem = replace(problem, structure=structure)
    values = problem.source.sample(_SURVEYED_ROWS, 0).values
    floor = blunt_floor(values, structure.shared or structure.spherical)
    if floor is not None:
        blunt = replace(problem, floor=structure.even_out(floor))
        model = search(blunt, None, k or limit, seed)
        if len(model) >= (k or 2):
            return search(blunt, k, limit, seed) if k else model
    return search(problem, k, limit, seed)


def _fit(source: Source, settings: Settings) -> Result:
    """Fit with the copies of a row counted as one observation, and report in the caller's units."""
    copies = usual_copies(source.sample(LAST_SAMPLE, 0)) if settings.seeds else 1.0
    if copies == 1:
        return _best_fit(source, settings)
    effort = replace(settings.effort, remaining=settings.effort.remaining / copies)
    result = _best_fit(divide_weights(source, copies), replace(settings, effort=effort))
    likelihoods = [copies * value for value in result.likelihoods]
    return replace(result, log_likelihood=copies * result.log_likelihood, likelihoods=likelihoods)


def _best_fit(source: Source, settings: Settings) -> Result:
    problem = Problem(source, settings.structure, ridge=settings.ridge or 0.0)
    if settings.ridge is None:
        problem = _guarded(problem)
    guarded = _guarded(problem) if settings.seeds else problem

    starts = [_search(guarded, settings, seed) for seed in settings.seeds]
    fits = [fit_soundly(problem, start, settings.effort) for start in starts]
    for start in settings.starts(problem) if settings.starts else ():
        fits.append(_fit_given(problem, start, settings))
    if settings.k is None:
        best = max(fits, key=lambda fit: merit(guarded, fit))
    elif settings.effort.per_row is not None and settings.effort.max_steps:
        # As scikit-learn chooses: by the likelihood before the last step, and the first of equals.
        top = max(fit.likelihoods[-1] for fit in fits)
        best = next(fit for fit in fits if math.isclose(fit.likelihoods[-1], top, rel_tol=1e-14))
    else:
        best = max(fits, key=lambda fit: fit.point.log_likelihood)

    order = np.arange(len(best.model))
    if settings.seeds:
        order = np.lexsort((best.model.means[:, 0], -best.model.weights.round(12)))
    floored = np.zeros(len(order), np.bool_)
    if problem.floor is not None:
        floored = on_floor(best.model, problem.floor) & ~best.borrowed
    if settings.fixed is not None:
        floored &= ~settings.fixed[:, COVARIANCE]
    return Result(
        best.model[order],
        best.point.log_likelihood,
        best.likelihoods,
        best.converged,
        problem.meter.rows / source.n_rows,
        best.borrowed[order],
        floored[order],
        at_limit=settings.k is None and len(best.model) >= settings.limit,
    )


def _fit_given(problem: Problem, start: Model, settings: Settings) -> Fit:
    """Climb from a start as it is given; if a free component ends without rows, restart it."""
    fit = fit_soundly(problem, start, settings.effort, settings.fixed)
    fixed = nothing_held(len(start)) if settings.fixed is None else settings.fixed
    empty = (fit.point.counts < _EMPTY) & ~fixed.any(axis=1)
    if not fit.converged or not empty.any():
        return fit
    grown = regrow(_guarded(problem), fit.model[~empty].weighing(1.0), len(start))
    # Each survivor takes the place of the grown component that best explains its mean.
    places = np.flatnonzero(~empty)
    shares = responsibilities(grown, Block(fit.model.means[places]))
    order = np.empty(len(start), np.intp)
    order[places] = linear_sum_assignment(shares, maximize=True)[1]
    order[empty] = np.setdiff1d(np.arange(len(start)), order[places])
    held = np.repeat(fixed, [1, start.n_columns, start.covariances[0].size], axis=1)
    table = np.where(held, start.table, grown.table[order])
    free = ~fixed[:, WEIGHT]
    table[free, 0] *= (1 - table[~free, 0].sum()) / table[free, 0].sum()
    return fit_soundly(problem, start.with_table(table), settings.effort, fixed)
