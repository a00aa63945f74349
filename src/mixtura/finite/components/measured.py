"""Normal components of true values that are seen through known errors.

A row is x = v + e, where the true value v comes from the mixture and the error e is normal with the
row's own covariance S. This is extreme deconvolution (Bovy, Hogg and Roweis, 2011). In a component,

    x ~ N(μ, T) with T = Σ + S,    E v = μ + Σw with w = T⁻¹(x − μ),    Var v = Σ − ΣT⁻¹Σ.

So a pass can give the expected moments of the true values in place of those of the rows, and all
that uses moments works as it does without errors.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.uncertainty import error_table, is_correlated
from mixtura.finite.components import categorical
from mixtura.finite.model import Model
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite import measured as kernel

_CELLS_AT_ONCE = 2**14  # rows × components; so few stay in the cache
_NEGLIGIBLE = -46.0  # the logarithm of a responsibility that changes no moment


class Part(NamedTuple):
    """Some rows, and what each of the k components makes of them."""

    cut: slice
    inputs: tuple[Floats, Floats, Floats]  # the kernels' rows, errors and table
    distances: Floats  # (k, n): squared, under T
    shares: Floats  # (k, n): responsibilities
    log_densities: Floats  # (n,)


def parts(model: Model, rows: Block, cells_each: int = 1) -> Iterator[Part]:
    """Cut `rows` small enough to hold `cells_each` numbers for every row and component."""
    assert model.df == math.inf, "a t component plus a normal error has no closed form"
    whole = model.diagonal and is_correlated(rows)
    dense = Model.of(model.weights, model.means, model.dense_covariances()) if whole else model
    table = frozen(dense.table)
    # The factors' constant may be a variational one, so only its determinant is exchanged.
    roots = model.factors[:, model.layout.variances] / math.sqrt(2 * math.pi)
    constants = (model.factors[:, 0] - np.log(roots).sum(axis=1))[:, None]
    size = max(_CELLS_AT_ONCE // (len(model) * cells_each), 128)
    for start in range(0, rows.n_rows, size):
        cut = slice(start, start + size)
        some = rows[cut] if size < rows.n_rows else rows
        inputs = some.values, error_table(some), table
        found = np.empty((2, len(model), some.n_rows))
        kernel.measure(*inputs, found)
        joints = constants - 0.5 * (found[0] + found[1])
        if model.log_shares is not None:
            joints += categorical.log_density(model.log_shares, some)
        top = joints.max(axis=0)
        joints -= top
        shares = np.exp(np.maximum(joints, _NEGLIGIBLE)) * (joints > _NEGLIGIBLE)
        totals = shares.sum(axis=0)
        yield Part(cut, inputs, found[0], shares / totals, top + np.log(totals))


def sums(model: Model, rows: Block) -> tuple[float, Floats, Floats, Floats]:
    """The log-likelihood, the true values' moments (k, ·), the counts of levels (k, L), and Σ r T⁻¹
    (k, d, d) or (k, d), which is the information about each mean."""
    k, d = model.means.shape
    diagonal = model.diagonal and not is_correlated(rows)
    log_likelihood, counts = 0.0, np.zeros(k)
    scores = np.zeros((k, d + 2 * (d if diagonal else d * d)))
    levels = np.zeros((k, 0 if model.log_shares is None else model.log_shares.shape[1]))
    weights = rows.counts()
    for part in parts(model, rows):
        shares = part.shares * weights[part.cut]
        log_likelihood += float(part.log_densities @ weights[part.cut])
        counts += shares.sum(axis=1)
        kernel.add_scores(*part.inputs, shares, scores)
        if levels.size:
            levels += categorical.count_levels(rows[part.cut], shares.T, levels.shape[1])

    if diagonal:
        firsts, products, information = scores.reshape(k, 3, d).transpose(1, 0, 2)
        own = model.covariances
        firsts, seconds = own * firsts, own * (counts[:, None] + (products - information) * own)
    else:
        lower = scores[:, d:].reshape(k, 2, d, d)
        products, information = (lower + np.tril(lower, -1).mT).transpose(1, 0, 2, 3)
        own = model.dense_covariances()
        firsts = (own @ scores[:, :d, None])[..., 0]
        seconds = counts[:, None, None] * own + own @ (products - information) @ own
        if model.diagonal:
            seconds, information = seconds.diagonal(0, 1, 2), information.diagonal(0, 1, 2)
    moments = np.concatenate([counts[:, None], firsts, seconds.reshape(k, -1)], axis=1)
    return log_likelihood, moments, levels, information


def describe(
    model: Model, rows: Block, labels: Ints, scores: Floats, probabilities: Floats
) -> None:
    """Write each row's likeliest component (n,), its log-density and then its squared distance
    from that component (n, 1 or 2), and its responsibilities (n, k), to the arrays that are not
    empty."""
    for cut, _, distances, shares, log_densities in parts(model, rows):
        if labels.size:
            labels[cut] = shares.argmax(axis=0)
        if scores.size:
            scores[cut, 0] = log_densities
        if scores.shape[1] > 1:
            scores[cut, 1] = distances[labels[cut], np.arange(len(log_densities))]
        if probabilities.size:
            probabilities[cut] = shares.T


def posteriors(model: Model, rows: Block) -> Iterator[tuple[Part, Floats, Floats, Floats]]:
    """For some rows at a time, the mixture that each true value follows given its row: the shares
    (k, n, 1), and the means and the variances (k, n, d)."""
    for part in parts(model, rows, model.n_columns):
        found = np.empty((2, *part.shares.shape, model.n_columns))
        kernel.shrink(*part.inputs, found)
        yield part, part.shares[..., None], found[0], found[1]


def impute(model: Model, rows: Block) -> Floats:
    """The rows (n, d) with each NaN replaced by the mean of its true value."""
    values = rows.values.copy()
    for part, shares, means, _ in posteriors(model, rows):
        some = values[part.cut]
        np.copyto(some, (shares * means).sum(axis=0), where=np.isnan(some))
    return values
