"""Write each row's likelihood as a sum of normal curves, whatever its family.

The integral of a normal curve against a normal kernel is again a normal density. So one piece of
code fits kernels for all families. Normal noise is one curve and t noise a few about the same
point. Any other likelihood is sampled on a lattice, with a narrow curve at each point.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import correlate1d
from scipy.sparse import csr_array

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.families.normal import LOG_ROOT_2PI
from mixtura.mixing.lattice import power_of_two
from mixtura.mixing.likelihood.tiling import even_runs, log_table, normalize, own_log_density
from mixtura.mixing.prior.cases import Cases, has_normal_terms, normal_terms
from mixtura.mixing.prior.kernels import Kernels

_STEPS_PER_SPREAD = 3  # at least; steps are powers of two, so that rows share their curves
_CURVE_WIDTH = 0.8  # steps: any narrower, and a sum of curves would ripple
_MIRRORED = 6.0  # widths of the data: no kernel reaches the image of a row farther from a bound
_MARGIN = 4
_DENSE_SPEED = 6  # how many entries a dense product handles in the time of a sparse one
_OFFSETS, _POWERS = np.arange(-_MARGIN, _MARGIN + 1), np.arange(2 * _MARGIN + 1)[:, None]
# The filter has the moments of a normal curve of negative variance, so that the two cancel.
_SHARPENING = np.linalg.solve(
    1.0 * _OFFSETS**_POWERS,
    np.array([1, 0, -1, 0, 3, 0, -15, 0, 105]) * _CURVE_WIDTH ** _POWERS[:, 0],
)
_LIGHT_TAIL, _HEAVY_TAIL = 6.0, 12.0  # spreads
_MOST_CURVES, _TABLE_SIZE = 1 << 13, 1 << 18


@dataclass(frozen=True)
class Expansion:
    """Lᵢ(η) = Σₖ coefficients[i, k] · N(η; positions[k], variances[k]), which peaks near one.

    η is the position on the prior's own scale, (position − shift) / stretch.
    """

    positions: Floats
    variances: Floats
    coefficients: csr_array | Floats
    """Shape (n, curves); or (1, q, n), if row i has the curves i, n + i, ... to itself."""

    def likelihoods(self, kernels: Kernels) -> Floats:
        """Each kernel's weight times each row's likelihood of it, (k, n)."""
        runs = even_runs(len(kernels.weights), 1 + _TABLE_SIZE // len(self.positions))
        return np.concatenate([self._by_row(self._overlaps(kernels.take(run))[0]) for run in runs])

    def slopes(self, kernels: Kernels) -> Floats:
        """Of those, in each kernel's log-weight, centre and log-variance: (3, k, n)."""
        values, pull, precision = self._overlaps(kernels)
        table = np.empty((3, *values.shape))
        table[0] = values
        np.multiply(values, pull, out=table[1])
        np.multiply(values, pull * pull - precision, out=table[2])
        slopes = self._by_row(table.reshape(-1, values.shape[1])).reshape(3, len(values), -1)
        slopes[2] *= np.square(kernels.widths)[:, None] / 2
        return slopes

    def _overlaps(self, kernels: Kernels) -> tuple[Floats, Floats, Floats]:
        """For kernels and curves (k, curves): the weighted integral of their product, the
        distance between them over their joint variance, and the inverse of that variance."""
        precision = 1 / (np.square(kernels.widths)[:, None] + self.variances)
        distance = self.positions - kernels.centres[:, None]
        pull = distance * precision
        distance *= pull
        distance *= -0.5
        values = np.exp(np.maximum(distance, -340, out=distance), out=distance)
        values *= np.sqrt(precision)
        values *= kernels.weights[:, None] / math.sqrt(2 * math.pi)
        return values, pull, precision

    def _by_row(self, values: Floats) -> Floats:
        """Add up a table (m, curves) into one of shape (m, n)."""
        factors = self.coefficients
        if factors.ndim == 3:
            return np.asarray(
                np.einsum("...qn,...qn->...n", values.reshape(-1, *factors.shape[1:]), factors)
            )
        return np.asarray((factors @ values.T).T)


