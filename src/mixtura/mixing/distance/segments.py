"""Sorted rows, split where they lie out of each other's reach (Wang and Witten's equation 9)."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.likelihood.interpolation import tabulated
from mixtura.mixing.likelihood.tiling import even_runs
from mixtura.mixing.observations import Observations, is_constant, repeated

_KNOWN_GROUPS = 32
_GROUPS_PER_DOUBLING = 8
_SUBGROUPS = 16
_HAIR = 1e-12  # relative: more than the rounding of count / exposure · exposure
_TABLES_AT_ONCE = 8


class _Group(NamedTuple):
    """Rows with nearly equal `known`: their share, and some values with shares among them."""

    share: float
    known: Floats
    shares: Floats


@dataclass(frozen=True)
class Segment:
    """Rows in order of their estimates of θ, which take the place of x in every criterion."""

    family: Family
    rows: Observations
    estimate: Floats
    position: Floats
    cumulative: Floats
    """The weight that comes before each row and after the last, from any origin: (n + 1,)."""

    @classmethod
    def of(cls, family: Family, rows: Observations) -> "Segment":
        if is_constant(rows.known) and is_constant(rows.weight):
            rows = Observations.of(np.sort(family.fold(rows.x)), rows.known[0], rows.weight[0])
        else:
            rows = rows[np.argsort(family.estimate(rows.x, rows.known))]
        estimate, cumulative = family.estimate(rows.x, rows.known), np.zeros(len(rows) + 1)
        np.cumsum(rows.weight, out=cumulative[1:])
        return cls(family, rows, estimate, family.stabilize(estimate), cumulative)

    def part(self, start: int, stop: int) -> "Segment":
        run = slice(start, stop)
        cumulative = self.cumulative[start : stop + 1]
        return Segment(
            self.family, self.rows[run], self.estimate[run], self.position[run], cumulative
        )

    @cached_property
    def total(self) -> float:
        return float(self.rows.weight.sum())

    @cached_property
    def spread(self) -> Floats:
        """Each row's spread, (n,)."""
        known = self.rows.known
        return repeated(self.family.spread(known[:1] if is_constant(known) else known), len(known))

    def cuts(self) -> Ints:
        """The first row of each group that no earlier row's interval meets."""
        if is_constant(self.spread):
            apart = np.diff(self.position) > 2 * self.family.reach * self.spread[0]
        else:
            reach = self.family.reach * self.spread
            reached = np.maximum.accumulate(self.position + reach)
            apart = reached[:-1] < np.minimum.accumulate((self.position - reach)[::-1])[-2::-1]
        return np.append(0, 1 + np.flatnonzero(apart))

    def below(self, estimate: Floats) -> Floats:
        """The end of an interval that is to take in counts equal to `estimate` from below."""
        return estimate * (1 - _HAIR) - 1e-200 if self.family.discrete else estimate

    def above(self, estimate: Floats) -> Floats:
        return estimate * (1 + _HAIR) + 1e-200 if self.family.discrete else estimate

    def share(self, ends: Floats, ties: float = 0.5) -> Floats:
        """The share of the segment below each end, where a row on the end counts as `ties`."""
        before = self.cumulative[self.estimate.searchsorted(ends)] - self.cumulative[0]
        through = self.cumulative[self.estimate.searchsorted(ends, "right")] - self.cumulative[0]
        return np.asarray((before + ties * (through - before)) / self.total)

    def probability(self, ends: Floats, theta: Floats) -> Floats:
        """The mean over rows of P(estimate ≤ end | θ), of shape (ends, θ)."""
        work, groups = partial(self._part_of_probability, ends, theta), self._known_groups
        if len(groups) == 1:
            return work(groups[0])
        batches = (groups[run] for run in even_runs(len(groups), _TABLES_AT_ONCE))
        return np.asarray(sum(sum(map_in_order(work, some)) for some in batches))

    def _part_of_probability(self, ends: Floats, theta: Floats, group: _Group) -> Floats:
        share, known, shares = group
        centre = np.array(known @ shares)
        if not self.family.discrete:
            table = self._cdf(self.family.observation(ends, centre), theta, centre)
        else:  # an end falls between different counts for different rows of one group
            x = np.floor(self.family.observation(ends[:, None], known)) @ shares
            whole = np.floor(x + 1e-9)
            counts, which = np.unique(np.append(whole, whole + 1), return_inverse=True)
            lower, upper = self._cdf(counts, theta, centre)[which.reshape(2, -1)]
            table = lower + (x - whole)[:, None] * (upper - lower)
        table *= share
        return table

    def _cdf(self, x: Floats, theta: Floats, known: Floats) -> Floats:
        table = partial(self.family.folded_cdf, x[:, None], known=known)
        return tabulated(table, self.family, theta, float(self.family.spread(known)))

    @cached_property
    def _known_groups(self) -> list[_Group]:
        known = self.rows.known
        if is_constant(known):
            return [_Group(1.0, known[:1], np.ones(1))]
        level = np.log2(known / known.min())
        level *= _SUBGROUPS * min(_GROUPS_PER_DOUBLING, 0.999 * _KNOWN_GROUPS / (level.max() or 1))
        bins, size = level.astype(np.intp), _KNOWN_GROUPS * _SUBGROUPS
        weights = np.bincount(bins, self.rows.weight, size).reshape(-1, _SUBGROUPS)
        sums = np.bincount(bins, self.rows.weight * known, size).reshape(-1, _SUBGROUPS)
        return [
            _Group(
                weight.sum() / self.total, total[held] / weight[held], weight[held] / weight.sum()
            )
            for weight, total, held in zip(weights, sums, weights > 0, strict=True)
            if held.any()
        ]
