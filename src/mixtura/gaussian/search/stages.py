"""The whole search: learn the bulk on growing samples, then look through every row for the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mixtura.data.rows import Rows
from mixtura.gaussian.model import Model
from mixtura.gaussian.problem import Problem
from mixtura.gaussian.search.moves import Search
from mixtura.gaussian.starts import one_component
from mixtura.gaussian.structures import Structure

_FIRST_SAMPLE = 2500
_ROWS_PER_SHAPE_PARAMETER = 10
_SCARCE = 5  # rows a shape parameter, below which simpler structures may see more
LAST_SAMPLE = 40_000
# Trading gets a pass for every few rows of the first sample, within these bounds; later, the least.
_ROWS_PER_TRADING_PASS, _FEWEST_TRADING_PASSES, _MOST_TRADING_PASSES = 5, 80, 500


def search(problem: Problem, k: int | None, limit: int, seed: int) -> Model:
    """The best model with k components, or with as many as pay, up to `limit`."""
    source = problem.source
    samples = _samples(problem, seed)
    sees_all = samples[-1].n_rows == source.n_rows
    develop = partial(Search.explore, limit=limit) if k is None else partial(Search.grow, k=k)
    stage = _first_stage(problem, samples[0], develop)
    most = _MOST_TRADING_PASSES if sees_all else 2 * _FEWEST_TRADING_PASSES
    passes = min(max(samples[0].n_rows / _ROWS_PER_TRADING_PASS, _FEWEST_TRADING_PASSES), most)
    contested = k is None or _settle(stage, k, passes)
    for sample in samples[1:]:
        if contested or len(stage) != k:
            stage = Search(replace(problem, source=sample), sample, stage.fit.model)
            develop(stage)
            passes = _FEWEST_TRADING_PASSES
            if k is not None:
                _settle(stage, k, passes)

    if stage.problem.source.n_rows < source.n_rows:
        stage = Search(problem, samples[-1], stage.fit.model)
        while stage.give_birth(limit if k is None else 2 * k):
            stage.prune()
    if k is not None and len(stage) != k:
        stage.resize(k)
        if sees_all:
            stage.exchange(passes)
    return stage.fit.model


def regrow(problem: Problem, model: Model, k: int) -> Model:
    """`model` with components added, where they gain most, until it has k."""
    stage = Search(problem, problem.source.sample(LAST_SAMPLE, 0), model)
    stage.resize(k)
    return stage.fit.model


def _samples(problem: Problem, seed: int) -> list[Rows]:
    source = problem.source
    shape = problem.structure.n_shape_parameters(source.n_columns)
    first = min(max(_FIRST_SAMPLE, _ROWS_PER_SHAPE_PARAMETER * shape), LAST_SAMPLE)
    sizes = {size if source.n_rows > 1.5 * size else source.n_rows for size in (first, LAST_SAMPLE)}
    return [source.sample(size, seed) for size in sorted(sizes)]


def _first_stage(problem: Problem, sample: Rows, develop: Callable[[Search], None]) -> Search:
    """Explore from one component; with few rows for the shapes, under simpler structures too."""
    structure, d = problem.structure, sample.n_columns
    structures = [structure]
    evidence = sample.total_weight / problem.sparsity
    if d > 5 and evidence < _SCARCE * structure.n_shape_parameters(d):
        simpler = [replace(structure, shared=True), replace(structure, shared=True, diagonal=True)]
        structures = list(dict.fromkeys([*structures, *simpler]))
        if evidence < 2 * d:
            structures = structures[-1:]

    def explore(structure: Structure) -> Search:
        pilot = replace(problem, source=sample, structure=structure)
        stage = Search(pilot, sample, one_component(pilot, sample))
        develop(stage)
        return stage

    best = max(map(explore, structures), key=lambda stage: stage.merit(stage.fit))
    if best.problem.structure == structure:
        return best
    return Search(replace(problem, source=sample), sample, structure.impose(best.fit.model))


def _settle(stage: Search, k: int, passes: float) -> bool:
    """Come down to k components and trade them; with fewer, wait for the strays of all rows."""
    if len(stage) < k:
        return False
    crowded = len(stage) > k
    stage.resize(k)
    return stage.exchange(passes) or crowded
