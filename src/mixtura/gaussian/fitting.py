"""A whole fit: set columns aside, find or take a start, climb, and say what needed help."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mixtura.arrays import Bools, Ints
from mixtura.data.rows import Source
from mixtura.data.threads import serial_blas
from mixtura.gaussian.borrowing import Fit, fit_soundly
from mixtura.gaussian.climb import Effort
from mixtura.gaussian.columns import find_dependence, keep_columns
from mixtura.gaussian.floors import on_floor, variance_floor
from mixtura.gaussian.model import Model
from mixtura.gaussian.passes import total_moments
from mixtura.gaussian.problem import COVARIANCE, Problem
from mixtura.gaussian.search.criterion import merit
from mixtura.gaussian.search.stages import regrow, search
from mixtura.gaussian.structures import Structure

_SURVEYED_ROWS = 2500  # enough to see a column's rounding
_EMPTY = 1e-3  # rows


@dataclass(frozen=True)
class Settings:
    structure: Structure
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
        # A given start has all columns, and one variance cannot be thin in some columns only.
        structure, dependent = settings.structure, dependence.dependent
        if structure.diagonal:
            dependence = dependence.only(np.count_nonzero(dependence.slopes, axis=0) == 0)
        given = not settings.seeds or settings.ridge is not None
        if given or structure.isotropic or not len(dependence.dependent):
            return replace(_fit(source, settings), dependent=dependent)

        result = _fit(keep_columns(source, dependence.kept), settings)
        model = dependence.restore(result.model, structure.diagonal)
        log_likelihood = total_moments(source, model)[0]
        likelihoods = [
            value + log_likelihood - result.log_likelihood for value in result.likelihoods
        ]
        result = replace(result, log_likelihood=log_likelihood, likelihoods=likelihoods)
        return replace(result, model=model, dependent=dependent)


def _fit(source: Source, settings: Settings) -> Result:
    floor = variance_floor(source.sample(_SURVEYED_ROWS, 0).values)
    if settings.structure.isotropic:
        floor = np.full_like(floor, floor.mean())
    guarded = Problem(source, settings.structure, floor)
    problem = guarded
    if settings.ridge is not None:
        problem = replace(guarded, floor=None, ridge=settings.ridge)

    starts = [search(guarded, settings.k, settings.limit, seed) for seed in settings.seeds]
    fits = [fit_soundly(problem, start, settings.effort) for start in starts]
    for start in settings.starts(problem) if settings.starts else ():
        fits.append(_fit_given(guarded, problem, start, settings))
    if settings.k is None:
        best = max(fits, key=lambda fit: merit(guarded, fit))
    else:
        best = max(fits, key=lambda fit: fit.point.log_likelihood)

    order = np.arange(len(best.model))
    if settings.seeds:
        order = np.lexsort((best.model.means[:, 0], -best.model.weights.round(12)))
    floored = on_floor(best.model, floor) & ~best.borrowed & (settings.ridge is None)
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


def _fit_given(guarded: Problem, problem: Problem, start: Model, settings: Settings) -> Fit:
    """Climb from a start as it is given; if a component ends without rows, restart that one."""
    fit = fit_soundly(problem, start, settings.effort, settings.fixed)
    empty = fit.point.counts < _EMPTY
    if settings.fixed is not None:
        empty &= not settings.fixed.any()  # moving it would disturb what is fixed
    if not fit.converged or not empty.any():
        return fit
    grown = regrow(guarded, fit.model[~empty].weighing(1.0), len(start))
    return fit_soundly(problem, grown, settings.effort)
