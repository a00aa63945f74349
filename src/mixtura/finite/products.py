"""The Gaussian pass as matrix products, for very many columns and for arrays on other devices.

It gives what `kernels.sweep` gives, and is written against the array API standard: `xp` is the
namespace of `values`, and only model-sized results leave their device.
"""

import math
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple, cast

from mixtura.arrays import Floats
from mixtura.data.device import Array, DeviceBlock, beside, to_host
from mixtura.finite.model import Model

DEVICE_CELLS = 2**22  # numbers in a temporary array: 32 MB, enough to outlast a kernel's launch
_FARTHEST = 1e300  # a squared distance, so that a row too far to square still has probabilities


class Tile(NamedTuple):
    """What k components say of m rows."""

    cut: slice
    centred: Array  # (k, m, d): x − μ, with each missing cell at its conditional mean
    squares: Array  # (k, m): squared Mahalanobis distances
    log_joint: Array  # (k, m)
    log_density: Array  # (m,)
    spreads: Array | None  # (k, m, d, d) or (k, m, d): the missing cells' conditional covariance


def product_moments(
    xp: ModuleType,
    model: Model,
    values: Array,
    weights: Array | None,
    cells: int,
    incomplete: bool = False,
) -> tuple[float, Floats]:
    """The log-likelihood and moments of rows (n, d), with about `cells` numbers held at a time."""
    k, d = model.means.shape
    log_likelihood, counts, firsts, seconds = (
        xp.zeros(shape, dtype=xp.float64, device=values.device)
        for shape in [(), (k,), (k, d), model.covariances.shape]
    )
    for tile in _tiles(xp, model, values, cells, incomplete):
        centred, log_density = tile.centred, tile.log_density
        shares = xp.exp(tile.log_joint - log_density)
        if weights is not None:
            shares, log_density = shares * weights[tile.cut], log_density * weights[tile.cut]
        log_likelihood += xp.sum(log_density)
        counts += xp.sum(shares, axis=1)
        roots = xp.sqrt(shares)[..., None]
        centred *= roots
        firsts += (roots.mT @ centred)[:, 0, :]
        seconds += xp.sum(centred * centred, axis=1) if model.diagonal else centred.mT @ centred
        if tile.spreads is not None:
            spreads = xp.reshape(tile.spreads, (*shares.shape, -1))
            seconds += xp.reshape(shares[:, None, :] @ spreads, seconds.shape)
    moments = Model.of(to_host(counts), to_host(firsts), to_host(seconds)).table
    return float(log_likelihood), moments


def device_moments(model: Model, block: DeviceBlock) -> tuple[float, Floats]:
    """`product_moments`, with the d³ work that missing cells take spent on their rows only."""

    def of(rows: DeviceBlock, incomplete: bool) -> tuple[float, Floats]:
        weights = rows.weights if rows.weights.shape[0] else None
        return product_moments(rows.xp, model, rows.values, weights, DEVICE_CELLS, incomplete)

    if not block.incomplete:
        return of(block, False)
    holed = block.xp.any(block.xp.isnan(block.values), axis=1)
    first, second = of(block[~holed], False), of(block[holed], True)
    return first[0] + second[0], first[1] + second[1]


def likeliest(model: Model, rows: DeviceBlock) -> Array:
    return _per_row(model, rows, lambda tile: rows.xp.argmax(tile.log_joint, axis=0))


def log_densities(model: Model, rows: DeviceBlock) -> Array:
    return _per_row(model, rows, lambda tile: tile.log_density)


def responsibilities(model: Model, rows: DeviceBlock) -> Array:
    return _per_row(model, rows, lambda tile: _shares(rows.xp, tile).mT)


def squared_distances(model: Model, rows: DeviceBlock) -> Array:
    def of_tile(tile: Tile) -> Array:
        nearest = rows.xp.argmax(tile.log_joint, axis=0, keepdims=True)
        return cast(Array, rows.xp.take_along_axis(tile.squares, nearest, axis=0)[0, :])

    return _per_row(model, rows, of_tile)


