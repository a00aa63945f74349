"""The last stage of a search on many rows: find the small clusters that its sample has missed.

Passes over all rows are dear, and the large components gain more from any step than a minority
does. So each move is judged by its own rows alone, and the whole fit takes just one step after it.
"""

import numpy as np

from mixtura.arrays import Bools
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.passes import rows_of
from mixtura.finite.search import budget
from mixtura.finite.search.moves.births import apply_births, find_strays, propose_births
from mixtura.finite.search.moves.splits import Splitter, apply_splits


def add_minorities(
    source: Source, sample: Block, fit: Posterior, limit: int, least_gain: float = 0.0
) -> Posterior:
    """A `fit` of the `sample`, as one of all rows, with every component that gains enough."""
    seen = sample.n_rows / source.n_rows
    fit = fit.scaled(source.total_weight)
    if _underseen(fit, source, seen).any():
        fit = refine(source, fit, budget.ONE_STEP)
    for _ in range(budget.SCANS):
        size = len(fit)
        births = propose_births(fit, find_strays(source, fit))
        if births := [birth for birth in births if birth.gain > least_gain][: limit - len(fit)]:
            fit = refine(source, apply_births(fit, births), budget.ONE_STEP)
        if len(fit) < limit and (small := _underseen(fit, source, seen)).any():
            proposals = Splitter(rows_of(source, fit.components, small)).propose(fit, small)
            if splits := [first for first, *_ in proposals if first.gain > least_gain]:
                fit = apply_splits(fit, splits[: limit - len(fit)])
        if not size < len(fit) < limit:
            break
    return fit


def add_crowds(source: Source, fit: Posterior, limit: int) -> Posterior:
    """`fit`, with components for tight groups that only very many rows show inside the bulk."""
    rows = source.sample(budget.CROWD_CELLS // max(source.n_columns, 1), 0)
    if rows.n_rows < 2 * budget.LAST_SAMPLE or not source.n_columns:
        return fit
    seen = fit.scaled(rows.total_weight)
    proposals = Splitter(rows, crowds_only=True).propose(seen)
    tight = [
        split
        for split, *_ in proposals
        if split.gain > 0
        and split.parts[:, 0].min() * budget.LAST_SAMPLE < budget.WELL_SEEN * rows.total_weight
    ][: limit - len(fit)]
    return apply_splits(seen, tight).scaled(source.total_weight) if tight else fit


def _underseen(fit: Posterior, source: Source, seen: float) -> Bools:
    """Which components (k,) the sample holds too little of, and are few enough to be gathered."""
    n_rows = fit.counts / fit.counts.sum() * source.n_rows
    underseen: Bools = (n_rows * seen < budget.WELL_SEEN) & (n_rows < budget.LAST_SAMPLE)
    return np.logical_and(underseen, fit.counts > 3.5)
