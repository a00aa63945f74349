"""Clusters from components: join groups across the faintest border, until only clear ones are left.

    clarity = log(1 + √m × valley) + log(1 + √m × sag)

The valley is the depth of the pass below the lower of two groups' peaks, and the sag is that of
the straightest ridge between them (see `landscape`). m is the harmonic mean of their rows, so many
rows can show a shallow valley, and three rows a deep one.

In many columns every population is lumpy, and some view parts any two of its lumps. So m is
discounted by (the two groups' share of all rows)^(2 − 4/d): two lumps need a deeper valley than two
halves of the table do, or than a rare group beside the bulk.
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
    border that the next join crosses. Clusters are parted by borders of the `threshold` or more."""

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
        threshold = rules.CLEAR + rules.CLEAR_GROWTH * math.log(k)
        n_categorical = int(known.columns[-1]) + 1 if (known := fit.prior.categories) else 0
        threshold += rules.CLEAR_IN_A_PLANE * 2 / max(d + n_categorical, 2)
        joins = _join(landscape, counts, d, threshold)
        return cls(*joins, threshold, landscape.peaks, landscape.towers)

    @property
    def n_clusters(self) -> int:
        return 1 + int(np.count_nonzero(self.clarities >= self.threshold))

    def cut(self, n_clusters: int) -> Ints:
        """Each component's cluster, shape (k,)."""
        return np.unique(self.groups[-n_clusters], return_inverse=True)[1]

    def log_odds(self) -> Floats:
        """Of 1 to k clusters against the best number: each border that is crossed although it is
        clear, or kept although it is faint, costs in proportion to its margin."""
        margins = rules.ODDS * (self.clarities[::-1] - self.threshold)
        best = self.n_clusters - 1
        crossed = np.cumsum(margins[:best][::-1])[::-1]
        return np.concatenate([-crossed, [0.0], np.cumsum(margins[best:])])

    def summits(self, clusters: Ints) -> Ints:
        """The highest component of each of the `clusters` (k,)."""
        order = np.argsort(-self.peaks, kind="stable")
        return order[np.unique(clusters[order], return_index=True)[1]]

    def background(self, model: Model, clusters: Ints) -> Bools:
        """Which components (k,) are so wide that they hold the summit of another cluster.

        Such a component gathers the tails of several clusters, so it has no say in a row's label.
        """
        summits = self.summits(clusters)
        holds = covers(model)[:, summits] & (clusters[:, None] != clusters[summits])
        holds &= model.log_volumes[:, None] > model.log_volumes[summits]
        holds &= self.towers[summits] <= 0
        wide: Bools = holds.any(axis=1)
        wide[summits] = False
        return wide


def _join(landscape: Landscape, counts: Floats, d: int, threshold: float) -> tuple[Ints, Floats]:
    k = len(counts)
    peaks, passes, sags, towers = (part.copy() for part in landscape)
    # Components that are no neighbours are as far apart as any that are.
    np.maximum(passes, passes[passes > -np.inf].min() - 1, out=passes)
    np.minimum(sags, sags[sags < np.inf].max() + 1, out=sags)
    sizes, members = counts.copy(), np.ones(k)
    groups, clarities = np.tile(np.arange(k), (k, 1)), np.empty(k - 1)
    joined = np.eye(k, dtype=np.bool_)
    for step in range(k - 1):
        valleys = np.minimum.outer(peaks, peaks) - passes
        valleys -= rules.RIPPLE * np.log(np.add.outer(members, members) - 1)
        strays = rules.STRAY * d * np.abs(np.subtract.outer(1 / sizes, 1 / sizes))
        towering = np.maximum.outer(towers, towers) * ((towers[:, None] > 0) != (towers > 0))
        rows = 2 / np.add.outer(1 / sizes, 1 / sizes)
        shares = np.add.outer(sizes, sizes) / counts.sum()
        root = np.sqrt(np.maximum(rows * shares ** (2 - 4 / max(d, 2)), rules.FEWEST_ROWS))
        clarity = np.log1p(root * np.maximum(valleys - strays, 0))
        clarity += np.log1p(root * np.maximum(sags - strays, towering))
        # Where there is no border, the highest pass is crossed first, as in a climb.
        order = np.where(clarity > 0, clarity, -1e4 - passes.clip(-1e3))
        order[joined] = np.inf
        if order.min() >= threshold:  # if a clear border has to go, it had better be a short one
            order += np.log(rows) / 2
        kept, gone = divmod(int(order.argmin()), k)
        clarities[step] = clarity[kept, gone]
        passes[kept] = passes[:, kept] = np.maximum(passes[kept], passes[gone])
        sags[kept] = sags[:, kept] = np.minimum(sags[kept], sags[gone])
        peaks[kept] = max(peaks[kept], peaks[gone])
        towers[kept] = towers[kept if sizes[kept] > sizes[gone] else gone]
        sizes[kept] += sizes[gone]
        members[kept] += members[gone]
        joined[gone] = joined[:, gone] = True
        groups[step + 1 :, groups[step] == gone] = kept
    return groups, np.maximum.accumulate(clarities)
