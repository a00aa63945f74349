"""Clusters from components: join groups across the faintest valley, until only clear ones are left.

A valley's clarity is its depth below the lower of two groups' peaks, times the root of their
rows: about twice a z-score. So many rows can show a shallow valley, and three rows a deep one.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.clusters import rules
from mixtura.finite.clusters.landscape import Landscape, covers, survey
from mixtura.finite.evidence.posterior import Posterior
from mixtura.finite.model import Model


@dataclass(frozen=True)
class Hierarchy:
    """`groups[j]` (k,) is each component's group after j joins, and `clarities[j]` is that of the
    valley that the next join crosses. Clusters are parted by valleys of the `threshold` or more."""

    groups: Ints  # (k, k)
    clarities: Floats  # (k − 1,), never falling
    threshold: float
    peaks: Floats  # (k,), as in `Landscape`
    towers: Floats  # (k,), likewise

    @classmethod
    def of(cls, fit: Posterior, rows: Block) -> "Hierarchy":
        """`rows` are a sample of those of the fit."""
        k, d, counts = len(fit), fit.prior.n_columns, np.maximum(fit.counts, 1e-3)
        landscape = survey(fit.estimate(), counts, fit.widths(), rows)
        threshold = rules.CLEAR + math.log(k) + rules.CLEAR_PER_AXIS * min(k - 1, d)
        return cls(*_join(landscape, counts, d), threshold, landscape.peaks, landscape.towers)

    @property
    def n_clusters(self) -> int:
        return 1 + int(np.count_nonzero(self.clarities >= self.threshold))

    def cut(self, n_clusters: int) -> Ints:
        """Each component's cluster, shape (k,)."""
        return np.unique(self.groups[-n_clusters], return_inverse=True)[1]

    def log_odds(self) -> Floats:
        """Of 1 to k clusters against the best number: each valley that is crossed although it is
        clear, or kept although it is faint, costs half the difference of the squared z-scores."""
        margins = (self.clarities[::-1] ** 2 - self.threshold**2) / 8
        best = self.n_clusters - 1
        crossed = np.cumsum(margins[:best][::-1])[::-1]
        return np.concatenate([-crossed, [0.0], np.cumsum(margins[best:])])

    def background(self, model: Model, clusters: Ints) -> Bools:
        """Which components (k,) are so wide that they hold the summit of another cluster.

        Such a component gathers the tails of several clusters, so it has no say in a row's label.
        """
        order = np.argsort(-self.peaks, kind="stable")
        summits = order[np.unique(clusters[order], return_index=True)[1]]
        holds = covers(model)[:, summits] & (clusters[:, None] != clusters[summits])
        holds &= model.log_volumes[:, None] > model.log_volumes[summits]
        holds &= self.towers[summits] <= 0
        wide: Bools = holds.any(axis=1)
        wide[summits] = False
        return wide


def _join(landscape: Landscape, counts: Floats, d: int) -> tuple[Ints, Floats]:
    k = len(counts)
    peaks, passes = landscape.peaks.copy(), landscape.passes.copy()
    np.maximum(passes, passes[passes > -np.inf].min(initial=0) - 1, out=passes)
    towers = landscape.towers.copy()
    sizes, members = counts.copy(), np.ones(k)
    groups, clarities = np.tile(np.arange(k), (k, 1)), np.empty(k - 1)
    joined = np.eye(k, dtype=np.bool_)
    for step in range(k - 1):
        depths = np.minimum.outer(peaks, peaks) - passes
        towering = (towers[:, None] > 0) != (towers > 0)
        depths = np.where(towering, np.maximum(depths, np.maximum.outer(towers, towers)), depths)
        depths -= rules.RIPPLE + rules.RIPPLE_GROWTH * np.log(np.add.outer(members, members) - 1)
        rows = 2 / np.add.outer(1 / sizes, 1 / sizes)
        depths -= rules.STRAY * d * np.abs(np.subtract.outer(1 / sizes, 1 / sizes))
        clarity = np.maximum(depths, 0) * np.sqrt(rows)
        # Where there is no valley, the highest pass is crossed first, as in a climb.
        order = np.where(depths > 0, clarity, -1e4 - passes.clip(-1e3))
        order[joined] = np.inf
        kept, gone = divmod(int(order.argmin()), k)
        clarities[step] = clarity[kept, gone]
        passes[kept] = passes[:, kept] = np.maximum(passes[kept], passes[gone])
        peaks[kept] = max(peaks[kept], peaks[gone])
        towers[kept] = towers[kept if sizes[kept] > sizes[gone] else gone]
        sizes[kept] += sizes[gone]
        members[kept] += members[gone]
        joined[gone] = joined[:, gone] = True
        groups[step + 1 :, groups[step] == gone] = kept
    return groups, np.maximum.accumulate(clarities)
