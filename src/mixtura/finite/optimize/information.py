"""The information matrix in Peters and Walker's metric: convergence rates and standard errors.

In coordinates where Q is the identity, the observed information a row is the matrix QR = I − ∇M.
Its product with a vector is a central difference of the gradient, which is two ordinary passes, so
it holds for every structure, with missing cells and with fixed parameters.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from mixtura.arrays import Bools, Floats
from mixtura.data.threads import serial_blas
from mixtura.finite.model import Model
from mixtura.finite.problem import COVARIANCE, MEAN, WEIGHT, Problem
from mixtura.kernels.finite.secants import GRADIENT

_NUDGE = 1e-4  # in a component's standard deviations
_LARGEST_DENSE = 100  # parameters; beyond, Lanczos needs fewer passes than the matrix does


@dataclass(frozen=True)
class StepAnalysis:
    """The least and the greatest eigenvalue of QR, which set the speed of Θ + ε (M(Θ) − Θ)."""

    tau: float
    rho: float

    @property
    def optimal_step(self) -> float:
        """2/(ρ + τ), kept inside (0, 2): with fixed parameters or missing cells, ρ is below 1."""
        return min(2 / (self.rho + self.tau), 2 - 1e-6)

    def rate(self, step: float | None = None) -> float:
        """The factor by which a step, by default the optimal one, shrinks the error."""
        step = self.optimal_step if step is None else step
        return max(abs(1 - step * self.rho), abs(1 - step * self.tau))


class Chart:
    """A linear map T from free coordinates to changes of the model's table, with T Tᵀ = Q.

    With Σ = LLᵀ and weight α: δα = √α a, δμ = L b/√α and δΣ = √(2/α) L B Lᵀ, for a, b and a
    symmetric B of unit length.
    """

    def __init__(self, problem: Problem, model: Model, held: Bools) -> None:
        self._model, self._structure = model, problem.structure
        d, roots = model.n_columns, np.sqrt(model.weights)
        self._lowers = (
            np.sqrt(model.covariances) if model.diagonal else np.linalg.cholesky(model.covariances)
        )
        free = ~held[:, WEIGHT]
        self._weight_axes = np.zeros((len(model), max(int(free.sum()) - 1, 0)))
        if free.any():
            self._weight_axes[free] = roots[free, None] * null_space(roots[None, free])
        self._mean_owners = np.diag(1 / roots)[:, ~held[:, MEAN]]
        owners = np.ones((len(model), 1)) if self._structure.shared else np.diag(1 / roots)
        self._shape_owners = math.sqrt(2) * owners[:, ~held[: owners.shape[1], COVARIANCE]]
        self._lower_half = np.tril_indices(d)
        self._off_diagonal = np.where(np.equal(*self._lower_half), 1.0, math.sqrt(0.5))
        shape_size = self._shape_owners.shape[1] * self._structure.n_shape_parameters(d)
        sizes = [self._weight_axes.shape[1], self._mean_owners.shape[1] * d, shape_size]
        *self._ends, self.size = (int(end) for end in np.cumsum(sizes))

    def displacements(self, coordinates: Floats) -> Floats:
        """T v: tables (m, k, ·) from coordinates (m, p)."""
        m, k, d = len(coordinates), len(self._model), self._model.n_columns
        weights, means, shapes = np.split(coordinates, self._ends, axis=1)
        means = self._mean_owners @ means.reshape(m, self._mean_owners.shape[1], d)
        one_shape = self._structure.n_shape_parameters(d)
        shapes = self._shape_owners @ shapes.reshape(m, self._shape_owners.shape[1], one_shape)
        if self._model.diagonal:
            means, shapes = self._lowers * means, self._lowers**2 * shapes
            shapes /= math.sqrt(d if self._structure.isotropic else 1)
        else:
            rows, columns = self._lower_half
            square = np.empty((m, k, d, d))
            square[..., rows, columns] = square[..., columns, rows] = shapes * self._off_diagonal
            means = (self._lowers @ means[..., None])[..., 0]
            shapes = (self._lowers @ square @ self._lowers.mT).reshape(m, k, -1)
        return np.concatenate([(weights @ self._weight_axes.T)[..., None], means, shapes], axis=2)

    def slopes(self, gradients: Floats) -> Floats:
        """Tᵀ g: coordinates (m, p) from gradient tables (m, k, ·)."""
        m, k, d = len(gradients), len(self._model), self._model.n_columns
        weights, means, shapes = np.split(gradients, [1, 1 + d], axis=2)
        if self._model.diagonal:
            means, shapes = self._lowers * means, self._lowers**2 * shapes
            if self._structure.isotropic:
                shapes = shapes.sum(axis=2, keepdims=True) / math.sqrt(d)
        else:
            means = (self._lowers.mT @ means[..., None])[..., 0]
            square = self._lowers.mT @ shapes.reshape(m, k, d, d) @ self._lowers
            shapes = square[..., self._lower_half[0], self._lower_half[1]] / self._off_diagonal
        parts = [self._mean_owners.T @ means, self._shape_owners.T @ shapes]
        flat = [part.reshape(m, part[0].size) for part in parts]
        return np.concatenate([weights[..., 0] @ self._weight_axes, *flat], axis=1)


class Information:
    """QR at `model`, over the parameters that are not `held` (k, 3)."""

    def __init__(self, problem: Problem, model: Model, held: Bools) -> None:
        self._problem, self._model, self._held = problem, model, held
        self.chart = Chart(problem, model, held)
        self.total_weight = problem.source.total_weight

    def times(self, vectors: Floats) -> Floats:
        """QR v for each of `vectors` (m, p), of about unit length."""
        nudge = _NUDGE * math.sqrt(self._model.weights.min())
        changes = [
            self._gradient(-step) - self._gradient(step)
            for step in nudge * self.chart.displacements(vectors)
        ]
        return self.chart.slopes(np.array(changes)) / (2 * nudge * self.total_weight)

    def matrix(self) -> Floats:
        """All of QR, shape (p, p)."""
        matrix = np.concatenate([self.times(axes) for axes in _batches(np.eye(self.chart.size))])
        return (matrix + matrix.T) / 2

    def _gradient(self, step: Floats) -> Floats:
        model = Model(self._model.table + step, self._model.n_columns)
        gradient: Floats = self._problem.evaluate(model, self._held).state[GRADIENT]
        return gradient.reshape(step.shape)


def analyse_steps(information: Information) -> StepAnalysis:
    """τ and ρ. For large models they come from Lanczos iteration, without the matrix."""
    with serial_blas():
        small = information.chart.size <= _LARGEST_DENSE
        values = np.linalg.eigvalsh(information.matrix()) if small else _ritz_values(information)
    return StepAnalysis(tau=max(float(values[0]), 0.0), rho=float(values[-1]))


def _ritz_values(information: Information, most_steps: int = 300) -> Floats:
    """Lanczos with full reorthogonalisation, until the least eigenvalue is known to 0.1%."""
    size = information.chart.size
    vector = np.random.default_rng(0).normal(size=size)
    basis = (vector / np.linalg.norm(vector))[None]
    tridiagonal = np.zeros((most_steps + 1, most_steps + 1))
    for step in range(min(most_steps, size)):
        vector = information.times(basis[-1:])[0]
        tridiagonal[step, step] = vector @ basis[-1]
        for _ in range(2):
            vector -= (basis @ vector) @ basis
        length = tridiagonal[step + 1, step] = np.linalg.norm(vector)
        values, axes = np.linalg.eigh(tridiagonal[: step + 1, : step + 1])
        errors = length * np.abs(axes[-1])
        settled = errors[0] < 1e-3 * abs(values[0]) + 1e-6 and errors[-1] < 1e-3
        if length < 1e-7 or (settled and step >= 10):
            break
        basis = np.vstack([basis, vector / length])
    return values


def error_table(information: Information) -> Floats | None:
    """√diag(T (N QR)⁻¹ Tᵀ) as a model's table, or None if the model is not at a strict maximum."""
    with serial_blas():
        values, axes = np.linalg.eigh(information.matrix())
        if values[0] < 1e-8:  # the differences resolve no less
            return None
        directions = (axes / np.sqrt(values * information.total_weight)).T
        variances = sum(
            (information.chart.displacements(batch) ** 2).sum(axis=0)
            for batch in _batches(directions)
        )
    errors: Floats = np.sqrt(variances)
    return errors


def _batches(vectors: Floats) -> list[Floats]:
    return np.array_split(vectors, -(-len(vectors) // 64))
