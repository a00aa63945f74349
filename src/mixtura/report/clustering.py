"""A fitted finite mixture as plain arrays, seen as clusters of components."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from mixtura.arrays import Bools, Floats, Ints
from mixtura.report.summary import number, percent, row_count


def are_small(shares: Floats) -> Bools:
    """Under a tenth of the rows, and under 15% of the size of the average row's group."""
    return np.asarray(shares < min(0.1, 0.15 * float(shares @ shares)))


class Profile(NamedTuple):
    """How the clusters differ in a measurement, or in their share of one level of a category."""

    name: str
    texts: list[str]  # one for each cluster
    contrasts: Floats  # each cluster's distance from the middle, in standard deviations


@dataclass(frozen=True)
class Clustering:
    """The components are normal, or Student t with `df`, in the measured columns `names`.

    Where `log_units` (d,) are positive, `means` and `covariances` are those of asinh(x / unit).
    """

    names: list[str]
    n_rows: float | None  # None for a model that was given its parameters
    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), or their diagonals (k, d); for t components, their scales
    clusters: Ints  # (k,), the cluster of each component
    shares: Floats  # each cluster's share of the rows
    has_rest: bool = False  # whether the last cluster stands for the rows that are in none
    df: float = math.inf
    log_units: Floats | None = None
    positions: Ints | None = None  # of the measured columns in the table, if there are others
    averages: Floats | None = None  # (clusters, d), of the labelled rows, to show for `centres`
    levels: Mapping[str, Floats] = field(default_factory=dict)  # "colour=red": clusters' shares
    titles: Sequence[str] = ()  # of clusters that are classes

    def label(self, cluster: int) -> int:
        """The number that users know a cluster by."""
        return -1 if self.has_rest and cluster == len(self.shares) - 1 else cluster

    def title(self, cluster: int) -> str:
        """What a picture calls a cluster."""
        return self.titles[cluster] if self.titles else str(self.label(cluster))

    def size(self, cluster: int) -> str:
        share = self.shares[cluster]
        return percent(share) if self.n_rows is None else row_count(share * self.n_rows)

    @cached_property
    def small(self) -> Bools:
        small = are_small(self.shares)
        small[-1] &= not self.has_rest
        if self.titles:  # a large class that another overlaps may be the likeliest for few rows
            small &= are_small(np.bincount(self.clusters, self.weights).astype(np.float64))
        return small

    def extremes(self, most: int) -> list[int]:
        """All clusters if there is room, or else the largest and the smallest."""
        order = np.argsort(-self.shares, kind="stable").tolist()
        half = most // 2
        return sorted(order if len(order) <= most else order[:half] + order[half - most :])

    def measurements(self, values: Floats) -> Floats:
        """The measured columns (n, d) of a table's rows."""
        return values if self.positions is None else values[:, self.positions]

    def log_unit(self, column: int) -> float:
        """0 unless the column was fitted on a log scale."""
        return 0.0 if self.log_units is None else float(self.log_units[column])

    def scaled(self, column: int, values: Floats) -> Floats:
        """A column's values on the scale of its `means`."""
        unit = self.log_unit(column)
        return np.arcsinh(values / unit) if unit else values

    def unscaled(self, column: int, values: Floats) -> Floats:
        """The reverse of `scaled`."""
        unit = self.log_unit(column)
        return unit * np.sinh(np.clip(values, 0, 300)) if unit else values

    @cached_property
    def sds(self) -> Floats:
        is_whole = self.covariances.ndim == 3
        return np.sqrt(self.covariances.diagonal(0, 1, 2) if is_whole else self.covariances)

    @cached_property
    def spread(self) -> Floats:
        """Each column's typical standard deviation within a component."""
        return np.asarray(self.weights @ self.sds)

    @cached_property
    def centres(self) -> Floats:
        """Each cluster's mean on the scale of `means`, shape (clusters, d)."""
        members = (np.arange(len(self.shares))[:, None] == self.clusters) * self.weights
        return np.asarray(members / members.sum(axis=1, keepdims=True) @ self.means)

    def centre(self, column: int) -> Floats:
        """Each cluster's centre in the column's own units."""
        return self.unscaled(column, self.centres[:, column])

    def below(self, column: int, x: Floats) -> Floats:
        """Each component's probability of a value up to each of `x` (m,), shape (k, m)."""
        z = (self.scaled(column, x) - self.means[:, column, None]) / self.sds[:, column, None]
        return np.asarray(ndtr(z) if self.df == math.inf else stdtr(self.df, z))

    def outlines(self, x: int, y: int) -> Floats:
        """Points (k, m, 2) on the curve around 90% of each component in two columns."""
        if self.covariances.ndim == 3:
            shapes = self.covariances[:, [x, y]][:, :, [x, y]]
        else:
            shapes = self.covariances[:, [x, y], None] * np.eye(2)
        variances, directions = np.linalg.eigh(shapes)
        square = 2 * math.log(10) if self.df == math.inf else self.df * (100 ** (1 / self.df) - 1)
        angle = np.linspace(0, 2 * np.pi, 97)
        circle = math.sqrt(square) * np.stack([np.cos(angle), np.sin(angle)])
        points = directions * np.sqrt(np.maximum(variances, 0))[:, None] @ circle
        points += self.means[:, [x, y], None]
        return np.stack([self.unscaled(x, points[:, 0]), self.unscaled(y, points[:, 1])], axis=-1)

    def telling_columns(self, most: int) -> list[int]:
        """Up to `most` measured columns, in order, that between them set every cluster apart."""
        return self._most_telling(self.centres / self.spread, most)

    def profiles(self, most: int, coarseness: float = 1.0) -> list[Profile]:
        """Up to `most`, chosen as `telling_columns` are. A coarseness of 10 drops a digit."""
        d, names = len(self.names), list(self.levels)
        shares = np.reshape([*self.levels.values()], (-1, len(self.shares))).T
        overall = self.shares @ shares
        within = np.sqrt(self.shares @ (shares * (1 - shares)) + 0.05)
        return [
            self._profile(j, coarseness)
            if j < d
            else Profile(
                names[j - d],
                [f"{share:.0%}" for share in shares[:, j - d]],
                (shares[:, j - d] - overall[j - d]) / within[j - d],
            )
            for j in self._most_telling(np.c_[self.centres / self.spread, shares / within], most)
        ]

    def _profile(self, column: int, coarseness: float) -> Profile:
        """Contrasts are robust, so that one far cluster does not make the others look alike."""
        means, centres, spread = self.means[:, column], self.centres[:, column], self.spread[column]
        median = _quantile(centres, 0.5, self.shares)
        middle = median + self.shares @ (centres - median).clip(-4 * spread, 4 * spread)
        between = _quantile(np.abs(means - middle), 0.75, self.weights)
        shown = centres if self.averages is None else self.averages[:, column]
        steps = self.unscaled(column, centres + spread) - self.centre(column)
        texts = list(map(number, shown.tolist(), (coarseness * steps).tolist()))
        return Profile(self.names[column], texts, (centres - middle) / np.hypot(between, spread))

    def _most_telling(self, centres: Floats, most: int) -> list[int]:
        """From the clusters' `centres` (clusters, m), in standard deviations."""
        if centres.shape[1] <= most:
            return list(range(centres.shape[1]))
        gaps = np.minimum(np.abs(centres - centres[self.shares.argmax()]), 9) ** 2
        chosen: list[int] = []
        copies = np.zeros(centres.shape[1], np.bool_)
        for _ in range(most):
            gain = (gaps / (1 + gaps[:, chosen].sum(1, keepdims=True))).sum(0)
            gain[copies], gain[chosen] = -1, -2
            chosen.append(int(gain.argmax()))
            copies[self._copies(chosen[-1])] = True
        return sorted(chosen)

    def _copies(self, column: int) -> Ints:
        """The measured columns that all but follow from this one, as hours awake from sleep."""
        if self.covariances.ndim < 3 or column >= len(self.names):
            return np.empty(0, np.intp)
        products = self.sds * self.sds[:, [column]]
        correlations = self.covariances[:, column] / np.where(products > 0, products, np.inf)
        return np.flatnonzero(np.abs(self.weights @ correlations) > 0.99)


def _quantile(values: Floats, level: float, weights: Floats) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
