"""Whether rows with missing cells look normal, so that their component need not be split."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import impute, squared_distances
from mixtura.finite.search import budget
from mixtura.finite.search.moves.cuts import Outline


def looks_normal_despite_holes(component: Model, rows: Block, floor: Floats) -> bool:
    """`Outline.looks_normal`, of the rows with their holes filled by draws.

    Draws blur what the rows show, so they must be few, and the complete rows must agree.
    """
    missing = np.isnan(rows.values)
    seen = 1 - missing.mean()
    # A fourth moment tells something only where all its four cells were seen.
    if seen < budget.MOSTLY_SEEN or rows.total_weight * seen**4 < budget.SCREENED:
        return False
    return all(
        Outline(part.values, part.weights).looks_normal(component, part.values, floor)
        for part in (_with_draws(component, rows), rows[np.flatnonzero(~missing.any(axis=1))])
        if part.total_weight >= budget.WELL_SEEN
    )


def _with_draws(component: Model, rows: Block) -> Block:
    """The rows with each missing cell drawn from one normal, given the rest of its row.

    If the rows are of that normal then so are these, whereas expected values would lie too close.
    Draws are dealt by the rows' distances, so the order of the rows is immaterial.
    """
    noise = np.empty(rows.values.shape)
    order = squared_distances(component, rows).argsort()
    noise[order] = np.random.default_rng(0).standard_normal(noise.shape)
    noise = noise @ np.linalg.cholesky(component.dense_covariances()[0]).T
    # The part of the noise that its observed cells do not predict has the covariance wanted.
    return rows.with_values(impute(component, rows.with_values(rows.values - noise)) + noise, False)
