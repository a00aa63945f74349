"""The estimators of a mixing distribution, by name. All are judged by the same likelihood."""

from dataclasses import replace

from mixtura.data.blas import serial_blas
from mixtura.data.deferred import Deferred
from mixtura.families import Family
from mixtura.mixing.compress.cells import Cells
from mixtura.mixing.compress.meshes import ever_finer, sketched
from mixtura.mixing.compress.pools import pooled
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.distance.criteria import CRITERIA
from mixtura.mixing.distance.fit import minimize_distance
from mixtura.mixing.likelihood.matrix import Likelihood
from mixtura.mixing.npmle.certificate import Certificate, certify, log_likelihood
from mixtura.mixing.npmle.fit import Estimate, maximize_likelihood
from mixtura.mixing.npmle.gradient import PeakFinder
from mixtura.mixing.npmle.newton import Ascent, Iterate
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.settings import Settings

METHODS = ("npmle", *CRITERIA)
_FEW_ROWS = 1000  # cheaper to keep than to summarise


def estimate(family: Family, rows: Observations | Stream, settings: Settings) -> Estimate:
    """Fit valid rows of positive weight."""
    with serial_blas():
        method = maximize_likelihood if settings.method == "npmle" else _fit_by_distance
        return method(family, rows, settings)


def _fit_by_distance(family: Family, rows: Observations | Stream, settings: Settings) -> Estimate:
    """The fit needs no certificate, which on few rows would take as long again."""
    ranked = pooled(family, rows) if isinstance(rows, Stream) else rows
    atoms, optimal = minimize_distance(family, ranked, settings)
    if isinstance(rows, Observations) and len(rows) <= _FEW_ROWS:
        kept = rows.copy()
        cells = Deferred(lambda: next(ever_finer(family, kept)))
        total = log_likelihood(family, rows, atoms)
    else:
        cells = Deferred.known(next(ever_finer(family, rows)))
        total = log_likelihood(family, rows, atoms, cells.get())
    certificate = Deferred(lambda: _assess(family, cells.get(), atoms, settings))
    sketch = Deferred(lambda: sketched(family, cells.get()))
    return Estimate(atoms, total, optimal, 1, certificate, sketch)


def _assess(family: Family, cells: Cells, atoms: Atoms, settings: Settings) -> Certificate:
    search = PeakFinder(Likelihood(family, cells.rows, support=settings.support), settings.support)
    point = replace(Iterate.of(search.likelihood, atoms), atoms=atoms)
    peaks = search.exact_peaks(point.density, atoms.support)
    return certify(cells, Ascent(search, point, peaks, 0))
