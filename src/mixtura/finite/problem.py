"""A likelihood to maximise: rows, a covariance structure and constraints, and its EM map M."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.covariances import Covariance
from mixtura.finite.model import Model
from mixtura.finite.passes import total_moments, work_per_row
from mixtura.kernels.finite.parameters import differentiate, maximise
from mixtura.kernels.finite.secants import ASCENT

# The columns of a `held` mask (k, 3), which marks the parameters that M leaves alone.
WEIGHT, MEAN, COVARIANCE = range(3)


class Iterate(NamedTuple):
    """A model and all that one pass tells about it."""

    model: Model
    log_likelihood: float
    moments: Floats
    image: Model  # M(Θ)
    state: Floats  # (3, p): Θ, the gradient, and M(Θ) − Θ

    @property
    def counts(self) -> Floats:
        return self.moments[:, 0]

    @property
    def ascent(self) -> Floats:
        ascent: Floats = self.state[ASCENT]
        return ascent


@dataclass(frozen=True)
class Problem:
    """With a `floor`, (d,) or (k, d), covariances stay above it; without, `ridge` is added to them.

    It takes `missingness_factor` rows with missing cells to determine a covariance as well as one
    complete row does.
    """

    source: Source
    structure: Covariance
    floor: Floats | None = None
    ridge: float = 0.0
    missingness_factor: float = 1.0

    @cached_property
    def fewest_rows(self) -> float:
        """A component with fewer cannot determine a covariance: one more than makes it regular."""
        if self.floor is None or self.structure.shared:
            return 0.0
        return (self.structure.rank(self.source.n_columns) + 1.5) * self.missingness_factor

    def lacks_rows(self, counts: Floats) -> Bools:
        """Which components, with these counts (k,), cannot determine their covariance."""
        if self.floor is None or not self.structure.shared:
            return counts < self.fewest_rows
        spare = counts.sum() / self.missingness_factor - len(counts)
        return np.full(len(counts), spare < self.structure.rank(self.source.n_columns) + 0.5)

    def work_per_pass(self, model: Model) -> int:
        return self.source.n_rows * work_per_row(model) + 500_000

    def evaluate(self, model: Model, held: Bools) -> Iterate:
        """Make one pass over the rows, and take the EM step that follows from it."""
        log_likelihood, moments = total_moments(self.source, model)
        image = self.maximise(model, moments, held, self.fewest_rows)
        image = self.constrain(image, held, moments[:, 0], model)
        d, shared = model.n_columns, self.structure.shared
        repeats = (len(moments) - 1) * (moments.shape[1] - 1 - d) if shared else 0
        state = np.empty((3, moments.size - repeats))
        differentiate(model.table, d, shared, model.factors, moments, image.table, state)
        return Iterate(model, log_likelihood, moments, image, state)

    def maximise(self, model: Model, moments: Floats, held: Bools, fewest_rows: float) -> Model:
        """The parameters that fit moments about `model`'s means, before `constrain`."""
        image = np.empty(moments.shape)
        maximise(model.table, model.n_columns, moments, held, fewest_rows, self.ridge, image)
        return model.with_table(image)

    def constrain(
        self,
        model: Model,
        held: Bools | None = None,
        counts: Floats | None = None,
        near: Model | None = None,
    ) -> Model:
        """Bring the covariances that are not held into their structure, and above the floor.

        Components count by their weights, unless `counts` (k,) are given. A structure that has
        to iterate starts from `near`, or else from `model`.
        """
        kept = None if held is None else held[:, COVARIANCE]
        if kept is not None and np.count_nonzero(kept) == len(kept):
            return model
        counts = model.weights if counts is None else counts
        return self.structure.constrain(model, counts, near or model, self.floor, kept)


def missingness_factor(rows: Block, structure: Covariance) -> float:
    """A likelihood has no maximum unless enough rows are complete, with a margin for chance. With
    many holes a sound local maximum appears sooner: in simulations, by 3/(share of cells seen)³."""
    if not rows.incomplete:
        return 1.0
    seen, shares = ~np.isnan(rows.values), rows.counts() / rows.total_weight
    cells, complete = float(shares @ seen.mean(axis=1)), float(shares @ seen.all(axis=1))
    if structure.diagonal:
        return 1 / cells
    return min(2 / complete - 1 if complete else math.inf, 3 / cells**3)


def nothing_held(k: int) -> Bools:
    return np.zeros((k, 3), np.bool_)
