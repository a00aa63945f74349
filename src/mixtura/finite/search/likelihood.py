"""With k given, `GaussianMixture` wants the highest likelihood that the evidence does not refute.

The two differ for the components that the data has no use for, and on small tables. So the
evidence's fit is challenged by fresh starts and by swaps, each climbed a little. A challenger wins
by likelihood, unless it has given up a real cluster to fit noise.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.borrowing import Maximum, climb_or_borrow
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.problem import Problem
from mixtura.finite.search import budget
from mixtura.finite.search.given_k import even_splits, with_twin
from mixtura.finite.search.moves.merges import apply_merges, propose_merges
from mixtura.finite.search.moves.restarts import Restarts
from mixtura.finite.search.moves.splits import Splitter, apply_splits


@dataclass
class _Trial:
    maximum: Maximum
    start: Posterior

    @cached_property
    def posterior(self) -> Posterior:
        """That of the same rows' memberships."""
        point = self.maximum.point
        return self.start.from_pass(point.model, point.log_likelihood, point.moments)

    @property
    def log_likelihood(self) -> float:
        return self.maximum.point.log_likelihood


class Contest:
    """Finds a likely model for the `rows` of a `problem`, from the evidence's `fit`."""

    def __init__(self, problem: Problem, rows: Block, fit: Posterior, margin: float = 0.0) -> None:
        """If the rows are a sample, trials within a `margin` of the winner may yet be better."""
        self._problem, self._rows, self._fit = replace(problem, source=rows), rows, fit
        self._margin, self._losers = margin, list[_Trial]()
        self._best = self._climb(fit)
        self.smaller: list[Model] = []  # the winner of each size that `run` has passed

    @property
    def winner(self) -> tuple[Posterior, Model]:
        return self._best.posterior, self._best.maximum.model

    def runner_up(self) -> list[Posterior]:
        """The likeliest other layout within the margin, if there is one."""
        best, weights = self._best, np.sort(self._best.maximum.model.weights)
        close = [
            trial
            for trial in self._losers
            if trial.log_likelihood > best.log_likelihood - self._margin
            and np.abs(np.log(np.sort(trial.maximum.model.weights) / weights)).max() > budget.MOVED
        ]
        return [t.posterior for t in sorted(close, key=lambda trial: -trial.log_likelihood)[:1]]

    def run(self, k: int, splitter: Splitter, restarts: Restarts) -> None:
        """Find the likeliest with k components.

        Each size is reached in the same way whatever k is, and from the winner of the size before,
        so the likelihood does not fall as k rises.
        """
        # Among very many clusters that the evidence has found, k-means always joins some.
        self._challenge_all(splitter, restarts if len(self._fit) <= budget.LEAP else None)
        while (lacking := k - len(self._best.posterior)) > 0:
            size = len(self._best.posterior)
            many = min(lacking, size // 2) if size >= budget.MANY else 1
            self.smaller.append(self.winner[1])
            self._grow(many, splitter)
            if many == 1 or many == lacking:
                self._challenge_all(splitter, restarts)

    def _grow(self, count: int, splitter: Splitter) -> None:
        before, fit = self._best, self._best.posterior
        splits = even_splits(splitter, fit)
        batches = [splits[:count]] if count > 1 else [[s] for s in splits[: budget.LONG_SHOTS]]
        trials = [self._climb(apply_splits(fit, batch)) for batch in batches if batch]
        splitter.forget(splits[:count])
        best = max(trials, key=lambda trial: trial.log_likelihood, default=None)
        if best is None or best.log_likelihood < before.log_likelihood:
            model = before.maximum.model
            heaviest = int(model.weights.argmax())
            twins = model[[heaviest, heaviest]].weighing(model.weights[heaviest])
            best = self._climb(with_twin(fit), start=model.without(heaviest) + twins)
        self._best, self._losers = best, []

    def _challenge_all(self, splitter: Splitter, restarts: Restarts | None) -> None:
        k = len(self._best.posterior)
        if k == 1:
            return
        work = self._rows.n_rows * self._best.maximum.model.table.size
        fewest, most = budget.CONTEST_TRIALS
        trials = min(max(budget.CONTEST_WORK // work, fewest), most)
        if restarts:
            self.challenge(map(self._fit.with_statistics, islice(restarts.propose(k), trials)))
        while self.challenge(islice(self._swaps(splitter), trials)):
            trials -= 1

    def challenge(self, starts: Iterable[Posterior]) -> bool:
        """Keep each start that climbs higher; say whether any did so by a margin."""
        first = self._best
        for start in starts:
            if len(start) == len(first.posterior):
                best = self._best
                trial = self._climb(start, best.log_likelihood - self._margin)
                if trial.log_likelihood <= best.log_likelihood - self._margin:
                    continue
                refuted = trial.posterior.evidence < best.posterior.evidence - budget.REFUTED
                if trial.log_likelihood > best.log_likelihood and not refuted:
                    self._best, trial = trial, best
                if not refuted:
                    self._losers.append(trial)
        return self._best.log_likelihood > first.log_likelihood + budget.WORTHWHILE

    def _swaps(self, splitter: Splitter) -> Iterator[Posterior]:
        """A merge and a split together, the most promising first, while they could pay."""
        fit = self._best.posterior
        merges = propose_merges(fit, self._rows)
        splits = even_splits(splitter, fit, screen=merges[0].hope < -budget.HOPELESS)
        swaps = [(merge, split) for merge in merges[:3] for split in splits[:4]]
        swaps.sort(key=lambda swap: -swap[0].gain - swap[1].gain)
        for merge, split in swaps:
            if merge.gain + split.gain < -budget.HOPELESS:
                return
            if split.component in merge.pair:
                grown = self._climb(apply_splits(fit, [split])).posterior
                yield apply_merges(grown, propose_merges(grown, self._rows)[:1])
            else:
                rest = fit.without(split.component, *merge.pair)
                yield fit.with_statistics(np.concatenate([rest, merge.whole, split.parts]))

    def _climb(self, fit: Posterior, goal: float = -math.inf, start: Model | None = None) -> _Trial:
        def pool(model: Model) -> Floats:
            return fit.given(model, self._rows).components.covariances

        # Many components always have some slow direction left, which says nothing about a start.
        remaining = budget.REFIT.tolerance * max(len(fit) / 8, 1) ** 2 / 2
        effort = Effort(
            max_steps=budget.REFIT.steps, remaining=remaining, cautious=False, goal=goal
        )
        start = start or fit.normal()
        return _Trial(climb_or_borrow(self._problem, start, effort, pool, pooled=True), fit)
