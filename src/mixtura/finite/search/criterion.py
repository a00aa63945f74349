"""The price of a model, in log-likelihood: a place for each component, and a shape.

Large components pay at most BIC's ½ log n a parameter. That is a global price, and it would charge
five far rows in twenty columns for 231 parameters. So a component pays by the logarithm of its own
rows, and next to nothing for a shape that the large components already have.
"""

import math

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.finite.borrowing import Fit, ample, pools_whole_shape
from mixtura.finite.model import Model
from mixtura.finite.passes import squared_distances
from mixtura.finite.problem import Problem
from mixtura.finite.search.evidence import excess_over_evidence
from mixtura.kernels.finite.parameters import compare

# A place costs a + (d/2) log(b m) for m rows. Among the bulk, a keeps chance clumps out, and b is
# that of a mean known to σ/√m somewhere within 10σ. Far from it only the few rows there can clump,
# and the price is what splitting one small normal cluster gains in about one case in a hundred.
_NEAR, _FAR = (6.0, 100 / (2 * math.pi)), (1.8, 3.3)
_FAR_CHANCE = 1e-3  # that any row of the bulk lies as far out
_ORDINARY = 0.01  # the chance of a row beyond the ordinary ones
_BULK = 0.5  # the share of the rows that must be in large components for others to be minorities
_PEER = 0.4  # of the largest: under a half, or merging two equal clusters would make minorities
_FEWEST_IN_A_GROUP = 1.5  # a lone row is no group, and pays in full
_FEWEST_ROWS = 200.0  # with fewer, ½ log n is too low a price, and clusters would be invented


def merit(problem: Problem, fit: Fit) -> float:
    """The log-likelihood less the price."""
    return fit.point.log_likelihood - price(problem, fit.model, fit.point.moments, fit.borrowed)


def soundness(problem: Problem, fit: Fit) -> float:
    """The merit among models of one size."""
    cost = price(problem, fit.model, fit.point.moments, fit.borrowed, exchanging=True)
    return fit.point.log_likelihood - cost


def price(
    problem: Problem, model: Model, moments: Floats, borrowed: Bools, exchanging: bool = False
) -> float:
    """The price of the components of `model`, whose rows have these `moments` (k, ·).

    When `exchanging` components among models of one size, the bulk's all pay `price_in_exchange`.
    """
    counts = moments[:, 0]
    if borrowed.all():
        return _price_when_pooled(problem, counts)
    if problem.structure.shared:
        sizes = [math.inf if exchanging else max(count, 1.0) for count in counts.tolist()]
        return sum(price_of_place(problem, size) for size in sizes) + price_of_shape(problem)
    bill = _Bill(problem, model, moments, borrowed)
    return bill.for_crowding() + sum(bill.for_component(c, exchanging) for c in range(len(model)))


def _price_when_pooled(problem: Problem, counts: Floats) -> float:
    """For components that all lack rows, and so share one shape or only its diagonal."""
    places = sum(price_of_place(problem, max(count, 1.0)) for count in counts.tolist())
    shape = problem.source.n_columns / 2 * _log_rows(problem)
    if pools_whole_shape(problem, counts):
        shape = price_of_shape(problem)
    total = float(counts.sum())
    spare = max(total - len(counts), 0.01)  # as these run out, the variances fit noise
    return (places + shape) * (total - 1) / spare


