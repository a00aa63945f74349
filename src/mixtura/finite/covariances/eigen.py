"""Covariances Σ = λ D A Dᵀ that share some of their volume λ, shape A and orientation D.

A is diagonal with determinant 1, and the columns of the orthogonal matrix D are the axes (Celeux
and Govaert, 1995). With α a component's share of the rows and S its scatter, the M-step minimises

    Σ α (log det Σ + tr Σ⁻¹S) = Σ α Σⱼ (log eⱼ + sⱼ / eⱼ),

where e = λ diag A are the eigenvalues and s = diag DᵀSD are the spreads along the axes. It
alternates between the eigenvalues, which have a closed form, and the axes, which it turns a pair
at a time. Neither raises the sum, so the likelihood never falls even if the alternation is cut off.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.base import Covariance, Directions, owners
from mixtura.finite.covariances.diagonal import Diagonal
from mixtura.finite.covariances.floor import raise_to_floor
from mixtura.finite.covariances.full import Full
from mixtura.finite.model import Model
from mixtura.kernels.finite.rotations import turn_axes

EQUAL, VARIABLE, IDENTITY = "EVI"
_TOLERANCE = 1e-12  # of the sum above, which is minus twice the log-likelihood of a row
_FEWEST_ALTERNATIONS, _MOST_ALTERNATIONS = 10, 100
_CANCELLED = 1e-10  # of the largest spread: turning leaves few digits of one that is smaller
_WORK = 2e7  # multiply-adds for one M-step; in many columns the next step carries on instead


@dataclass(frozen=True)
class Eigen(Covariance):
    """Each part is `EQUAL` or `VARIABLE` across components. The orientation may be `IDENTITY`."""

    volume: str
    shape: str
    orientation: str

    coupled = True

    @property
    def diagonal(self) -> bool:
        return self.orientation == IDENTITY

    @property
    def relaxed(self) -> Covariance:
        return Diagonal() if self.diagonal else Full()

    def rank(self, d: int) -> int:
        """Only a shape of its own can flatten a component onto fewer rows than columns."""
        return super().rank(d) if self.shape == VARIABLE else 1

    def n_parameters(self, k: int, d: int) -> int:
        copies = {VARIABLE: k, EQUAL: min(k, 1), IDENTITY: 0}
        angles = copies[self.orientation] * d * (d - 1) // 2
        return copies[self.volume] + copies[self.shape] * (d - 1) + angles

    def constrain(
        self, model: Model, counts: Floats, near: Model, floor: Floats | None, held: Bools | None
    ) -> Model:
        """The floor is put under the scatters, since raising a member would leave the family. For
        the same reason a held covariance still follows the parts that it shares."""
        if floor is None:
            return super().constrain(model, counts, near, None, held)
        floored = raise_to_floor(model, floor, held)
        # A floor of 0 only mends a shape so thin that turning it loses its least eigenvalues.
        near, least = floored if near is model else near, np.zeros(model.n_columns)
        return super().constrain(floored, counts, near, least, None)

    def estimate(self, scatters: Floats, counts: Floats, near: Floats) -> Floats:
        shares = counts / counts.sum()
        axes, eigenvalues = self.decompose(near, shares)
        turned = scatters if axes is None else axes.mT @ scatters @ axes
        spreads = turned if axes is None else turned.diagonal(0, 1, 2)  # a view: it follows turns
        loss, affordable = np.inf, int(_WORK / (turned.size * turned.shape[1]))
        with np.errstate(all="ignore"):  # singular scatters give NaN, which no model accepts
            for _ in range(min(max(affordable, _FEWEST_ALTERNATIONS), _MOST_ALTERNATIONS)):
                eigenvalues = self._eigenvalues(spreads, shares, eigenvalues[0])
                before, loss = loss, shares @ np.log(eigenvalues).sum(axis=1)  # Σ α s/e is d
                if not before - loss > _TOLERANCE:
                    break
                if axes is not None:
                    turn_axes(turned, shares[:, None] / eigenvalues, axes)
                    if spreads.min() < _CANCELLED * spreads.max():
                        turned[:] = axes.mT @ scatters @ axes
            return _compose(axes, eigenvalues)

    def _eigenvalues(self, spreads: Floats, shares: Floats, shape: Floats) -> Floats:
        """The best eigenvalues (k, d) for these spreads; with volumes that vary under one shape,
        better ones than the last `shape` (d,) gave."""
        if self.shape == VARIABLE and self.volume == VARIABLE:
            return spreads.copy()
        if self.shape == VARIABLE:
            volumes = np.exp(np.log(spreads).mean(axis=1, keepdims=True))
            return np.asarray(spreads / volumes * (shares @ volumes))
        volumes = np.ones((len(shares), 1))
        if self.volume == VARIABLE:
            volumes = (spreads / shape).mean(axis=1, keepdims=True)
        return np.asarray(volumes * (shares @ (spreads / volumes)))

    def decompose(self, covariances: Floats, shares: Floats) -> tuple[Floats | None, Floats]:
        """The axes, (k, d, d) or (1, d, d) or None for the columns' own, and eigenvalues (k, d)."""
        if covariances.ndim == 2:
            return None, covariances
        pooled = np.tensordot(shares[None], covariances, 1)
        axes = _principal_axes(pooled if self.orientation == EQUAL else covariances)
        return axes, ((covariances @ axes) * axes).sum(axis=1)

    def directions(self, model: Model, free: Bools) -> Directions:
        return _EigenDirections(self, model, free)


