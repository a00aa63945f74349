"""A mixture of normal distributions on a family's stabilised scale."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mixtura.arrays import Bools, Floats, Ints
from mixtura.families.normal import LOG_ROOT_2PI
from mixtura.mixing.likelihood.tiling import normalize


class Kernels(NamedTuple):
    """Arrays of shape (k,), or (k, n) where each of n rows has its own centres and widths.

    The weights need not sum to one, since a null value may hold the rest.
    """

    centres: Floats
    widths: Floats
    """Standard deviations."""
    weights: Floats

    def joined(self, other: "Kernels") -> "Kernels":
        return Kernels(*map(np.concatenate, zip(self, other, strict=True)))

    def take(self, index: Ints | Bools | slice) -> "Kernels":
        return Kernels(*(values[index] for values in self))

    def moved(self, shift: Floats, stretch: Floats, blur: Floats | float = 0.0) -> "Kernels":
        """Those of shift + stretch · position + N(0, blur²): (k, n), with weights (k, 1)."""
        centres, widths, weights = (values[:, None] for values in self)
        widths = np.hypot(stretch * widths, blur) if np.any(blur) else stretch * widths
        return Kernels(shift + stretch * centres, widths, weights)

    def mirrored(self, span: tuple[float, float]) -> "Kernels":
        """With their images in each finite end of the span, which fold back what lies beyond."""
        kernels = self
        for end in filter(np.isfinite, span):
            kernels = kernels.joined(self._replace(centres=2 * end - self.centres))
        return kernels

    def log_density(self, position: Floats) -> Floats:
        """Of moved kernels (k, n), at positions (m, n)."""
        centres, widths, weights = (values[:, None] for values in self)
        with np.errstate(over="ignore"):
            terms = np.square((position - centres) / widths)
        terms *= -0.5
        terms += np.log(weights / widths) - LOG_ROOT_2PI
        return normalize(terms.reshape(len(terms), -1)).reshape(terms.shape[1:])

    def below(self, position: Floats) -> Floats:
        """The weight below each position (m,)."""
        return np.asarray(ndtr((position[:, None] - self.centres) / self.widths) @ self.weights)
