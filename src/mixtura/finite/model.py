"""A normal mixture as a value: one table, with a row [ weight | mean | covariance ] a component."""

import math
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.kernels.finite.parameters import factorise

LAPACK_COLUMNS = 48  # from which LAPACK factorises a covariance faster than the kernels do
_NO_TABLE = np.empty((0, 0))


class Layout(NamedTuple):
    """Where a component's row keeps what. Moments, factors and gradients are laid out alike."""

    n_columns: int
    diagonal: bool  # covariances are stored as their diagonals, and not whole
    means: slice
    covariances: slice
    variances: slice
    covariance_shape: tuple[int, ...]  # of one component


@cache
def layout_of(d: int, diagonal: bool) -> Layout:
    """The layout for d columns. The weight is a row's first cell."""
    diagonal = diagonal or d == 1
    variances = slice(1 + d, None, 1 if diagonal else d + 1)
    shape = (d,) if diagonal else (d, d)
    return Layout(d, diagonal, slice(1, 1 + d), slice(1 + d, None), variances, shape)


class Model:
    """k components in d columns. Covariances are stored whole (k, d, d) or as diagonals (k, d).

    One flat table lets a step rule treat all parameters as a vector. Never change it in place.
    """

    df = math.inf  # of Student t tails; see `components.mixed`
    log_shares: Floats | None = None  # of categorical levels

    def __init__(self, table: Floats, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.n_columns, self.diagonal = layout.n_columns, layout.diagonal
        self._factors: Floats | None = None

    @classmethod
    def of(cls, weights: Floats, means: Floats, covariances: Floats) -> "Model":
        """From weights (k,), means (k, d) and covariances (k, d, d) or (k, d)."""
        k, d = means.shape
        parts = (weights.reshape(k, 1), means, covariances.reshape(k, -1))
        table = np.ascontiguousarray(np.concatenate(parts, axis=1), dtype=np.float64)
        return cls(table, layout_of(d, covariances.shape == (k, d)))

    def with_table(self, table: Floats) -> "Model":
        """Another table of this layout, with its parts under their names."""
        return Model(table, self.layout)

    def with_covariances(self, covariances: Floats) -> "Model":
        """The same weights and means, with other covariances that are stored alike."""
        table = self.table.copy()
        table[:, self.layout.covariances] = covariances.reshape(len(table), -1)
        return Model(table, self.layout)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: list[int] | Ints | Bools) -> "Model":
        """Some of the components, with their weights as they are."""
        return Model(self.table[chosen], self.layout)

    def without(self, *components: int) -> "Model":
        """The other components, with their weights as they are."""
        return self[[c for c in range(len(self)) if c not in components]]

    def __add__(self, other: "Model") -> "Model":
        """The components of both, with their weights as they are."""
        return Model(np.concatenate([self.table, other.table]), self.layout)

    def __reduce__(self) -> tuple[object, ...]:
        return Model.of, (self.weights, self.means, self.covariances)

    def weighing(self, total: float) -> "Model":
        """The same components with weights that sum to `total`."""
        table = self.table.copy()
        table[:, 0] *= total / table[:, 0].sum()
        return Model(table, self.layout)

    @property
    def is_normal(self) -> bool:
        return self.df == math.inf and self.log_shares is None

    @property
    def weights(self) -> Floats:
        return self.table[:, 0]

    @property
    def means(self) -> Floats:
        return self.table[:, self.layout.means]

    @property
    def covariances(self) -> Floats:
        return self._shapes(self.table)

    @property
    def variances(self) -> Floats:
        """The covariances' diagonals, shape (k, d)."""
        return self.table[:, self.layout.variances]

    def dense_covariances(self) -> Floats:
        """Shape (k, d, d), however they are stored."""
        return self._dense(self.covariances)

    def is_valid(self, like: "Model | None" = None) -> bool:
        """Are all weights positive and all covariances positive definite?

        A covariance that is the same in the model `like` is not factorised again.
        """
        if self._factors is None:
            factors = np.empty(self.table.shape)
            known = (_NO_TABLE, _NO_TABLE) if like is None else (like.table, like.factors)
            if self.n_columns >= LAPACK_COLUMNS and not self.diagonal:
                if not self._write_whiteners(self._shapes(factors), like):
                    return False
                known = self.table, factors
            if not factorise(self.table, self.n_columns, *known, factors):
                return False
            self._factors = factors
        return True

    @property
    def factors(self) -> Floats:
        """A row [ log(weight / √det 2πΣ) | mean | whitener ] a component."""
        if self._factors is None and not self.is_valid():
            raise ValueError(
                "A component's covariance is singular, because it has too few distinct rows or "
                'some columns depend on others; leave reg_covar at "auto" or raise it.'
            )
        return self._factors  # type: ignore[return-value]

    @property
    def whiteners(self) -> Floats:
        """L⁻¹ with Σ = LLᵀ, shape (k, d, d), or 1/σ, shape (k, d)."""
        return self._shapes(self.factors)

    @property
    def log_volumes(self) -> Floats:
        """½ log det 2πΣ, shape (k,)."""
        volumes: Floats = np.log(self.weights / self.weights.sum()) - self.factors[:, 0]
        return volumes

    @cached_property
    def precisions(self) -> Floats:
        """Σ⁻¹, shape (k, d, d), however the covariances are stored."""
        whiteners = self._dense(self.whiteners)
        return whiteners.transpose(0, 2, 1) @ whiteners

    def whiten(self, component: int, rows: Floats) -> Floats:
        """L⁻¹(x − μ) for rows (n, d)."""
        centred, whitener = rows - self.means[component], self.whiteners[component]
        whitened: Floats = centred * whitener if self.diagonal else centred @ whitener.T
        return whitened

    def mean_distances(self) -> Floats:
        """[a, b]: the squared Mahalanobis distance of b's mean from component a, shape (k, k)."""
        apart = self.means - self.means[:, None]
        white = apart * self.whiteners[:, None] if self.diagonal else apart @ self.whiteners.mT
        distances: Floats = np.einsum("abj,abj->ab", white, white)
        return distances

    def _write_whiteners(self, whiteners: Floats, like: "Model | None") -> bool:
        """Those that `factorise` would not copy from the component before."""
        covariances = self.covariances
        with serial_blas():
            for c, (covariance, whitener) in enumerate(zip(covariances, whiteners, strict=True)):
                if c and are_equal(covariance, covariances[c - 1]):
                    continue
                if like is not None and are_equal(covariance, like.covariances[c]):
                    whitener[:] = like.whiteners[c]
                    continue
                whitener[:] = covariance
                if not cholesky_in_place(whitener):
                    return False
                dtrtri(whitener.T, overwrite_c=True)
        return True

    def _shapes(self, table: Floats) -> Floats:
        return table[:, self.layout.covariances].reshape(len(table), *self.layout.covariance_shape)

    def _dense(self, shapes: Floats) -> Floats:
        return shapes[:, :, None] * np.eye(self.n_columns) if self.diagonal else shapes


def cholesky_in_place(matrix: Floats) -> bool:
    """Overwrite a contiguous `matrix` (d, d) with L; False if it is not positive definite."""
    failed = dpotrf(matrix.T, overwrite_a=True)[1]  # LAPACK's upper half is our lower one
    return not failed and math.isfinite(matrix.trace())


def are_equal(one: Floats, other: Floats) -> bool:
    """Are two matrices equal? Those that are not mostly differ in their first cell."""
    return bool(one[0, 0] == other[0, 0]) and np.array_equal(one, other)
