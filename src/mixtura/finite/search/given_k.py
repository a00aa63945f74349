"""With k given: reach k components by the moves that cost the least evidence."""

import numpy as np

from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.search import budget
from mixtura.finite.search.moves.merges import apply_merges, disjoint, propose_merges
from mixtura.finite.search.moves.restarts import Restarts
from mixtura.finite.search.moves.splits import Split, Splitter, apply_splits

_UNEVEN = 0.05  # the share of a component under which a part of it is a mere chip


def at_most(k: int, fit: Posterior, source: Source, sample: Block) -> Posterior:
    """A `fit` of `source`, merged down to k components if it has more."""
    while len(fit) > k:
        merges, excess = propose_merges(fit, sample), len(fit) - k
        batches = [[merge] for merge in merges[: budget.LONG_SHOTS] if merge.hope >= merges[0].gain]
        if excess > budget.LONG_SHOTS:
            batches = [disjoint(merges[:excess])[: excess // 2]]
        starts = (apply_merges(fit, batch) for batch in batches)
        fits = (refine(source, start, budget.GLANCE, keep_all=True) for start in starts)
        fit = max(fits, key=lambda trial: trial.evidence)
    return fit


def at_least(
    k: int, fit: Posterior, source: Source, splitter: Splitter, restarts: Restarts | None = None
) -> Posterior:
    """A `fit` of `source`; if it has under k components, the best of even splits and `restarts`.

    They are refined only briefly, since the evidence would empty the components that it can spare.
    """
    if len(fit) >= k:
        return fit
    grown = fit
    while len(grown) < k:
        splits = even_splits(splitter, grown)[: max((k - len(grown)) // 2, 1)]
        start = apply_splits(grown, splits) if splits else with_twin(grown)
        splitter.forget(splits)
        grown = refine(source, start, budget.GLANCE, keep_all=True)
    starts = [grown, *map(fit.with_statistics, restarts.propose(k) if restarts else ())]
    fits = (refine(source, s, budget.BRIEF, keep_all=True) for s in starts if len(s) == k)
    return max(fits, key=lambda trial: trial.evidence)


def even_splits(splitter: Splitter, fit: Posterior, screen: bool = False) -> list[Split]:
    """Each component's best split, the best first.

    The cheapest way to spend a spare component is on a row or two, which answers no question. So
    such chips are left out, unless they pay or nothing else can be split.
    """

    def is_even(split: Split) -> bool:
        counts = split.parts[:, 0]
        return split.gain > 0 or counts.min() > max(_UNEVEN * counts.sum(), 2.5)

    proposals = splitter.propose(fit, screen=screen)
    even = [split for splits in proposals if (split := next(filter(is_even, splits), None))]
    return sorted(even or [splits[0] for splits in proposals], key=lambda split: -split.gain)


def with_twin(fit: Posterior) -> Posterior:
    """One more component where nothing can be split: halve the heaviest."""
    heaviest = int(fit.counts.argmax())
    half = fit.statistics[[heaviest]]
    half[:, 0] /= 2
    half[:, fit.prior.width + 1 :] /= 2
    return fit.with_statistics(np.concatenate([fit.without(heaviest), half, half]))
