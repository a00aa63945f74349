"""A smooth prior that the data cannot tell from the discrete estimate.

A few atoms fit as well as anything, but claim that every effect is one of a few values, and
intervals built on that claim are far too short. So each atom is replaced by a normal kernel on
the stabilised scale, and the mixture is refitted. The kernel is the widest whose refit loses no
more than two units of log-likelihood. A null keeps its sharp atom.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.families import Family
from mixtura.mixing.npmle.fit import solve
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.posterior.blurred import Blurred
from mixtura.mixing.settings import Settings

AFFORDABLE_LOSS = 2.0
_RUNGS = 16  # bandwidths to each factor of three
_RUNG = math.log(3) / _RUNGS


@dataclass(frozen=True)
class Prior:
    """Normal kernels with sd `bandwidth` about the atoms' positions, reflected at any bounds."""

    atoms: Atoms
    bandwidth: float = 0.0
    null: float | None = None


class _Trial(NamedTuple):
    rung: int
    loss: float
    prior: Prior


def smooth_prior(
    family: Family, rows: Observations, settings: Settings, start: Atoms | None
) -> Prior:
    """Search a ladder of bandwidths, along which the loss rises. `start` is near the NPMLE."""
    tol = max(0.05, 1e-8 * rows.total_weight)
    ascent = solve(family, rows, settings, tol, start)
    sharp, best = Prior(ascent.point.atoms, 0.0, settings.null), ascent.log_likelihood
    if (sharp.atoms.support == settings.null).all():
        return sharp
    spread = family.spread(rows.known)
    narrowest = 1e-3 * float(spread.min())
    widest = float(np.ptp(family.position(rows.x, rows.known)) + spread.max())
    first = float(np.median(spread)) / 2

    fits: _Trial | None = None
    fails: _Trial | None = None
    rung: int | None = 0
    while rung is not None and narrowest < (bandwidth := first * math.exp(rung * _RUNG)) < widest:
        nearest = fails if fails and fails.rung - rung < _RUNGS / 4 else fits
        start = (nearest.prior if nearest else sharp).atoms
        blurred = Blurred(family, bandwidth, settings.null)
        ascent = solve(blurred, rows, settings, tol, start, best - AFFORDABLE_LOSS)
        prior = Prior(ascent.point.atoms, bandwidth, settings.null)
        trial = _Trial(rung, best - ascent.log_likelihood, prior)
        fits, fails = (trial, fails) if trial.loss <= AFFORDABLE_LOSS else (fits, trial)
        rung = _next_rung(fits, fails)
    return fits.prior if fits else sharp


def _next_rung(fits: _Trial | None, fails: _Trial | None) -> int | None:
    """From the widest trial that fits and the narrowest that fails; None once they are adjacent.

    The loss from a narrow kernel grows about as its square. Where it grows much faster, the kernel
    has outgrown the distribution itself, and only bisection is safe.
    """
    if fails is None:
        return fits.rung + _RUNGS if fits else None
    excess = math.log(fails.loss / AFFORDABLE_LOSS)
    if fits is None:
        return fails.rung - min(math.ceil(excess / (1.6 * _RUNG)) + 1, 2 * _RUNGS)
    width = fails.rung - fits.rung
    if width == 1:
        return None
    growth = math.log(fails.loss / max(fits.loss, 1e-9)) / width
    if growth > 3 * _RUNG:
        return fits.rung + width // 2
    return fails.rung - min(max(round(excess / growth), 1), width - 1)
