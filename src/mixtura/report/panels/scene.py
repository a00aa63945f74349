"""What a picture of clusters shows: the model, and perhaps rows with their labels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from matplotlib.colors import to_rgba_array

from mixtura.arrays import Floats, Ints
from mixtura.report.canvas import colour
from mixtura.report.clustering import Clustering
from mixtura.report.panels.scale import Scale
from mixtura.report.summary import shorten

_DENSE_COLUMNS = 300  # beyond, whitening by whole covariances would outlast the drawing
_APART = 6.0  # standard deviations; clusters that are further apart earn no more of a direction


@dataclass(frozen=True)
class Scene:
    fit: Clustering
    values: Floats  # (n, d); n may be zero
    labels: Ints  # each row's cluster
    weights: Floats | None = None
    untied: Callable[[], Floats] | None = None  # the values as the components see them
    _scales: dict[int, Scale] = field(default_factory=dict, init=False)

    @cached_property
    def colours(self) -> Floats:
        return to_rgba_array(
            [colour(self.fit.label(cluster)) for cluster in range(len(self.fit.shares))]
        )

    def scale(self, column: int) -> Scale:
        if column not in self._scales:
            values = self.values[:, column]
            if not np.isfinite(values).any():
                means, sds = self.fit.means[:, column], self.fit.sds[:, column]
                reach = self.fit.unscaled(column, np.r_[means - 3 * sds, means + 3 * sds])
                return Scale.even(reach.min(), reach.max())
            self._scales[column] = Scale.of(values)
        return self._scales[column]

    def projected(self, n_directions: int) -> Self:
        """The scene along the directions that best separate the clusters.

        A missing cell is taken at its cluster's mean.
        """
        fit, directions = self.fit, _discriminants(self.fit, n_directions)
        origin = fit.shares @ fit.centres
        values = self.untied() if self.untied else self.values
        values = np.column_stack([fit.scaled(j, column) for j, column in enumerate(values.T)])
        values = np.where(np.isnan(values), fit.centres[self.labels], values)
        shapes = fit.covariances
        turned = shapes @ directions if shapes.ndim == 3 else shapes[:, :, None] * directions
        heaviest = np.argsort(-np.abs(directions.T * fit.spread))[:, :2]
        names = [
            f"direction {place + 1}: {', '.join(shorten(fit.names[j], 16) for j in columns)}, …"
            for place, columns in enumerate(heaviest)
        ]
        means = (fit.means - origin) @ directions
        fit = replace(
            fit, names=names, means=means, covariances=directions.T @ turned, log_units=None
        )
        return replace(self, fit=fit, values=(values - origin) @ directions)


def _discriminants(fit: Clustering, n_directions: int) -> Floats:
    """Fisher's directions (d, n_directions): most spread between clusters for the spread within.

    Where the clusters span fewer directions, the rest are those in which the columns vary
    together most.
    """
    sds = np.sqrt(fit.weights @ fit.sds**2)
    offsets = (fit.centres - fit.shares @ fit.centres) / sds
    if fit.covariances.ndim == 3 and len(sds) <= _DENSE_COLUMNS:
        within = np.tensordot(fit.weights, fit.covariances, 1) / np.outer(sds, sds)
        variances, axes = np.linalg.eigh(within)
        whitener = axes / np.sqrt(0.95 * variances.clip(min=0) + 0.05)  # a little shrunk
        spare, offsets = np.diag(variances / variances.max()), offsets @ whitener
    else:
        whitener, spare = None, np.eye(n_directions, len(sds))
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    offsets *= np.sqrt(fit.shares[:, None]) * _APART / np.maximum(lengths, _APART)
    best = np.linalg.svd(np.r_[offsets, 1e-6 * spare], full_matrices=False)[2][:n_directions].T
    return np.asarray((best if whitener is None else whitener @ best) / sds[:, None])
