"""Which columns are measurements, on what scale, and which are categories."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.columns import UNSEEN
from mixtura.data.source import Source
from mixtura.data.uncertainty import noisy_columns, take_columns, without_errors
from mixtura.finite.components.categorical import LEVELS, Dirichlet, PooledDirichlet
from mixtura.finite.coordinates.codes import find_codes, find_dummies, is_raised
from mixtura.finite.coordinates.scales import log_unit
from mixtura.finite.prepare.collinearity import Collinearity, find_collinearity, keep_columns
from mixtura.finite.search.budget import FIRST_SAMPLE, LAST_SAMPLE

_UNSEEN = 0.01  # the prior count of all the values that a categorical column has not shown


@dataclass(frozen=True)
class Roles:
    """The `measured` columns (m,) are fitted as they are, or as asinh(x / unit) where their
    `log_units` (m,) are positive: that is log x but for a constant, and has room for zeros.

    Each of the `categorical` columns has its sorted `levels`, and one more for any other value.
    The `collinearity` gives any other columns, numbered among those that are not categorical.
    The `noisy` columns are those of the measured ones that have measurement errors.
    Categorical columns with the same entry of `dummies` are flags of which a row has one at most.
    """

    n_columns: int
    measured: Ints
    log_units: Floats
    categorical: Ints
    levels: tuple[Floats, ...]
    dummies: Ints
    collinearity: Collinearity | None = None
    noisy: Ints = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def of(cls, source: Source, n_levels: Mapping[int, int]) -> "Roles":
        """`n_levels` names the columns that are known to hold codes from 0, and how many."""
        sample = source.sample(FIRST_SAMPLE, 0)
        levels, noisy = find_codes(source, sample, n_levels), noisy_columns(source)
        levels = {j: codes for j, codes in levels.items() if j in n_levels or not noisy[j]}
        categorical = np.array(sorted(levels), np.intp)
        measured, collinearity = np.setdiff1d(np.arange(source.n_columns), categorical), None
        if len(measured) > 1:
            narrow = (
                keep_columns(source, measured),
                keep_columns(sample, measured).sample(FIRST_SAMPLE, 0),
            )
            collinearity = find_collinearity(*narrow)
            measured = measured[collinearity.kept] if collinearity else measured
        weights = sample.counts()
        units = np.array(
            [0.0 if noisy[j] else log_unit(sample.values[:, j], weights) for j in measured]
        )
        ordered = tuple(levels[j] for j in categorical)
        return cls(
            source.n_columns,
            measured,
            units,
            categorical,
            ordered,
            find_dummies(sample.values[:, categorical], ordered),
            collinearity,
            measured[noisy[measured]],
        )

    @property
    def dependent(self) -> Ints:
        """The columns that follow exactly from measured ones."""
        return np.setdiff1d(np.arange(self.n_columns), np.r_[self.measured, self.categorical])

    @property
    def redundant(self) -> Ints:
        """The `dependent` columns, and the constant ones."""
        constant = [len(levels) == 1 for levels in self.levels]
        return np.union1d(self.dependent, self.categorical[np.array(constant, np.bool_)])

    def separate(self, rows: Block) -> Block:
        """The measurements on their scales, with the categories' levels as an extra."""
        rows = rows if len(self.noisy) else without_errors(rows)
        if len(self.measured) == self.n_columns and not self.log_units.any():
            return rows
        narrow, logged = take_columns(rows, self.measured), self.log_units > 0
        values = narrow.values.copy()
        values[:, logged] = np.arcsinh(values[:, logged] / self.log_units[logged])
        extras = dict(narrow.extras)
        if self.levels:
            extras[LEVELS] = self._number_levels(rows.values)
        incomplete = rows.incomplete and bool(np.isnan(values).any())
        return Block(values, rows.weights, incomplete, extras)

    def log_jacobian(self, values: Floats) -> Floats:
        """What turns the log-density of separated rows into one in the units of `values` (n, d).

        A level's probability is spread over the least distance between two levels.
        """
        logged = self.log_units > 0
        slopes = np.log(np.hypot(values[:, self.measured[logged]], self.log_units[logged]))
        steps = np.log([np.diff(levels).min() if len(levels) > 1 else 1 for levels in self.levels])
        present = ~np.isnan(values[:, self.categorical])
        jacobian: Floats = -np.nansum(slopes, axis=1) - present @ steps
        return jacobian

    def join(self, measurements: Floats, values: Floats) -> Floats:
        """Write `measurements` (n, m), in their own units, and what follows to `values` (n, d)."""
        own, logged = measurements.copy(), self.log_units > 0
        own[:, logged] = self.log_units[logged] * np.sinh(np.clip(own[:, logged], 0, 300))
        values[:, self.measured] = own
        cells, lowest = values[:, self.categorical], [levels[:1].sum() for levels in self.levels]
        values[:, self.categorical] = np.where(self._settled(cells), lowest, cells)
        if relation := self.collinearity:
            values[:, self.dependent] = relation.intercepts + own @ relation.slopes
        return values

    def level_columns(self) -> Ints:
        """Which of the categorical columns each level belongs to, shape (L,)."""
        return np.repeat(np.arange(len(self.levels)), [len(part) + 1 for part in self.levels])

    def prior(self, rows: Source) -> Dirichlet | None:
        """One row's worth for each level, shared out as among all the separated `rows`."""
        if not self.levels:
            return None
        sample = rows.sample(LAST_SAMPLE, 0)
        columns, levels = self.level_columns(), sample.extras[LEVELS].astype(np.intp)
        weights = np.repeat(sample.counts(), levels.shape[1])
        counts = np.bincount(levels.ravel(), weights, len(columns) + 1)[:-1] + _UNSEEN
        shares = counts / np.bincount(columns, counts)[columns]
        return PooledDirichlet(shares * (np.bincount(columns) - 1)[columns].clip(1), columns)

    def _number_levels(self, values: Floats) -> Floats:
        numbers, first = np.empty((len(values), len(self.levels))), 0
        for number, j, levels in zip(numbers.T, self.categorical, self.levels, strict=True):
            place = levels.searchsorted(values[:, j])
            known = np.append(levels, np.nan)[place] == values[:, j]
            number[:] = first + np.where(known, place, len(levels))
            first += len(levels) + 1
        cells = values[:, self.categorical]
        # A new name points to no component, and a dummy after a raised one says nothing more.
        numbers[np.isnan(cells) | (cells == UNSEEN) | self._settled(cells)] = first
        return numbers

    def _settled(self, cells: Floats) -> Bools:
        """Which categorical `cells` (n, c) follow a raised flag of their set of dummies."""
        settled = np.zeros(cells.shape, np.bool_)
        for j in np.flatnonzero(self.dummies[1:] == self.dummies[:-1]):
            settled[:, j + 1] = settled[:, j] | is_raised(cells[:, j], self.levels[j])
        return settled
