"""The fitted value of a `GaussianMixture`: a normal mixture, and what is known of its fit."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.deferred import Deferred
from mixtura.data.device import DeviceBlock, beside, namespace
from mixtura.data.inputs import Columns, Reader
from mixtura.data.weights import Weighting
from mixtura.estimators.clusters import TRUE_VALUES, column_names
from mixtura.estimators.gaussian.parameters import PARTS, check_model, structure_named
from mixtura.estimators.outliers import outliers_record, restore_outliers
from mixtura.estimators.saving import Record, restore_weighting
from mixtura.files.wording import count
from mixtura.finite import distribution, passes
from mixtura.finite.clusters.modes import find_clusters
from mixtura.finite.covariances import Covariance
from mixtura.finite.measurement.shrinkage import Statistic, true_values
from mixtura.finite.model import Model
from mixtura.finite.outliers.pvalues import Outliers
from mixtura.finite.problem import COVARIANCE, MEAN, WEIGHT, nothing_held
from mixtura.report.cluster_summary import summarise_components
from mixtura.report.clustering import Clustering
from mixtura.report.summary import Note, Summary


@dataclass(frozen=True)
class History:
    """How a fit went."""

    log_likelihood: float
    lower_bounds: tuple[float, ...]  # the log-likelihood a row, before each step of the last climb
    weighting: Weighting
    n_passes: int
    converged: bool

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -math.inf

    @property
    def n_iter(self) -> int:
        return len(self.lower_bounds)


@dataclass(frozen=True)
class StandardErrors:
    """Zero for a fixed parameter, and NaN for a component that has a reason in `withheld`."""

    weights: Floats
    means: Floats
    covariances: Floats
    withheld: list[str | None]


@dataclass(frozen=True, eq=False)
class GaussianFit:
    kind: ClassVar[str] = "GaussianMixture"

    columns: Columns
    covariance_type: str
    model: Model
    fixed: Bools  # (k, 3): the weights, means and covariances that were held
    flags: tuple[str | None, ...]  # why a component is not a plain maximum-likelihood fit
    notes: tuple[str, ...] = ()
    ridge: float = 0.0
    history: History | None = None  # None for a model that was given its parameters
    errors: StandardErrors | None = None
    saved_clusters: Ints | None = None  # a file's, which a later rule for clusters must not change
    predictive: Floats | None = None  # the covariances for posteriors, after a fit with errors
    calibration: Deferred[Outliers] | None = None  # None if the fitted rows are not known

    @classmethod
    def given(cls, model: Model, covariance_type: str, columns: Columns | None = None) -> Self:
        """A model that was not fitted."""
        k, d = model.means.shape
        return cls(columns or Columns(d), covariance_type, model, nothing_held(k), (None,) * k)

    @property
    def structure(self) -> Covariance:
        return structure_named(self.covariance_type)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.kind, self.columns)

    @property
    def is_deconvolved(self) -> bool:
        return self.predictive is not None

    @property
    def is_sampled(self) -> bool:
        return self.history is not None and self.history.weighting.sampling

    @property
    def n_components(self) -> int:
        return len(self.model)

    @cached_property
    def weights(self) -> Floats:
        return self.model.weights

    @cached_property
    def means(self) -> Floats:
        return self.model.means

    @cached_property
    def covariances(self) -> Floats:
        """In scikit-learn's shape, as are the precisions and their factors."""
        return self.structure.to_public(self.model.covariances)

    @cached_property
    def precisions(self) -> Floats:
        model = self.model
        return self.structure.to_public(model.whiteners**2 if model.diagonal else model.precisions)

    @cached_property
    def precisions_cholesky(self) -> Floats:
        whiteners = self.model.whiteners
        return self.structure.to_public(whiteners if self.model.diagonal else whiteners.mT)

    @cached_property
    def clusters(self) -> Ints:
        """Each component's cluster, shape (k,)."""
        return find_clusters(self.model) if self.saved_clusters is None else self.saved_clusters

    @property
    def n_parameters(self) -> int:
        """How many numbers were free."""
        d, free = self.model.n_columns, (~self.fixed).sum(axis=0)
        covariances = self.structure.n_parameters(int(free[COVARIANCE]), d)
        return int(max(free[WEIGHT] - 1, 0) + free[MEAN] * d + covariances)

    def groups(self, rows: Block | DeviceBlock) -> Ints:
        components = passes.likeliest(self.model, rows)
        return cast(Ints, namespace(components).take(beside(components, self.clusters), components))

    def assign(self, rows: Block) -> tuple[Ints, Floats, Floats]:
        components = passes.likeliest(self.model, rows)
        each = passes.responsibilities(self.model, rows)
        own = np.einsum("nk,nk->n", each, self.clusters[components, None] == self.clusters)
        return components, own, passes.log_densities(self.model, rows)

    def untied(self, rows: Block) -> Floats:
        return rows.values

    def tail_probability(self, rows: Block) -> Floats:
        return distribution.tail_probability(self.model, rows)

    def true_values(self, statistic: Statistic, rows: Block) -> Floats:
        wide = self.model.covariances if self.predictive is None else self.predictive
        n_fitted = self.history.weighting.effective_size if self.history else math.inf
        return true_values(statistic, self.model.with_covariances(wide), rows, n_fitted)

    @cached_property
    def outliers(self) -> Outliers:
        return self.calibration.get() if self.calibration else Outliers.of_normals(self.model)

    def outlier_pvalue(self, rows: Block) -> Floats:
        return self.outliers.pvalue(rows)

    def clustering(self) -> Clustering:
        n_rows = None if self.history is None else self.history.weighting.size
        shares = np.bincount(self.clusters, self.weights).astype(np.float64)
        parts = self.weights, self.means, self.model.covariances
        return Clustering(column_names(self.columns), n_rows, *parts, self.clusters, shares)

    def summary(self) -> Summary:
        facts = [Note(text, is_warning=True) for text in self.notes]
        if history := self.history:
            text = (
                f"Log-likelihood {history.log_likelihood:.2f} with {self.covariance_type} "
                f"covariances, {'converged' if history.converged else 'not converged'} after "
                f"{count(history.n_passes, 'pass', 'passes')}."
            )
            facts.insert(0, Note(text))
            if history.weighting.is_weighted:
                facts.insert(1, Note(f"There are {history.weighting.describe()}."))
        facts += [Note(TRUE_VALUES)] * self.is_deconvolved
        return summarise_components(self.clustering(), facts, self.flags, self.errors)

    def record(self) -> Mapping[str, object]:
        return {
            "covariance_type": self.covariance_type,
            **dict(zip(PARTS, (self.weights, self.means, self.covariances), strict=True)),
            "clusters": self.clusters,
            "flags": self.flags,
            "fixed": self.fixed,
            "notes": self.notes,
            "fit": self.history and asdict(self.history),
            "standard_errors": self.errors and asdict(self.errors),
            "predictive_covariances": self.predictive,
            "outliers": self.calibration and outliers_record(self.outliers),
        }


