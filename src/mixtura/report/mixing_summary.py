"""The tables and sentences that describe a mixing distribution."""

from collections.abc import Iterator

import numpy as np

from mixtura.arrays import Ints
from mixtura.files.wording import count
from mixtura.mixing.model import MixingModel
from mixtura.report.clustering import are_small
from mixtura.report.summary import Block, Grid, Note, Summary, bound, number, percent, rows

_APART = 4.0  # noise widths between neighbouring atoms
_MOST_ATOMS = 60


def small_groups(model: MixingModel) -> list[Ints]:
    """The runs of atoms that are small and lie well away from the others."""
    typical = model.typical_known
    noise = typical.weights @ model.family.spread(typical.support)
    gaps = np.diff(model.family.stabilize(model.atoms.support))
    groups = np.split(
        np.arange(len(model.atoms.support)), np.flatnonzero(gaps > _APART * noise) + 1
    )
    small = are_small(np.array([model.atoms.weights[group].sum() for group in groups]))
    return [group for group, is_small in zip(groups, small, strict=True) if is_small]


def summarise_mixing(model: MixingModel) -> Summary:
    family, support, weights = model.family, *model.atoms
    n_rows = model.weighting.size
    heading = f"The true {family.parameter} behind {count(n_rows, 'row')} with {family.name} noise"
    mean = float(weights @ support)
    sd = float(np.sqrt(weights @ np.square(support - mean)))
    known = ""
    if family.known and (model.noise.known != 1 or family.known == "scale"):
        value = "given for each row" if model.noise.known is None else f"{model.noise.known:g}"
        known = f", {family.known} {value}"
    held = "" if model.null is None else " once the null value's pseudo-counts are added"
    blocks: list[Block] = [
        Note(
            f"Method {model.method}{known}. Log-likelihood {model.log_likelihood:.2f}, "
            f"within {bound(model.optimality_gap)} of the highest possible{held}."
        ),
        Note(f"The true {family.parameter} averages {number(mean, sd)}, with sd {number(sd)}."),
    ]

    if model.weighting.sampling:
        blocks.insert(0, Note(f"There are {model.weighting.describe()}."))
    blocks += map(Note, _noise_notes(model))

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
    if model.weighting.doubt:
        blocks.append(Note(model.weighting.doubt, True))
    return Summary.of(heading, blocks)


def _noise_notes(model: MixingModel) -> Iterator[str]:
    """How the noise of the model differs from what the rows state."""
    noise = model.noise
    if (parts := noise.moderation) and len(parts.df) > 1:
        yield "The scales are estimates. Each was moved towards those of similar size."
    elif parts and parts.df[0]:
        yield (
            f"The scales are estimates. They were shrunk towards {number(parts.scale[0])}, "
            f"which adds {bound(parts.df[0])} degrees of freedom to each."
        )
    if noise.factor != 1 and model.null is not None:
        yield (
            f"The empirical null lies at {number(model.null)}, and its noise is "
            f"{noise.factor:.3g} times as wide as stated."
        )
