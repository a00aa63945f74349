"""A row's label as one more categorical column, missing where the row has none.

Its prior is so sparse that no component holds two classes, so the ordinary search serves.
"""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.components.categorical import LEVELS, Dirichlet
from mixtura.finite.evidence.posterior import Posterior

LABEL = "label"  # the extra that holds each row's class, counted from 0, or NaN

_SPARSE = 1e-200  # the prior count of each class in a component
_NEVER = -1e4  # a log-probability that is as good as −∞, and spoils no sum
_STRAY = 0.05  # a share of a class's labels, and of those that a component would have by chance


class _Exclusive(Dirichlet):
    """Under `_SPARSE` counts, a class that a component lacks would have a log-share of −10²⁰⁰."""

    def condition(self, counts: Floats) -> tuple[Floats, Floats]:
        evidence, log_shares = super().condition(counts)
        return evidence, np.maximum(log_shares, _NEVER)


@dataclass(frozen=True)
class Labels:
    """The classes, as a last column of levels after those of any other `categories`."""

    categories: Dirichlet | None
    n_classes: int

    @property
    def prior(self) -> Dirichlet:
        others = self.categories or Dirichlet(np.empty(0), np.empty(0, np.intp))
        column = np.full(self.n_classes, others.columns.max(initial=-1) + 1)
        counts = np.full(self.n_classes, _SPARSE)
        return _Exclusive(np.r_[others.pseudo_counts, counts], np.r_[others.columns, column])

    def as_levels(self, rows: Block) -> Block:
        first = len(self.categories.columns) if self.categories else 0
        others = rows.extras.get(LEVELS, np.empty((rows.n_rows, 0)))
        own = first + np.nan_to_num(rows.extras[LABEL], nan=self.n_classes)
        levels = np.column_stack([np.where(others < first, others, first + self.n_classes), own])
        return Block(rows.values, rows.weights, rows.incomplete, {**rows.extras, LEVELS: levels})

    def hidden(self, rows: Block) -> Block:
        """The reverse of `as_levels`."""
        first = len(self.categories.columns) if self.categories else 0
        extras = {LEVELS: np.minimum(rows.extras[LEVELS][:, :-1], first)} if first else {}
        return Block(rows.values, rows.weights, rows.incomplete, extras)

    def removed(self, fit: Posterior) -> Posterior:
        """The same components, which no longer know of labels."""
        prior = replace(fit.prior, categories=self.categories)
        statistics = fit.statistics[:, : -self.n_classes].copy()
        return Posterior(prior, statistics, fit.shared, fit.components.df, learn=False)

    def counts(self, fit: Posterior) -> Floats:
        """Each component's rows with each label, shape (k, n_classes)."""
        return fit.statistics[:, -self.n_classes :]

    def owners(self, fit: Posterior) -> Ints:
        """Each component's class (k,), or −1 if it has no labelled rows but a stray one."""
        counts = self.counts(fit)
        owners, own = counts.argmax(axis=1), counts.max(axis=1)
        by_chance = fit.counts * counts.sum() / fit.counts.sum()
        is_stray = own <= _STRAY * np.minimum(counts.sum(axis=0)[owners], by_chance)
        is_largest = (own == counts.max(axis=0)[owners]) & (own > 0)
        return np.where(is_largest | ~(is_stray | (own < 0.5)), owners, -1)

    def share(self, fit: Posterior) -> float:
        """That of the rows which have a label."""
        return float(self.counts(fit).sum() / fit.counts.sum())
