"""Categorical columns, independent of each other and of the measurements within a component.

The levels of all such columns are numbered through, from 0 to L − 1, and L marks a missing cell.
A block carries each row's levels, shape (n, columns), as its extra `LEVELS`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block

LEVELS = "levels"


def log_density(log_shares: Floats, rows: Block) -> Floats:
    """The log-probability of each row's levels in each component, shape (k, n)."""
    padded = np.concatenate([log_shares, np.zeros((len(log_shares), 1))], axis=1)
    total: Floats = np.zeros((len(log_shares), rows.n_rows))
    for column in _levels(rows).T:
        total += padded.take(column, axis=1)
    return total


def count_levels(rows: Block, shares: Floats, n_levels: int) -> Floats:
    """How much of the weighted responsibilities `shares` (n, k) each level has, shape (k, L)."""
    return shares.T @ indicators(rows, n_levels)


def indicators(rows: Block, n_levels: int) -> Floats:
    """1 where a row has a level and 0 elsewhere, shape (n, L)."""
    table = np.zeros((rows.n_rows, n_levels + 1))
    table[np.arange(rows.n_rows)[:, None], _levels(rows)] = 1.0
    return table[:, :n_levels]


def _levels(rows: Block) -> Ints:
    return rows.extras[LEVELS].astype(np.intp)


@dataclass(frozen=True)
class Dirichlet:
    """The prior of the shares: `pseudo_counts` (L,) for levels of these `columns` (L,)."""

    pseudo_counts: Floats
    columns: Ints

    def condition(self, counts: Floats) -> tuple[Floats, Floats]:
        """From counts of levels (k, L): each component's log-evidence (k,), and E log share."""
        after = self.pseudo_counts + counts
        totals = self._totals(after)
        evidence = gammaln(after).sum(axis=1) - gammaln(totals).sum(axis=1) - self._log_beta
        return evidence, digamma(after) - digamma(totals)[:, self.columns]

    def times(self, strength: float) -> "Dirichlet":
        """The same shares, held so many times as firmly."""
        return Dirichlet(strength * self.pseudo_counts, self.columns)

    def log_shares(self, counts: Floats) -> Floats:
        """The logarithm of each share's posterior mean, shape (k, L)."""
        after = self.pseudo_counts + counts
        logs: Floats = np.log(after / self._totals(after)[:, self.columns])
        return logs

    def _totals(self, counts: Floats) -> Floats:
        return np.add.reduceat(counts, self._starts, axis=1)

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.columns, np.arange(self.columns[-1] + 1))

    @cached_property
    def _log_beta(self) -> float:
        """The logarithm of the prior's normalising constant."""
        before = self.pseudo_counts[None]
        return float(gammaln(before).sum() - gammaln(self._totals(before)).sum())


# Components may differ in their shares freely, or hardly at all. With one strength, a table of
# noise would be best explained by single rows, which pay nothing for their shares.
STRENGTHS = (1.0, 4.0, 16.0, 256.0)


@dataclass(frozen=True)
class PooledDirichlet(Dirichlet):
    """A Dirichlet prior at whichever of the `STRENGTHS` has the highest evidence."""

    def condition(self, counts: Floats) -> tuple[Floats, Floats]:
        return max((one.condition(counts) for one in self._choices), key=lambda pair: pair[0].sum())

    @cached_property
    def _choices(self) -> list[Dirichlet]:
        return [self.times(strength) for strength in STRENGTHS]
