"""What a `GaussianMixture` answers once it has parameters, fitted or given."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Floats, Ints
from mixtura.data.device import beside, namespace
from mixtura.data.opening import as_source
from mixtura.estimators.gaussian.options import PARTS, structure_named
from mixtura.estimators.gaussian.starts import check_parameters
from mixtura.estimators.gaussian_input import checked_rows, checked_source, for_each_row
from mixtura.finite import distribution, passes
from mixtura.finite.clusters.modes import find_clusters
from mixtura.finite.covariances import Covariance
from mixtura.finite.model import Model
from mixtura.finite.problem import COVARIANCE, MEAN, WEIGHT, nothing_held

Answer = TypeVar("Answer")


class GaussianDensity(DensityMixin, BaseEstimator):
    """Everywhere, `X` has shape (n, d), and a NaN cell is missing at random.

    Answers for each row are lazy for Dask input, and stay on the device of a device array.
    """

    covariance_type: str
    random_state: Any
    weights_: Floats
    means_: Floats
    covariances_: Floats
    _last_model: Model | None
    _clusters: Ints | None

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
        random_state: Any = None,
    ) -> Self:
        """A model with weights (k,), means (k, d) and covariances shaped as `covariances_` is.

        For one column, the means and variances may be plain lists.
        """
        structure = structure_named(covariance_type)
        means = np.asarray(means, dtype=np.float64)
        if means.ndim < 2:
            means = means.reshape(-1, 1)
            if np.size(covariances) == math.prod(shape := structure.public_shape(len(means), 1)):
                covariances = np.reshape(covariances, shape)
        parts = weights, means, covariances
        k, *checked = check_parameters(parts, PARTS, structure, None, means.shape[1])
        mixture = cls(k, covariance_type=covariance_type, random_state=random_state)
        mixture._adopt(Model.of(*checked), structure)  # type: ignore[arg-type]
        return mixture

    def predict(self, X: ArrayLike) -> Ints:
        """Each row's likeliest component, shape (n,)."""
        return self._for_each_row(X, passes.likeliest)

    def predict_cluster(self, X: ArrayLike) -> Ints:
        """The cluster of each row's likeliest component, shape (n,); see `clusters_`."""
        return self._for_each_row(X, partial(_likeliest_cluster, self.clusters_))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of belonging to each component, shape (n, k)."""
        return self._for_each_row(X, passes.responsibilities)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log-density, shape (n,)."""
        return self._for_each_row(X, passes.log_densities)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-density of a row."""
        log_likelihood, n_rows = self._total_score(X, sample_weight)
        return log_likelihood / n_rows

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """−2 log L + p log n, with p the free parameters. Lower is better."""
        log_likelihood, n_rows = self._total_score(X, sample_weight)
        return -2 * log_likelihood + self._n_parameters() * math.log(n_rows)

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """−2 log L + 2p. Lower is better."""
        return -2 * self._total_score(X, sample_weight)[0] + 2 * self._n_parameters()

    def impute(self, X: ArrayLike) -> Floats:
        """A copy of `X` with each NaN replaced by its mean given the rest of its row."""
        return self._for_each_row(X, passes.impute)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """New rows (n_samples, d), grouped by component, and their components."""
        model = self._model
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples cannot be {n_samples!r}; give a whole number from 1 up.")
        return distribution.draw(model, n_samples, check_random_state(self.random_state))

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The mixture of some columns, given by position or name, in that order."""
        chosen = self._positions([columns] if isinstance(columns, Integral | str) else columns)
        return self._derived(distribution.marginal(self._model, chosen), chosen)

    def conditional(self, given: Mapping[int | str, float]) -> Self:
        """The mixture of the other columns, where columns have values: `{"waiting": 80}`."""
        if not isinstance(given, Mapping):
            raise ValueError("Give a dictionary from columns to their values, such as {0: 1.5}.")
        known, values = self._positions(given), np.array(list(given.values()), dtype=np.float64)
        rest = np.setdiff1d(np.arange(self.n_features_in_), known)
        if not len(rest):
            raise ValueError("Every column is given a value; leave at least one column free.")
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError(f"The given values are {values}; give one finite number a column.")
        return self._derived(distribution.conditional(self._model, known, values), rest)

    def pdf(self, x: ArrayLike) -> Floats:
        """The density of rows (n, d), or of a list of values if the model has one column."""
        model = self._model
        if model.n_columns == 1 and np.ndim(x) < 2:
            x = np.reshape(x, (-1, 1)) if as_source(x) is None else _as_column(x)
        return self._for_each_row(x, _densities)

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x), for a model of one column."""
        return distribution.cdf(self._one_column("cdf"), _values(x))[()]

    def quantile(self, q: ArrayLike) -> Floats:
        """The inverse of `cdf`, for levels from 0 to 1."""
        levels = _values(q)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError("A quantile's level is a probability; give numbers from 0 to 1.")
        found = distribution.quantile(self._one_column("quantile"), levels.ravel())
        return found.reshape(levels.shape)[()]

    @property
    def clusters_(self) -> Ints:
        """Each component's cluster, shape (k,). Components that climb to one mode share one."""
        model = self._model
        if self._clusters is None:
            self._clusters = find_clusters(model)
        return self._clusters

    @property
    def _model(self) -> Model:
        """The core's view of `weights_`, `means_` and `covariances_`, which callers may assign."""
        if not hasattr(self, "means_"):
            check_is_fitted(self, "means_")
        k, d = np.shape(self.means_)
        if not hasattr(self, "_last_model"):
            self._describe(structure_named(self.covariance_type), k, d)
        shapes = self._structure.from_public(np.asarray(self.covariances_), k, d)
        weights = np.maximum(self.weights_, distribution.LEAST_WEIGHT)
        model = Model.of(weights, np.asarray(self.means_), shapes)
        if self._last_model is None or not np.array_equal(model.table, self._last_model.table):
            self._last_model, self._clusters = model, None
        return self._last_model

    def _adopt(self, model: Model, structure: Covariance) -> None:
        """Publish `model` in scikit-learn's attributes."""
        self._describe(structure, len(model), model.n_columns)
        self._last_model = model
        self.weights_, self.means_ = model.weights.copy(), model.means.copy()
        self.covariances_ = structure.to_public(model.covariances)
        whiteners = model.whiteners
        self.precisions_ = structure.to_public(whiteners**2 if model.diagonal else model.precisions)
        self.precisions_cholesky_ = structure.to_public(
            whiteners if model.diagonal else whiteners.mT
        )

    def _describe(self, structure: Covariance, k: int, d: int) -> None:
        self._structure, self._fixed = structure, nothing_held(k)
        self._last_model = self._clusters = None
        self.n_components_, self.n_features_in_ = k, d
        self.flags_: list[str | None] = [None] * k
        self.notes_: list[str] = []

    def _total_score(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        model, rows = self._model, checked_source(self, X, sample_weight)
        return passes.total_log_density(rows, model), rows.total_weight

    def _for_each_row(self, X: ArrayLike, answer: Callable[[Model, Any], Answer]) -> Answer:
        if type(X) is np.ndarray:  # the general way would slow a one-row prediction by a twentieth
            return answer(self._model, checked_rows(self, X))
        return cast(Answer, for_each_row(self, X, partial(answer, self._model)))

    def _surprise(self, X: ArrayLike) -> Floats:
        return self._for_each_row(X, distribution.tail_probability)

    def _n_parameters(self) -> int:
        d = self._model.n_columns
        free = (~self._fixed).sum(axis=0)
        covariances = self._structure.n_parameters(int(free[COVARIANCE]), d)
        return int(max(free[WEIGHT] - 1, 0) + free[MEAN] * d + covariances)

    def _one_column(self, method: str) -> Model:
        model = self._model
        if model.n_columns > 1:
            raise ValueError(
                f"{method} needs a model of one column, and this has {model.n_columns}; "
                "take a marginal first."
            )
        return model

    def _positions(self, columns: Any) -> Ints:
        d = self._model.n_columns
        names = list(getattr(self, "feature_names_in_", []))
        positions = []
        for column in columns:
            if isinstance(column, Integral) and -d <= int(column) < d:
                positions.append(int(column) % d)
            elif column in names:
                positions.append(names.index(column))
            else:
                choices = f" or one of {names}" * bool(names)
                raise ValueError(f"There is no column {column!r}; give 0 to {d - 1}{choices}.")
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(f"The columns are {list(columns)}; name one or more, each once.")
        return np.array(positions)

    def _derived(self, model: Model, columns: Ints) -> Self:
        options = {"covariance_type": self.covariance_type, "random_state": self.random_state}
        mixture = type(self)(len(model), **options)
        mixture._adopt(model, self._structure.relaxed)
        if hasattr(self, "feature_names_in_"):
            mixture.feature_names_in_ = self.feature_names_in_[columns]
        return mixture

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _likeliest_cluster(clusters: Ints, model: Model, rows: Any) -> Ints:
    labels = passes.likeliest(model, rows)
    return cast(Ints, namespace(labels).take(beside(labels, clusters), labels))


def _densities(model: Model, rows: Any) -> Floats:
    return cast(Floats, namespace(rows.values).exp(passes.log_densities(model, rows)))


def _as_column(vector: Any) -> Any:
    return vector.to_frame() if hasattr(vector, "to_frame") else vector[..., None]


def _values(x: ArrayLike) -> Floats:
    """Numbers of any shape, with one column taken as a list."""
    values = np.asarray(x, dtype=np.float64)
    return values[:, 0] if values.shape[1:] == (1,) else values
