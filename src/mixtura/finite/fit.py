"""A whole fit of normal components: set collinear columns aside, find starts, climb from each.

The search sees prepared rows, which are independent and have no ties. The last climb sees the rows
as they were recorded, and keeps each component above the variance floor of the values that it lies
among. A component that is wide against their steps therefore ends at the ordinary maximum.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.data.block import Block
from mixtura.data.progress import counting_rows
from mixtura.data.source import Source
from mixtura.finite.borrowing import Maximum, climb_or_borrow
from mixtura.finite.coordinates.projection import MOST_COLUMNS
from mixtura.finite.covariances import Covariance, Pooled
from mixtura.finite.covariances.floor import on_floor
from mixtura.finite.distribution import marginal
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.passes import in_runs, responsibilities, total_moments
from mixtura.finite.prepare.collinearity import Collinearity, find_collinearity, keep_columns
from mixtura.finite.prepare.observations import Prepared, prepare
from mixtura.finite.problem import COVARIANCE, WEIGHT, Problem, missingness_factor, nothing_held
from mixtura.finite.search.budget import MANY
from mixtura.finite.search.normal import NormalSearch

_SAMPLE_SIZE = 2500  # rows, enough to see collinear columns and the share of missing cells
_MOST_SORTED_CELLS = 2**20  # of which a climb may keep a second copy
_EMPTY = 0.01  # rows
_ALIKE = 0.01  # in standard deviations
_MOST_RESTARTS = 3  # of a climb, under higher floors
_FLOOR_SLACK = 0.8  # steps are estimates, and a little less than their floor is no spike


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
    sampling: bool = False  # the weights are sampling weights that add up to Kish's size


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
        found = find_collinearity(source, source.sample(_SAMPLE_SIZE, 0))
        if found is None:
            return _Fitter(source, settings).best()
        structure, dependent = settings.structure, found.dependent
        if structure.diagonal:  # which only a constant column makes singular
            found = found.only(np.count_nonzero(found.slopes, axis=0) == 0)
        # What is fixed has all columns, and one variance cannot be thin in some columns only.
        given = settings.fixed is not None or settings.ridge is not None
        if given or not len(found.dependent) or (structure.spherical and not settings.seeds):
            return replace(_Fitter(source, settings).best(), dependent=dependent)
        return replace(_fit_without(found, source, settings), dependent=dependent)


def _fit_without(collinearity: Collinearity, source: Source, settings: Settings) -> Result:
    """Fit the independent columns, then put the others back."""
    structure, kept = settings.structure, collinearity.kept
    starts = settings.starts(_Fitter(source, settings).problem) if settings.starts else ()
    narrowed = replace(settings, starts=lambda _: (marginal(start, kept) for start in starts))
    result = _Fitter(keep_columns(source, kept), narrowed).best()
    model = collinearity.restore(result.model, structure.diagonal)
    if structure.spherical:  # the search, at least, was spared a column that rewards any split
        start = iter([structure.impose(model)])
        resumed = replace(settings, k=len(model), seeds=(), starts=lambda _: start)
        final = _Fitter(source, resumed).best()
        return replace(final, passes=result.passes + final.passes, at_limit=result.at_limit)
    log_likelihood = total_moments(source, model)[0]
    likelihoods = [value + log_likelihood - result.log_likelihood for value in result.likelihoods]
    return replace(result, model=model, log_likelihood=log_likelihood, likelihoods=likelihoods)


class _Fitter:
    """The fits of one source from all the starts that the settings ask for."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings

    @cached_property
    def problem(self) -> Problem:
        """The recorded rows, with a ridge or with the floor that holds for every component."""
        structure, ridge = self._settings.structure, self._settings.ridge
        if ridge is None:
            return self._floored(self._source, structure)
        return Problem(self._source, structure, ridge=ridge)

    def best(self) -> Result:
        settings = self._settings
        with counting_rows() as visited:
            fits = [self._climb_from_search(start) for start in self._searched_starts()]
            for start in settings.starts(self.problem) if settings.starts else ():
                fits.append(self._climb_from_given(start))
        best, floor = fits[_likeliest([fit for fit, _ in fits], settings.effort)]

        order = np.arange(len(best.model))
        if settings.seeds:
            order = np.lexsort((best.model.means[:, 0], -best.model.weights.round(12)))
        floored = np.zeros(len(order), np.bool_)
        if floor is not None:
            floored = on_floor(best.model, floor, best.borrowed)
        if settings.fixed is not None:
            floored &= ~settings.fixed[:, COVARIANCE]
        return Result(
            best.model[order],
            best.point.log_likelihood,
            best.likelihoods,
            best.converged,
            visited.rows / self._source.n_rows,
            best.borrowed[order] & (not isinstance(settings.structure, Pooled)),
            floored[order],
            at_limit=settings.k is None and len(best.model) >= settings.limit,
        )

    @cached_property
    def _prepared(self) -> Prepared:
        return prepare(self._source, self._settings.sampling)

    @cached_property
    def _search_problem(self) -> Problem:
        spread = self._prepared.spread_by(self._prepared.resolution, floored=True)
        return self._floored(spread, self._settings.structure)

    def _floored(self, source: Source, structure: Covariance) -> Problem:
        floor = structure.even_out(self._prepared.resolution.floor())
        rows = self._source
        complete = isinstance(rows, Block) and not rows.incomplete
        holes = 1.0 if complete else missingness_factor(rows.sample(_SAMPLE_SIZE, 0), structure)
        return Problem(source, structure, floor, missingness_factor=holes)

    def _searched_starts(self) -> list[Model]:
        """Likelihoods compare models of one size only, so with k unknown one start is chosen."""
        found = [self._search(seed) for seed in self._settings.seeds]
        if self._settings.k is None and found:
            found = [max(found, key=lambda pair: pair[0])]
        return [model for _, model in found]

    def _search(self, seed: int) -> tuple[float, Model]:
        """Codes, such as sex or year, make components only if the measurements have too few."""
        problem, k, limit = self._search_problem, self._settings.k, self._settings.limit
        resolution = self._prepared.resolution
        search = NormalSearch(problem, seed)
        if resolution.has_codes and not (k and search.has_room_for(k)):
            found = search.best(k or limit)
            if len(found[1]) < (k or 2):
                spread = self._prepared.spread_by(resolution.without_codes())
                search = NormalSearch(replace(problem, source=spread), seed)
            elif k is None:
                return found
        return search.best(limit) if k is None else (0.0, search.with_size(k))

    @cached_property
    def _lender(self) -> NormalSearch:
        return NormalSearch(self._search_problem)

    def _pool(self, model: Model) -> Floats:
        return self._lender.pool(model)

    def _climb_from_search(self, start: Model) -> tuple[Maximum, Floats | None]:
        """With k unknown, components that end without rows are dropped, and those that shared the
        spread rows of one point mass end as one."""
        if isinstance(self._settings.structure, Pooled):  # the search may have seen only a sample
            start = self._lender.refined(start)
        fit, floor = self._climb(start, pooled=True)
        if self._settings.k is not None:
            return self._refilled(fit, floor, nothing_held(len(start)))
        while True:
            kept = fit.model[fit.point.counts >= _EMPTY].weighing(1.0)
            kept = _without_twins(kept) if self._prepared.resolution.has_ties else kept
            if len(kept) == len(fit.model):
                return fit, floor
            fit, floor = self._climb(kept, pooled=True)

    def _climb_from_given(self, start: Model) -> tuple[Maximum, Floats | None]:
        fixed = nothing_held(len(start)) if self._settings.fixed is None else self._settings.fixed
        return self._refilled(*self._climb(start, fixed), fixed)

    def _refilled(
        self, fit: Maximum, floor: Floats | None, fixed: Bools
    ) -> tuple[Maximum, Floats | None]:
        """Restart the free components that ended without rows. If that fails or loses likelihood,
        the rows have no use for them, and they take shares of the largest components instead."""
        free = np.count_nonzero(fixed, axis=1) == 0
        empty = (fit.point.counts < _EMPTY) & free
        if not fit.converged or not empty.any():
            return fit, floor
        grown = self._lender.regrown(fit.model[~empty].weighing(1.0), len(empty))
        restarted = self._climb(_in_place_of(fit.model, grown, empty, fixed), fixed)
        point = restarted[0].point
        gained = point.log_likelihood >= fit.point.log_likelihood
        if (gained and (point.counts[free] >= _EMPTY).all()) or not (free & ~empty).any():
            return restarted
        model, originals = _with_twins(fit.model, empty, free)
        floor = floor[originals] if floor is not None and floor.ndim == 2 else floor
        point = self.problem.evaluate(model, fixed)
        return fit._replace(point=point, borrowed=fit.borrowed[originals]), floor

    def _climb(
        self, start: Model, fixed: Bools | None = None, pooled: bool = False
    ) -> tuple[Maximum, Floats | None]:
        """The fit from `start`, and the floor that it kept to.

        A floor that moved during a climb could lead it downhill. So where a component ends too
        narrow for the values that it lies among, its floor is raised and the climb starts again.
        """
        problem, effort = self.problem, self._settings.effort
        if pooled and len(start) > MANY and isinstance(rows := problem.source, Block):
            small = rows.values.size <= _MOST_SORTED_CELLS and start.n_columns <= MOST_COLUMNS
            problem = replace(problem, source=in_runs(rows, start)) if small else problem

        def climb_above(floor: Floats | None) -> Maximum:
            floored = problem if floor is problem.floor else replace(problem, floor=floor)
            return climb_or_borrow(floored, start, effort, self._pool, fixed, pooled)

        fit, floor = climb_above(problem.floor), problem.floor
        if floor is None or not self._prepared.resolution.has_ties:
            return fit, floor
        structure, resolution = self._settings.structure, self._prepared.resolution
        free = True if fixed is None else ~fixed[:, [COVARIANCE]]
        for _ in range(_MOST_RESTARTS):
            local = structure.even_out(resolution.floor(fit.model.means))
            if structure.shared:
                local = fit.model.weights @ local
            narrow = (fit.model.variances < _FLOOR_SLACK * local) & free
            if not narrow.any():
                break
            floor = np.maximum(floor, local * narrow)
            floor = floor.max(axis=0) if structure.shared else floor
            fit = climb_above(floor)
        return fit, floor