def impute(model: Model, rows: DeviceBlock) -> Array:
    xp, means = rows.xp, beside(rows.values, model.means[:, None, :])

    def of_tile(tile: Tile) -> Array:
        given = rows.values[tile.cut, :]
        expected = xp.sum(_shares(xp, tile)[..., None] * (tile.centred + means), axis=0)
        return cast(Array, xp.where(xp.isnan(given), expected, given))

    return _per_row(model, rows, of_tile)


def _shares(xp: ModuleType, tile: Tile) -> Array:
    """Shape (k, m). Far out, the log-density is too coarse to make them sum to 1."""
    shares = xp.exp(tile.log_joint - tile.log_density)
    return cast(Array, shares / xp.sum(shares, axis=0))


def _per_row(model: Model, rows: DeviceBlock, answer: Callable[[Tile], Array]) -> Array:
    tiles = _tiles(rows.xp, model, rows.values, DEVICE_CELLS, rows.incomplete)
    return cast(Array, rows.xp.concat([answer(tile) for tile in tiles] or [rows.values[:, 0]]))


def _tiles(
    xp: ModuleType, model: Model, values: Array, cells: int, incomplete: bool
) -> Iterator[Tile]:
    parts = model.means[:, None, :], model.whiteners, model.factors[:, :1]
    means, whiteners, constants = (beside(values, part) for part in parts)
    n, size = values.shape[0], max(cells // model.means.size, 256)
    if incomplete:
        shapes = beside(values, model.covariances if model.diagonal else model.precisions)
        size = max(cells // model.covariances.size, 1)
    for start in range(0, n, size):
        cut = slice(start, min(start + size, n))
        centred, peaks, spreads = values[cut, :] - means, constants, None
        if incomplete:
            fill = _fill_independent if model.diagonal else _fill
            centred, spreads, log_volumes = fill(xp, shapes, centred, xp.isnan(values[cut, :]))
            peaks = constants + log_volumes
        whitened = centred * whiteners[:, None, :] if model.diagonal else centred @ whiteners.mT
        whitened *= whitened
        squares = xp.clip(xp.sum(whitened, axis=2), max=_FARTHEST)
        log_joint = peaks - squares / 2
        top = xp.max(log_joint, axis=0)
        log_density = top + xp.log(xp.sum(xp.exp(log_joint - top), axis=0))
        yield Tile(cut, centred, squares, log_joint, log_density, spreads)


def _fill(
    xp: ModuleType, precisions: Array, centred: Array, missing: Array
) -> tuple[Array, Array, Array]:
    """Filled x − μ, the missing cells' covariance C = (Pₘₘ)⁻¹, and ½ log det 2πC.

    Their mean is −C Pₘₒ (x − μ)ₒ. The identity pads each row's Pₘₘ, so that one batch holds all.
    """
    centred = xp.where(missing, 0.0, centred)
    both = missing[:, :, None] & missing[:, None, :]
    identity = xp.eye(missing.shape[1], dtype=xp.float64, device=missing.device)
    # Scaled to a unit diagonal, since columns in very different units would upset the pivoting.
    scales = xp.sqrt(xp.linalg.diagonal(precisions))
    units = scales[:, None, :, None] * scales[:, None, None, :]
    padded = xp.where(both, precisions[:, None, :, :] / units, identity)
    spreads = xp.where(both, xp.linalg.inv(padded) / units, 0.0)
    centred -= (spreads @ (centred @ precisions)[..., None])[..., 0]
    log_widths = (math.log(2 * math.pi) / 2 - xp.log(scales)) @ xp.astype(missing, xp.float64).mT
    return centred, spreads, log_widths - xp.linalg.slogdet(padded).logabsdet / 2


def _fill_independent(
    xp: ModuleType, variances: Array, centred: Array, missing: Array
) -> tuple[Array, Array, Array]:
    """`_fill` for diagonal covariances (k, d)."""
    absent = xp.astype(missing, xp.float64)
    log_volumes = xp.log(2 * math.pi * variances) @ absent.mT / 2
    return xp.where(missing, 0.0, centred), absent * variances[:, None, :], log_volumes
