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
from mixtura.finite.passes import in_runs, total_moments
from mixtura.finite.prepare.collinearity import Collinearity, find_collinearity, keep_columns
from mixtura.finite.prepare.observations import Prepared, prepare
from mixtura.finite.problem import COVARIANCE, Problem, missingness_factor, nothing_held
from mixtura.finite.search.budget import MANY
from mixtura.finite.search.normal import NormalSearch
from mixtura.finite.vacancies import EMPTY, in_place_of, in_use, padded, shared_out

_SAMPLE_SIZE = 2500  # rows, enough to see collinear columns and the share of missing cells
_MOST_SORTED_CELLS = 2**20  # of which a climb may keep a second copy
_COLLAPSED = 0.25  # of the floor of its ties: steps are estimates, and a little less is no spike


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


_Climbed = tuple[Maximum, Bools]  # and which components are on their floors


class _Fitter:
    """The fits of one source from all the starts that the settings ask for."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings

    @cached_property
    def problem(self) -> Problem:
        """The recorded rows, with a ridge or with the floor that holds for every component."""
        structure, ridge = self._settings.structure, self._settings.ridge
        if ridge is None:
            return self._floored(self._source)
        return Problem(self._source, structure, ridge=ridge)

    def best(self) -> Result:
        settings = self._settings
        with counting_rows() as visited:
            fits = [self._climb_through(starts) for starts in self._searched_starts()]
            for start in settings.starts(self.problem) if settings.starts else ():
                fits.append(self._climb_from_given(start))
        best, floored = fits[_likeliest([fit for fit, _ in fits], settings.effort)]

        order = np.arange(len(best.model))
        if settings.seeds:
            order = np.lexsort((best.model.means[:, 0], -best.model.weights.round(12)))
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
    def _readings(self) -> list[Problem]:
        return [self._floored(rows) for rows in self._prepared.readings()]

    @cached_property
    def _lender(self) -> NormalSearch:
        return NormalSearch(self._readings[0])

    def _pool(self, model: Model) -> Floats:
        return self._lender.pool(model)

    def _floored(self, source: Source) -> Problem:
        rows, structure = self._source, self._settings.structure
        floor = structure.even_out(self._prepared.resolution.floor())
        complete = isinstance(rows, Block) and not rows.incomplete
        holes = 1.0 if complete else missingness_factor(rows.sample(_SAMPLE_SIZE, 0), structure)
        return Problem(source, structure, floor, missingness_factor=holes)

    def _searched_starts(self) -> list[list[Model]]:
        """Likelihoods compare models of one size only, so with k unknown one start is chosen."""
        k, seeds = self._settings.k, self._settings.seeds
        if k is not None:
            return [self._starts_up_to(k, seed) for seed in seeds]
        return [[max(map(self._best_start, seeds), key=lambda pair: pair[0])[1]]] if seeds else []

    def _best_start(self, seed: int) -> tuple[float, Model]:
        """In the first reading of the rows that has more than one component, or in the last."""
        for reading in self._readings:
            evidence, model = NormalSearch(reading, seed).best(self._settings.limit)
            if len(model) > 1:
                break
        return evidence, model

    def _starts_up_to(self, k: int, seed: int) -> list[Model]:
        """In the first reading of the rows that has k components, or in the last."""
        *searches, last = (NormalSearch(reading, seed) for reading in self._readings)
        search = next((s for s in searches if s.has_room_for(k) or len(s.best(k)[1]) == k), last)
        start = search.with_size(k)
        may_borrow = self.problem.lacks_rows(start.weights * self._source.total_weight / 2).any()
        may_fall = may_borrow or self._prepared.resolution.has_ties
        return [*search.smaller, start] if may_fall else [start]

    def _climb_through(self, starts: list[Model]) -> _Climbed:
        """The search's likelihood rises from each start to the next, but ties and borrowed shapes
        can make the last climb's fall. Where it does, the smaller fit is enlarged instead."""
        fit, floored = self._climb_from_search(starts[0])
        for start in starts[1:]:
            larger = self._climb_from_search(start)
            if fit.converged and larger[0].point.log_likelihood < fit.point.log_likelihood:
                floored = np.pad(floored, (0, len(start) - len(floored)))
                larger = self._refilled(padded(fit, len(start)), floored, nothing_held(len(start)))
            fit, floored = larger
        return fit, floored

    def _climb_from_search(self, start: Model) -> _Climbed:
        if isinstance(self._settings.structure, Pooled):  # the search may have seen only a sample
            start = self._lender.refined(start)
        fixed = nothing_held(len(start))
        fit, floored = self._climb(start, fixed, pooled=True)
        if self._settings.k is not None:
            return self._refilled(fit, floored, fixed)
        while len(kept := in_use(fit.model, fit.point.counts)) < len(fit.model):
            fit, floored = self._climb(kept, nothing_held(len(kept)), pooled=True)
        return fit, floored

    def _climb_from_given(self, start: Model) -> _Climbed:
        fixed = nothing_held(len(start)) if self._settings.fixed is None else self._settings.fixed
        return self._refilled(*self._climb(start, fixed), fixed)

    def _refilled(self, fit: Maximum, floored: Bools, fixed: Bools) -> _Climbed:
        """Restart the free components that ended without rows. If that fails or loses likelihood,
        the rows have no use for them, and they take shares of the largest components instead."""
        free = np.count_nonzero(fixed, axis=1) == 0
        empty = (fit.point.counts < EMPTY) & free
        if not fit.converged or not empty.any():
            return fit, floored
        grown = self._lender.regrown(fit.model[~empty].weighing(1.0), len(empty))
        restarted = self._climb(in_place_of(fit.model, grown, empty, fixed), fixed)
        point = restarted[0].point
        gained = point.log_likelihood >= fit.point.log_likelihood
        if (gained and (point.counts[free] >= EMPTY).all()) or not (free & ~empty).any():
            return restarted
        model, originals = shared_out(fit.model, empty, free)
        point = self.problem.evaluate(model, fixed)
        return fit._replace(point=point, borrowed=fit.borrowed[originals]), floored[originals]

    def _climb(self, start: Model, fixed: Bools, pooled: bool = False) -> _Climbed:
        """A floor that moved during a climb could lead it downhill. So where a component has
        collapsed on a tie, its floor is raised afterwards and the climb starts again."""
        problem, effort = self.problem, self._settings.effort
        if pooled and len(start) > MANY and isinstance(rows := problem.source, Block):
            small = rows.values.size <= _MOST_SORTED_CELLS and start.n_columns <= MOST_COLUMNS
            problem = replace(problem, source=in_runs(rows, start)) if small else problem
        while True:
            fit = climb_or_borrow(problem, start, effort, self._pool, fixed, pooled)
            if problem.floor is None:
                return fit, np.zeros(len(start), np.bool_)
            needed = self._floors_against_spikes(fit.model) * ~fixed[:, [COVARIANCE]]
            if (needed <= problem.floor).all():
                if effort is not self._settings.effort:
                    effort, start = self._settings.effort, fit.model
                    continue
                return fit, on_floor(fit.model, problem.floor, fit.borrowed | fixed[:, COVARIANCE])
            needed = needed.max(axis=0) if problem.structure.shared else needed
            problem = replace(problem, floor=np.maximum(problem.floor, needed))
            # One collapse often leads to the next, and a few steps are enough to show it.
            effort = replace(effort, max_steps=min(effort.max_steps, 15), watch=None)
            start = fit.model

    def _floors_against_spikes(self, model: Model) -> Floats:
        """Shape (k, d): the floor of the ties on which a component has collapsed, and elsewhere 0.

        One that sits on a value which stands for itself is a true point mass, and stays as it is.
        """
        structure, resolution = self._settings.structure, self._prepared.resolution
        least, variances = structure.even_out(resolution.floor()), model.variances
        local = resolution.floors_at(model.means, variances)
        if structure.spherical:  # which gains by ties only if it sits on them in every column
            local = local.min(axis=1, keepdims=True)
        if structure.shared:
            local = model.weights @ local
        is_mass = (np.maximum(variances, local) < 2 * least).any(axis=1, keepdims=True)
        floors: Floats = local * ((variances < _COLLAPSED * local) & ~is_mass)
        return floors


def _likeliest(fits: list[Maximum], effort: Effort) -> int:
    if effort.per_row is None or not effort.max_steps:
        return int(np.argmax([fit.point.log_likelihood for fit in fits]))
    # As scikit-learn chooses: by the likelihood before the last step, and the first of equals.
    lasts = [fit.likelihoods[-1] for fit in fits]
    return [math.isclose(last, max(lasts), rel_tol=1e-14) for last in lasts].index(True)
