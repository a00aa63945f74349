"""The distribution of x itself under a fitted mixing distribution."""

from functools import partial

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.likelihood.shortcuts import for_all_rows
from mixtura.mixing.likelihood.tiling import (
    by_tiles,
    for_each_tile,
    log_mixture,
    log_table,
    memberships,
    scaled_exp,
)
from mixtura.mixing.observations import Atoms, Observations

_TYPICAL_VALUES = 64


def log_pdf(family: Family, rows: Observations, atoms: Atoms) -> Floats:
    """log f_G(xᵢ)."""
    found = for_all_rows(lambda some: log_mixture(family, some, atoms)[None], family, rows)
    return np.asarray(found[0])


def mixture_pdf(family: Family, rows: Observations, atoms: Atoms) -> Floats:
    """f_G(xᵢ), which is zero where the family cannot reach."""
    inside = np.isfinite(rows.x) & family.contains(rows.x, rows.known)
    result = np.zeros(len(rows))
    result[inside] = np.exp(log_pdf(family, rows[inside], atoms))
    return result


def mixture_cdf(family: Family, rows: Observations, atoms: Atoms) -> Floats:
    """F_G(xᵢ)."""
    result = np.where(rows.x > 0, 1.0, 0.0)
    finite = np.flatnonzero(np.isfinite(rows.x))
    rows = rows[finite]
    if family.discrete:
        rows = Observations(np.floor(np.maximum(rows.x, -1.0)), rows.known, rows.weight)
    found = for_all_rows(partial(_cdf, family, atoms), family, rows)
    result[finite] = np.minimum(found[0], 1.0)
    return result


def _cdf(family: Family, atoms: Atoms, rows: Observations) -> Floats:
    before = np.append(0.0, np.cumsum(atoms.weights))

    def below(some: Observations, window: slice) -> Floats:
        table = family.cdf(some.x, atoms.support[window, None], some.known)
        return np.asarray(before[window.start] + np.einsum("j,jn->n", atoms.weights[window], table))

    return by_tiles(family, rows, atoms.support, below)[None]


def responsibilities(family: Family, rows: Observations, atoms: Atoms) -> Floats:
    """P(atom j | row i), shape (n, m)."""
    result = np.zeros((len(rows), len(atoms.support)))

    def work(index: Ints | slice, window: slice) -> None:
        result[index, window] = memberships(family, rows[index], atoms, window)[0].T

    for_each_tile(family, rows, atoms.support, work)
    return result


def likeliest_atoms(family: Family, rows: Observations, atoms: Atoms) -> Ints:
    """The index of each row's most probable atom."""

    def likeliest(some: Observations, window: slice) -> Floats:
        return np.asarray(window.start + memberships(family, some, atoms, window)[0].argmax(0))

    return by_tiles(family, rows, atoms.support, likeliest).astype(np.intp)


def gradient_function(family: Family, rows: Observations, atoms: Atoms, theta: Floats) -> Floats:
    """D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n, straight from its definition."""

    def part(block: Observations) -> Floats:
        table = log_table(family, block, theta[:, None])
        ratios = scaled_exp(table, log_mixture(family, block, atoms))
        return np.asarray(np.einsum("jn,n->j", ratios - 1, block.weight))

    return np.asarray(
        np.sum(map_in_order(part, rows.blocks(32 + (1 << 18) // (len(theta) + 1))), 0)
    )


def typical_known(rows: Observations) -> Atoms:
    """The distribution of `known` on at most 64 of its own values."""
    if rows.known.strides == (0,):
        return Atoms(rows.known[:1].copy(), np.ones(1))
    values, weights = Atoms.pooled(rows.known, rows.weight)
    if len(values) <= _TYPICAL_VALUES:
        return Atoms(values, weights)
    levels = (np.arange(_TYPICAL_VALUES) + 0.5) / _TYPICAL_VALUES
    return Atoms.pooled(values[np.cumsum(weights).searchsorted(levels)], np.ones(_TYPICAL_VALUES))
