"""The whole search: learn the bulk on growing samples, then look through every row for the rest."""

from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.search import budget
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.proposals.restarts import Restarts


def samples(source: Source, seed: int) -> list[Block]:
    """One or two, the smaller first. A sample that would hold most of the rows holds them all."""
    wanted = budget.FIRST_SAMPLE, budget.LAST_SAMPLE
    sizes = {size if source.n_rows > 1.5 * size else source.n_rows for size in wanted}
    return [source.sample(size, seed) for size in sorted(sizes)]


def search(
    source: Source, drawn: list[Block], bulk: Posterior, limit: int, thorough: bool
) -> Greedy:
    """The fit with the highest evidence that can be found, from the `bulk` of the first sample."""
    fit = bulk
    for sample in drawn:
        stage = Greedy(sample, sample, fit, limit)
        stage.explore()
        if fit is bulk or len(stage.fit) > 1.2 * len(fit) + 3:
            _restart(stage, Restarts(sample, bulk))
        fit = stage.fit
    if stage.source.n_rows < source.n_rows:
        stage = Greedy(source, drawn[-1], fit, limit)
        while stage.give_birth():
            pass
    return stage


def _restart(stage: Greedy, restarts: Restarts) -> None:
    """Splits one at a time can be blind to many small clusters, which k-means sees at once."""
    most = min(stage.limit, stage.sample.n_rows // 2)
    while len(stage.fit) < most:
        before = len(stage.fit)
        if stage.restart(restarts, min(2 * before + 1, most)):
            stage.explore()
        if len(stage.fit) < 1.2 * before + 1:
            break
