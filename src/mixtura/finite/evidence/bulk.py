"""One component for the bulk of all rows, which sets the prior and starts the search."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.uncertainty import has_errors, without_errors
from mixtura.finite.components.categorical import Dirichlet
from mixtura.finite.covariances import Covariance
from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.evidence.prior import Prior
from mixtura.finite.model import Model

_ROBUST_DF = 4.0  # no single row can move a t with such tails far
_FIRST_DF = 30.0


def fit_bulk(
    rows: Block,
    structure: Covariance,
    floor: Floats,
    df: float | None = math.inf,
    categories: Dirichlet | None = None,
) -> Posterior:
    """A robust component under the prior that it implies. With `df` None, tails will be fitted."""
    if has_errors(rows):  # which only normal components can be seen through
        rows, df = without_errors(rows), math.inf
    if not rows.n_columns:  # categories alone have no tails
        df = math.inf
    centre, variances = robust_moments(rows.values)
    variances = np.maximum(variances, floor)
    if structure.spherical and rows.n_columns:
        variances = np.full_like(variances, variances.mean())
    shape = variances if structure.diagonal else np.diag(variances)
    rough = Model.of(np.ones(1), centre[None], shape[None])
    prior = Prior.around(rough, structure, floor, False, categories)
    levels = np.zeros(0 if categories is None else len(categories.columns))
    statistics = np.r_[rows.total_weight, rough.table[0, 1:], math.nan, levels][None]
    start = Posterior(prior, statistics, prior.first_shared(variances), _ROBUST_DF, learn=False)
    bulk = refine(rows, start, Patience(steps=4, tolerance=1.0))
    scatter = rough.with_table(bulk.components.table)
    prior = Prior.around(scatter, structure, floor, df is None, categories)
    return Posterior(prior, bulk.statistics, bulk.shared, df or _FIRST_DF)


def robust_moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median and squared interquartile range, which no single row can distort."""
    ordered = np.sort(values, axis=0)  # NaN goes last
    present = np.count_nonzero(ordered == ordered, axis=0)
    ranks = present * np.arange(1, 4)[:, None] // 4
    low, middle, high = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
    return middle, np.where(high > low, (high - low) ** 2, 1.0)
