"""The Gaussian pass as matrix products, for very many columns and for arrays on other devices.

It gives what `kernels.sweep` gives, and is written against the array API standard: `xp` is the
namespace of `values`, and only model-sized results leave their device.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixtura.arrays import Floats
from mixtura.gaussian.model import Model

Array = Any


def product_moments(
    xp: Any, model: Model, values: Array, weights: Array | None, cells: int
) -> tuple[float, Floats]:
    """The log-likelihood and moments of rows (n, d), with about `cells` numbers held at a time."""
    k, d = model.means.shape
    log_likelihood = xp.zeros((), dtype=xp.float64, device=values.device)
    counts, firsts, seconds = (
        xp.zeros(shape, dtype=xp.float64, device=values.device)
        for shape in [(k,), (k, d), model.covariances.shape]
    )
    for cut, centred, log_density, log_joint in _tiles(xp, model, values, cells):
        shares = xp.exp(log_joint - log_density)
        if weights is not None:
            shares, log_density = shares * weights[cut], log_density * weights[cut]
        log_likelihood += xp.sum(log_density)
        counts += xp.sum(shares, axis=1)
        roots = xp.sqrt(shares)[..., None]
        centred *= roots
        firsts += (roots.mT @ centred)[:, 0, :]
        seconds += xp.sum(centred * centred, axis=1) if model.diagonal else centred.mT @ centred
    moments = Model.of(to_host(counts), to_host(firsts), to_host(seconds)).table
    return float(log_likelihood), moments


def _tiles(
    xp: Any, model: Model, values: Array, cells: int
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For each tile of m rows: x − μ (k, m, d), the log-density (m,) and the log joint (k, m)."""
    means, whiteners, constants = (
        xp.asarray(np.ascontiguousarray(part), device=values.device)
        for part in (model.means[:, None, :], model.whiteners, model.factors[:, :1])
    )
    n = values.shape[0]
    size = max(cells // model.means.size, 256)
    for start in range(0, n, size):
        cut = slice(start, min(start + size, n))
        centred = xp.astype(values[cut, :], xp.float64, copy=False) - means
        whitened = centred * whiteners[:, None, :] if model.diagonal else centred @ whiteners.mT
        log_joint = constants - xp.vecdot(whitened, whitened) / 2
        top = xp.max(log_joint, axis=0)
        yield cut, centred, top + xp.log(xp.sum(xp.exp(log_joint - top), axis=0)), log_joint


def to_host(array: Array) -> Floats:
    """A NumPy copy of a small array from any device."""
    return np.array(np.from_dlpack(array, device="cpu"))
