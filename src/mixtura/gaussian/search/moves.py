"""The search on one set of rows: try moves, keep those that pay."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import numpy as np

from mixtura.data import progress
from mixtura.data.rows import Rows
from mixtura.gaussian.borrowing import AMPLE, Fit, fit_soundly
from mixtura.gaussian.climb import Effort
from mixtura.gaussian.model import Model
from mixtura.gaussian.problem import Problem
from mixtura.gaussian.search.births import propose_births
from mixtura.gaussian.search.criterion import (
    chance_gain,
    merit,
    price_in_exchange,
    price_of_place,
    price_of_shape,
)
from mixtura.gaussian.search.removals import propose_removals
from mixtura.gaussian.search.scatter import scattered
from mixtura.gaussian.search.splits import Split, Splitter, apply_splits

_TRIAL = Effort(max_steps=25, remaining=0.05, cautious=False)
_SMALL = 0.1  # of the mean weight
_MOST_SCATTERED = 20_000  # rows; a larger sample has had its k-means on a smaller one
_VACANT = 0.3  # rows
_WORTHWHILE = 0.1  # a smaller improvement is the same maximum, climbed a little further


class Search:
    """Improves `fit` on the problem's rows. Splits are drafted on `sample`, which is in memory."""

    def __init__(self, problem: Problem, sample: Rows, start: Model) -> None:
        self.problem, self._sample = problem, sample
        self._splitter = Splitter(problem, sample)
        self.fit = self._refit(start)

    def __len__(self) -> int:
        return len(self.fit.model)

    def merit(self, fit: Fit) -> float:
        return merit(self.problem, fit)

    def explore(self, limit: int) -> None:
        """Grow to at most `limit` components and prune, until no move pays."""
        while self._extend(limit - len(self), limit - len(self)) or self.prune():
            pass

    def grow(self, k: int) -> None:
        """Grow while that pays, to k components and any small ones, which must not crowd them."""
        while self._extend(room := 2 * k - len(self), min(k - self._n_large(), room)):
            pass

    def _extend(self, room: int, bulk_room: int) -> bool:
        """Isolated strays go first, before a split can smear them; a misfit bulk is split first."""
        births = propose_births(self.problem, self.fit.model, room)
        if births.isolated:
            return self._adopt(births.models) or self.split(bulk_room)
        return bulk_room > 0 and (self.split(bulk_room) or self._adopt(births.models))

    def _n_large(self) -> int:
        return int(np.count_nonzero(self.fit.model.weights > _SMALL / len(self)))

    def split(self, room: int) -> bool:
        """Make all splits that pay locally; failing that, try the most promising one by one."""
        if room < 1:
            return False
        best = self._best_splits()
        paying = [split for split in best if split.profit > 0][:room]
        hopeful = [[split] for split in best[:2] if split.is_hopeful]
        batches = [paying, *hopeful] if len(paying) > 1 else hopeful
        return any(self._adopt([apply_splits(self.fit.model, batch)]) for batch in batches)

    def _best_splits(self) -> list[Split]:
        best = [splits[0] for splits in self._splitter.propose(self.fit) if splits]
        return sorted(best, key=lambda split: -split.profit)

    def give_birth(self, limit: int) -> bool:
        return self._adopt(propose_births(self.problem, self.fit.model, limit - len(self)).models)

    def prune(self) -> bool:
        """Remove components for as long as that pays."""
        most = price_of_place(self.problem) + price_of_shape(self.problem)
        before = len(self)
        while len(self) > 1:
            least = self.merit(self.fit) - 2 * most  # a refit can win back much of the loss
            removals = propose_removals(self.problem, self.fit.model, 2 * most, exchanging=False)[
                :2
            ]
            if not any(self._adopt([one.model]) for one in removals if one.merit > least):
                break
        return len(self) < before

    def resize(self, k: int) -> None:
        """Reach exactly k components by the moves that cost least."""
        while len(self) > k:
            removals = propose_removals(self.problem, self.fit.model)[:2]
            self.fit = max((self._refit(one.model) for one in removals), key=self._soundness)
        while len(self) < k:
            fits = [self._refit(model) for model in self._larger(self.fit)[:2]]
            self.fit = max(fits or [self._refit(_with_twin(self.fit.model))], key=self._soundness)

    def _start_afresh(self, attempt: int) -> bool:
        """Take the fit that k-means leads to, if it is better."""
        start = scattered(self.problem, self._sample, self.fit.model, attempt)
        return start is not None and self._trade(self._refit(start))

    def _trade(self, trial: Fit) -> bool:
        gain = trial.point.log_likelihood - self.fit.point.log_likelihood
        better = gain > _WORTHWHILE and self._soundness(trial) > self._soundness(self.fit)
        if better:
            self.fit = trial
        return better

    def exchange(self, passes: float) -> bool:
        """Trade one component for another while the likelihood rises, for about so many passes.

        Returns whether any trade looked worth trying.
        """
        # Local fits each have their own covariance, so they guide a shared one less well.
        attempts = 1 if len(self) < 3 else 4 if self.problem.structure.shared else 2
        fresh = len(self) > 1 and self._sample.n_rows <= _MOST_SCATTERED
        moved = [self._start_afresh(attempt) for attempt in range(attempts * fresh)]
        meter = self.problem.meter
        end = meter.work + passes * self.problem.work_per_pass(self.fit.model)
        tried, improved = any(moved), len(self) > 1
        while improved:
            improved = False
            for trial in self._trades(self.fit):
                tried, improved = True, self._trade(trial)
                if meter.work > end:
                    return True
                if improved:
                    break
        return tried

    def _trades(self, fit: Fit) -> Iterator[Fit]:
        """Fits with as many components: remove then split, and split then remove, in turn."""
        splits = self._ranked_splits(fit)
        chance = chance_gain(self.problem)
        hope = 3 * max([split.gain - chance for split in splits] + [0.0]) + chance + 10
        if any(split.profit > 0 for split in splits):  # k is too few, so the whole layout is open
            hope = math.inf
        smaller = [one.model for one in propose_removals(self.problem, fit.model, hope)]
        fits = map(self._refit, smaller)
        cheapest = next(fits, None)
        if cheapest is None or fit.point.log_likelihood - cheapest.point.log_likelihood > hope:
            return
        for fewer, split in zip_longest(chain([cheapest], fits), splits):
            if fewer:
                yield from map(self._refit, self._larger(fewer)[:2])
            if split:
                more = self._refit(apply_splits(fit.model, [split]))
                for removal in propose_removals(self.problem, more.model)[:2]:
                    yield self._refit(removal.model)

    def _ranked_splits(self, fit: Fit) -> list[Split]:
        """Every component's best split, then every component's second best, and so on.

        A split that breaks off a row or two without paying for them is left out, if others remain.
        """
        in_full = price_in_exchange(self.problem)

        def worth(split: Split) -> float:
            small = split.fewer_rows < AMPLE * self.problem.fewest_rows
            return split.profit if small else split.gain - in_full

        proposals = self._splitter.propose(fit)
        sound = [[s for s in splits if s.profit > 0 or s.fewer_rows > 2.5] for splits in proposals]
        return [
            split
            for rank in zip_longest(*(sound if any(sound) else proposals))
            for split in sorted(filter(None, rank), key=worth, reverse=True)
        ]

    def _larger(self, fit: Fit) -> list[Model]:
        return [apply_splits(fit.model, [split]) for split in self._ranked_splits(fit)[:3]]

    def _soundness(self, fit: Fit) -> float:
        return merit(self.problem, fit, exchanging=True)

    def _adopt(self, starts: Iterable[Model]) -> bool:
        """Fit from each start, and keep the best if it beats the present fit."""
        best = max(map(self._refit_occupied, starts), key=self.merit, default=None)
        if best is None or self.merit(best) < self.merit(self.fit) + _WORTHWHILE:
            return False
        self.fit = best
        return True

    def _refit_occupied(self, start: Model) -> Fit:
        fit = self._refit(start)
        occupied = fit.point.counts > min(_VACANT, fit.point.counts.max() / 2)
        return fit if occupied.all() else self._refit(fit.model[occupied].weighing(1.0))

    def _refit(self, start: Model) -> Fit:
        progress.advance("Choosing components")
        return fit_soundly(self.problem, self.problem.structure.share(start), _TRIAL)


def _with_twin(model: Model) -> Model:
    """One more component where all rows are ties and nothing can be split: halve the heaviest."""
    heaviest = int(model.weights.argmax())
    twins = model[[heaviest, heaviest]].weighing(model.weights[heaviest])
    return model.without(heaviest) + twins
