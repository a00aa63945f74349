"""The tables and sentences that describe a mixing distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.files.wording import count
from mixtura.mixing.diagnostics import Finding
from mixtura.mixing.observations import Atoms
from mixtura.mixing.posterior.answers import Posterior
from mixtura.report.clustering import are_small
from mixtura.report.summary import Block, Grid, Note, Summary, bound, number, percent, rows

_APART = 4.0  # noise widths between neighbouring atoms
_MOST_ATOMS = 60


class Mixing(Protocol):
    """What summaries and pictures need of a fitted `NonparametricMixture`."""

    method: str
    null: float | None
    family_: Family
    support_: Floats
    weights_: Floats
    known_: float | None
    total_weight_: float
    log_likelihood_: float
    optimality_gap_: float
    _typical_known: Atoms

    def findings(self) -> Sequence[Finding]: ...
    def optimality_curve(self) -> tuple[Floats, Floats]: ...
    def pdf(self, X: Any) -> Floats: ...
    def posterior(self, X: Any, *, smooth: bool = True, **known: Any) -> Posterior: ...


@dataclass(frozen=True)
class NamedRows:
    name: str
    x: Floats
    known: Floats  # each row's scale, exposure or trials; ones in a family that has none
    weights: Floats | None = None
    n_pooled: int | None = None  # how many rows these stand for, if they are pooled ones

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((part.x, part.known, part.counts) for part in parts), strict=True)
        x, known, counts = map(np.concatenate, columns)
        return cls(parts[0].name, x, known, None if parts[0].weights is None else counts)

    def __getitem__(self, chosen: Ints) -> "NamedRows":
        weights = None if self.weights is None else self.weights[chosen]
        return NamedRows(self.name, self.x[chosen], self.known[chosen], weights)

    @property
    def counts(self) -> Floats:
        """How often each row counts."""
        return np.ones(len(self.x)) if self.weights is None else self.weights

    def keywords(self, family: Family) -> dict[str, Floats]:
        """`known` under the name by which the estimator's methods take it."""
        return {family.known: self.known} if family.known else {}


def small_groups(model: Mixing) -> list[Ints]:
    """The runs of atoms that are small and lie well away from the others."""
    typical = model._typical_known
    noise = typical.weights @ model.family_.spread(typical.support)
    gaps = np.diff(model.family_.stabilize(model.support_))
    groups = np.split(np.arange(len(model.support_)), np.flatnonzero(gaps > _APART * noise) + 1)
    small = are_small(np.array([model.weights_[group].sum() for group in groups]))
    return [group for group, is_small in zip(groups, small, strict=True) if is_small]


def summarise_mixing(model: Mixing) -> Summary:
    family, support, weights = model.family_, model.support_, model.weights_
    n_rows = model.total_weight_
    heading = f"The true {family.parameter} behind {count(n_rows, 'row')} with {family.name} noise"
    mean = float(weights @ support)
    sd = float(np.sqrt(weights @ np.square(support - mean)))
    known = ""
    if family.known and (model.known_ != 1 or family.known == "scale"):
        value = "given for each row" if model.known_ is None else f"{model.known_:g}"
        known = f", {family.known} {value}"
    held = "" if model.null is None else " once the null value's pseudo-counts are added"
    blocks: list[Block] = [
        Note(
            f"Method {model.method}{known}. Log-likelihood {model.log_likelihood_:.2f}, "
            f"within {bound(model.optimality_gap_)} of the highest possible{held}."
        ),
        Note(f"The true {family.parameter} averages {number(mean, sd)}, with sd {number(sd)}."),
    ]

    groups = small_groups(model)
    small = {atom for group in groups for atom in group.tolist()}
    order = sorted(range(len(support)), key=lambda atom: (atom not in small, -weights[atom]))
    shown = sorted(order[:_MOST_ATOMS])
    resolution = float(np.median(np.diff(support))) if len(support) > 1 else None
    body = [
        [
            str(atom),
            number(support[atom], resolution),
            rows(weights[atom] * n_rows),
            percent(weights[atom]),
            "null" if support[atom] == model.null else "small, apart" * (atom in small),
        ]
        for atom in shown
    ]
    title = count(len(support), "atom")
    if len(shown) < len(support):
        title += f", of which {len(shown)} are shown"
    marked = tuple(row for row, atom in enumerate(shown) if atom in small)
    header = ["atom", family.parameter, "rows", "share", ""]
    blocks.append(Grid(title, header, body, words=(4,), marked=marked))
    blocks += [Note(finding.text, finding.warning) for finding in model.findings()]
    return Summary.of(heading, blocks)
