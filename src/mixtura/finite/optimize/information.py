"""The information matrix in Peters and Walker's metric: convergence rates and standard errors.

In coordinates where Q is the identity, the observed information a row is the matrix QR = I − ∇M.
Its product with a vector is a central difference of the gradient, which is two ordinary passes, so
it holds for every structure, with missing cells and with fixed parameters.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.blas import serial_blas
from mixtura.finite.covariances import Covariance, Diagonal, Full
from mixtura.finite.covariances.base import owners
from mixtura.finite.model import Model
from mixtura.finite.problem import COVARIANCE, MEAN, WEIGHT, Problem
from mixtura.kernels.finite.secants import GRADIENT

_DIFFERENCE_STEP = 1e-4  # in a component's standard deviations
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
    """Free coordinates v around a model. To first order its table changes by T v, with T Tᵀ = Q.

    With Σ = LLᵀ and weight α: δα = √α a and δμ = L b/√α, for a and b of unit length. The
    covariance structure gives its own directions.
    """

    def __init__(self, structure: Covariance, model: Model, held: Bools) -> None:
        self._model, roots = model, np.sqrt(model.weights)
        self._lowers = (
            np.sqrt(model.covariances) if model.diagonal else np.linalg.cholesky(model.covariances)
        )
        free = ~held[:, WEIGHT]
        self._weight_axes = np.zeros((len(model), max(int(free.sum()) - 1, 0)))
        if free.any():  # the axes are at right angles to √α, so the weights keep their sum
            self._weight_axes[free] = roots[free, None] * np.linalg.svd(roots[None, free])[2][1:].T
        self._mean_owners = owners(model.weights, ~held[:, MEAN])
        self._covariances = structure.directions(model, ~held[:, COVARIANCE])
        self._n_weights = self._weight_axes.shape[1]
        self._n_linear = self._n_weights + self._mean_owners.shape[1] * model.n_columns
        self.size = self._n_linear + self._covariances.size

    def displacements(self, coordinates: Floats) -> Floats:
        """T v: tables (m, k, ·) from coordinates (m, p)."""
        covariances = self._covariances.displacements(coordinates[:, self._n_linear :])
        return self._tables(coordinates, covariances)

    def models(self, coordinates: Floats) -> list[Model]:
        """The models at coordinates (m, p), which are exactly of the structure."""
        covariances = self._covariances.changes(coordinates[:, self._n_linear :])
        tables = self._model.table + self._tables(coordinates, covariances)
        return [self._model.with_table(table) for table in tables]

    def slopes(self, gradients: Floats, at: Floats) -> Floats:
        """Tᵀ g: coordinates (m, p) from gradient tables (m, k, ·) at the coordinates `at`."""
        layout, (m, k, _) = self._model.layout, gradients.shape
        means = gradients[..., layout.means]
        if self._model.diagonal:
            means = self._lowers * means
        else:
            means = (self._lowers.mT @ means[..., None])[..., 0]
        covariances = gradients[..., layout.covariances].reshape(m, k, *layout.covariance_shape)
        parts = [
            gradients[..., 0] @ self._weight_axes,
            (self._mean_owners.T @ means).reshape(m, self._n_linear - self._n_weights),
            self._covariances.slopes(covariances, at[:, self._n_linear :]),
        ]
        return np.concatenate(parts, axis=1)

    def _tables(self, coordinates: Floats, covariances: Floats) -> Floats:
        m, (k, d) = len(coordinates), self._model.means.shape
        weights = coordinates[:, : self._n_weights] @ self._weight_axes.T
        means = coordinates[:, self._n_weights : self._n_linear]
        means = self._mean_owners @ means.reshape(m, self._mean_owners.shape[1], d)
        if self._model.diagonal:
            means = self._lowers * means
        else:
            means = (self._lowers @ means[..., None])[..., 0]
        return np.concatenate([weights[..., None], means, covariances.reshape(m, k, -1)], axis=2)


class Information:
    """QR at `model`, over the parameters that are not `held` (k, 3)."""

    def __init__(self, problem: Problem, model: Model, held: Bools) -> None:
        self.chart = Chart(problem.structure, model, held)
        self.total_weight = problem.source.total_weight
        # The chart applies the structure, so it needs the gradient before any is applied.
        self._problem = replace(problem, structure=Diagonal() if model.diagonal else Full())
        self._held, self._step = held, _DIFFERENCE_STEP * math.sqrt(model.weights.min())

    def times(self, vectors: Floats) -> Floats:
        """QR v for each of `vectors` (m, p), of about unit length."""
        places = self._step * np.concatenate([-vectors, vectors])
        gradients = np.array([self._gradient(model) for model in self.chart.models(places)])
        behind, ahead = np.split(self.chart.slopes(gradients, places), 2)
        return (behind - ahead) / (2 * self._step * self.total_weight)

    def matrix(self) -> Floats:
        """All of QR, shape (p, p)."""
        matrix = np.concatenate([self.times(axes) for axes in _batches(np.eye(self.chart.size))])
        return (matrix + matrix.T) / 2

    def _gradient(self, model: Model) -> Floats:
        gradient: Floats = self._problem.evaluate(model, self._held).state[GRADIENT]
        return gradient.reshape(model.table.shape)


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


def error_table(information: Information, score_products: Floats | None = None) -> Floats | None:
    """√diag(T (N QR)⁻¹ Tᵀ) as a model's table, or None if the model is not at a strict maximum.

    Given the `score_products` (p, p) of `sandwich`, its covariance takes the place of (N QR)⁻¹.
    """
    with serial_blas():
        values, axes = np.linalg.eigh(information.matrix())
        if values[0] < 1e-8:  # the differences resolve no less
            return None
        directions = (axes / np.sqrt(values * information.total_weight)).T
        if score_products is not None:
            spreads, turns = np.linalg.eigh(directions @ score_products @ directions.T)
            directions = (turns * np.sqrt(np.maximum(spreads, 0))).T @ directions
        variances = sum(
            (information.chart.displacements(batch) ** 2).sum(axis=0)
            for batch in _batches(directions)
        )
    errors: Floats = np.sqrt(variances)
    return errors


def _batches(vectors: Floats) -> list[Floats]:
    return np.array_split(vectors, -(-len(vectors) // 64))
