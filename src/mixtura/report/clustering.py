"""A fitted normal mixture as plain arrays, seen as clusters of components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from mixtura.arrays import Bools, Floats, Ints


def are_small(shares: Floats) -> Bools:
    """Under a tenth of the rows, and under 15% of the size of the average row's group."""
    return np.asarray(shares < min(0.1, 0.15 * float(shares @ shares)))


@dataclass(frozen=True)
class Clustering:
    names: list[str]
    n_rows: float | None  # None for a model that was given its parameters
    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), or their diagonals (k, d)
    clusters: Ints  # (k,), the cluster of each component

    @cached_property
    def sds(self) -> Floats:
        is_whole = self.covariances.ndim == 3
        return np.sqrt(self.covariances.diagonal(0, 1, 2) if is_whole else self.covariances)

    def _pair_covariances(self, x: int, y: int) -> Floats:
        """Shape (k, 2, 2)."""
        if self.covariances.ndim == 3:
            return self.covariances[:, [x, y]][:, :, [x, y]]
        return self.covariances[:, [x, y], None] * np.eye(2)

    @cached_property
    def shares(self) -> Floats:
        """Each cluster's share of the rows."""
        return np.bincount(self.clusters, self.weights).astype(np.float64)

    @cached_property
    def small(self) -> Bools:
        return are_small(self.shares)

    @cached_property
    def centres(self) -> Floats:
        """Each cluster's mean, shape (clusters, d)."""
        return self._cluster_average(self.means)

    def _cluster_covariances(self, x: int, y: int) -> Floats:
        """Shape (clusters, 2, 2)."""
        offsets = (self.means - self.centres[self.clusters])[:, [x, y]]
        about_centre = self._pair_covariances(x, y) + offsets[:, :, None] * offsets[:, None]
        return self._cluster_average(about_centre)

    def outlines(self, x: int, y: int, by_cluster: bool) -> Floats:
        """Points (groups, m, 2) on an ellipse around 90% of each component, or of each cluster."""
        centres = self.centres if by_cluster else self.means
        shapes = self._cluster_covariances(x, y) if by_cluster else self._pair_covariances(x, y)
        variances, directions = np.linalg.eigh(shapes)
        angle = np.linspace(0, 2 * np.pi, 97)
        circle = np.sqrt(-2 * np.log(0.1)) * np.stack([np.cos(angle), np.sin(angle)])
        outlines = directions * np.sqrt(np.maximum(variances, 0))[:, None] @ circle
        return np.asarray(outlines.mT + centres[:, None, [x, y]])

    def below(self, column: int, x: Floats) -> Floats:
        """Each component's probability of a value up to each of `x` (m,), shape (k, m)."""
        return np.asarray(ndtr((x - self.means[:, column, None]) / self.sds[:, column, None]))

    def extremes(self, most: int) -> list[int]:
        """All clusters if there is room, or else the largest and the smallest."""
        order = np.argsort(-self.shares, kind="stable").tolist()
        half = most // 2
        return sorted(order if len(order) <= most else order[:half] + order[half - most :])

    @cached_property
    def spread(self) -> Floats:
        """Each column's typical standard deviation within a component."""
        return np.asarray(self.weights @ self.sds)

    @cached_property
    def contrasts(self) -> Floats:
        """Each cluster's distance from the middle of each column, in that column's deviations.

        Both are robust, so that one far cluster does not make the others look alike.
        """
        middle = self._median(self.means)
        between = self._median(np.abs(self.means - middle), level=0.75)
        return np.asarray((self.centres - middle) / np.hypot(between, self.spread))

    def telling_columns(self, most: int) -> list[int]:
        """Up to `most` columns, in order, that between them set every cluster apart best."""
        if len(self.names) <= most:
            return list(range(len(self.names)))
        gaps = np.minimum(
            np.abs(self.centres - self.centres[self.shares.argmax()]) / self.spread, 9
        )
        chosen: list[int] = []
        for _ in range(most):
            gain = (np.square(gaps) / (1 + np.square(gaps[:, chosen]).sum(1, keepdims=True))).sum(0)
            gain[chosen] = -1
            chosen.append(int(gain.argmax()))
        return sorted(chosen)

    def _cluster_average(self, values: Floats) -> Floats:
        members = (np.arange(len(self.shares))[:, None] == self.clusters) * self.weights
        return np.tensordot(members / self.shares[:, None], values, 1)

    def _median(self, values: Floats, level: float = 0.5) -> Floats:
        return np.quantile(values, level, axis=0, weights=self.weights, method="inverted_cdf")
