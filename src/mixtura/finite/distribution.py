"""A normal mixture as a distribution: draws, marginals, conditionals, tails and quantiles."""

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr, ndtri

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import responsibilities, squared_distances

LEAST_WEIGHT = 1e-300  # stands for zero, which has no logarithm


def draw(model: Model, n: int, random: np.random.RandomState) -> tuple[Floats, Ints]:
    """n rows (n, d) and their components (n,), grouped by component."""
    sizes = random.multinomial(n, model.weights / model.weights.sum())
    lowers = np.linalg.cholesky(model.dense_covariances())
    parts = [
        mean + random.standard_normal((size, model.n_columns)) @ lower.T
        for mean, lower, size in zip(model.means, lowers, sizes, strict=True)
    ]
    return np.concatenate(parts), np.repeat(np.arange(len(model)), sizes)


def marginal(model: Model, columns: Ints) -> Model:
    """The distribution of some columns."""
    shapes = model.covariances[:, columns]
    shapes = shapes if model.diagonal else shapes[:, :, columns]
    return Model.of(model.weights, model.means[:, columns], shapes)


def conditional(model: Model, given: Ints, values: Floats) -> Model:
    """The distribution of the other columns, where the columns `given` have these values.

    With P the precision, R the other columns and G the given ones, a component's covariance
    becomes C = (P_RR)⁻¹, its mean μ_R − C P_RG (x − μ_G), and its weight its responsibility for x.
    """
    rest = np.setdiff1d(np.arange(model.n_columns), given)
    weights = responsibilities(marginal(model, given), Block(values[None]))[0]
    weights = np.maximum(weights, LEAST_WEIGHT)
    if model.diagonal:
        return Model.of(weights, model.means[:, rest], model.covariances[:, rest])
    precisions = model.precisions[:, rest]
    shapes = np.linalg.inv(precisions[:, :, rest])
    pulls = precisions[:, :, given] @ (values - model.means[:, given])[..., None]
    means = model.means[:, rest] - (shapes @ pulls)[..., 0]
    return Model.of(weights, means, (shapes + shapes.mT) / 2)


def cdf(model: Model, x: Floats) -> Floats:
    """Σ α Φ((x − μ)/σ), for a model of one column."""
    total = np.zeros(x.shape)
    for weight, mean, variance in model.table:
        total += weight * ndtr((x - mean) / np.sqrt(variance))
    return np.minimum(total, 1.0)


def quantile(model: Model, levels: Floats) -> Floats:
    """The inverse of `cdf`, by bisection between the components' own quantiles."""
    upper = levels > 0.5
    mirror = Model.of(model.weights, -model.means, model.covariances)
    quantiles = np.empty(levels.shape)
    quantiles[~upper] = _lower_quantile(model, levels[~upper])
    quantiles[upper] = -_lower_quantile(mirror, 1 - levels[upper])  # keeps the far tail's digits
    return quantiles


def _lower_quantile(model: Model, levels: Floats) -> Floats:
    own = model.means + np.sqrt(model.covariances) * ndtri(levels)
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(100):
        middle = (low + high) / 2
        if ((middle == low) | (middle == high)).all():
            break
        below = cdf(model, middle) < levels
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    quantiles: Floats = high
    return quantiles


def tail_probability(model: Model, rows: Block) -> Floats:
    """For each row, the chance that a draw from its likeliest component lies as far out."""
    observed = (~np.isnan(rows.values)).sum(axis=1) if rows.incomplete else model.n_columns
    distances = np.maximum(squared_distances(model, rows), 0.0)
    m = np.maximum(observed, 1)
    chances = chdtrc(m, distances) if model.df == np.inf else fdtrc(m, model.df, distances / m)
    return np.where(observed > 0, chances, 1.0)
