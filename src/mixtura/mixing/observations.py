"""The two values that everything here passes around: weighted rows and weighted atoms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.families import Family


@dataclass(frozen=True)
class Observations:
    """Three arrays of shape (n,). One number for all rows is held as a broadcast view."""

    x: Floats
    known: Floats
    weight: Floats

    @classmethod
    def of(
        cls, x: Floats, known: Floats | float = 1.0, weight: Floats | float = 1.0
    ) -> "Observations":
        return cls(x, repeated(known, len(x)), repeated(weight, len(x)))

    @classmethod
    def join(cls, parts: Sequence["Observations"]) -> "Observations":
        return cls(
            np.concatenate([part.x for part in parts]),
            np.concatenate([part.known for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    @property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: slice | Ints | Bools) -> "Observations":
        if isinstance(index, slice):
            return Observations(self.x[index], self.known[index], self.weight[index])
        known, weight = (
            a[:1] if a.strides == (0,) else a[index] for a in (self.known, self.weight)
        )
        return Observations.of(self.x[index], known, weight)

    def placed(self, family: Family) -> tuple[Floats, Floats]:
        """Each row's position, within the range of θ, and its spread."""
        return np.clip(family.position(self.x, self.known), *family.span), family.spread(self.known)

    def copy(self) -> "Observations":
        """The same rows, safe from whatever the caller does to the arrays."""
        known, weight = (
            a[:1] if a.strides == (0,) else a.copy() for a in (self.known, self.weight)
        )
        return Observations.of(self.x.copy(), known, weight)

    def blocks(self, size: int) -> list["Observations"]:
        return [self[start : start + size] for start in range(0, len(self), size)]


class Atoms(NamedTuple):
    """A discrete distribution: sorted support points and their weights, both of shape (m,)."""

    support: Floats
    weights: Floats

    @classmethod
    def pooled(cls, theta: Floats, weights: Floats) -> "Atoms":
        """Sort, add up the weights of equal points, drop empty ones and normalise."""
        kept = weights > 0
        support, which = np.unique(theta[kept], return_inverse=True)
        totals = sums_by(which, weights[kept])
        return cls(support, totals / totals.sum())


def repeated(values: Floats | float, n: int) -> Floats:
    """n values as they are, or one as a view of shape (n,); `np.broadcast_to` is slow at that."""
    array = np.asarray(values, np.float64)
    return np.ndarray((n,), np.float64, array.copy(), strides=(0,)) if array.size == 1 else array


def sums_by(group: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(group, values), np.float64)


def weighted_quantiles(values: Floats, weights: Floats, levels: Sequence[float] | Floats) -> Floats:
    """For each level, the smallest value with that share of the weight at or below it."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    index = cumulative.searchsorted(np.asarray(levels) * cumulative[-1] * (1 - 1e-12))
    return np.asarray(values[order[index]])


def is_constant(values: Floats) -> bool:
    return values.strides == (0,) or bool(values.min() == values.max())


def run_starts(*keys: Floats | Ints) -> Ints:
    """The index of the first of each run of rows on which all keys stay the same."""
    changes = np.ones(len(keys[0]), dtype=bool)
    changes[1:] = keys[0][1:] != keys[0][:-1]
    for key in keys[1:]:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)
