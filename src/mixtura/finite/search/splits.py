"""Splits: fit two or more components to the rows of one, leaving the rest of the model aside.

A row counts by its responsibility, so by Jensen's inequality the whole model gains at least what
the local fit gains.
"""

from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.borrowing import Fit, ample, fit_soundly
from mixtura.finite.model import Model
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.passes import impute, responsibilities, total_log_density, total_moments
from mixtura.finite.problem import Problem
from mixtura.finite.search.criterion import large_size, price
from mixtura.finite.search.cuts import Outline
from mixtura.finite.starts import from_memberships

_GLANCE = Effort(max_steps=1, remaining=0.5, cautious=False)
_LOOK = Effort(max_steps=10, remaining=0.5, cautious=False)
_MOST_NEIGHBOURS = 8  # whose shapes enter the price of a split
_CLEAR_GAP = 0.3  # the gain a row of a cut between distinct clusters; no other need be tried
_MOST_GATHERED = 40_000  # rows
_MOVED = 0.1  # of its weight or standard deviations, before a component is looked at again
_COMPLETE = 0.25  # the least share of complete rows that can speak for all
_MEMBER = 0.003  # the responsibility below which a row is left out of a local fit


class Split(NamedTuple):
    component: int
    parts: Model  # with weights that sum to one
    gain: float
    price: float
    fewest_rows: float  # those of the smallest part

    @property
    def profit(self) -> float:
        return self.gain - self.price

    @property
    def is_hopeful(self) -> bool:
        """A local fit understates the gain where neighbours can adapt, so half is worth a try."""
        return self.profit > -0.5 * max(self.price, 0)


def apply_splits(model: Model, splits: list[Split]) -> Model:
    """`model` with the parts in place of their components."""
    grown = model.without(*(split.component for split in splits))
    for split in splits:
        grown += split.parts.weighing(model.weights[split.component])
    return grown


def first_within(room: int, splits: list[Split]) -> list[Split]:
    """The first splits, which add up to `room` components."""
    added = accumulate(len(split.parts) - 1 for split in splits)
    return [split for split, total in zip(splits, added, strict=True) if total <= room]


def underseen(problem: Problem, model: Model, sample: Block) -> Bools:
    """Which components (k,) have rows enough to split, but too few of them in the sample."""
    counts, seen = (model.weights * rows.total_weight for rows in (problem.source, sample))
    few_to_gather = model.weights * problem.source.n_rows < _MOST_GATHERED
    return (counts > 3.5) & (seen < large_size(problem)) & few_to_gather


