"""Choose the kernels: add one while it earns its price, then drop any that no longer does.

The price stands for what a kernel gains by chance. One row cannot pay it, so no row is judged by a
prior that was made for it, but a few rows that lie together can.
"""

import math
from collections.abc import Iterator

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.observations import sums_by
from mixtura.mixing.prior.kernels import Kernels
from mixtura.mixing.prior.scoring import Candidate, Placement, maximize

MOST_KERNELS = 64
_PRICE = 1.5  # log-likelihood units, before that of the kernel's place
_TRIES = 2
_CELLS_PER_WIDTH, _MOST_WIDTHS = 4, 12


def one_kernel(placement: Placement) -> Candidate:
    """A start about as wide as the data."""
    width, share = (0.8, 1.0) if placement.problem.null is None else (1.5, 0.3)
    return Candidate(
        placement, Kernels(np.zeros(1), np.array([width]), np.array([share])), 1 - share
    )


def select_kernels(start: Candidate) -> Candidate:
    best = maximize(start)
    for _ in range(MOST_KERNELS):
        trials = (maximize(birth, best.value + 2 * _PRICE) for birth in _births(best))
        better = next((trial for trial in trials if evidence(trial) > evidence(best) + 0.1), None)
        if better is None:
            break
        best = better
    while len(best.kernels.weights) > 1:
        trial = maximize(_without_weakest(best), best.value - 4 * _PRICE)
        if evidence(trial) < evidence(best):
            break
        best = trial
    return best


def evidence(candidate: Candidate) -> float:
    return candidate.value - float(_prices(candidate, candidate.kernels).sum())


def centre_errors(candidate: Candidate) -> Floats:
    """The standard error of each kernel's centre, were all else known."""
    kernels, spread = candidate.kernels, candidate.placement.own[1]
    precision = 1 / (np.square(kernels.widths)[:, None] + np.square(spread))
    shares = candidate.kernel_scores[0] * np.abs(candidate.problem.cases.rows.weight)
    counts = candidate.kernel_scores[0] @ candidate.problem.cases.rows.weight
    mean = (shares * precision).sum(axis=1) / (shares.sum(axis=1) + 1e-300)
    return np.asarray(1 / np.sqrt(np.maximum(mean, precision.min(axis=1)) * np.maximum(counts, 1)))


def _prices(candidate: Candidate, kernels: Kernels) -> Floats:
    """A narrow kernel has more places in which to be lucky."""
    seen = np.hypot(kernels.widths, candidate.placement.own[1].min())
    return np.asarray(_PRICE + np.log1p((1 + np.abs(kernels.centres)) / seen))


def _births(current: Candidate) -> Iterator[Candidate]:
    """The most promising additions, each with any others that are certain and far from it."""
    room = MOST_KERNELS - len(current.kernels.weights)
    proposals = _proposals(current)
    if not room or not len(proposals.weights):
        return
    shares, gains = _best_shares(current, proposals)
    proposals, prices = proposals._replace(weights=shares), _prices(current, proposals)
    reach = np.hypot(proposals.widths, current.placement.own[1].min())
    distance = np.abs(proposals.centres - proposals.centres[:, None]) / (reach + reach[:, None])
    order, open_ = np.argsort(-gains / prices), np.ones(len(gains), dtype=bool)
    for _ in range(_TRIES):
        if not open_.any():
            return
        chosen = [order[open_[order]][0]]
        for index in order[gains[order] > 4 * prices[order]]:
            if len(chosen) < room and (distance[index, chosen] > 3).all():
                chosen.append(index)
        born = proposals.take(np.array(chosen))
        rest = max(1 - born.weights.sum(), 0.05)
        kept = current.kernels._replace(weights=rest * current.kernels.weights)
        yield Candidate(current.placement, kept.joined(born), rest * current.null_weight)
        open_ &= (distance[chosen[0]] > 1) | (np.abs(np.log(reach / reach[chosen[0]])) > 1)


def _proposals(current: Candidate) -> Kernels:
    """At each of a ladder of widths, the cells that hold the most rows beyond those expected."""
    (position, spread), weight = current.placement.own, current.problem.cases.rows.weight
    surprise = weight * spread * math.sqrt(2 * math.pi) / current.density
    narrowest = float(spread.min())
    doublings = math.log2(1 + np.ptp(position) / narrowest)
    ladder = narrowest * np.exp2(np.linspace(0, doublings, min(math.ceil(doublings), _MOST_WIDTHS)))
    centres, widths = [np.zeros(1)], [np.ones(1) + 2 * np.abs(position).max() / 3]
    for width in ladder:
        resolved = spread <= 2 * width
        cell = np.unique(np.floor(position[resolved] / width), return_inverse=True)[1]
        size = np.abs(weight[resolved])
        count = np.maximum(sums_by(cell, weight[resolved]), 1e-9)
        ratio = np.maximum(sums_by(cell, surprise[resolved]) / (width * count.sum()), 1e-9)
        excess = np.sign(ratio - 1) * count * (np.log(ratio) - 1 + 1 / ratio)
        top = np.argsort(-excess)[: _CELLS_PER_WIDTH + len(current.kernels.weights) // 2]
        centres.append(
            (sums_by(cell, size * position[resolved]) / (sums_by(cell, size) + 1e-300))[top]
        )
        widths.append(np.full(len(top), width / 2))
    centre = np.concatenate(centres)
    limit = current.problem.background.widths.max()
    return Kernels(centre, np.minimum(np.concatenate(widths), limit), np.ones(len(centre)))


def _best_shares(current: Candidate, proposals: Kernels) -> tuple[Floats, Floats]:
    """For each proposal alone: about the weight that suits it best, and what that gains."""
    weight, n = current.problem.cases.rows.weight, current.problem.n
    excess = current.placement.likelihoods(proposals) / current.density - 1
    shares = np.full(len(excess), 1 / (n + 1))
    for _ in range(4):
        slopes = excess / (1 + shares[:, None] * excess)
        step = slopes @ weight / (np.abs(np.square(slopes) @ weight) + 1)
        shares = np.clip(shares + 1.5 * step, 1 / (n + 1), 0.5)
    return shares, np.log1p(shares[:, None] * excess) @ weight


def _without_weakest(current: Candidate) -> Candidate:
    """The weakest kernel is the one whose log-weight is least well known."""
    k = len(current.kernels.weights)
    weakest = np.linalg.inv(current.derivatives[1]).diagonal()[:k].argmax()
    kept = current.kernels.take(np.arange(k) != weakest)
    weights = kept.weights * (current.kernels.weights.sum() / kept.weights.sum())
    return Candidate(current.placement, kept._replace(weights=weights), current.null_weight)
