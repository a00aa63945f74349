"""The price of a model, in log-likelihood: a place for each component, and a shape.

Large components pay at most BIC's ½ log n a parameter. That is a global price, and it would charge
five far rows in twenty columns for 231 parameters. So a component pays by the logarithm of its own
rows, and next to nothing for a shape that the large components already have.
"""

import math

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Bools, Floats
from mixtura.data.rows import Rows
from mixtura.gaussian.borrowing import AMPLE, Fit, ample, pools_whole_shape
from mixtura.gaussian.model import Model
from mixtura.gaussian.passes import squared_distances
from mixtura.gaussian.problem import Problem
from mixtura.gaussian.search.evidence import excess_over_evidence
from mixtura.kernels.parameters import compare

# A place costs a + (d/2) log(b m) for m rows. Among the bulk, a keeps chance clumps out, and b is
# that of a mean known to σ/√m somewhere within 10σ. Far from it only the few rows there can clump,
# and the price is what splitting one small normal cluster gains in about one case in a hundred.
_NEAR, _FAR = (6.0, 100 / (2 * math.pi)), (1.8, 3.3)
_FAR_CHANCE = 1e-3  # that any row of the bulk lies as far out
_BULK = 0.5  # the share of the rows that must be in large components for others to be minorities
_PEER = 0.4  # of the largest: under a half, or merging two equal clusters would make minorities
_FEWEST_IN_A_GROUP = 1.5  # a lone row is no group, and pays in full
_FEWEST_ROWS = 200.0  # with fewer, ½ log n is too low a price, and clusters would be invented


def merit(problem: Problem, fit: Fit, exchanging: bool = False) -> float:
    """The log-likelihood less the price."""
    cost = price(problem, fit.model, fit.point.moments, fit.borrowed, exchanging)
    return fit.point.log_likelihood - cost


def price(
    problem: Problem, model: Model, moments: Floats, borrowed: Bools, exchanging: bool = False
) -> float:
    """The price of the components of `model`, whose rows have these `moments` (k, ·).

    When `exchanging` components among models of one size, the bulk's all pay `price_in_exchange`.
    """
    # Plain lists: small fits ask thousands of times, and NumPy's overhead would dominate.
    rows = moments[:, 0].tolist()
    sizes = [max(count, 1.0) for count in rows]
    if np.count_nonzero(borrowed) == len(rows):  # they share the pooled variances
        total = sum(price_of_place(problem, size) for size in sizes)
        spare = max(sum(rows) - len(rows), 0.01)  # as these run out, the variances fit noise
        whole = pools_whole_shape(problem, moments[:, 0])
        shape = price_of_shape(problem) if whole else model.n_columns / 2 * _log_rows(problem)
        return (total + shape) * (sum(rows) - 1) / spare
    if problem.structure.shared:
        places = sum(price_of_place(problem, math.inf if exchanging else size) for size in sizes)
        return places + price_of_shape(problem)

    lenders = np.flatnonzero(ample(problem, model, moments[:, 0])).tolist()
    least = min(large_size(problem), max([sizes[c] for c in lenders], default=0.0) * _PEER)
    large = [c for c in lenders if sizes[c] >= least]
    parameters = problem.structure.n_shape_parameters(model.n_columns)
    comparisons = compare(model.table, model.factors, model.n_columns)
    beyond = chdtri(model.n_columns, _FAR_CHANCE / max(problem.source.total_weight, 1))
    touching = np.minimum(comparisons[2], comparisons[2].T) < beyond
    # The pieces of what would be a large component are not minorities.
    excesses = _far_excesses(model, moments, large, beyond, touching @ moments[:, 0] < least)
    divergences, distortions = comparisons[:2].tolist()
    touches = touching.tolist()
    ranked = sorted((c for c in range(len(rows)) if not borrowed[c]), key=lambda c: -rows[c])
    total = len(excesses) * math.log(max(len(excesses) / 3, 1))  # many get many chances to split
    for c, size in enumerate(sizes):
        if exchanging and c in lenders and not borrowed[c] and c not in excesses:
            total += price_in_exchange(problem)
            continue
        own, flatness, larger = math.inf, 0.0, []
        if not borrowed[c]:
            own, larger = price_of_shape(problem, size), ranked[: ranked.index(c)]
        if larger:
            gain = size * min(distortions[c][j] for j in larger)
            if not any(touches[c][j] for j in larger):
                own = min(own, _price_of_separate_shape(problem, size, gain))
            elif size < AMPLE * problem.fewest_rows and gain > own:
                # Among many rows some few always lie flat, the more so if rows are repeated.
                flatness = gain
        if c in excesses:
            # A shape that is nothing like the large components' is better paid for outright.
            total += price_of_place(problem, size, far=True) + min(excesses[c], own + _NEAR[0])
        else:
            # A shape is worth no more than it gains over that of a larger component.
            gain = size * min((divergences[c][j] for j in larger if j in large), default=math.inf)
            shape = 0.0 if borrowed[c] else min(max(gain, parameters), own)
            cost = price_of_place(problem, size) + shape + flatness
            total += max(cost, price_in_exchange(problem)) if exchanging else cost
    return total


