"""The whole search: learn the bulk on growing samples, then look through every row for the rest."""

from dataclasses import replace

from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.covariances import Diagonal, Shared
from mixtura.finite.model import Model
from mixtura.finite.problem import Problem, nothing_held
from mixtura.finite.search.births import propose_births
from mixtura.finite.search.moves import Search
from mixtura.finite.search.sizing import resize
from mixtura.finite.search.splits import underseen
from mixtura.finite.search.trades import Standing, trade, try_rivals
from mixtura.finite.starts import one_component

_FIRST_SAMPLE = 2500
_ROWS_PER_SHAPE_PARAMETER = 6
_SCARCE = 5  # rows a shape parameter, below which simpler structures may see more
LAST_SAMPLE = 40_000
# Trading gets a pass for every few rows of the first sample, within these bounds; later, the least.
_ROWS_PER_TRADING_PASS, _FEWEST_TRADING_PASSES, _MOST_TRADING_PASSES = 3, 80, 500


def search(problem: Problem, k: int | None, limit: int, seed: int) -> Model:
    """The best model with k components, or with as many as pay, up to `limit`."""
    source = problem.source
    limit = 2 * k if k else limit  # on the way to k, small components may be as many again
    samples = _samples(problem, seed)
    sees_all = samples[-1].n_rows == source.n_rows
    stage = _first_stage(problem, samples[0], k, limit)
    most = _MOST_TRADING_PASSES if sees_all else 2 * _FEWEST_TRADING_PASSES
    passes = min(max(samples[0].n_rows / _ROWS_PER_TRADING_PASS, _FEWEST_TRADING_PASSES), most)
    standing = _settle(stage, k, passes)
    for sample in samples[1:]:
        if standing.shaky or standing.rivals:
            larger = replace(problem, source=sample)
            stage = Search(larger, sample, stage.fit.model, _least_gain(standing, sample))
            try_rivals(stage, standing.rivals)
        if standing.shaky or stage.problem.source.n_rows == source.n_rows:
            _develop(stage, k, limit)
        if standing.shaky or len(stage) != k:
            passes = _FEWEST_TRADING_PASSES if sees_all else _FEWEST_TRADING_PASSES / 3
            standing = _settle(stage, k, passes)

    if stage.problem.source.n_rows < source.n_rows:
        model = stage.fit.model
        least_gain = _least_gain(standing, source)
        if k in (None, len(model)) and _misses_nothing(problem, stage, limit, least_gain):
            return model
        stage = Search(problem, samples[-1], model, least_gain)
        while stage.give_birth(limit) or stage.split_minority(limit):
            stage.prune()
    if k is not None and len(stage) != k:
        resize(stage, k)
        if sees_all:
            trade(stage, passes)
    return stage.fit.model


def regrow(problem: Problem, model: Model, k: int) -> Model:
    """`model` with components added, where they gain most, until it has k."""
    stage = Search(problem, problem.source.sample(LAST_SAMPLE, 0), model)
    resize(stage, k)
    return stage.fit.model


def _samples(problem: Problem, seed: int) -> list[Block]:
    source = problem.source
    shape = problem.structure.n_parameters(1, source.n_columns)
    first = min(max(_FIRST_SAMPLE, _ROWS_PER_SHAPE_PARAMETER * shape), LAST_SAMPLE)
    sizes = {size if source.n_rows > 1.5 * size else source.n_rows for size in (first, LAST_SAMPLE)}
    return [source.sample(size, seed) for size in sorted(sizes)]


def _first_stage(problem: Problem, sample: Block, k: int | None, limit: int) -> Search:
    """Explore from one component; with few rows for the shapes, under simpler structures too."""
    structure, d = problem.structure, sample.n_columns
    structures = [structure]
    evidence = sample.total_weight / problem.sparsity
    if d > 5 and evidence < _SCARCE * structure.n_parameters(1, d):
        diagonal = structure if structure.diagonal else Diagonal()
        plain = [structure, diagonal.form if isinstance(diagonal, Shared) else diagonal]
        tied = [one if one.shared else Shared(one) for one in plain]
        structures = list(dict.fromkeys(tied if structure.shared else plain + tied))
        if evidence < 2 * d:
            structures = structures[-1:]

    stages: list[Search] = []
    for simpler in structures:
        pilot = replace(problem, source=sample, structure=simpler)
        stage = Search(pilot, sample, one_component(pilot, sample))
        _develop(stage, k, limit, max(stages, key=Search.merit, default=None))
        stages.append(stage)
    best = max(stages, key=Search.merit)
    if best.problem.structure == structure:
        return best
    return Search(replace(problem, source=sample), sample, structure.impose(best.fit.model))


def _misses_nothing(problem: Problem, stage: Search, limit: int, least_gain: float) -> bool:
    """Usually one step and one scan of all rows show that the sample was enough."""
    model = stage.fit.model
    if underseen(problem, model, stage.sample).any():
        return False
    stepped = problem.evaluate(model, nothing_held(len(model))).image
    return not propose_births(problem, stepped, limit - len(model), least_gain).models


def _develop(stage: Search, k: int | None, limit: int, rival: Search | None = None) -> None:
    if k is None:
        stage.explore(limit, rival)
    else:
        stage.grow(k, limit)


def _settle(stage: Search, k: int | None, passes: float) -> Standing:
    """Come down to k components and trade them; with fewer, wait for the strays of all rows."""
    if k is None or len(stage) < k:
        return Standing()
    resize(stage, k)
    return trade(stage, passes)


def _least_gain(standing: Standing, source: Source) -> float:
    """With k given a newborn displaces a component, so it must gain a good part of that loss."""
    return standing.loss_a_row * source.total_weight / 4
