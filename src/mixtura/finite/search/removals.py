"""Merges and deletions: models with one component fewer, ranked by what they lose."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.finite.covariances.floor import raise_to_floor
from mixtura.finite.model import Model
from mixtura.finite.problem import Problem, nothing_held
from mixtura.finite.search.criterion import price

_MOST_WEIGHED = 6  # merges that are worth a pass each


class Removal(NamedTuple):
    model: Model
    merit: float  # before any refit


def propose_removals(
    problem: Problem, model: Model, most_loss: float = np.inf, exchanging: bool = True
) -> list[Removal]:
    """The best first, leaving out merges that surely lose more than `most_loss`."""
    first, second = _pairs(len(model))
    merged, least_losses, likely_losses = _merge(problem, model, first, second)
    pairs = [pair for pair in likely_losses.argsort() if least_losses[pair] < most_loss]
    starts = [
        model.without(first[pair], second[pair]) + merged[[pair]] for pair in pairs[:_MOST_WEIGHED]
    ]
    # A component that lies between others is better shared among them than merged with one.
    lighter = np.where(model.weights[first] < model.weights[second], first, second)
    starts += [model.without(c) for c in dict.fromkeys(lighter[pairs[:2]])]

    removals = []
    for start in starts:
        start = problem.structure.impose(start.weighing(1.0))
        point = problem.evaluate(start, nothing_held(len(start)))
        cost = price(problem, start, point.moments, problem.lacks_rows(point.counts), exchanging)
        removals.append(Removal(start, point.log_likelihood - cost))
    return sorted(removals, key=lambda removal: -removal.merit)


def least_removal_loss(problem: Problem, model: Model) -> float:
    """The log-likelihood that any merge surely loses."""
    return float(_merge(problem, model, *_pairs(len(model)))[1].min())


def _pairs(k: int) -> tuple[Ints, ...]:
    return np.nonzero(np.arange(k)[:, None] < np.arange(k))


def _merge(
    problem: Problem, model: Model, first: Ints, second: Ints
) -> tuple[Model, Floats, Floats]:
    """Each pair as one component with its moments; the least and the likely loss of each merge.

    Had the rows labels, a merge would lose the growth in log-volume. It saves up to the labels'
    entropy: all of that if the two lie far apart, less the more they overlap.
    """
    a, b = model.weights[first], model.weights[second]
    share = (a / (a + b))[:, None]
    apart = model.means[first] - model.means[second]
    spread = apart**2 if model.diagonal else apart[:, :, None] * apart[:, None, :]
    flat = model.covariances.reshape(len(model), -1)
    shapes = share * flat[first] + (1 - share) * (flat[second] + share * spread.reshape(len(a), -1))
    merged = Model.of(a + b, model.means[second] + share * apart, shapes)
    merged = merged if problem.floor is None else raise_to_floor(merged, problem.floor)

    volumes = model.log_volumes
    growth = (a + b) * merged.log_volumes - a * volumes[first] - b * volumes[second]
    entropy = a * np.log1p(b / a) + b * np.log1p(a / b)
    overlap = np.exp(-np.maximum(growth, 0) / entropy)
    least = problem.source.total_weight * (growth - entropy)
    return merged, least, least + problem.source.total_weight * entropy * overlap