def _far_excesses(
    model: Model, moments: Floats, large: list[int], beyond: float, small: Bools
) -> dict[int, float]:
    """`excess_over_evidence` of each `small` component that lies far from all the `large` ones."""
    if not np.count_nonzero(small) or moments[large, 0].sum() < _BULK * moments[:, 0].sum():
        return {}
    bulk = model[large]
    distances = squared_distances(bulk, Rows(model.means))
    far = np.flatnonzero(small & (distances > beyond) & (moments[:, 0] > 0.5))
    if not len(far):
        return {}
    excesses = excess_over_evidence(model[far], moments[far], bulk)
    return dict(zip(far.tolist(), excesses.tolist(), strict=True))


def large_size(problem: Problem) -> float:
    """The rows from which a component's shape is a guide to others'."""
    return max(10 * problem.fewest_rows, 50)


def price_of_place(problem: Problem, size: float = math.inf, far: bool = False) -> float:
    """What a component of this size pays for its weight and mean."""
    d = problem.source.n_columns
    in_full = (d + 1) / 2 * _log_rows(problem)
    if size < _FEWEST_IN_A_GROUP:
        return in_full
    a, b = _FAR if far and size > _FEWEST_IN_A_GROUP + 1 else _NEAR  # any two rows make a pair
    return min(a + d / 2 * math.log(b * size), in_full)


def price_of_shape(problem: Problem, size: float = math.inf) -> float:
    """The most that a component of this size pays for its covariance."""
    parameters = problem.structure.n_shape_parameters(problem.source.n_columns)
    each = min(math.log(4 * size), _log_rows(problem)) / 2
    # A few rows that happen to lie close together gain more than their parameters are worth.
    return parameters * each * (1 + problem.fewest_rows / size)


def _price_of_separate_shape(problem: Problem, size: float, gain: float) -> float:
    """For a shape that `gain`s so much over a rescaled copy of another, and whose rows lie apart,
    so that the fit cannot have picked them to suit it: with p parameters, the empirical Bayes
    price (p/2)(1 + log(gain/p)), as two estimates of one shape differ by a gain of p. It is at
    least p, and a little for the scale."""
    parameters = problem.structure.n_shape_parameters(problem.source.n_columns)
    each = (1 + math.log(max(gain / parameters, 1))) / 2 * (1 + problem.fewest_rows / size)
    return parameters * max(each, 1) + math.log(size) / 2


def chance_gain(problem: Problem) -> int:
    """About what one component too many gains by fitting noise: its number of parameters."""
    d = problem.source.n_columns
    return 1 + d + problem.structure.n_shape_parameters(d)


def price_in_exchange(problem: Problem) -> float:
    """With k given the likelihood decides, but mere noise must not displace a minority."""
    return min(2.0 * chance_gain(problem) + 10, price_of_place(problem) + price_of_shape(problem))


def _log_rows(problem: Problem) -> float:
    return math.log(max(problem.source.total_weight, _FEWEST_ROWS))
