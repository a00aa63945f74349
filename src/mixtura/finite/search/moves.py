"""The search on one set of rows: try moves, keep those that pay."""

import math
from collections.abc import Iterable
from itertools import compress

import numpy as np

from mixtura.data import progress
from mixtura.data.block import Block
from mixtura.finite.borrowing import Fit, fit_soundly
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.passes import rows_of
from mixtura.finite.problem import Problem
from mixtura.finite.search.births import propose_births
from mixtura.finite.search.criterion import merit, price_of_place, price_of_shape
from mixtura.finite.search.removals import propose_removals
from mixtura.finite.search.splits import Splitter, apply_splits, first_within, underseen

_SMALL = 0.1  # of the mean weight
_PATIENCE = 10  # moves like the last that a search may be from its rival
# A density that is no mixture of normals always has one more split that barely pays. Among so many
# components and after so many such splits, only those that pay well are made.
_MANY, _MOST_MEAGRE = 12, 2
_VACANT = 0.3  # rows
WORTHWHILE = 0.1  # a smaller improvement is the same maximum, climbed a little further


class Search:
    """Improves `fit` on the problem's rows. Splits are drafted on `sample`, which is in memory.

    Births that cannot gain `least_gain` are not tried.
    """

    def __init__(
        self, problem: Problem, sample: Block, start: Model, least_gain: float = 0
    ) -> None:
        self.problem, self.sample, self._least_gain = problem, sample, least_gain
        self.splitter = Splitter(problem, sample)
        self._meagre_splits = 0
        self._judged: tuple[Fit, float] | None = None
        self.fit = self.refit(start)

    def __len__(self) -> int:
        return len(self.fit.model)

    def merit(self) -> float:
        """That of the present fit."""
        if self._judged is None or self._judged[0] is not self.fit:
            self._judged = self.fit, merit(self.problem, self.fit)
        return self._judged[1]

    def explore(self, limit: int, rival: "Search | None" = None) -> None:
        """Grow to at most `limit` components and prune, until no move pays or a `rival` with no
        more components is out of reach."""
        before = self.merit()
        while self._extend(limit - len(self), limit - len(self)) or self.prune():
            before, reach = self.merit(), self.merit() + _PATIENCE * (self.merit() - before)
            if rival and len(rival) <= len(self) and reach < rival.merit():
                break

    def grow(self, k: int, limit: int) -> None:
        """Grow while that pays, to k large components. Small ones do not count, or a few strays
        would use up the places of the bulk; `limit` bounds the total."""
        while self._extend(limit - len(self), min(k - self._n_large(), limit - len(self))):
            pass

    def _extend(self, room: int, bulk_room: int) -> bool:
        """Isolated strays go first, before a split can smear them; a misfit bulk is split first."""
        births = propose_births(self.problem, self.fit.model, room, self._least_gain)
        if births.isolated:
            return self._adopt(births.models) or self.split(bulk_room)
        return bulk_room > 0 and (self.split(bulk_room) or self._adopt(births.models))

    def _n_large(self) -> int:
        return int(np.count_nonzero(self.fit.model.weights > _SMALL / len(self)))

    def split(self, room: int) -> bool:
        """Make all splits that pay locally; failing that, try the most promising one by one."""
        if room < 1:
            return False
        best = self.splitter.best(self.fit, room)
        if self._meagre_splits >= _MOST_MEAGRE:
            best = [split for split in best if split.profit > split.price / 2]
        paying = first_within(room, [split for split in best if split.profit > 0])
        hopeful = [[split] for split in best[:2] if split.is_hopeful]
        before = self.merit()
        for batch in [paying, *hopeful] if len(paying) > 1 else hopeful:
            goal = self.fit.point.log_likelihood + min(split.price for split in batch) * 0.7
            if self._adopt([apply_splits(self.fit.model, batch)], goal):
                self.splitter.forget(batch)
                if len(self) > _MANY and self.merit() - before < batch[0].price:
                    self._meagre_splits += 1
                return True
        return False

    def give_birth(self, limit: int) -> bool:
        births = propose_births(self.problem, self.fit.model, limit - len(self), self._least_gain)
        return self._adopt(births.models)

    def split_minority(self, limit: int) -> bool:
        """Split a component that the sample holds too little of to judge, on all its own rows."""
        chosen = underseen(self.problem, self.fit.model, self.sample)
        if len(self) >= limit or not chosen.any():
            return False
        rows = rows_of(self.problem.source, self.fit.model, chosen)
        self.problem.meter.rows += self.problem.source.n_rows
        proposals = Splitter(self.problem, rows).propose(self.fit, limit - len(self))
        best = [splits[0] for splits in compress(proposals, chosen) if splits]
        return any(self._adopt([apply_splits(self.fit.model, [s])]) for s in best if s.profit > 0)

    def prune(self) -> bool:
        """Remove components for as long as that pays."""
        most = price_of_place(self.problem) + price_of_shape(self.problem)
        before = len(self)
        while len(self) > 1:
            least = self.merit() - 2 * most  # a refit can win back much of the loss
            goal = self.fit.point.log_likelihood - 1.5 * most
            removals = propose_removals(self.problem, self.fit.model, 2 * most, exchanging=False)
            if not any(self._adopt([one.model], goal) for one in removals[:2] if one.merit > least):
                break
        return len(self) < before

    def _adopt(self, starts: Iterable[Model], goal: float = -math.inf) -> bool:
        """Fit from each start, and keep the best if it beats the present fit."""
        fits = (self._refit_occupied(start, goal) for start in starts)
        judged = ((fit, merit(self.problem, fit)) for fit in fits)
        best = max(judged, key=lambda pair: pair[1], default=None)
        if best is None or best[1] < self.merit() + WORTHWHILE:
            return False
        self.fit, self._judged = best[0], best
        return True

    def _refit_occupied(self, start: Model, goal: float) -> Fit:
        fit = self.refit(start, goal)
        occupied = fit.point.counts > min(_VACANT, fit.point.counts.max() / 2)
        return fit if occupied.all() else self.refit(fit.model[occupied].weighing(1.0))

    def refit(self, start: Model, goal: float = -math.inf, steps: int = 25) -> Fit:
        """A short climb, given up early if the log-likelihood `goal` is out of its reach."""
        progress.advance("Choosing components")
        # Many components always have some slow direction left, which says nothing about the move.
        remaining = 0.05 * max(len(start) / 8, 1) ** 2
        effort = Effort(max_steps=steps, remaining=remaining, cautious=False, goal=goal)
        return fit_soundly(self.problem, self.problem.structure.impose(start), effort)
