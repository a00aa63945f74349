"""With k given: reach k components by the moves that cost least."""

import numpy as np

from mixtura.finite.evidence.posterior import Patience, Posterior, refine
from mixtura.finite.search import budget
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.proposals.restarts import Restarts
from mixtura.finite.search.proposals.splits import apply_splits

_ONE_STEP = Patience(1, 0.0)


def at_least(found: Greedy, bulk: Posterior, k: int) -> Posterior:
    """The search's fit, or the best with k components if that has fewer.

    The evidence would sooner give a spare component a row or two than cut a cluster in half. That
    answers no question, so k-means makes the groups, and they are refined only briefly.
    """
    fit, rows = found.fit, found.sample
    if len(fit) >= k:
        return fit
    grown = fit
    while len(grown) < k:
        proposals = [
            max(splits, key=lambda split: split.parts[:, 0].min())
            for splits in found.splitter.propose(grown)
        ]
        splits = sorted(proposals, key=lambda split: -split.gain)
        splits = [s for s in splits if s.parts[:, 0].min() > 0.1 * s.parts[:, 0].sum()] or splits
        splits = splits[: max((k - len(grown)) // 2, 1)]
        start = apply_splits(grown, splits) if splits else _with_twin(grown)
        found.splitter.forget(splits)
        grown = refine(rows, start, budget.GLANCE, keep_all=True)
    starts = [fit.with_statistics(statistics) for statistics in Restarts(rows, bulk).propose(k)]
    fits = [
        refine(rows, start, budget.LOOK, keep_all=True)
        for start in [grown, *starts]
        if len(start) == k
    ]
    best = max(fits, key=lambda trial: trial.evidence)
    return best if rows is found.source else refine(found.source, best, _ONE_STEP, keep_all=True)


def _with_twin(fit: Posterior) -> Posterior:
    """One more component where nothing can be split: halve the heaviest."""
    heaviest = int(fit.counts.argmax())
    half = fit.statistics[[heaviest]]
    half[:, 0] /= 2
    half[:, fit.prior.width + 1 :] /= 2
    return fit.with_statistics(np.concatenate([fit.without(heaviest), half, half]))
