"""Rows that are not in memory, as the means of very narrow cells.

Nodes give sums of smooth functions only. A distance method needs rows that it can
sort and count, and gets these.
"""

from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.compress.cells import Mesh, into_cells
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.observations import Observations

_POOLS, _POOLS_BY_KNOWN = Mesh(2**-12, 1), Mesh(2**-8, 1, 2**-5)


def pooled(family: Family, rows: Stream) -> Observations:
    mesh = _POOLS if rows.common else _POOLS_BY_KNOWN
    pool = partial(_pool, family, mesh, rows.common)
    means = pool(rows.reduced(pool))
    known = np.rint(means.known) if family.known == "trials" else means.known
    return Observations(np.rint(means.x) if family.discrete else means.x, known, means.weight)


def _pool(family: Family, mesh: Mesh, common: bool, rows: Observations) -> Observations:
    rows, _, starts = into_cells(family, rows, mesh, common)
    weight, sizes = np.add.reduceat(rows.weight, starts), np.diff(starts, append=len(rows))

    def mean(values: Floats) -> Floats:
        offsets = values - np.repeat(values[starts], sizes)  # so that ties keep their exact value
        return np.asarray(values[starts] + np.add.reduceat(offsets * rows.weight, starts) / weight)

    return Observations.of(mean(rows.x), rows.known[0] if common else mean(rows.known), weight)
