"""The search on one set of rows: try moves, and keep those that raise the evidence."""

import math
from collections.abc import Iterable

from mixtura.data.block import Block
from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.search import budget
from mixtura.finite.search.moves.births import apply_births, find_strays, propose_births
from mixtura.finite.search.moves.merges import apply_merges, disjoint, propose_merges
from mixtura.finite.search.moves.restarts import Restarts
from mixtura.finite.search.moves.splits import Splitter, apply_splits


class Greedy:
    """Improves `fit` on some `rows`, with up to `limit` components.

    `weighed` holds the best fit that has been seen for each number of components.
    """

    def __init__(self, rows: Block, start: Posterior, limit: int) -> None:
        self.rows, self.limit, self.splitter = rows, limit, Splitter(rows)
        self.weighed: dict[int, Posterior] = {}
        self.fit = self.refit(start)

    def explore(self) -> None:
        """Make local moves until none pays."""
        while self.split() or self.give_birth() or self.merge():
            pass

    def is_clean(self) -> bool:
        """Are nearly all rows in components that look normal? Then no other layout is better."""
        doubtful = [splits[0].component for splits in self.splitter.propose(self.fit)]
        return bool(self.fit.counts[doubtful].sum() < budget.DOUBTFUL * self.fit.counts.sum())

    def split(self) -> bool:
        """Make all splits that pay locally; failing that, try the most promising one by one."""
        room = self.limit - len(self.fit)
        if room < 1:
            return False
        proposals = self.splitter.propose(self.fit)
        best = [splits[0] for splits in proposals]
        paying = [split for split in best if split.gain > 0][:room]
        singly = [[s] for s in best[: budget.LONG_SHOTS] if s.gain > -budget.HOPELESS]
        for batch in [paying, *singly] if len(paying) > 1 else singly:
            if self.adopt([apply_splits(self.fit, batch)]):
                self.splitter.forget(batch)
                return True
        return False

    def give_birth(self) -> bool:
        room, fit = self.limit - len(self.fit), self.fit
        if room < 1:
            return False
        births = propose_births(fit, find_strays(self.rows, fit))
        paying = [birth for birth in births if birth.gain > 0][:room]
        hopeful = [birth for birth in births[:1] if birth.gain > -5 - fit.prior.n_columns]
        batches = [paying, hopeful] if len(paying) > 1 else [hopeful]
        return self.adopt(apply_births(fit, batch) for batch in batches if batch)

    def merge(self) -> bool:
        """Make all merges that pay at once; failing that, try those that lose least."""
        merges = propose_merges(self.fit, self.rows)
        paying = disjoint([merge for merge in merges if merge.gain > 0])
        singly = [[m] for m in merges[: budget.LONG_SHOTS] if m.hope > -budget.HOPELESS]
        batches = [paying, *singly] if len(paying) > 1 else singly
        return any(self.adopt([apply_merges(self.fit, batch)]) for batch in batches)

    def restart(self, restarts: Restarts, k: int) -> bool:
        """Try k-means starts with k components, and merge the best for as long as that pays."""
        starts = (self.fit.with_statistics(statistics) for statistics in restarts.propose(k))
        glanced = (self.refit(start, patience=budget.GLANCE) for start in starts)
        best = max(glanced, key=lambda fit: fit.evidence)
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
        fit = refine(self.rows, start, Patience(patience.steps, tolerance), goal)
        if fit.evidence > self.weighed.setdefault(len(fit), fit).evidence:
            self.weighed[len(fit)] = fit
        return fit
