"""A mixture with its evidence, and variational EM, which raises that evidence.

    log evidence ≥ Σ_c log p(rows of c) + log p(counts) + entropy of the rows' memberships

where every parameter of a component is integrated out. A table of statistics has a row
[ count | mean | covariance | log volume | counts of levels ] for each component. It is all that a
move of the search needs to propose.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data import progress
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.components.mixed import Components
from mixtura.finite.components.student import LEAST_DF, better_df
from mixtura.finite.evidence.prior import FEW_ROWS, TAIL_COST, Prior, log_partition_prior
from mixtura.finite.measurement.reliability import Reliability
from mixtura.finite.model import Model
from mixtura.finite.passes import total_moments, total_sums
from mixtura.kernels.finite.evidence import (
    POOLING,
    SHRINKAGE,
    VOLUME_CONFIDENCE,
    VOLUME_VARIANCE,
    absorb,
    condition,
)

_VACANT = 0.5  # rows
_SETTLING_STEPS = 3
_PATIENCE = 10  # steps like the last that a trial may be from its goal
_ENOUGH = 0.01  # of its lead over that goal: a step that gains less ends a trial
_MOST_MOMENTUM = 0.9


class Posterior:
    """What follows from a table of `statistics`, which it takes over, and the `shared` parameters.

    `evidence` lacks the entropy until a pass adds it; `terms` (k,) are the components' parts of it.
    Unless it may `learn`, the shared parameters stay as they are.
    """

    __slots__ = (
        "components", "evidence", "precisions", "prior", "shared", "statistics", "terms",
    )  # fmt: skip

    def __init__(
        self, prior: Prior, statistics: Floats, shared: Floats, df: float, learn: bool = True
    ) -> None:
        k, d, width = len(statistics), prior.n_columns, prior.width
        self.prior, self.statistics, self.shared = prior, statistics, shared.copy()
        table, factors = np.empty((k, width)), np.empty((k, width))
        self.precisions, self.terms = np.empty((k, width - 1 - d)), np.empty(k)
        self.evidence = condition(
            statistics, d, prior.vector, self.shared, learn, table, factors, self.precisions,
            self.terms,
        )  # fmt: skip
        self.evidence += log_partition_prior(k, sum(statistics[:, 0].tolist())) - TAIL_COST / df
        log_shares = None
        if prior.categories is not None:
            terms, log_shares = prior.categories.condition(statistics[:, width + 1 :])
            self.terms += terms
            self.evidence += float(terms.sum())
        if not abs(self.evidence) < math.inf:
            self.evidence = -math.inf
        self.components = Components(table, prior.layout, df, log_shares, factors)

    def __len__(self) -> int:
        return len(self.statistics)

    @property
    def counts(self) -> Floats:
        return self.statistics[:, 0]

    @property
    def pooling(self) -> float:
        """The rows that the shared shape counts for in each covariance."""
        return float(self.shared[POOLING])

    @property
    def volume_variance(self) -> float:
        """That of the components' log volumes, which is 0 if they share one covariance."""
        tied = self.prior.vector[VOLUME_CONFIDENCE] == math.inf
        return 0.0 if tied else float(self.shared[VOLUME_VARIANCE])

    def widths(self) -> Floats:
        """How much wider new rows lie than each covariance says (k,), since it and the mean are
        unsure."""
        rows, side = self._rows_behind_covariances()
        widths: Floats = rows / np.maximum(rows - side - 1, rows / 3)
        return widths * (1 + 1 / np.maximum(self.counts, 1))

    def predictive(self) -> Components:
        """The mixture that new rows follow. Each unsure covariance makes a t of its component,
        with as many degrees of freedom as it has rows to spare; all get their average tails."""
        model, (rows, side) = self.estimate(), self._rows_behind_covariances()
        df, widths = model.df, self.widths()
        if self.prior.fits_tails:
            df = max(
                1 / (1 / df + float(model.weights @ (1 / np.maximum(rows - side + 1, 3)))), LEAST_DF
            )
            widths *= (1 - 2 / df) / (1 - 2 / model.df)
        model.table[:, model.layout.covariances] *= widths[:, None]
        return Components(model.table, model.layout, df, model.log_shares)

    def _rows_behind_covariances(self) -> tuple[Floats, int]:
        """Each posterior's degrees of freedom (k,), and the side of the matrices."""
        side, counts = 1 if self.components.diagonal else self.prior.n_columns, self.counts.clip(1)
        pooled = (self.pooling + side - 1) * (1 + FEW_ROWS / counts)
        # The shared shape is itself no surer than the other components' rows and its own prior.
        others = counts.sum() - counts + self.shared[SHRINKAGE] + side
        return 1 / (1 / pooled + 1 / others) + counts - 1, side

    def with_statistics(self, statistics: Floats, learn: bool = True) -> "Posterior":
        return Posterior(self.prior, statistics, self.shared, self.components.df, learn)

    def without(self, *components: int) -> Floats:
        """The statistics of the other components."""
        return self.statistics[[c for c in range(len(self)) if c not in components]]

    def estimate(self) -> Components:
        """The mixture to report and to predict with."""
        categories, model = self.prior.categories, self.components
        counts = self.statistics[:, self.prior.width + 1 :]
        table = model.table.copy()
        table[:, 0] = self.counts / self.counts.sum()
        log_shares = categories.log_shares(counts) if categories else None
        return Components(table, model.layout, model.df, log_shares)

    def normal(self) -> Model:
        """The mixture with normal tails and no categories, as a start for maximum likelihood,
        whose variances make no allowance for the fitted means."""
        allowance = max(1 - len(self) / self.counts.sum(), 1e-3)
        model = self.components.with_covariances(self.components.covariances * allowance)
        model.weights[:] = np.maximum(self.counts, _VACANT / 2)
        return model.weighing(1.0)

    def settled(self) -> "Posterior":
        """The same statistics, with the volumes and the shared parameters fitted to them."""
        fit = self
        for _ in range(_SETTLING_STEPS):
            fit = fit.with_statistics(fit.statistics.copy())
        return fit

    def scaled(self, total: float) -> "Posterior":
        """As if rows of this `total` weight were just like those of the fit."""
        statistics, factor = self.statistics.copy(), total / self.counts.sum()
        statistics[:, 0] *= factor
        statistics[:, self.prior.width + 1 :] *= factor
        return self.with_statistics(statistics)

    def given(self, model: Model, rows: Block) -> "Posterior":
        """The posterior for the memberships of `rows` in any normal `model`."""
        return self.from_pass(model, *total_moments(rows, model))

    def from_pass(self, model: Model, log_likelihood: float, moments: Floats) -> "Posterior":
        """`given`, from what a pass has found already."""
        k, d = model.means.shape
        statistics = np.column_stack([model.table, np.full(k, math.nan)])
        precisions = model.whiteners**2 if model.diagonal else model.precisions.reshape(k, -1)
        labelled = absorb(moments, moments, d, math.inf, model.factors, precisions, statistics)
        fit = self.with_statistics(statistics).settled()
        fit.evidence += log_likelihood - labelled
        return fit

    def observe(self, source: Source) -> tuple[Floats, float, float, Reliability | None]:
        """One pass: new statistics, the entropy, a better df, and any errors' effect."""
        model, width = self.components, self.prior.width
        log_likelihood, moments, tail_sums, levels, information = total_sums(source, model)
        statistics, df = self.statistics.copy(), model.df
        d = model.n_columns
        labelled = absorb(moments, tail_sums, d, df, model.factors, self.precisions, statistics)
        if model.log_shares is not None:
            statistics[:, width + 1 :] = levels
            labelled += float(np.vdot(levels, model.log_shares))
        if self.prior.fits_tails:
            count, logarithms = tail_sums.sum(axis=0).tolist()
            df = better_df(df, d, count, float(moments[:, 0].sum()), logarithms, TAIL_COST)
        entropy, hidden = log_likelihood - labelled, None
        if information.size:
            hidden = Reliability.of(model, statistics[:, 0], information)
            entropy += hidden.overcharge(self.pooling, self.volume_variance)
        return statistics, entropy, df, hidden

    def beyond(self, before: "Posterior", hidden: Reliability) -> "Posterior":
        """Where the step from `before` leads if it goes on, since errors make EM's steps short."""
        statistics, width = self.statistics.copy(), self.prior.width
        old, new = (self.components.with_table(fit.statistics[:, :width]) for fit in (before, self))
        statistics[:, :width], growth = hidden.extend(old, new, self.pooling, self.volume_variance)
        statistics[:, width] += growth
        return self.with_statistics(statistics, learn=False)

    def carried_on(self, before: "Posterior", share: float) -> "Posterior":
        """Further by a `share` of the step from `before`, unless that leaves no valid model."""
        statistics = self.statistics + share * (self.statistics - before.statistics)
        for counts in (slice(1), slice(self.prior.width + 1, None)):
            statistics[:, counts] = np.maximum(
                statistics[:, counts], self.statistics[:, counts] / 2
            )
        ahead = self.with_statistics(statistics, learn=False)
        return ahead if ahead.evidence > -math.inf else self

    def partition(self, rows: Block, memberships: Floats | Bools) -> Floats:
        """The statistics of groups of rows, given as memberships (m, n).

        This has one component, which weighs far rows down and fills in missing cells.
        """
        return self.of_groups(map(rows.with_weights, memberships * rows.counts()))

    def of_groups(self, groups: Iterable[Block]) -> Floats:
        """`partition`, for groups that each have their own rows."""
        statistics = np.concatenate([self.observe(rows)[0] for rows in groups])
        statistics[:, self.prior.width] = math.nan
        return statistics


