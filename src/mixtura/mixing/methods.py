"""The estimators of a mixing distribution, by name."""

from mixtura.data.threads import serial_blas
from mixtura.families import Family
from mixtura.mixing.cells import pooled
from mixtura.mixing.criteria import CRITERIA
from mixtura.mixing.distance import minimize_distance
from mixtura.mixing.npmle import assess, maximize_likelihood
from mixtura.mixing.rows import Rows
from mixtura.mixing.settings import Fit, Settings
from mixtura.mixing.streams import Stream

METHODS = ("npmle", *CRITERIA)


def estimate(family: Family, rows: Rows | Stream, settings: Settings) -> Fit:
    """Fit valid rows of positive weight."""
    with serial_blas():
        if settings.method == "npmle":
            return maximize_likelihood(family, rows, settings)
        ranked = pooled(family, rows) if isinstance(rows, Stream) else rows
        atoms, optimal = minimize_distance(family, ranked, settings)
        return assess(family, rows, atoms, settings, optimal)
