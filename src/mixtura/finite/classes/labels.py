"""A row's label as one more categorical column, missing where the row has none.

Its prior is so sparse that no component holds two classes, so the ordinary search serves. Whether
a row has a label is a column too, since a crowd of rows without any is a sign of a new cluster.
"""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.components.categorical import LEVELS, Dirichlet
from mixtura.finite.evidence.posterior import Posterior

LABEL = "label"  # the extra that holds each row's class, counted from 0, or NaN

_SPARSE = 1e-200  # the prior count of each class in a component
_EVENNESS = 30.0  # rows' worth of belief that every component has labels at the same rate
_NEVER = -1e4  # a log-probability that is as good as −∞, and spoils no sum
_STRAY = 0.05  # a share of a class's labels, and of those that a component would have by chance


class _Exclusive(Dirichlet):
    """Under `_SPARSE` counts, a class that a component lacks would have a log-share of −10²⁰⁰."""

    def condition(self, counts: Floats) -> tuple[Floats, Floats]:
        evidence, log_shares = super().condition(counts)
        return evidence, np.maximum(log_shares, _NEVER)


@dataclass(frozen=True)
class Labels:
    """Two columns of levels after those of any other `categories`: whether a row has a label, as
    the share `rate` of them do, and its class."""

    categories: Dirichlet | None
    n_classes: int
    rate: float

    @property
    def prior(self) -> Dirichlet:
        others = self.categories or Dirichlet(np.empty(0), np.empty(0, np.intp))
        columns = others.columns.max(initial=-1) + np.repeat([1, 2], [2, self.n_classes])
        rates = np.maximum([1 - self.rate, self.rate], _SPARSE) * _EVENNESS
        counts = np.r_[others.pseudo_counts, rates, np.full(self.n_classes, _SPARSE)]
        return _Exclusive(counts, np.r_[others.columns, columns])

    def as_levels(self, rows: Block) -> Block:
        first, classes = self._n_other_levels, rows.extras[LABEL]
        others = rows.extras.get(LEVELS, np.empty((rows.n_rows, 0)))
        others = np.where(others < first, others, first + 2 + self.n_classes)
        own = first + ~np.isnan(classes), first + 2 + np.nan_to_num(classes, nan=self.n_classes)
        extras = {**rows.extras, LEVELS: np.column_stack([others, *own])}
        return Block(rows.values, rows.weights, rows.incomplete, extras)

    def hidden(self, rows: Block) -> Block:
        """The reverse of `as_levels`."""
        first = self._n_other_levels
        extras = {LEVELS: np.minimum(rows.extras[LEVELS][:, :-2], first)} if first else {}
        return Block(rows.values, rows.weights, rows.incomplete, extras)

    def removed(self, fit: Posterior) -> Posterior:
        """The same components, which no longer know of labels."""
        prior = replace(fit.prior, categories=self.categories)
        statistics = fit.statistics[:, : -2 - self.n_classes].copy()
        return Posterior(prior, statistics, fit.shared, fit.components.df, learn=False)

    @property
    def _n_other_levels(self) -> int:
        return len(self.categories.columns) if self.categories else 0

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
