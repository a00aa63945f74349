"""Bayes' rule for many rows, a tile at a time."""

import math
from collections.abc import Callable

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families.normal import LOG_ROOT_2PI
from mixtura.mixing.likelihood.tiling import even_runs, for_each_tile, log_table, normalize
from mixtura.mixing.posterior.grids import Rule, for_each_grid
from mixtura.mixing.posterior.masses import CellMasses, Masses, NormalMasses
from mixtura.mixing.prior.cases import Cases, has_normal_terms, normal_terms
from mixtura.mixing.prior.distribution import Prior

_TABLE_SIZE = 1 << 15
_FARTHEST = 1e150  # standard deviations; its square is finite

Visit = Callable[[Ints | slice, Masses], None]


def for_each_posterior(prior: Prior, cases: Cases, rule: Rule, visit: Visit) -> None:
    """Call `visit(index of rows, their masses)` until all rows are done, on all threads."""
    if not len(prior.kernels.weights):
        _on_atoms(prior, cases, visit)
    elif has_normal_terms(prior.family):
        parts = len(prior.kernels.weights) * len(normal_terms(cases[:1])[0])
        runs = even_runs(len(cases), max(_TABLE_SIZE // parts // 64 * 64, 256) + 32)
        map_in_order(lambda run: visit(run, _conjugate(prior, cases[run])), runs)
    else:
        _on_grids(prior, cases, rule, visit)


def _on_atoms(prior: Prior, cases: Cases, visit: Visit) -> None:
    support, weights = prior.atoms
    theta, log_weights = support[support != prior.null], np.log(weights[support != prior.null])
    if not len(theta):  # where all is null, the table keeps one empty line
        theta, log_weights = support, np.full(1, -np.inf)

    def work(index: Ints | slice, window: slice) -> None:
        part, points = cases[index], theta[window, None]
        table = log_table(prior.family, part.rows, points) + log_weights[window, None]
        visit(index, Masses(points, *_weigh(prior, table, _log_null(prior, part))))

    for_each_tile(prior.family, cases.rows, theta, work)


def _conjugate(prior: Prior, cases: Cases) -> NormalMasses:
    """Each kernel and each normal term of the noise give a normal part: tables (k, q, n)."""
    x, (noise, log_shares) = cases.rows.x, normal_terms(cases)
    own = slice(1 if cases.share_a_prior else None)
    moved = prior.kernels.moved(cases.shift[own], cases.stretch[own], cases.blur[own])
    centres, widths, weights = (values[:, None] for values in moved)
    total = np.sqrt(widths * widths + noise * noise)
    kept, distance = widths / total, x - centres
    # Written from the nearer end, so that a very wide or very narrow kernel costs no digits.
    mean = np.where(
        kept > 0.7, x - distance * np.square(noise / total), centres + distance * kept**2
    )
    table = _log_normal(distance, total) + (np.log(weights) + log_shares)
    log_null = None
    if prior.null is not None:
        log_null = normalize(_log_normal(x - prior.null, noise) + log_shares)
    mass, at_null = _weigh(prior, table.reshape(-1, len(x)), log_null)
    return NormalMasses(mean.reshape(mass.shape), mass, at_null, (kept * noise).reshape(mass.shape))


def _on_grids(prior: Prior, cases: Cases, rule: Rule, visit: Visit) -> None:
    family = prior.family

    def work(index: Ints, log_prior: Floats, points: Floats, start: Floats, width: Floats) -> None:
        part, theta = cases[index], family.theta_at(points)
        table = log_table(family, part.rows, theta)
        log_weights, shared = log_prior[:, 0], log_prior.shape[1] == 1
        if not shared:
            table += log_prior
        weighed = _weigh(prior, table, _log_null(prior, part), log_weights if shared else None)
        visit(index, CellMasses(theta, *weighed, family, start, width))

    for_each_grid(family, prior.kernels, cases, prior.null, rule, work)


def _log_normal(distance: Floats, sd: Floats) -> Floats:
    with np.errstate(over="ignore"):
        z = np.minimum(np.abs(distance / sd), _FARTHEST)
    return np.asarray(-0.5 * z * z - (np.log(sd) + LOG_ROOT_2PI))


def _log_null(prior: Prior, cases: Cases) -> Floats | None:
    if prior.null is None:
        return None
    return np.asarray(log_table(prior.family, cases.rows, np.array([[prior.null]]))[0])


def _weigh(
    prior: Prior, table: Floats, log_null: Floats | None, log_weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """From the log of prior times likelihood (m, n): the parts' masses, and that of the null.

    A log-prior that all rows share may come apart from the table, as `log_weights` (m,).
    """
    log_total = normalize(table, log_weights)
    null_weight = prior.atoms.weights[prior.atoms.support == prior.null].sum()
    if log_null is None or null_weight == 0:
        return table, np.zeros(table.shape[1])
    # If every term overflows, the null takes all.
    both = np.array([log_total, np.maximum(log_null, -1e299) + math.log(null_weight)])
    normalize(both)
    table *= both[0]
    return table, both[1]
