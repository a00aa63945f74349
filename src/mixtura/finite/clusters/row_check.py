"""Do the rows show a dip that the model has? Components that tile a flat or skewed population
leave ripples that its rows lack."""

from functools import cached_property

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, responsibilities

_BANDWIDTH = 0.3  # in standard deviations of the narrower component
_MEMBER = 0.01  # the responsibility from which a row is counted
_STEADYING = 2.0  # rows that are added to every count


class RowCheck:
    def __init__(self, model: Model, rows: Block) -> None:
        self._model, self._rows = model, rows

    @cached_property
    def _members(self) -> list[tuple[Floats, Floats]]:
        """Each component's rows (n_c, d), and their weights in it (n_c,)."""
        model, rows = self._model, self._rows
        values = impute(model, rows) if rows.incomplete else rows.values
        shares, weights = responsibilities(model, rows).T, rows.counts()
        return [
            (values[own], share[own] * weights[own])
            for share, own in zip(shares, shares > _MEMBER, strict=True)
        ]

    def excess(self, pairs: Ints, directions: Floats, dips: Floats) -> Floats:
        """For each of the `pairs` (m, 2) of components, seen along its direction (m, d): how much
        fuller its dip (m, d) is than the model says, relative to its two means, as a logarithm."""
        means, shapes, excess = self._model.means, self._model.dense_covariances(), []
        for pair, direction, dip in zip(pairs, directions, dips, strict=True):
            centres, variances = means[pair] @ direction, shapes[pair] @ direction @ direction
            places = np.array([centres[0], dip @ direction, centres[1]])[:, None]
            window, members = _BANDWIDTH**2 * variances.min(), [self._members[c] for c in pair]
            seen = sum(
                np.exp(-((values @ direction - places) ** 2) / (2 * window)) @ weights
                for values, weights in members
            )
            spreads, counts = window + variances, [weights.sum() for _, weights in members]
            blurred = np.exp(-((centres - places) ** 2) / (2 * spreads)) * np.sqrt(window / spreads)
            ratios = np.log((seen + _STEADYING) / (blurred @ counts + _STEADYING))
            excess.append(ratios[1] - (ratios[0] + ratios[2]) / 2)
        return np.array(excess, np.float64).clip(0)