def _likeliest(fits: list[Maximum], effort: Effort) -> int:
    if effort.per_row is None or not effort.max_steps:
        return int(np.argmax([fit.point.log_likelihood for fit in fits]))
    # As scikit-learn chooses: by the likelihood before the last step, and the first of equals.
    lasts = [fit.likelihoods[-1] for fit in fits]
    return [math.isclose(last, max(lasts), rel_tol=1e-14) for last in lasts].index(True)


def _without_twins(model: Model) -> Model:
    """The same density, with components that are all but equal made into one."""
    firsts = np.arange(len(model))
    for c in range(1, len(model)):
        units, shapes = np.sqrt(model.variances[c]), model.covariances
        near = np.flatnonzero((np.abs(model.means[:c] - model.means[c]) < _ALIKE * units).all(1))
        squares = units**2 if model.diagonal else np.outer(units, units)
        twins = (j for j in near if (np.abs(shapes[j] - shapes[c]) < _ALIKE * squares).all())
        firsts[c] = firsts[next(twins, c)]
    kept = np.unique(firsts)
    weights = np.asarray(np.bincount(firsts, model.weights)[kept], np.float64)
    return Model.of(weights, model.means[kept], model.covariances[kept])


def _with_twins(model: Model, empty: Bools, free: Bools) -> tuple[Model, Ints]:
    """The same density, with each `empty` component made half of the largest `free` one; and the
    component that each is a copy of, shape (k,)."""
    table, originals = model.table.copy(), np.arange(len(model))
    for c in np.flatnonzero(empty):
        largest = (table[:, 0] * free).argmax()
        table[largest, 0] = (table[largest, 0] + table[c, 0]) / 2
        table[c], originals[c] = table[largest], originals[largest]
    return model.with_table(table), originals


def _in_place_of(model: Model, grown: Model, empty: Bools, fixed: Bools) -> Model:
    """`grown` in the order of `model`, whose `empty` components it replaces, and whose `fixed`
    parameters it keeps."""
    # Each survivor takes the place of the grown component that best explains its mean.
    places = np.flatnonzero(~empty)
    shares = responsibilities(grown, Block(model.means[places]))
    order = np.empty(len(model), np.intp)
    order[places] = linear_sum_assignment(shares, maximize=True)[1]
    order[empty] = np.setdiff1d(np.arange(len(model)), order[places])
    held = np.repeat(fixed, [1, model.n_columns, model.covariances[0].size], axis=1)
    table = np.where(held, model.table, grown.table[order])
    free = ~fixed[:, WEIGHT]
    table[free, 0] *= (1 - table[~free, 0].sum()) / table[free, 0].sum()
    return model.with_table(table)
