"""Clusters against classes that were not fitted: a table of counts, and how well the two agree."""

from collections.abc import Sequence

import numpy as np

from mixtura.arrays import Floats
from mixtura.report.summary import Block, Grid, Note, rows, shorten

_MOST_CLASSES = 20


def adjusted_rand_index(counts: Floats) -> float:
    """Hubert and Arabie's, from a table of counts: 1 for the same grouping, about 0 by chance."""
    both, down, across, total = (
        float((sizes * (sizes - 1)).sum())
        for sizes in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    expected = down * across / total if total else 0.0
    room = (down + across) / 2 - expected
    return (both - expected) / room if room else 1.0


def comparison(
    name: str, classes: Sequence[str], clusters: Sequence[int], counts: Floats
) -> list[Block]:
    """`counts` (clusters, classes) has the rows that have a class."""
    shown = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_CLASSES])
    header, table = [shorten(classes[j], 16) for j in shown], counts[:, shown]
    if len(shown) < len(classes):
        header, table = [*header, "others"], np.c_[table, np.delete(counts, shown, 1).sum(axis=1)]
    body = [[str(c), *map(rows, row)] for c, row in zip(clusters, table.tolist(), strict=True)]
    agreement = (
        f"The adjusted Rand index is {adjusted_rand_index(counts):z.2f}, where 1 is full agreement "
        "and 0 is that of chance."
    )
    return [Grid(f"Clusters against {shorten(name)}", ["cluster", *header], body), Note(agreement)]