@dataclass(frozen=True)
class Patience:
    """Refining ends after so many `steps`, or one that moves the evidence by under `tolerance`."""

    steps: int
    tolerance: float


def refine(
    source: Source,
    start: Posterior,
    patience: Patience,
    goal: float = -math.inf,
    learn: bool = True,
    keep_all: bool = False,
) -> Posterior:
    """Variational EM from `start`, until the evidence `goal` is out of reach or left well behind.

    A component that loses its rows is dropped; or, to `keep_all`, the step before is the last.
    Where components overlap EM creeps, so while the evidence rises each pass starts a little ahead,
    with Nesterov's momentum. The evidence is a lower bound wherever its pass starts.
    """
    progress.advance("Choosing components")
    now, ahead, before, steps, rises = start, start, math.nan, 0, 0
    while steps < patience.steps and now.evidence > -math.inf:
        statistics, entropy, df, hidden = ahead.observe(source)
        counts = statistics[:, 0].tolist()
        vacated = min(counts) < _VACANT < max(counts)
        if vacated and keep_all:
            break
        if vacated:
            statistics = statistics[statistics[:, 0] >= _VACANT]
        last, now = now, Posterior(now.prior, statistics, now.shared, df, learn)
        now.evidence += entropy
        pace, lead = abs(now.evidence - before), now.evidence - goal
        decided = lead < -_PATIENCE * pace or pace < _ENOUGH * lead < math.inf
        steps += not vacated
        if not vacated and (pace < patience.tolerance or decided or steps == patience.steps):
            break
        rises = 0 if vacated or now.evidence < before else rises + 1
        if hidden and rises:
            ahead = now.beyond(ahead, hidden)
        elif rises > 1:
            ahead = now.carried_on(last, min((rises - 1) / (rises + 1), _MOST_MOMENTUM))
        else:
            ahead = now
        before = now.evidence
    return now
