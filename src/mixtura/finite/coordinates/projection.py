"""Low rank plus diagonal, for tables with too many columns for their rows or for d³ steps.

A standardised row is its scores on q principal axes plus a residual, which points anywhere at right
angles to them. The mixture is fitted to the scores and the logarithm of the residual's length, so
each component has its own noise level, and rows that leave the axes still stand apart.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.data.uncertainty import carries_errors
from mixtura.finite.model import Model

MOST_COLUMNS = 64  # that are fitted as they are
_FEWEST_COLUMNS = 12  # that are ever projected
_MOST_AXES = 32
_FILLS = 5  # rounds of filling missing cells from the axes


@dataclass(frozen=True)
class Projection:
    centre: Floats  # (d,)
    deviations: Floats  # (d,)
    axes: Floats  # (d, q), orthonormal

    @staticmethod
    def is_needed(rows: Source) -> bool:
        wide = rows.n_columns > min(max(rows.n_rows / 2, _FEWEST_COLUMNS), MOST_COLUMNS)
        return wide and not carries_errors(rows)  # a residual's length has no normal error

    @classmethod
    def of(cls, sample: Block) -> "Projection":
        """With the axes that stand above noise (Marchenko and Pastur, 1967), and the columns that
        show groups by themselves, which no correlation need reveal."""
        n, d = sample.values.shape
        shares = sample.counts() / sample.total_weight
        seen = np.maximum(shares @ ~np.isnan(sample.values), 1e-300)
        centre = shares @ np.nan_to_num(sample.values) / seen
        centred = np.nan_to_num(sample.values - centre)
        deviations = np.sqrt(shares @ centred**2 / seen)
        deviations[deviations == 0] = 1.0
        scaled = centred / deviations * np.sqrt(shares)[:, None]
        spreads, vectors = np.linalg.eigh(scaled @ scaled.T if n < d else scaled.T @ scaled)
        spreads, vectors = spreads[::-1], vectors[:, ::-1]
        most = max(min(_MOST_AXES, n // 4, d // 2), 1)
        ranks = np.arange(most)
        noise = (spreads.sum() - np.append(0, spreads.cumsum())[:most]) / (d - ranks)
        above = spreads[:most] > noise * (1 + math.sqrt(d / n)) ** 2 * (1 - 1e-9)
        rank = max(int(np.cumprod(above).sum()), 1)
        axes = np.linalg.qr(scaled.T @ vectors[:, :rank])[0] if n < d else vectors[:, :rank]
        if len(humped := _two_humped(centred / deviations, shares)[: max(most // 2, 1)]):
            own = np.zeros((d, len(humped)))
            own[humped, np.arange(len(humped))] = 1.0
            axes = np.linalg.qr(np.column_stack([own, axes]))[0]
        return cls(centre, deviations, np.ascontiguousarray(axes))

    @property
    def n_coordinates(self) -> int:
        return int(self.axes.shape[1]) + 1

    def floor(self) -> Floats:
        """Variances that only rounding error can reach, shape (q + 1,)."""
        return np.full(self.n_coordinates, 1e-12)

    def project(self, rows: Block) -> Block:
        """Each row's scores, and the logarithm of its residual's length."""
        standard = (rows.values - self.centre) / self.deviations
        missing = np.isnan(standard)
        standard[missing] = 0.0
        for _ in range(_FILLS if rows.incomplete else 0):
            standard[missing] = (standard @ self.axes @ self.axes.T)[missing]
        scores = standard @ self.axes
        standard -= scores @ self.axes.T
        squares = np.einsum("ij,ij->i", standard, standard) / (1 - missing.mean(axis=1) + 1e-300)
        return rows.with_values(np.column_stack([scores, np.log(squares + 1e-12) / 2]), False)

    def log_jacobian(self, values: Floats, projected: Floats) -> Floats:
        """What turns the log-density of `projected` rows into that of their `values` (n, d).

        A row with missing cells gets the share of the residual's part that it has cells for.
        """
        free, seen = self.axes.shape[0] - self.axes.shape[1], ~np.isnan(values)
        sphere = math.log(2) + free / 2 * math.log(math.pi) - math.lgamma(free / 2)
        residual = (sphere + free * projected[:, -1]) * seen.mean(axis=1)
        jacobian: Floats = -residual - seen @ np.log(self.deviations)
        return jacobian

    def restore(self, projected: Floats, random: np.random.RandomState | None = None) -> Floats:
        """Rows (n, d) from coordinates, with residuals in `random` directions or with none."""
        standard = projected[:, :-1] @ self.axes.T
        if random is not None:
            noise = random.standard_normal(standard.shape)
            noise -= noise @ self.axes @ self.axes.T
            standard += noise * np.exp(projected[:, -1:]) / np.linalg.norm(noise, axis=1)[:, None]
        values: Floats = self.centre + standard * self.deviations
        return values

    def variances(self, model: Model) -> Floats:
        """The columns' variances (k, d) in each component, roughly, and without any d × d array."""
        noise = np.exp(2 * model.means[:, -1:]) / len(self.axes)
        variances: Floats = (model.variances[:, :-1] @ self.axes.T**2 + noise) * self.deviations**2
        return variances

    def covariances(self, means: Floats, covariances: Floats) -> Floats:
        """Those of the columns (k, d, d), from the coordinates' means and covariances."""
        d, rank = self.axes.shape
        noise = np.exp(2 * means[:, -1, None, None]) / (d - rank)
        within = covariances[:, :-1, :-1] - noise * np.eye(rank)
        loadings = self.axes * self.deviations[:, None]
        restored: Floats = loadings @ within @ loadings.T
        restored[:, range(d), range(d)] += noise[:, 0] * self.deviations**2
        return restored


def _two_humped(standard: Floats, shares: Floats) -> Ints:
    """The columns of standardised rows (n, d) that fall in two beyond chance, the clearest first.

    Kurtosis less squared skewness is 3 for a normal, and 1 for two points.
    """
    n, d = standard.shape
    squares = standard * standard
    humps = shares @ (squares * squares) - (shares @ (squares * standard)) ** 2
    scores = np.log(3 / np.maximum(humps, 1)) * math.sqrt(n * 9 / 24)
    order = np.argsort(-scores, kind="stable")
    return order[(scores[order] > math.sqrt(2 * math.log(d)) + 0.5) & (humps[order] > 0.5)]
