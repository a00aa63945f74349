"""Models to start a climb from, made from the rows' memberships."""

from collections.abc import Iterable

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.finite.evidence.bulk import robust_moments
from mixtura.finite.model import Model
from mixtura.finite.passes import total_moments
from mixtura.finite.problem import Problem, nothing_held

_FAR = 1e3  # standard deviations


def rough_model(problem: Problem, rows: Block) -> Model:
    """One component that is near the rows, with a scale that no single row can distort."""
    middle, variances = robust_moments(rows.values)
    return problem.structure.impose(Model.of(np.ones(1), middle[None], variances[None]))


def from_memberships(
    problem: Problem, rows: Block, memberships: Iterable[Floats | Bools], around: Model
) -> Model:
    """The EM step from one membership vector (n,) a component.

    The single component `around` centres the sums and stands in for missing cells.
    """
    parts = [_moments_nearby(problem, _members(rows, m), around) for m in memberships]
    centres, moments = (np.concatenate(tables) for tables in zip(*parts, strict=True))
    held = nothing_held(len(moments))
    return problem.constrain(problem.maximise(around.with_table(centres), moments, held, 0.0))


def _moments_nearby(problem: Problem, rows: Block, around: Model) -> tuple[Floats, Floats]:
    """The tables of a component and of the rows' moments about it. It is `around`, moved to the
    rows if they lie so far off that their covariance would lose its digits."""
    moments = total_moments(rows, around)[1]
    found = problem.maximise(around, moments, nothing_held(1), 0.0)
    if not np.count_nonzero((found.means - around.means) ** 2 > _FAR**2 * found.variances):
        return around.table, moments
    around = Model.of(around.weights, found.means, around.covariances)
    return around.table, total_moments(rows, around)[1]


def _members(rows: Block, membership: Floats | Bools) -> Block:
    chosen = np.flatnonzero(membership)
    weights = rows.counts()[chosen] * membership[chosen]
    return rows[chosen].with_weights(weights)
