"""With k given: trade one component for another while the likelihood rises."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from mixtura.finite.borrowing import Fit
from mixtura.finite.model import Model
from mixtura.finite.passes import log_densities
from mixtura.finite.search.criterion import chance_gain, soundness
from mixtura.finite.search.moves import WORTHWHILE, Search
from mixtura.finite.search.removals import least_removal_loss, propose_removals
from mixtura.finite.search.scatter import scattered
from mixtura.finite.search.sizing import ranked_splits
from mixtura.finite.search.splits import apply_splits
from mixtura.kernels.finite.parameters import compare

_MOST_SCATTERED = 20_000  # rows; a larger sample has had its k-means on a smaller one
_UNDERSTATED = 3.0  # a local fit may show only so many times less than a split gains in the end
_PATIENCE = 12  # trials in a row that gain nothing
_SAME = 0.05  # the divergence under which two components are taken for one
_MOST_RIVALS = 3
_WITHIN_CHANCE = 2.5  # standard errors


class Standing(NamedTuple):
    """How firmly the components hold their places."""

    shaky: bool = True  # one gains so little that more rows could find a better use for it
    loss_a_row: float = 0.0  # from giving up the least useful component
    rivals: tuple[Model, ...] = ()  # other layouts that fit as well, but for chance


def trade(search: Search, passes: float) -> Standing:
    """Improve `search.fit` without changing its size, for about so many passes."""
    if len(search) == 1:
        return Standing(False, math.inf)
    return _Market(search).run(passes)


def try_rivals(search: Search, rivals: Iterable[Model]) -> None:
    """Climb from each, and keep the best fit."""
    market = _Market(search)
    for rival in rivals:
        market.challenge(rival)


class _Market:
    def __init__(self, search: Search) -> None:
        self._search, self._problem = search, search.problem
        self._losers: list[Fit] = []
        self._loss = 0.0

    def run(self, passes: float) -> Standing:
        problem, meter = self._problem, self._problem.meter
        starts = self._starts()
        if first := next(starts, None):
            moved = sum(map(self.challenge, self._fresh_starts()))
            starts = self._starts() if moved else chain([first], starts)
            end, idle = meter.work + passes * problem.work_per_pass(first), 0
            while meter.work < end and idle < _PATIENCE and (start := next(starts, None)):
                gain = self.challenge(start)
                idle = 0 if gain > 1 else idle + 1
                if gain:
                    starts = self._starts()
        shaky = self._loss < 4 * chance_gain(problem) + 20
        return Standing(shaky, self._loss / problem.source.total_weight, self._rivals())

    def challenge(self, start: Model) -> float:
        """Climb from `start`; if that gives a better fit, keep it and return its gain."""
        search, held = self._search, self._search.fit
        if any(_same_layout(start, fit.model) for fit in (held, *self._losers)):
            return 0.0
        trial = search.refit(start, goal=held.point.log_likelihood)
        gain = trial.point.log_likelihood - held.point.log_likelihood
        if gain > WORTHWHILE and soundness(self._problem, trial) > soundness(self._problem, held):
            search.fit, trial = trial, held
        self._losers.append(trial)
        return gain if trial is held else 0.0

    def _rivals(self) -> tuple[Model, ...]:
        """The best of the losers that a paired test on the rows cannot tell from the winner."""
        rows, best = self._search.sample, self._search.fit
        kept, theirs = [best.model], log_densities(best.model, rows)
        for fit in sorted(self._losers, key=lambda fit: -fit.point.log_likelihood):
            if len(kept) <= _MOST_RIVALS and not any(_same_layout(fit.model, m) for m in kept):
                losses, weights = theirs - log_densities(fit.model, rows), rows.counts()
                if weights @ losses < _WITHIN_CHANCE * math.sqrt(weights @ losses**2):
                    kept.append(fit.model)
        return tuple(kept[1:])

    def _fresh_starts(self) -> Iterator[Model]:
        search = self._search
        # Local fits each have their own covariance, so they guide a shared one less well.
        attempts = 1 if len(search) < 3 else 4 if self._problem.structure.shared else 2
        for attempt in range(attempts if search.sample.n_rows <= _MOST_SCATTERED else 0):
            if start := scattered(self._problem, search.sample, search.fit.model, attempt):
                yield start

    def _starts(self) -> Iterator[Model]:
        """Models with as many components: remove then split, and split then remove, in turn.

        There are none if no split could win back what the cheapest removal loses.
        """
        search, problem, fit = self._search, self._problem, self._search.fit
        splits = ranked_splits(search, fit, thorough=False)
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
        for fewer, split in zip_longest(chain([cheapest], fits), ranked_splits(search, fit)):
            if fewer:
                for replacement in ranked_splits(search, fewer)[:2]:
                    yield apply_splits(fewer.model, [replacement])
            if split:
                more = search.refit(apply_splits(fit.model, [split]))
                yield from (removal.model for removal in propose_removals(problem, more.model)[:2])


def _same_layout(one: Model, other: Model) -> bool:
    """Has each component of either a match in the other?"""
    both, k = one + other, len(one)
    divergences, _, distances = compare(both.table, both.factors, both.n_columns)[:, :k, k:]
    apart = divergences + distances / 2 + np.log(one.weights[:, None] / other.weights) ** 2 / 2
    return bool(max(apart.min(axis=0).max(), apart.min(axis=1).max()) < _SAME)
