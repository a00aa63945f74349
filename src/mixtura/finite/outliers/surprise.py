"""A score that counts rare clusters as unusual.

A small cluster has its own component, so its rows have a high density. The score therefore leaves
the components' volumes out:

    surprise(x) = −log Σ_c w_c Q_c(x),

where w_c is a component's weight and Q_c the chance that one of its rows lies as far out as x. This
is added up over two views of the mixture. The fine one sees a row that leaves its own component,
and the coarse one a row that lies away from the main mass, however many components gather there.
"""

import math

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.components import categorical
from mixtura.finite.components.mixed import Components
from mixtura.finite.model import Model
from mixtura.finite.passes import squared_distances, total_sums

Views = tuple[Components, ...]

DF = 10  # of the tails in Q_c; lighter ones let distance drown a cluster's rarity
_MOST_WIDENING = 4.0  # of the typical covariance over a tight component's own
_FEW_ROWS = 200  # at which half of the fitted variances is trusted as a floor
_NEIGHBOURHOOD = 0.5  # times the covariance of the main mass
_COMMON = 0.5  # times the usual company; a component with less is remote
_CORE_STEPS = 4
_STRETCHES = 1.0, 2.5  # of squared distances in each view, since the coarse one is so wide
_TINY = 1e-300


def surprise(views: Views, rows: Block) -> Floats:
    """Shape (n,). Distances are those of a row's observed cells, and allow for any errors."""
    observed = np.maximum(np.count_nonzero(rows.values == rows.values, axis=1), 1)
    totals = np.zeros((len(views), rows.n_rows))
    for total, view, stretch in zip(totals, views, _STRETCHES, strict=False):
        for c, weight in enumerate(view.weights):
            chances = _tail(stretch * np.maximum(squared_distances(view[[c]], rows), 0), observed)
            if view.log_shares is not None:
                chances *= np.exp(categorical.log_density(view.log_shares[[c]], rows)[0])
            total += weight * chances
    surprises: Floats = -np.log(np.maximum(totals, _TINY)).sum(axis=0)
    return surprises


def estimate_views(model: Model, rows: Block, lifts: Floats | float = 0.0) -> Views:
    """Of the components of `model` as `rows` show them. Each categorical level that no row has adds
    its entry of `lifts` (levels,) to a surprise."""
    return views_of(_reference(model, rows, np.asarray(lifts) / 2))


def views_of(model: Components) -> Views:
    """The fine view and the coarse one. In both, remote components weigh less than their rows.

    A component's company is the share of all rows that lie near it. Unlike its weight, that does
    not depend on how finely its cluster was cut. The main mass is the mixture weighted by company,
    and sets what is near, so the two are found in turn and a rare cluster cannot mask itself.
    """
    company, cells = np.ones(len(model)), np.array(max(model.n_columns, 1))
    for _ in range(_CORE_STEPS):
        near = _NEIGHBOURHOOD * _covariance(model, model.weights * company**2)
        means = model[[0]].with_covariances(near).whiten(0, model.means)
        distances = np.array([((means - mean) ** 2).sum(axis=1) for mean in means])
        company = _tail(distances, cells) @ model.weights
        company /= company @ model.weights
    coarse = (model.covariances + _covariance(model, model.weights * company**2)) / 2
    views = []
    for power, covariances in enumerate((model.covariances, coarse), 1):
        weights = np.maximum(model.weights * np.minimum(company, _COMMON) ** power, _TINY)
        view = Model.of(weights / weights.sum(), model.means, covariances)
        views.append(Components(view.table, view.layout, log_shares=model.log_shares))
    return tuple(views)


def _covariance(model: Model, weights: Floats) -> Floats:
    """That of the whole mixture under other `weights` (k,), stored as the model's own are."""
    shares = weights / weights.sum()
    apart = model.means - shares @ model.means
    between = shares @ apart**2 if model.diagonal else apart.T * shares @ apart
    covariance: Floats = np.tensordot(shares, model.covariances, 1) + between
    return covariance


def _reference(model: Model, rows: Block, lifts: Floats) -> Components:
    """The components of `model`, estimated from `rows`, with covariances drawn halfway to the
    typical one. Otherwise a wide component that gathers stray rows would make them ordinary."""
    sums, d = total_sums(rows, model), model.n_columns
    moments = model.with_table(sums.moments)
    counts = moments.weights if model.df == math.inf else sums.tail_sums[:, 0]
    shifts = moments.means / np.maximum(moments.weights[:, None], _TINY)
    products = (
        shifts * moments.means if model.diagonal else shifts[:, None] * moments.means[..., None]
    )
    scatters, freedom = moments.covariances - products, np.maximum(counts - 1, 0)

    # The model's variances steady few rows, and keep tied values from making the scatter singular.
    # Among few rows, though, a held-out one has widened them enough to hide itself.
    fitted = model.weights @ model.variances / model.weights.sum()
    typical = scatters.sum(axis=0) / (freedom.sum() + d)
    seen = typical if model.diagonal else typical.diagonal()
    floor = fitted * (freedom.sum() + d) / (freedom.sum() + d + _FEW_ROWS)
    variances = np.maximum(seen * (freedom.sum() + d) / max(freedom.sum(), 1), floor)
    typical += variances - seen if model.diagonal else np.diag(variances - seen)

    each = (-1,) + (1,) * typical.ndim
    scales = np.minimum(
        _MOST_WIDENING * (model.variances / fitted).sum(axis=1) / max(model.n_columns, 1), 1
    )
    targets = scales.reshape(each) * typical
    own = (scatters + d * targets) / (freedom + d).reshape(each)
    weights = np.maximum(counts / counts.sum(), _TINY)
    normal = Model.of(weights, model.means + shifts, (own + targets) / 2)
    log_shares = None
    if model.log_shares is not None:
        overall = sums.levels.sum(axis=0) / counts.sum()
        shares = (sums.levels + overall) / (counts[:, None] + 1)
        log_shares = np.where(overall > 0, np.log(np.maximum(shares, _TINY)), -lifts)
    return Components(normal.table, normal.layout, log_shares=log_shares)


def _tail(distances: Floats, observed: Ints) -> Floats:
    """The chance that a Student t row of so many cells has a greater squared distance.

    For even degrees of freedom it is the tail of a negative binomial series. Far out, where the
    subtraction has no digits left, the tail's first term is nearly all of it.
    """
    x, half = DF / (DF + distances), observed / 2
    term, tail = (1 - x) ** half, np.full(x.shape, 1 - 1e-13)
    for j in range(DF // 2):
        tail -= term
        term *= x * ((half + j) / (j + 1))
    chances: Floats = np.fmax(tail, term)
    return chances
