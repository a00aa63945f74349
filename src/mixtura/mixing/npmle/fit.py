"""The nonparametric maximum-likelihood estimate, from coarse to fine.

Most rounds of the climb run on a sketch of few nodes, and the last one or two on the nodes of
`cells`. If their error spoils the certificate, the cells are made smaller, and at last the rows
stand for themselves.
"""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.deferred import Deferred
from mixtura.families import Family
from mixtura.mixing.compress.meshes import ever_finer, sketched
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.likelihood.matrix import Likelihood
from mixtura.mixing.npmle.certificate import Certificate, certify, log_likelihood
from mixtura.mixing.npmle.gradient import PeakFinder
from mixtura.mixing.npmle.newton import Ascent, climb
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.settings import Settings


@dataclass(frozen=True)
class Estimate:
    atoms: Atoms
    log_likelihood: float
    converged: bool
    n_iter: int
    certificate: Deferred[Certificate]
    sketch: Deferred[Observations]
    """Nodes that stand for the data in later refits."""


def maximize_likelihood(
    family: Family, rows: Observations | Stream, settings: Settings
) -> Estimate:
    """The NPMLE. With a null, the likelihood includes its pseudo-counts, and so does the gap."""
    tol = settings.tolerance(rows.total_weight)
    start, n_iter, sketch = None, 0, None
    for cells in ever_finer(family, rows):
        if sketch is None:
            sketch = sketched(family, cells)
            if 2 * len(sketch) < len(cells.rows):
                rough = solve(family, sketch, settings, 10 * tol)
                start, n_iter = rough.point.atoms, rough.n_iter
        remaining = replace(settings, max_iter=max(settings.max_iter - n_iter, 1))
        ascent = solve(family, cells.rows, remaining, tol / 4, start)
        start, n_iter = ascent.point.atoms, n_iter + ascent.n_iter
        certificate = certify(cells, ascent)
        if certificate.gap <= tol or ascent.gap > tol / 4:  # else the cells are to blame
            break
    assert sketch is not None
    atoms, converged = ascent.point.atoms, certificate.gap <= tol
    total = log_likelihood(family, rows, atoms, cells)
    return Estimate(
        atoms, total, converged, max(n_iter, 1), Deferred.known(certificate), Deferred.known(sketch)
    )


def solve(
    family: Family, rows: Observations, settings: Settings, tol: float, start: Atoms | None = None
) -> Ascent:
    """Climb on exactly these rows."""
    support = settings.support
    if support is not None and settings.null is not None:
        support = np.union1d(support, settings.null)
    search = PeakFinder(Likelihood(family, rows, settings.null, support), support)
    return climb(search, start or _start(search, support), tol, settings.max_iter)


def _start(search: PeakFinder, support: Floats | None) -> Atoms:
    theta, weights = search.grid.histogram()
    if support is not None and len(support) <= 2 * len(theta):
        theta, weights = support, np.ones(len(support))
    elif support is not None:  # the given points on both sides of each bin
        above = support.searchsorted(theta)
        theta = support[np.clip(np.r_[above - 1, above], 0, len(support) - 1)]
        weights = np.tile(weights, 2)
    if search.likelihood.null is not None:
        theta, weights = np.append(theta, search.likelihood.null), np.append(weights, weights.sum())
    return Atoms.pooled(theta, weights)
