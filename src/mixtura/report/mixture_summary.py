"""The summary of a `Mixture`: its clusters, and how far the rows bear them out."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mixtura.arrays import Floats
from mixtura.files.wording import count
from mixtura.report.cluster_summary import cluster_blocks, heading
from mixtura.report.clustering import Clustering
from mixtura.report.summary import Block, Grid, Note, Summary, percent, row_count

SURE = 0.8  # a label of lower probability is called uncertain
_CLOSE = 3.0  # in log-evidence: odds of 20 to 1
_WEIGHED = 5  # numbers of clusters to show


class Support(NamedTuple):
    """What speaks for the answer."""

    evidence: Mapping[int, float]  # by the number of groups
    n_groups: int  # the number that was chosen, with any that are too small to be clusters
    certainty: Floats  # for each cluster, the mean probability of its rows' label
    unsure: Floats  # for each cluster, the share of its rows whose label is uncertain
    stability: Floats | None


def summarise_mixture(
    fit: Clustering, n_columns: int, facts: Sequence[Note], support: Support
) -> Summary:
    more = {"certainty": _percentages(support.certainty)}
    if support.stability is not None:
        more["stability"] = _percentages(support.stability) + [""] * fit.has_rest
    table, *remarks = cluster_blocks(fit, more)
    unsure = math.fsum(
        share * part for share, part in zip(fit.shares, support.unsure, strict=True) if share
    )
    size = f"{row_count(unsure * (fit.n_rows or 0))} ({percent(unsure)})" if unsure else "no row"
    notes = [
        f"Certainty is the mean probability of the rows' label. It is under {SURE:.0%} for {size}."
    ]
    if support.stability is not None:
        notes.append(
            "Stability is how often the cluster returns when a fifth of the rows is left out."
        )
    if fit.has_rest:
        groups = count(support.n_groups - len(fit.shares) + 1, "group")
        notes.append(f"The label -1 is for the rows of {groups} too small to be a cluster.")
    blocks = [*facts, table, *map(Note, notes), *remarks, *_evidence(support, fit.has_rest)]
    return Summary.of(heading(fit, n_columns), blocks)


def _percentages(shares: Floats) -> list[str]:
    return ["" if math.isnan(share) else f"{share:.0%}" for share in shares.tolist()]


def _evidence(support: Support, has_rest: bool) -> list[Block]:
    evidence, chosen, unit = support.evidence, support.n_groups, "group" if has_rest else "cluster"
    others = sorted(evidence.keys() - {chosen}, key=lambda k: -evidence[k])
    if not others or chosen not in evidence:
        return []
    shown = sorted([chosen, *others[: _WEIGHED - 1]])
    body = [
        [
            str(k),
            f"{evidence[k]:.1f}",
            "chosen" if k == chosen else f"{evidence[k] - evidence[chosen]:+.1f}",
        ]
        for k in shown
    ]
    header = [f"{unit}s", "log-evidence", "difference"]
    grid = Grid(f"Evidence for the number of {unit}s", header, body, marked=(shown.index(chosen),))
    lead, rival = evidence[chosen] - evidence[others[0]], count(others[0], unit)
    if lead < 0:
        return [grid, Note(f"The evidence prefers {rival} to the {chosen} asked for.")]
    close = ", which is too close to call" * (lead < _CLOSE)
    return [grid, Note(f"The runner-up is {rival}, {lead:.1f} behind{close}.")]
