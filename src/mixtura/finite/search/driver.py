"""The whole search: learn the bulk on growing samples, then look through every row for the rest."""

import math
from functools import cached_property

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.components.categorical import Dirichlet
from mixtura.finite.covariances import Covariance
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.passes import in_runs, work_per_row
from mixtura.finite.search import budget
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.minorities import add_crowds, add_minorities
from mixtura.finite.search.moves.restarts import Restarts


class Search:
    """For the independent rows of `source`. The other arguments are those of `fit_bulk`."""

    def __init__(
        self,
        source: Source,
        structure: Covariance,
        floor: Floats,
        seed: int = 0,
        df: float | None = math.inf,
        categories: Dirichlet | None = None,
    ) -> None:
        self.source, self._seed = source, seed
        self.first = self._draw(budget.FIRST_SAMPLE)
        self.bulk = fit_bulk(self.first, structure, floor, df, categories)

    @cached_property
    def last(self) -> Block:
        """The largest sample on which components are split."""
        return (
            self.first
            if self.first.n_rows == self.source.n_rows
            else self._draw(budget.LAST_SAMPLE)
        )

    def run(self, limit: int, crowds: bool = False) -> tuple[Posterior, Greedy]:
        """The fit with the highest evidence that can be found, with up to `limit` components, and
        the stage of the search on the last sample. `crowds` asks for tight groups inside the bulk
        too, which takes a far larger sample."""
        stage = self.on_sample(self.first, self.bulk, limit)
        if self.last is not self.first:
            stage = self.on_sample(self.last, stage.fit, limit)
        if self.last.n_rows == self.source.n_rows:
            return stage.fit, stage
        fit = add_crowds(self.source, stage.fit, limit) if crowds else stage.fit
        return add_minorities(self.source, self.last, fit, limit), stage

    def on_sample(self, sample: Block, start: Posterior, limit: int, enough: int = 0) -> Greedy:
        """Local moves, and restarts unless those find `enough` components."""
        sample = in_runs(sample, start.components)
        stage = Greedy(sample, start, limit)
        stage.explore()
        if sample.n_rows > self.first.n_rows and len(stage.fit) == len(start):
            return stage  # more rows have shown nothing new, and the restarts on fewer stand
        # Splits one at a time can be blind to many small clusters, which k-means sees at once.
        work = sample.n_rows * work_per_row(self.bulk.components)
        most = min(limit, sample.n_rows // 2, budget.RESTART_WORK // work)
        restarts, before = Restarts(sample, self.bulk), 0
        while before * budget.GROWTH < len(stage.fit) < (enough or most) and not stage.is_clean():
            before = len(stage.fit)
            size = max(min(budget.OVERSHOOT * before + 1, most), before)
            if stage.restart(restarts, size):
                stage.explore()
            if size >= most:  # the next would be the same
                break
        return stage

    def leap(self, k: int, limit: int) -> Greedy | None:
        """For a large k, go on from k-means instead of splitting all the way, unless the rows show
        few clusters."""
        few = Greedy(self.first, self.bulk, budget.MANY)
        while few.split() or few.give_birth():
            pass
        if len(few.fit) < budget.MANY:
            return None
        sample = self.first if self.first.n_rows >= budget.WELL_SEEN * k else self.last
        start = few.fit.with_statistics(next(Restarts(sample, self.bulk).propose(k)))
        return self.on_sample(sample, start.settled(), limit, k)

    def _draw(self, size: int) -> Block:
        """A sample that would hold most of the rows holds them all."""
        n_rows = self.source.n_rows
        return self.source.sample(size if n_rows > 1.5 * size else n_rows, self._seed)
