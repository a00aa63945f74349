"""The price of a model, in log-likelihood.

Large components pay BIC's ½ log n a parameter. That is a global price, and it would charge five far
rows in twenty columns for 231 parameters. So a small component pays by the logarithm of its own
rows, and for its covariance no more than that covariance gains over a larger component's shape.
"""

import math

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.gaussian.borrowing import Fit, ample
from mixtura.gaussian.model import Model
from mixtura.gaussian.problem import Problem
from mixtura.kernels.parameters import shape_divergences

# A mean known to σ/√m a column, somewhere within 10σ, takes ½ log(100 m / 2π) a column to state.
_PLACES_PER_ROW = 100 / (2 * math.pi)
_SHAPES_PER_ROW = 4.0  # likewise for an entry of a covariance
_PRICE_OF_BEING = 6.0  # keeps chance clumps out when there are few columns
_FEWEST_IN_A_GROUP = 1.5  # a lone row is no group, and pays in full
_FEWEST_ROWS = 100.0  # with fewer, ½ log n is too low a price, and clusters would be invented


def merit(problem: Problem, fit: Fit, exchanging: bool = False) -> float:
    """The log-likelihood less the price."""
    cost = price(problem, fit.model, fit.point.counts, fit.borrowed, exchanging)
    return fit.point.log_likelihood - cost


def price(
    problem: Problem, model: Model, counts: Floats, borrowed: Bools, exchanging: bool = False
) -> float:
    """The price of the components of `model`, which hold `counts` (k,) of the problem's rows.

    When `exchanging` components among models of one size, all ample ones pay `price_in_exchange`.
    """
    # Plain lists: small fits ask thousands of times, and NumPy's overhead would dominate.
    lends, rows = ample(problem, model, counts).tolist(), counts.tolist()
    sizes = [max(count, 1.0) for count in rows]
    if np.count_nonzero(borrowed) == len(rows):  # they share the pooled variances
        total = sum(price_of_place(problem, size) for size in sizes)
        spare = max(sum(rows) - len(rows), 0.01)  # as these run out, the variances fit noise
        return (total + model.n_columns / 2 * _log_rows(problem)) * (sum(rows) - 1) / spare
    if problem.structure.shared:
        places = sum(price_of_place(problem, math.inf if exchanging else size) for size in sizes)
        return places + price_of_shape(problem)

    parameters = problem.structure.n_shape_parameters(model.n_columns)
    divergences = shape_divergences(model.table, model.factors, model.n_columns).tolist()
    total = 0.0
    for c, size in enumerate(sizes):
        if borrowed[c]:
            total += price_of_place(problem, size)
        elif exchanging and lends[c]:
            total += price_in_exchange(problem)
        else:
            larger = [j for j in range(len(rows)) if lends[j] and rows[j] > size]
            gain = size * min([divergences[c][j] for j in larger], default=math.inf)
            shape = min(max(gain, parameters), price_of_shape(problem, size))
            total += price_of_place(problem, size) + shape
    return total


def chance_gain(problem: Problem) -> int:
    """About what one component too many gains by fitting noise: its number of parameters."""
    d = problem.source.n_columns
    return 1 + d + problem.structure.n_shape_parameters(d)


def price_in_exchange(problem: Problem) -> float:
    """With k given the likelihood decides, but mere noise must not displace a minority."""
    return min(2.0 * chance_gain(problem) + 10, price_of_place(problem) + price_of_shape(problem))


def price_of_place(problem: Problem, size: float = math.inf) -> float:
    """What a component of this size pays for its weight and mean."""
    d = problem.source.n_columns
    in_full = (d + 1) / 2 * _log_rows(problem)
    if size < _FEWEST_IN_A_GROUP:
        return in_full
    return min(_PRICE_OF_BEING + d / 2 * math.log(_PLACES_PER_ROW * size), in_full)


def price_of_shape(problem: Problem, size: float = math.inf) -> float:
    """The most that a component of this size pays for its covariance."""
    parameters = problem.structure.n_shape_parameters(problem.source.n_columns)
    each = min(math.log(_SHAPES_PER_ROW * size), _log_rows(problem)) / 2
    # A few rows that happen to lie close together gain more than their parameters are worth.
    return parameters * each * (1 + problem.fewest_rows / size)


def _log_rows(problem: Problem) -> float:
    return math.log(max(problem.source.total_weight, _FEWEST_ROWS))
