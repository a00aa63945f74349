"""What the engine needs to know of a covariance structure. A structure never sees rows.

Covariances have the shape in which a model stores them: (k, d, d), or (k, d) if they are diagonal
or d is 1. A component's scatter is the covariance of its rows, before any constraint.
"""

from abc import ABC, abstractmethod

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.finite.covariances.floor import raise_to_floor
from mixtura.finite.model import Model


class Directions(ABC):
    """Coordinates v (p,) for the covariances around a model's own, which are at v = 0.

    They are orthonormal under the information of a labelled row, Σ ½ α tr (Σ⁻¹ δΣ)², where the sum
    is over components and α is a component's weight.
    """

    size: int  # p

    @abstractmethod
    def displacements(self, coordinates: Floats) -> Floats:
        """The changes (m, k, …) of the covariances, to first order, for coordinates (m, p)."""

    @abstractmethod
    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        """Gradients (m, k, …) with respect to the covariances, taken at the coordinates `at`
        (m, p), as gradients (m, p) with respect to the coordinates."""

    def changes(self, coordinates: Floats) -> Floats:
        """The exact changes, which differ from `displacements` if the structure is curved."""
        return self.displacements(coordinates)


class Covariance(ABC):
    """A family of covariances for all components of a mixture. Instances are immutable."""

    @abstractmethod
    def estimate(self, scatters: Floats, counts: Floats, near: Floats) -> Floats:
        """The likeliest covariances in the family, for components with these scatters and counts.

        This is the M-step, and also a step's way back into the family, so it must leave members
        as they are. If it iterates, it starts from the covariances `near`.
        """

    @abstractmethod
    def n_parameters(self, k: int, d: int) -> int:
        """The free numbers in the covariances of k components in d columns."""

    @abstractmethod
    def directions(self, model: Model, free: Bools) -> Directions:
        """The ways in which the covariances of the `free` (k,) components can change."""

    @property
    def diagonal(self) -> bool:
        """Are the columns independent within a component?"""
        return False

    @property
    def spherical(self) -> bool:
        """Have all columns one variance?"""
        return False

    @property
    def shared(self) -> bool:
        """Have all components one covariance?"""
        return False

    @property
    def coupled(self) -> bool:
        """Have the components any parameter in common, so that none can be fixed alone?"""
        return self.shared

    @property
    def relaxed(self) -> "Covariance":
        """A family that holds this one and its marginals, and is estimated without iterating."""
        return self

    def rank(self, d: int) -> int:
        """The rows that a covariance needs beyond the one that its mean takes."""
        return 1 if self.diagonal else d

    def even_out(self, floor: Floats) -> Floats:
        """The floor, (d,) or (k, d), that this structure can keep to."""
        if not self.spherical:
            return floor
        return np.repeat(floor.mean(axis=-1, keepdims=True), floor.shape[-1], axis=-1)

    def constrain(
        self, model: Model, counts: Floats, near: Model, floor: Floats | None, held: Bools | None
    ) -> Model:
        """`estimate`, with `model`'s covariances as scatters; then raise to the `floor` those
        that are not `held` (k,)."""
        scatters = model.covariances
        estimates = self.estimate(scatters, counts, near.covariances)
        if estimates is not scatters:
            model = model.with_covariances(estimates)
        return model if floor is None else raise_to_floor(model, floor, held)

    def impose(self, model: Model) -> Model:
        """The model of this structure that is nearest to one of any other."""
        scatters = model.variances if self.diagonal else model.dense_covariances()
        stored = Model.of(model.weights, model.means, scatters)
        return self.constrain(stored, stored.weights, stored, None, None)

    def public_shape(self, k: int, d: int) -> tuple[int, ...]:
        """The shape of `covariances_`, by scikit-learn's convention."""
        one = () if self.spherical else (d,) if self.diagonal else (d, d)
        return one if self.shared else (k, *one)

    def to_public(self, stored: Floats) -> Floats:
        """A new array in the public shape, from covariances or the like as a model stores them."""
        if self.spherical:
            stored = stored[:, 0]
        elif not self.diagonal and stored.ndim == 2:  # one column
            stored = stored[:, :, None]
        return np.array(stored[0] if self.shared else stored)

    def from_public(self, public: Floats, k: int, d: int) -> Floats:
        """The reverse of `to_public`."""
        if self.spherical:
            public = public[..., None]
        return np.broadcast_to(public, (k, d) if self.diagonal else (k, d, d))


class Unconstrained(Covariance):
    """Every stored number is free, so the scatters are the estimates."""

    def estimate(self, scatters: Floats, counts: Floats, near: Floats) -> Floats:
        return scatters

    def constrain(
        self, model: Model, counts: Floats, near: Model, floor: Floats | None, held: Bools | None
    ) -> Model:
        return model if floor is None else raise_to_floor(model, floor, held)


def owners(weights: Floats, free: Bools, shared: bool = False) -> Floats:
    """How far a unit step in each of m copies of a parameter moves each component, shape (k, m).

    A component of weight α moves by 1/√α with its own copy. A `shared` parameter has one copy,
    which moves all components by 1.
    """
    if shared:
        return np.ones((len(weights), int(free.any())))
    return np.diag(1 / np.sqrt(weights))[:, free]
