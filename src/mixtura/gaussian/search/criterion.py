"""The price of a model, in log-likelihood.

It is BIC's ½ log n a parameter, except that a component pays for its covariance no more than that
covariance gains over the shape of a larger component. So five far rows in twenty columns pay for a
mean and a weight, not for 231 parameters.
"""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.gaussian.borrowing import Fit, ample
from mixtura.gaussian.model import Model
from mixtura.gaussian.problem import Problem


def merit(problem: Problem, fit: Fit) -> float:
    """The log-likelihood less the price."""
    return fit.point.log_likelihood - price(problem, fit.model, fit.point.counts, fit.borrowed)


def price_of_place(problem: Problem) -> float:
    """What a component pays for its weight and mean."""
    return (problem.source.n_columns + 1) / 2 * _log_rows(problem)


def price_of_shape(problem: Problem) -> float:
    """The most that a component pays for its covariance."""
    return problem.structure.n_shape_parameters(problem.source.n_columns) / 2 * _log_rows(problem)


def price(problem: Problem, model: Model, counts: Floats, borrowed: Bools) -> float:
    """The price of the components of `model`, which hold `counts` (k,) of the problem's rows."""
    places = len(model) * price_of_place(problem)
    if borrowed.all():  # they share the pooled variances
        return places + model.n_columns / 2 * _log_rows(problem)
    if problem.structure.shared or len(model) == 1:
        return places + price_of_shape(problem)
    # A few rows that happen to lie close together gain more than ½ log n a parameter.
    most = price_of_shape(problem) * (1 + problem.fewest_rows / np.maximum(counts, 1))
    least = problem.structure.n_shape_parameters(model.n_columns)
    lends = ample(problem, model, counts) & (counts > counts[:, None])
    gains = counts * np.where(lends, _divergences(model), np.inf).min(axis=1)
    return places + float(np.minimum(np.maximum(gains, least), most)[~borrowed].sum())


def _log_rows(problem: Problem) -> float:
    return math.log(max(problem.source.total_weight, 8.0))


def _divergences(model: Model) -> Floats:
    """[i, j]: what a row of component i loses under j's shape, ½ (tr Σⱼ⁻¹Σᵢ − d − log det Σⱼ⁻¹Σᵢ)."""
    k = len(model)
    precisions = model.whiteners**2 if model.diagonal else model.precisions
    traces = model.covariances.reshape(k, -1) @ precisions.reshape(k, -1).T
    volumes = model.log_volumes
    return (traces - model.n_columns) / 2 + volumes - volumes[:, None]
