"""The estimators of a mixing distribution, by name. All are judged by the same likelihood."""

from dataclasses import replace

from mixtura.data.threads import serial_blas
from mixtura.families import Family
from mixtura.mixing.cells import Cells
from mixtura.mixing.certificate import Certificate, certify, log_likelihood
from mixtura.mixing.criteria import CRITERIA
from mixtura.mixing.deferred import Deferred
from mixtura.mixing.distance import minimize_distance
from mixtura.mixing.gradient import Search
from mixtura.mixing.likelihood import Likelihood
from mixtura.mixing.meshes import ever_finer, sketched
from mixtura.mixing.newton import Point, Summit
from mixtura.mixing.npmle import maximize_likelihood
from mixtura.mixing.pools import pooled
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.settings import Fit, Settings
from mixtura.mixing.streams import Stream

METHODS = ("npmle", *CRITERIA)
_FEW_ROWS = 1000  # cheaper to keep than to summarise


def estimate(family: Family, rows: Rows | Stream, settings: Settings) -> Fit:
    """Fit valid rows of positive weight."""
    with serial_blas():
        method = maximize_likelihood if settings.method == "npmle" else _fit_by_distance
        return method(family, rows, settings)


def _fit_by_distance(family: Family, rows: Rows | Stream, settings: Settings) -> Fit:
    """The fit needs no certificate, which on few rows would take as long again."""
    ranked = pooled(family, rows) if isinstance(rows, Stream) else rows
    atoms, optimal = minimize_distance(family, ranked, settings)
    if isinstance(rows, Rows) and len(rows) <= _FEW_ROWS:
        kept = rows.copy()
        cells = Deferred(lambda: next(ever_finer(family, kept)))
        total = log_likelihood(family, rows, atoms)
    else:
        cells = Deferred.known(next(ever_finer(family, rows)))
        total = log_likelihood(family, rows, atoms, cells.get())
    certificate = Deferred(lambda: _assess(family, cells.get(), atoms, settings))
    sketch = Deferred(lambda: sketched(family, cells.get()))
    return Fit(atoms, total, optimal, 1, certificate, sketch)


def _assess(family: Family, cells: Cells, atoms: Atoms, settings: Settings) -> Certificate:
    search = Search(Likelihood(family, cells.rows, support=settings.support), settings.support)
    point = replace(Point.of(search.likelihood, atoms), atoms=atoms)
    peaks = search.exact_peaks(point.density, atoms.support)
    return certify(cells, Summit(search, point, peaks, 0))
