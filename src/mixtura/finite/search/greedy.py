"""The search on one set of rows: try moves, and keep those that raise the evidence."""

import math
from collections.abc import Iterable

import numpy as np

from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.search import budget
from mixtura.finite.search.proposals.births import find_strays, propose_births
from mixtura.finite.search.proposals.merges import apply_merges, disjoint, propose_merges
from mixtura.finite.search.proposals.restarts import Restarts
from mixtura.finite.search.proposals.splits import Splitter, apply_splits


class Greedy:
    """Improves `fit` on the rows of `source`, with up to `limit` components.

    Moves are drafted on `sample`, which is in memory. `weighed` holds the best fit that has been
    seen for each number of components.
    """

    def __init__(self, source: Source, sample: Block, start: Posterior, limit: int) -> None:
        self.source, self.sample, self.limit = source, sample, limit
        self.splitter = Splitter(sample)
        self.weighed: dict[int, Posterior] = {}
        self.fit = self.refit(start)

    def explore(self) -> None:
        """Make local moves until none pays."""
        while self.split() or self.give_birth() or self.merge():
            pass

    def split(self) -> bool:
        """Make all splits that pay locally; failing that, try the most promising one by one."""
        room = self.limit - len(self.fit)
        if room < 1:
            return False
        proposals = self.splitter.propose(self.fit)
        best = [splits[0] for splits in proposals]
        paying = [split for split in best if split.gain > 0][:room]
        singly = [[split] for split in best[: budget.LONG_SHOTS]]
        for batch in [paying, *singly] if len(paying) > 1 else singly:
            if self.adopt([apply_splits(self.fit, batch)]):
                self.splitter.forget(batch)
                return True
        return False

    def give_birth(self) -> bool:
        room, fit = self.limit - len(self.fit), self.fit
        if room < 1:
            return False
        births = propose_births(fit, find_strays(self.source, fit))
        paying = [born for gain, born in births if gain > 0][:room]
        hopeful = [born for gain, born in births[:1] if gain > -5 - fit.prior.n_columns]
        return any(
            self.adopt([fit.with_statistics(np.concatenate([fit.statistics, *batch]))])
            for batch in ([paying, hopeful] if len(paying) > 1 else [hopeful])
            if batch
        )

    def merge(self) -> bool:
        """Make all merges that pay at once; failing that, try those that lose least."""
        merges = propose_merges(self.fit, self.sample)
        paying = disjoint([merge for merge in merges if merge.gain > 0])
        singly = [[merge] for merge in merges[: budget.LONG_SHOTS]]
        batches = [paying, *singly] if len(paying) > 1 else singly
        return any(self.adopt([apply_merges(self.fit, batch)]) for batch in batches)

    def restart(self, restarts: Restarts, k: int) -> bool:
        """Try k-means starts with k components, and merge the best for as long as that pays."""
        starts = (self.fit.with_statistics(statistics) for statistics in restarts.propose(k))
        best = max((self.refit(s, patience=budget.LOOK) for s in starts), key=lambda f: f.evidence)
        held, self.fit = self.fit, self.refit(best)
        while self.merge():
            pass
        if self.fit.evidence < held.evidence + budget.WORTHWHILE:
            self.fit = held
        return self.fit is not held

    def adopt(self, starts: Iterable[Posterior]) -> bool:
        """Refit from each start, and keep the first that beats the present fit."""
        goal = self.fit.evidence + budget.WORTHWHILE
        for start in starts:
            trial = self.refit(start, goal)
            if trial.evidence > goal:
                # Part of a gain may come from steps that the present fit has yet to take.
                if trial.evidence < goal + 10:
                    self.fit = self.refit(self.fit)
                if trial.evidence > self.fit.evidence:
                    self.fit = trial
                    return True
        return False

    def refit(
        self, start: Posterior, goal: float = -math.inf, patience: Patience = budget.REFIT
    ) -> Posterior:
        # Many components always have some slow direction left, which says nothing about a move.
        tolerance = patience.tolerance * max(len(start) / 4, 1)
        fit = refine(self.source, start, Patience(patience.steps, tolerance), goal)
        if len(fit) not in self.weighed or fit.evidence > self.weighed[len(fit)].evidence:
            self.weighed[len(fit)] = fit
        return fit
