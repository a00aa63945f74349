"""With k given: trade one component for another while the likelihood rises."""

import math
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

from mixtura.gaussian.borrowing import Fit
from mixtura.gaussian.model import Model
from mixtura.gaussian.search.criterion import chance_gain
from mixtura.gaussian.search.moves import WORTHWHILE, Search
from mixtura.gaussian.search.removals import least_removal_loss, propose_removals
from mixtura.gaussian.search.scatter import scattered
from mixtura.gaussian.search.splits import apply_splits

_MOST_SCATTERED = 20_000  # rows; a larger sample has had its k-means on a smaller one
_UNDERSTATED = 3.0  # a local fit may show only so many times less than a split gains in the end


class Standing(NamedTuple):
    """How firmly the components hold their places."""

    tried: bool = True  # some trade looked worth trying
    close: bool = True  # more rows could change the outcome
    loss_a_row: float = 0.0  # from giving up the least useful component


def trade(search: Search, passes: float) -> Standing:
    """Improve `search.fit` without changing its size, for about so many passes."""
    if len(search) == 1:
        return Standing(False, False, math.inf)
    return _Market(search, passes).run()


class _Market:
    def __init__(self, search: Search, passes: float) -> None:
        self._search, self._problem = search, search.problem
        self._budget = passes * self._problem.work_per_pass(search.fit.model)
        self._close = False
        self._loss = 0.0

    def run(self) -> Standing:
        meter = self._problem.meter
        trials = self._trials()
        first = next(trials, None)
        if first is not None:
            moved = sum(map(self._take, self._fresh_starts()))
            end = meter.work + self._budget
            trials = self._trials() if moved else chain([first], trials)
            while trial := next(trials, None):
                if self._take(trial):
                    trials = self._trials()
                if meter.work > end:
                    break
        close = self._close or self._loss < 4 * chance_gain(self._problem) + 20
        return Standing(first is not None, close, self._loss / self._problem.source.total_weight)

    def _take(self, trial: Fit) -> bool:
        """Make `trial` the fit if it is better."""
        search = self._search
        gain = trial.point.log_likelihood - search.fit.point.log_likelihood
        self._close |= 1 < abs(gain) < 10 + 2 * math.sqrt(chance_gain(self._problem))
        better = gain > WORTHWHILE and search.soundness(trial) > search.soundness(search.fit)
        if better:
            search.fit = trial
        return better

    def _challenge(self, start: Model) -> Fit:
        return self._search.refit(start, goal=self._search.fit.point.log_likelihood)

    def _fresh_starts(self) -> Iterator[Fit]:
        search = self._search
        # Local fits each have their own covariance, so they guide a shared one less well.
        attempts = 1 if len(search) < 3 else 4 if self._problem.structure.shared else 2
        for attempt in range(attempts if search.sample.n_rows <= _MOST_SCATTERED else 0):
            if start := scattered(self._problem, search.sample, search.fit.model, attempt):
                yield self._challenge(start)

    def _trials(self) -> Iterator[Fit]:
        """Fits with as many components: remove then split, and split then remove, in turn.

        There are none if no split could win back what the cheapest removal loses.
        """
        search, problem, fit = self._search, self._problem, self._search.fit
        splits = search.ranked_splits(fit, thorough=False)
        chance = chance_gain(problem)
        hope = _UNDERSTATED * max([split.gain - chance for split in splits] + [0.0]) + chance + 10
        if any(split.profit > 0 for split in splits):  # k is too few, so the whole layout is open
            hope *= _UNDERSTATED
        fits = (search.refit(one.model) for one in propose_removals(problem, fit.model, hope))
        cheapest = next(fits, None)
        if cheapest is None:
            self._loss = least_removal_loss(problem, fit.model)
            return
        self._loss = max(fit.point.log_likelihood - cheapest.point.log_likelihood, 0.0)
        if self._loss > hope:
            return
        for fewer, split in zip_longest(chain([cheapest], fits), search.ranked_splits(fit)):
            if fewer:
                yield from map(self._challenge, search.larger(fewer)[:2])
            if split:
                more = search.refit(apply_splits(fit.model, [split]))
                for removal in propose_removals(problem, more.model)[:2]:
                    yield self._challenge(removal.model)
