"""The search on one set of rows: try moves, and keep those that raise the evidence."""

import math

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
        self.fit, self._last_gain = self.refit(start), 0.0

    def explore(self) -> None:
        """Make local moves until none pays.

        A refit can lower the evidence a little, since the shared parameters are fitted only
        roughly. A move could then pay again and again, so the record has to rise too.
        """
        moved, record, stale = True, self.fit.evidence, 0
        while moved and stale < budget.STALE:
            before = self.fit.evidence
            moved = self.split() or self.settle() or self.give_birth() or self.merge()
            # The fit that a failed move was judged against may have been refined far.
            moved = moved or self.fit.evidence > before + budget.SLIGHT
            stale = 0 if self.fit.evidence > record + budget.WORTHWHILE / 2 else stale + 1
            record = max(record, self.fit.evidence)

    def settle(self) -> bool:
        """Finish a refit that was cut short because its move had clearly paid, and say whether
        that has changed the fit much."""
        before = self.fit
        if self._last_gain > budget.SLIGHT:
            self.fit, self._last_gain = self.refit(self.fit), 0.0
        return self.fit.evidence > before.evidence + budget.SLIGHT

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
            gain = self.attempt(apply_splits(self.fit, batch))
            if gain > 0:
                self.splitter.forget(batch)
                return True
            if len(batch) == 1 and gain < -budget.HOPELESS:
                self.splitter.refute(batch[0], gain)
        return False

    def give_birth(self) -> bool:
        room, fit = self.limit - len(self.fit), self.fit
        if room < 1:
            return False
        births = propose_births(fit, find_strays(self.rows, fit))
        paying = [birth for birth in births if birth.gain > 0][:room]
        hopeful = [birth for birth in births[:1] if birth.gain > -5 - fit.prior.n_columns]
        batches = [paying, hopeful] if len(paying) > 1 else [hopeful]
        return any(self.attempt(apply_births(fit, batch)) > 0 for batch in batches if batch)

    def merge(self) -> bool:
        """Make at once all merges that may pay; failing that, try those that lose least."""
        merges = propose_merges(self.fit, self.rows)
        paying = disjoint([merge for merge in merges if merge.hope > 0])
        singly = [[m] for m in merges[: budget.LONG_SHOTS] if m.hope > -budget.HOPELESS]
        batches = [paying, *singly] if len(paying) > 1 else singly
        return any(self.attempt(apply_merges(self.fit, batch)) > 0 for batch in batches)

    def restart(self, restarts: Restarts, k: int) -> bool:
        """Try k-means starts with k components, and merge the best for as long as that pays."""
        starts = (self.fit.with_statistics(statistics) for statistics in restarts.propose(k))
        glanced = (self.refit(start, patience=budget.GLANCE) for start in starts)
        best = max(glanced, key=lambda fit: fit.evidence)
        held, self.fit = self.fit, self.refit(best)
        while self.merge():
            pass
        self.settle()
        if self.fit.evidence < held.evidence + budget.WORTHWHILE:
            self.fit = held
        return self.fit is not held

    def attempt(self, start: Posterior) -> float:
        """Refit from `start`. Returns what that gains beyond the least that is worthwhile, and
        keeps the new fit if this is positive."""
        goal = self.fit.evidence + budget.WORTHWHILE
        trial = self.refit(start, goal)
        # Part of a small gain may come from steps that the present fit has yet to take.
        if goal < trial.evidence < goal + budget.SLIGHT + budget.UNTAKEN * self._last_gain:
            self.fit, self._last_gain = self.refit(self.fit), 0.0
            goal = max(goal, self.fit.evidence)
        if trial.evidence > goal:
            self.fit, self._last_gain = trial, trial.evidence - goal
        return trial.evidence - goal

    def refit(
        self, start: Posterior, goal: float = -math.inf, patience: Patience = budget.REFIT
    ) -> Posterior:
        # Many components always have some slow direction left, which says nothing about a move.
        tolerance = patience.tolerance * max(len(start) / 4, 1)
        fit = refine(self.rows, start, Patience(patience.steps, tolerance), goal)
        if fit.evidence > self.weighed.setdefault(len(fit), fit).evidence:
            self.weighed[len(fit)] = fit
        return fit