class _Bill:
    """What each component pays, given the others.

    It keeps plain lists: small fits ask thousands of times, and NumPy's overhead would dominate.
    """

    def __init__(self, problem: Problem, model: Model, moments: Floats, borrowed: Bools) -> None:
        counts, d = moments[:, 0], model.n_columns
        self._problem = problem
        self._sizes: list[float] = np.maximum(counts, 1).tolist()
        owners = np.flatnonzero(~borrowed).tolist()
        self._owners = sorted(owners, key=lambda c: -self._sizes[c])  # of shapes, the largest first
        self._ample = np.flatnonzero(ample(problem, model, counts)).tolist()
        largest = max((self._sizes[c] for c in self._ample), default=0.0)
        least = min(large_size(problem), _PEER * largest)
        self._large = [c for c in self._ample if self._sizes[c] >= least]

        comparisons = compare(model.table, model.factors, d)
        self._beyond = beyond = chdtri(d, _FAR_CHANCE / max(problem.source.total_weight, 1))
        self._distances = np.minimum(comparisons[2], comparisons[2].T)
        touching = self._distances < beyond
        self._divergences, self._distortions = comparisons[:2].tolist()
        small = touching @ counts < least  # the pieces of a large component are not minorities
        self._minorities = _far_excesses(model, moments, self._large, beyond, small)

    def for_crowding(self) -> float:
        """Many minorities get many chances to split."""
        return len(self._minorities) * math.log(max(len(self._minorities) / 3, 1))

    def for_component(self, c: int, exchanging: bool) -> float:
        problem, size = self._problem, self._sizes[c]
        if c in self._minorities:
            # A shape that is nothing like the large components' is better paid for outright.
            outright = self._shape(c, guides=[]) + _NEAR[0] if c in self._owners else math.inf
            cost = price_of_place(problem, size, far=True) + min(self._minorities[c], outright)
            shard = exchanging and self._is_shard(c)
            return max(cost, price_in_exchange(problem)) if shard else cost
        if exchanging and c in self._ample and c in self._owners:
            return price_in_exchange(problem)
        cost = price_of_place(problem, size)
        if c in self._owners:
            cost += self._shape(c, self._large) + self._flatness(c)
        return max(cost, price_in_exchange(problem)) if exchanging else cost

    def _shape(self, c: int, guides: list[int]) -> float:
        """A shape is worth no more than it gains over that of a larger one among the `guides`."""
        problem, size, larger = self._problem, self._sizes[c], self._larger(c)
        own = price_of_shape(problem, size)
        if larger and all(self._is_separate(c, j) for j in larger):
            own = min(own, _price_of_separate_shape(problem, size, self._distortion(c, larger)))
        losses = (self._divergences[c][j] for j in larger if j in guides)
        least = problem.structure.n_parameters(1, problem.source.n_columns)
        return min(max(size * min(losses, default=math.inf), least), own)

    def _flatness(self, c: int) -> float:
        """Among many rows some few always lie flat, the more so if rows are repeated. Such a
        component gives back all that it gains by it."""
        problem, size, larger = self._problem, self._sizes[c], self._larger(c)
        if size >= problem.ample_rows or not (self._distances[c, larger] < self._beyond).any():
            return 0.0
        gain = self._distortion(c, larger)
        return gain if gain > price_of_shape(problem, size) else 0.0

    def _is_shard(self, c: int) -> bool:
        """Could its mean be an ordinary row of a larger minority? Then it deserves no favour."""
        ordinary = chdtri(self._problem.source.n_columns, _ORDINARY)
        larger = (j for j in self._minorities if self._sizes[j] > self._sizes[c])
        return any(self._distances[c, j] < ordinary for j in larger)

    def _larger(self, c: int) -> list[int]:
        return self._owners[: self._owners.index(c)]

    def _is_separate(self, c: int, larger: int) -> bool:
        """A shape from barely enough rows is so thin that any other component seems far from it."""
        thinness = 1 - self._problem.fewest_rows / self._sizes[larger]
        return bool(self._distances[c, larger] * thinness >= self._beyond)

    def _distortion(self, c: int, others: list[int]) -> float:
        """What its shape gains over the best multiple of another's."""
        return self._sizes[c] * float(min(self._distortions[c][j] for j in others))


def _far_excesses(
    model: Model, moments: Floats, large: list[int], beyond: float, small: Bools
) -> dict[int, float]:
    """`excess_over_evidence` of each `small` component that lies far from all the `large` ones."""
    if not np.count_nonzero(small) or moments[large, 0].sum() < _BULK * moments[:, 0].sum():
        return {}
    bulk = model[large]
    distances = squared_distances(bulk, Block(model.means))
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
    parameters = problem.structure.n_parameters(1, problem.source.n_columns)
    each = min(math.log(4 * size), _log_rows(problem)) / 2
    # A few rows that happen to lie close together gain more than their parameters are worth.
    return parameters * each * (1 + problem.fewest_rows / size)


def _price_of_separate_shape(problem: Problem, size: float, gain: float) -> float:
    """For a shape that `gain`s so much over a rescaled copy of another, and whose rows lie apart,
    so that the fit cannot have picked them to suit it: with p parameters, the empirical Bayes
    price (p/2)(1 + log(gain/p)), as two estimates of one shape differ by a gain of p. It is at
    least p, and a little for the scale."""
    parameters = problem.structure.n_parameters(1, problem.source.n_columns)
    each = (1 + math.log(max(gain / parameters, 1))) / 2 * (1 + problem.fewest_rows / size)
    return parameters * max(each, 1) + math.log(size) / 2


def chance_gain(problem: Problem) -> int:
    """About what one component too many gains by fitting noise: its number of parameters."""
    d = problem.source.n_columns
    return 1 + d + problem.structure.n_parameters(1, d)


def price_in_exchange(problem: Problem) -> float:
    """With k given the likelihood decides, but mere noise must not displace a minority."""
    return min(2.0 * chance_gain(problem) + 10, price_of_place(problem) + price_of_shape(problem))


def _log_rows(problem: Problem) -> float:
    return math.log(max(problem.source.total_weight, _FEWEST_ROWS))
