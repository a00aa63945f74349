"""How finely rows are summarised: coarsely to find an estimate, finely to certify it."""

from collections.abc import Iterator

import numpy as np

from mixtura.families import Family
from mixtura.mixing.compress.cells import Cells, Mesh, summarize
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.likelihood.tiling import own_log_density
from mixtura.mixing.observations import Observations, is_constant

# Where `known` varies, cells are larger: they need fewer nodes for the same area.
FINE, FINE_BY_KNOWN = Mesh(1.0, 18), Mesh(2.0, 26, 0.5, 16)
COARSE, COARSE_BY_KNOWN = Mesh(2.0, 10), Mesh(2.0, 9, 1.0, 6)
_WORTH_A_SKETCH = 1500  # nodes


def ever_finer(family: Family, rows: Observations | Stream) -> Iterator[Cells]:
    """Summaries good to about ten digits, then better ones."""
    common = rows.common if isinstance(rows, Stream) else is_constant(rows.known)
    mesh = FINE if common else FINE_BY_KNOWN
    for shrink in (1, 2, 8):
        finer = mesh._replace(width=mesh.width / shrink, height=mesh.height / shrink)
        cells = summarize(family, rows, finer)
        if not _has_density(family, cells.patches):
            break
        yield cells
    else:
        if isinstance(rows, Stream):  # its rows could not all be held
            return
    yield summarize(family, rows, mesh._replace(along=len(rows)))


def sketched(family: Family, cells: Cells) -> Observations:
    """Fewer nodes, good to about five digits."""
    if len(cells.rows) <= _WORTH_A_SKETCH:
        return cells.rows
    mesh = COARSE if is_constant(cells.rows.known) else COARSE_BY_KNOWN
    coarse = summarize(family, cells.rows, mesh)
    return coarse.rows if _has_density(family, coarse.patches) else cells.rows


def _has_density(family: Family, nodes: Observations) -> bool:
    """A user's family of counts may have none between the integers."""
    return not len(nodes) or bool(np.isfinite(own_log_density(family, nodes)).all())