def restore(record: Record, names: tuple[str, ...] | None) -> GaussianFit:
    """The reverse of `GaussianFit.record`; ValueError if its entries do not fit together."""
    covariance_type = record.get("covariance_type", str)
    weights, means, covariances = map(record.floats, PARTS)
    model = check_model(weights, means, covariances, structure_named(covariance_type))
    k, d = model.means.shape
    history = errors = None
    if record.has("fit"):
        fit = record.part("fit")
        history = History(
            fit.number("log_likelihood"),
            tuple(fit.floats("lower_bounds", (-1,)).tolist()),
            restore_weighting(fit),
            int(fit.number("n_passes")),
            fit.get("converged", bool),
        )
    if record.has("standard_errors"):
        saved = record.part("standard_errors")
        errors = StandardErrors(
            saved.floats("weights", weights.shape),
            saved.floats("means", means.shape),
            saved.floats("covariances", covariances.shape),
            list(saved.items("withheld", str | None, k)),
        )
    predictive = None
    if record.has("predictive_covariances"):
        predictive = record.floats("predictive_covariances", model.covariances.shape)
        if not model.with_covariances(predictive).is_valid():
            raise ValueError("its predictive covariances are not positive definite")
    ridge = record.part("parameters").entries.get("reg_covar")
    return GaussianFit(
        Columns(d, names),
        covariance_type,
        model,
        record.floats("fixed", (k, 3)) != 0,
        record.items("flags", str | None, k),
        record.items("notes", str),
        float(ridge) if isinstance(ridge, int | float) else 0.0,
        history,
        errors,
        record.numbering("clusters", k),
        predictive,
        restore_outliers(record.part("outliers"), model) if record.has("outliers") else None,
    )