def _principal_axes(covariances: Floats) -> Floats:
    """Among columns of far different scales, LAPACK keeps the short axes only if the widest
    columns come first."""
    order = np.argsort(-covariances.diagonal(0, 1, 2).max(axis=0))
    axes = np.empty_like(covariances)
    axes[:, order] = np.linalg.eigh(covariances[:, order[:, None], order])[1]
    return axes


def _compose(axes: Floats | None, eigenvalues: Floats) -> Floats:
    if axes is None:
        return eigenvalues
    matrices = (axes * eigenvalues[..., None, :]) @ axes.mT
    return (matrices + matrices.mT) / 2


class _EigenDirections(Directions):
    """Changes of the log-volumes, of the log-shapes, and of the angle between each pair of axes.

    The three are orthogonal. Turning axis a towards axis b by θ carries the information
    α θ² (eₐ − e_b)² / (eₐ e_b), which sets the unit of each angle.
    """

    def __init__(self, structure: Eigen, model: Model, free: Bools) -> None:
        weights, d = model.weights, model.n_columns
        self._axes, self._eigenvalues = structure.decompose(model.covariances, weights)
        self._centre = _compose(self._axes, self._eigenvalues)
        self._first, self._second = np.triu_indices(0 if self._axes is None else d, 1)
        parts = structure.volume, structure.shape, structure.orientation
        self._owners = [owners(weights, free, part == EQUAL) for part in parts]
        self._volume_basis = np.full((1, d), np.sqrt(2 / d))
        self._shape_basis = np.sqrt(2) * helmert(d)  # orthogonal rows that sum to zero

        ratios = self._eigenvalues[:, self._first] / self._eigenvalues[:, self._second]
        information = (ratios - 1) ** 2 / ratios
        if structure.orientation == EQUAL:
            information = weights @ information
        self._angle_units = 1 / np.sqrt(np.maximum(information, 1e-12))
        self._sizes = 1, d - 1, len(self._first)
        widths = [own.shape[1] * size for own, size in zip(self._owners, self._sizes, strict=True)]
        *self._ends, self.size = (int(end) for end in np.cumsum(widths))

    def displacements(self, coordinates: Floats) -> Floats:
        stretches, turns = self._split(coordinates)
        changes = self._eigenvalues * stretches
        if self._axes is None:
            return changes
        turned = turns * self._eigenvalues[:, None]
        return (
            self._axes @ (turned + turned.mT + changes[..., None] * np.eye(changes.shape[-1]))
        ) @ self._axes.mT

    def changes(self, coordinates: Floats) -> Floats:
        return _compose(*self._moved(coordinates)) - self._centre

    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        axes, eigenvalues = self._moved(at)
        angles = eigenvalues[..., self._second] - eigenvalues[..., self._first]
        if axes is not None:
            turned = axes.mT @ gradients @ axes
            angles *= 2 * turned[..., self._first, self._second] * self._angle_units
            gradients = turned.diagonal(0, -2, -1)
        stretches = eigenvalues * gradients
        parts = stretches @ self._volume_basis.T, stretches @ self._shape_basis.T, angles
        owned = [own.T @ part for own, part in zip(self._owners, parts, strict=True)]
        return np.concatenate([part.reshape(len(at), part[0].size) for part in owned], axis=1)

    def _split(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Changes of the log-eigenvalues (m, k, d), and skew matrices (m, k, d, d) of angles."""
        parts = zip(self._owners, np.split(coordinates, self._ends, 1), self._sizes, strict=True)
        volumes, shapes, angles = (
            own @ part.reshape(len(part), own.shape[1], size) for own, part, size in parts
        )
        stretches = volumes @ self._volume_basis + shapes @ self._shape_basis
        side = 0 if self._axes is None else stretches.shape[-1]
        turns = np.zeros((*stretches.shape[:2], side, side))
        turns[..., self._first, self._second] = angles * self._angle_units
        return stretches, turns - turns.mT

    def _moved(self, coordinates: Floats) -> tuple[Floats | None, Floats]:
        stretches, turns = self._split(coordinates)
        eigenvalues = self._eigenvalues * np.exp(stretches)
        if self._axes is None:
            return None, eigenvalues
        one = np.eye(turns.shape[-1])  # Cayley's transform makes a rotation of a skew matrix
        return self._axes @ np.linalg.solve(one - turns / 2, one + turns / 2), eigenvalues
