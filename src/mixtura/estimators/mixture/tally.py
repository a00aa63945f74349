"""What the rows of each cluster are like, from one pass over the fitted rows."""

import operator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.clustering import ClusterModel
from mixtura.finite.passes import work_per_row
from mixtura.report.mixture_summary import SURE

_CELLS_AT_ONCE = 2**18  # of a table of rows × components


@dataclass(frozen=True)
class Tally:
    """Of the rows that each of c clusters labels; the last may pool those that are too small."""

    shares: Floats  # (c,), of all rows
    certainty: Floats  # (c,), the mean probability of a row's label
    unsure: Floats  # (c,), the share of its rows whose label has a probability under `SURE`
    means: Floats  # (c, d)
    levels: Floats  # (c, L), the share of each level of each categorical column

    @classmethod
    def of(cls, rows: Source, model: ClusterModel, n_clusters: int) -> "Tally":
        """The clusters from `n_clusters` on count as one."""
        c, roles = min(n_clusters + 1, model.n_clusters), model.coordinates.roles
        sums: Floats = rows.reduce(
            partial(_sums, model, c), operator.add, 2 * work_per_row(model.components)
        )
        sizes, certainty, unsure = sums[:, :3].T
        seen, totals, counts = np.split(sums[:, 3:], [rows.n_columns, 2 * rows.n_columns], axis=1)
        owners = roles.categorical.repeat([len(levels) for levels in roles.levels])
        with np.errstate(invalid="ignore"):  # a cluster may have no value in a column
            parts = certainty / sizes, unsure / sizes, totals / seen, counts / seen[:, owners]
        if len(roles.noisy):
            parts[2][:, roles.noisy] = _true_means(model, c)[:, roles.noisy]
        return cls(sizes / sizes.sum(), *parts)


def _true_means(model: ClusterModel, c: int) -> Floats:
    """Those of the components (c, d), since errors carry rows across to other clusters' labels."""
    members = np.minimum(model.clusters, c - 1) == np.arange(c)[:, None]
    weights = members * model.components.weights * ~model.background
    centres = model.coordinates.typical_rows(model.components)
    means: Floats = weights / weights.sum(axis=1, keepdims=True) @ centres
    return means


def _sums(model: ClusterModel, c: int, block: Block) -> Floats:
    roles, step = model.coordinates.roles, _CELLS_AT_ONCE // len(model.clusters)
    sums = np.zeros((c, 3 + 2 * block.n_columns + sum(map(len, roles.levels))))
    for start in range(0, block.n_rows, step):
        rows = block[start : start + step]
        probabilities = model.probabilities(rows)
        labels, own = probabilities.argmax(axis=1), probabilities.max(axis=1)
        members = (np.minimum(labels, c - 1) == np.arange(c)[:, None]) * rows.counts()
        seen = ~np.isnan(rows.values)
        parts = [np.c_[np.ones(len(own)), own, own < SURE], seen, np.where(seen, rows.values, 0)]
        columns = zip(roles.categorical, roles.levels, strict=True)
        parts += [rows.values[:, j, None] == levels for j, levels in columns]
        sums += np.hstack([members @ part for part in parts])
    return sums
