"""Splits: fit two components to the rows of one, leaving the rest of the model aside.

A row counts by its responsibility, so the whole model gains about what the local fit gains.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block
from mixtura.finite.components.categorical import LEVELS, indicators
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.evidence.prior import cost_of_one_more
from mixtura.finite.measurement.reliability import favour_precise
from mixtura.finite.passes import impute, responsibilities_by_component
from mixtura.finite.search import budget
from mixtura.finite.search.moves.cuts import Outline
from mixtura.finite.search.moves.holes import looks_normal_despite_holes


class Split(NamedTuple):
    component: int
    parts: Floats  # their statistics
    gain: float  # in evidence


def apply_splits(fit: Posterior, splits: list[Split]) -> Posterior:
    """`fit` with the parts in place of their components."""
    rest = fit.without(*(split.component for split in splits))
    return fit.with_statistics(np.concatenate([rest, *(split.parts for split in splits)]))


class Splitter:
    """Proposes splits on `rows`, and remembers them for components that have hardly moved."""

    def __init__(self, rows: Block, crowds_only: bool = False) -> None:
        self._rows, self._crowds_only = rows, crowds_only
        self._seen = np.empty((0, 1 + 2 * rows.n_columns))
        self._proposals: list[list[Split] | None] = []  # None: the rows looked normal

    def propose(
        self, fit: Posterior, among: Bools | None = None, screen: bool = True
    ) -> list[list[Split]]:
        """Each component's splits, the best first; the components too in that order.

        With `screen`, a large component whose rows look normal has none.
        """
        model = fit.components
        deviations = np.sqrt(model.variances)
        counts = fit.statistics[:, :1]
        summaries = np.concatenate([counts, model.means, deviations], axis=1)
        units = budget.MOVED * np.concatenate([counts, deviations, deviations], axis=1)
        # Of many components, few are alike in even one number.
        now, last = (np.abs(self._seen[:, 0] - counts) < units[:, :1]).nonzero()
        alike = (np.abs(self._seen[last] - summaries[now]) < units[now]).all(axis=1)
        pairs = zip(now[alike].tolist(), last[alike].tolist(), strict=True)
        known = {c: self._proposals[place] for c, place in pairs}
        wanted = range(len(fit)) if among is None else np.flatnonzero(among).tolist()
        if stale := [c for c in wanted if c not in known or (known[c] is None and not screen)]:
            rows = self._rows
            shares, weights = responsibilities_by_component(model, rows), rows.counts()
            completed = impute(model, rows) if rows.incomplete else None
            for c in stale:
                members = (shares[c] > budget.MEMBER).nonzero()[0]
                local = rows[members].with_weights(shares[c][members] * weights[members])
                values = local.values if completed is None else completed[members]
                known[c] = _split(fit, c, local, values, screen, self._crowds_only)
                self._proposals.append(known[c])
            self._seen = np.concatenate([self._seen, summaries[stale]])
        found = [
            [Split(c, parts, gain) for _, parts, gain in known[c] or ()] for c in wanted if known[c]
        ]
        return sorted(found, key=lambda splits: -splits[0].gain)

    def refute(self, failed: Split, gain: float) -> None:
        """A split can pay on its own rows and ruin the shared shape. Hold it to its real `gain`."""
        for splits in self._proposals:
            if splits and splits[0].parts is failed.parts:
                splits[:] = [split._replace(gain=min(split.gain, gain)) for split in splits]

    def forget(self, tried: list[Split]) -> None:
        """What is left of a component after a small part has gone would pass for the same one."""
        spent = {id(split.parts) for split in tried}
        for summary, splits in zip(self._seen, self._proposals, strict=True):
            if any(id(split.parts) in spent for split in splits or ()):
                summary[:] = np.nan


def _split(
    fit: Posterior, c: int, local: Block, completed: Floats, screen: bool, crowds_only: bool
) -> list[Split] | None:
    if local.total_weight < 1.5 or (not local.extras and _are_all_alike(completed)):
        return []
    component, floor = fit.components[[c]], fit.prior.floor
    screen &= local.total_weight >= budget.SCREENED and not local.extras
    if screen and local.incomplete and looks_normal_despite_holes(component, local, floor):
        return None
    precise = favour_precise(local, component.variances[0])
    outline = Outline(completed, precise.weights)
    if screen and not local.incomplete and outline.looks_normal(component, local.values, floor):
        return None
    cuts = iter(outline.crowd()) if crowds_only else chain(outline.cuts(), _cuts_by_level(local))
    if (first := next(cuts, None)) is None:
        return []
    # The shared shape may be that of several clusters at once, and would then resist every split.
    # So it is learnt anew on these rows, if they are enough or most of what it rests on.
    learn = local.total_weight > min(budget.OWN_SHAPE * local.n_columns, fit.counts.sum() / 4)
    parent = fit.with_statistics(fit.statistics[[c]], learn=False)
    parent = refine(local, parent, budget.GLANCE if learn else budget.ONE_STEP, learn=learn)
    # A component costs less among many others than beside its sibling alone.
    before = parent.evidence + cost_of_one_more(len(fit)) - cost_of_one_more(1)

    tried, clear = [], before + max(budget.CLEAR_GAIN * local.total_weight, budget.HOPELESS)
    for cut in chain([first], cuts):
        start = parent.with_statistics(parent.partition(precise, np.array([cut, ~cut])), learn)
        tried.append(refine(local, start, budget.GLANCE, learn=learn, keep_all=True))
        if tried[-1].evidence > clear:
            break
    tried.sort(key=lambda trial: -trial.evidence)
    if crowds_only:  # the spot holds the bulk's rows too, which take many steps to leave it
        tried[0] = refine(local, tried[0], budget.REFIT, learn=learn, keep_all=True)
    elif tried[0].evidence < clear:
        tried[0] = refine(local, tried[0], budget.LOOK, before, learn, keep_all=True)
    return [Split(c, trial.statistics, trial.evidence - before) for trial in tried]


def _are_all_alike(values: Floats) -> bool:
    return bool(values.size and values[0, 0] == values[-1, 0] and (values == values[0]).all())


def _cuts_by_level(rows: Block) -> list[Bools]:
    """A cut along the first principal axis of the categorical columns' indicators."""
    if LEVELS not in rows.extras:
        return []
    shares = rows.weights / rows.total_weight
    centred = indicators(rows, int(rows.extras[LEVELS].max()) + 1)
    centred -= shares @ centred
    scaled = centred * np.sqrt(shares)[:, None]
    if len(scaled) < scaled.shape[1]:  # the rows' products have the same axes, and are fewer
        axis = np.linalg.eigh(scaled @ scaled.T)[1][:, -1] @ scaled
    else:
        axis = np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
    mask = centred @ axis > 0
    return [mask] if 0.5 < rows.weights @ mask < rows.total_weight - 0.5 else []