class Splitter:
    """Proposes splits on `rows`, and remembers them for components that have hardly moved."""

    def __init__(self, problem: Problem, rows: Block) -> None:
        self._problem, self._rows = problem, rows
        self._floor = np.zeros(rows.n_columns) if problem.floor is None else problem.floor
        self._seen = np.empty((0, 2 + 2 * rows.n_columns))
        self._proposals: list[list[Split] | None] = []  # None: the rows looked normal

    def propose(self, fit: Fit, room: int, thorough: bool = False) -> list[list[Split]]:
        """For each component its splits into up to `room` more, the most profitable first.

        Unless `thorough`, one whose rows look normal has none.
        """
        model = fit.model
        # A small component is judged against the large ones, so it is stale once they multiply.
        large = fit.point.counts >= large_size(self._problem)
        context, deviations = np.where(large, -1, large.sum()), np.sqrt(model.variances)
        summaries = np.column_stack([context, model.weights, model.means, deviations])
        units = np.column_stack([np.ones(len(model)), model.weights, deviations, deviations])
        alike = (np.abs(self._seen - summaries[:, None]) < _MOVED * units[:, None]).all(axis=2)
        known = {c: self._proposals[last] for c, last in zip(*alike.nonzero(), strict=True)}
        stale = [c for c in range(len(model)) if c not in known or (thorough and known[c] is None)]
        if stale:
            shares, counts = responsibilities(model, self._rows), self._rows.counts()
            completed = impute(model, self._rows) if self._rows.incomplete else self._rows.values
            for c in stale:
                members = np.flatnonzero(shares[:, c] > _MEMBER)
                values = self._rows.values.take(members, axis=0)
                local = Block(values, shares[members, c] * counts[members], self._rows.incomplete)
                filled = completed[members] if local.incomplete else values
                known[c] = self._split(fit, c, local, filled, thorough)
                self._proposals.append(known[c])
            self._seen = np.vstack([self._seen, summaries[stale]])
        return [
            [
                split._replace(component=c)
                for split in known[c] or ()
                if len(split.parts) <= room + 1
            ]
            for c in range(len(model))
        ]

    def best(self, fit: Fit, room: int, thorough: bool = False) -> list[Split]:
        """The first proposal of each component that has one, the most profitable first."""
        best = [splits[0] for splits in self.propose(fit, room, thorough) if splits]
        return sorted(best, key=lambda split: -split.profit)

    def forget(self, made: list[Split]) -> None:
        """What is left of a component after a small half has gone would pass for the same one."""
        spent = {split.parts for split in made}
        for summary, splits in zip(self._seen, self._proposals, strict=True):
            if any(split.parts in spent for split in splits or ()):
                summary[:] = np.nan

    def _split(
        self, fit: Fit, c: int, local: Block, completed: Floats, thorough: bool
    ) -> list[Split] | None:
        if local.n_rows < 2 or (completed == completed[0]).all():
            return []
        parent = fit.model[[c]].weighing(1.0)
        before, moments = total_moments(local, parent)
        outline = Outline(completed, local.weights, self._floor)
        if not thorough and self._looks_normal(local, parent, before, outline):
            return None

        whole, problem = self._problem, replace(self._problem, source=local)
        lends = ample(whole, fit.model, fit.point.counts) & ~fit.borrowed
        lenders = fit.model[lends]
        context = _neighbours(fit.model, c, lends)
        others, their_moments = fit.model[context], fit.point.moments[context]
        scale = fit.point.counts[c] / local.total_weight  # the sample may be a part of the rows

        def priced(part: Model, moments: Floats, borrowed: Bools) -> float:
            """The price of `part` together with the components whose shapes it could use."""
            all_moments = np.concatenate([their_moments, scale * moments])
            all_borrowed = np.concatenate([fit.borrowed[context], borrowed])
            return price(whole, others + part, all_moments, all_borrowed)

        old_price = priced(parent, moments, fit.borrowed[[c]])

        def try_split(start: Model, effort: Effort) -> Split:
            point, borrowed, *_ = fit_soundly(problem, start, effort, lenders=lenders)
            cost = priced(point.model, point.moments, borrowed) - old_price
            return Split(c, point.model, point.log_likelihood - before, cost, min(point.counts))

        splits = []
        for cut in outline.cuts():
            splits.append(try_split(from_memberships(problem, local, cut, parent), _GLANCE))
            clear = max(_CLEAR_GAP * local.total_weight, 10 * splits[-1].price)
            if len(cut) == 2 and splits[-1].profit > clear:
                break
        splits.sort(key=lambda split: -split.profit)
        if splits:
            look = replace(_LOOK, goal=before + splits[0].price / 4)
            splits[0] = try_split(splits[0].parts, look)
        return splits

    def _looks_normal(
        self, rows: Block, parent: Model, log_likelihood: float, outline: Outline
    ) -> bool:
        """Filled-in cells vary too little, so only complete rows can vouch for the shape."""
        if not rows.incomplete:
            return outline.looks_normal(log_likelihood)
        whole = ~np.isnan(rows.values).any(axis=1)
        complete = Block(rows.values[whole], rows.weights[whole])
        if complete.total_weight < _COMPLETE * rows.total_weight or not outline.is_one_even_hump():
            return False
        if (complete.values == complete.values[0]).all():
            return False
        theirs = Outline(complete.values, complete.weights, self._floor)
        return theirs.looks_normal(total_log_density(complete, parent))


def _neighbours(model: Model, c: int, among: Bools) -> Ints:
    """The nearest few of some components (k,), other than c."""
    others: Ints = np.flatnonzero(among & (np.arange(len(model)) != c))
    if len(others) <= _MOST_NEIGHBOURS:
        return others
    apart: Floats = (model.whiten(c, model.means[others]) ** 2).sum(axis=1)
    return others.take(apart.argsort()[:_MOST_NEIGHBOURS])
