"""Births: new components for the rows that the model cannot explain, wherever in the data."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.model import Model
from mixtura.finite.passes import farthest_rows, impute, likeliest, log_densities
from mixtura.finite.problem import Problem
from mixtura.finite.search.criterion import price_of_place
from mixtura.finite.starts import from_memberships

_FALSE_ALARMS = 1.0  # rows of a correct model that are taken for strays
_MOST_STRAYS = 5000
_MOST_GROUPS = 200
_FEW_GROUPS = 3
_GAIN_A_STRAY = 3.0  # what a wide component for the fringe can hope for


def find_strays(problem: Problem, model: Model) -> Block:
    """The rows that lie too far from their likeliest component, the farthest first."""
    chance = min(_FALSE_ALARMS / problem.source.total_weight, 0.01)
    problem.meter.rows += problem.source.n_rows
    beyond = float(chdtri(model.n_columns, chance))
    return farthest_rows(problem.source, model, beyond, _MOST_STRAYS)


class Births(NamedTuple):
    models: list[Model]  # with a component for each group of strays, or with one for them all
    isolated: bool  # the strays are a few groups, not the fringe of a bulk that fits badly


def propose_births(problem: Problem, model: Model, room: int, least_gain: float = 0.0) -> Births:
    """Models with up to `room` more components, each of which may gain `least_gain`."""
    if room < 1 or not (strays := find_strays(problem, model)).n_rows:
        return Births([], True)
    total = problem.source.total_weight
    groups = _group(problem, model, strays, least_gain)
    fringe = strays.total_weight - total * sum(group.weights[0] for group in groups)
    isolated = fringe < 6 * _FALSE_ALARMS
    if not isolated:
        room = min(room, max(len(model) // 2, _FEW_GROUPS))
    newborn = [sum(groups[1:room], groups[0])] if groups else []
    plenty = strays.total_weight > max(problem.fewest_rows, least_gain / _GAIN_A_STRAY)
    if plenty and (not isolated or len(groups) > _FEW_GROUPS):
        everyone = [np.ones(strays.n_rows)]
        tail = from_memberships(problem, strays, everyone, model[[int(model.weights.argmax())]])
        newborn.append(tail.weighing(strays.total_weight / total))
    return Births([(model + part).weighing(1.0) for part in newborn], isolated)


def _group(problem: Problem, model: Model, strays: Block, least_gain: float) -> list[Model]:
    """A component for each group that may pay its price, with its neighbour's shape; best first."""
    d, total = model.n_columns, problem.source.total_weight
    neighbours, before = likeliest(model, strays), log_densities(model, strays)
    values = impute(model, strays) if strays.incomplete else strays.values
    weights = strays.counts()
    reach = 2 * chdtri(d, 0.001)  # two rows of a cluster differ with twice its covariance
    waiting = np.arange(strays.n_rows)
    groups: list[tuple[float, Model]] = []
    for _ in range(_MOST_GROUPS):
        if not len(waiting):
            break
        neighbour = neighbours[waiting[0]]
        whitened = model.whiten(neighbour, values[waiting])
        near = _squares(whitened - whitened[0]) < reach
        members, waiting = waiting[near], waiting[~near]

        count = weights[members].sum()
        born = model[[neighbour]].weighing(count / total)
        born.means[0] = weights[members] @ values[members] / count
        log_joint = math.log(count / total) + log_densities(born, strays[members])
        gain = weights[members] @ (np.logaddexp(log_joint - before[members], 0) - 1)
        # Strays widen their neighbour, so this understates what a refit gains.
        if gain > max(price_of_place(problem, count) * 0.7, least_gain):
            groups.append((gain, born))
    return [born for _, born in sorted(groups, key=lambda group: -group[0])]


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return squares