def expand(family: Family, cases: Cases) -> list[Expansion]:
    """One expansion for each run of rows. With estimated scales a row may have a hundred curves of
    its own, so a table of them all would take gigabytes."""
    if not has_normal_terms(family):
        return [_sampled(family, cases)]
    sds, log_weights = normal_terms(cases)
    position, variances = (cases.rows.x - cases.shift) / cases.stretch, (sds / cases.stretch) ** 2
    factors = np.exp(log_weights + LOG_ROOT_2PI) * (cases.rows.known / cases.stretch)
    return [
        Expansion(
            np.tile(position[run], len(sds)), variances[:, run].ravel(), factors[None, :, run]
        )
        for run in even_runs(len(cases), 1 + _MOST_CURVES // len(sds))
    ]


def likelihood_at(family: Family, cases: Cases, theta: float) -> Floats:
    """Each row's likelihood of one θ, in the units of its expansion."""
    rows = cases.rows
    if not has_normal_terms(family):
        table = log_table(family, rows, np.array([[theta]]))
        return np.asarray(np.exp(np.minimum(table[0] - own_log_density(family, rows), 300)))
    sds, log_weights = normal_terms(cases)
    with np.errstate(over="ignore"):
        terms = log_weights + np.log(rows.known / sds) - np.square((rows.x - theta) / sds) / 2
    return np.exp(normalize(terms))


def _sampled(family: Family, cases: Cases) -> Expansion:
    """A kernel is reflected at a bound of θ. That is the same as reflecting the likelihood."""
    rows, (low, high) = cases.rows, family.span
    own, spread = rows.placed(family)
    spread = np.minimum(spread, (high - low) / 4) / cases.stretch
    step, peak = power_of_two(spread / _STEPS_PER_SPREAD), own_log_density(family, rows)
    tail = _HEAVY_TAIL if family.horizon == math.inf else _LIGHT_TAIL
    count = math.ceil(tail * (spread / step).max()) + _MARGIN
    images = [(np.arange(len(rows)), own, low, high)]
    for end, first, last in ((low, 2 * low - high, low), (high, high, 2 * high - low)):
        near = np.flatnonzero(np.abs(own - end) < (_MIRRORED + 3 * spread) * cases.stretch)
        images += [(near, 2 * end - own[near], first, last)] if len(near) else []
    owners, points, values = [], [], []
    for index, centre, first, last in images:
        part = cases[index]
        nearest = np.floor((centre - part.shift) / part.stretch / step[index]) + 0.5
        eta = (nearest + np.arange(-count, count + 1)[:, None]) * step[index]
        position = part.shift + part.stretch * eta
        folded = np.maximum(position, 2 * low - position)
        folded = np.minimum(folded, 2 * high - folded)
        table = log_table(family, part.rows, family.theta_at(folded)) - peak[index]
        table = _sharpened(np.exp(np.clip(table, -300, 300)))
        eta, position = eta[_MARGIN:-_MARGIN], position[_MARGIN:-_MARGIN]
        kept = (np.abs(table) > 1e-8) & (first <= position) & (position < last)
        owners.append(index[np.nonzero(kept)[1]])
        points.append(eta[kept])
        values.append(table[kept] * step[owners[-1]])
    # A point is an odd multiple of half its step, so no two steps share one.
    owner, point = np.concatenate(owners), np.concatenate(points)
    positions = np.unique(point)
    column, widths = positions.searchsorted(point), np.empty(len(positions))
    widths[column] = _CURVE_WIDTH * step[owner]
    matrix = csr_array((np.concatenate(values), (owner, column)), (len(rows), len(positions)))
    is_full = matrix.nnz * _DENSE_SPEED > len(rows) * len(positions)
    return Expansion(positions, np.square(widths), matrix.toarray() if is_full else matrix)


def _sharpened(table: Floats) -> Floats:
    """Undo the blur that the curves' width adds, at the cost of `_MARGIN` lines at each end."""
    return np.asarray(correlate1d(table, _SHARPENING, axis=0)[_MARGIN:-_MARGIN])
