"""The fitted value of a `Mixture`: its clusters, the model behind them, and the evidence."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import ClassVar, cast

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.columns import UNSEEN
from mixtura.data.deferred import Deferred
from mixtura.data.device import DeviceBlock, beside, on_host
from mixtura.data.inputs import Columns, Reader
from mixtura.data.uncertainty import check_exact
from mixtura.data.weights import Weighting
from mixtura.estimators.clusters import TRUE_VALUES, column_names
from mixtura.estimators.mixture.record import clusters_record, restore_clusters, restore_columns
from mixtura.estimators.mixture.tally import Tally
from mixtura.estimators.outliers import outliers_record, restore_outliers
from mixtura.estimators.saving import Record, restore_weighting
from mixtura.files.wording import count, listed
from mixtura.finite import distribution, passes
from mixtura.finite.clustering import ClusterModel, Clusters
from mixtura.finite.measurement.shrinkage import Statistic, true_columns
from mixtura.finite.outliers.pvalues import Outliers
from mixtura.report.clustering import Clustering
from mixtura.report.mixture_summary import Support, summarise_mixture
from mixtura.report.summary import Note, Summary, level_name

_DENSE_COLUMNS = 300  # beyond, pictures do without whole covariances
_SHOWN_LEVELS = 4  # of a column of categories


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """The first `n_clusters` of the clusters that were `found` are large enough to count."""

    kind: ClassVar[str] = "Mixture"

    columns: Columns
    covariance_type: str
    found: Clusters
    n_clusters: int
    weighting: Weighting
    tally: Tally
    notes: tuple[str, ...]
    calibration: Deferred[Outliers]
    stability: Floats | None = None  # (n_clusters,), once it has been worked out
    titles: tuple[str, ...] = ()  # for pictures, if the clusters are classes

    @cached_property
    def reader(self) -> Reader:
        spared = {*self.model.coordinates.roles.noisy.tolist(), *self.columns.levels}
        exact = np.array([j for j in range(self.columns.count) if j not in spared], np.intp)
        check = partial(check_exact, exact, self.columns)
        return Reader(self.kind, self.columns, vector=self.columns.count == 1, check=check)

    @property
    def is_deconvolved(self) -> bool:
        return len(self.model.coordinates.roles.noisy) > 0

    @property
    def is_sampled(self) -> bool:
        return self.weighting.sampling

    @property
    def model(self) -> ClusterModel:
        return self.found.model

    @cached_property
    def clusters(self) -> Ints:
        """Each component's cluster, shape (k,), or −1."""
        return self.as_labels(self.model.clusters)

    @property
    def n_components(self) -> int:
        return len(self.clusters)

    @property
    def weights(self) -> Floats:
        return self.model.components.weights

    @property
    def means(self) -> Floats:
        return self.found.means

    @cached_property
    def covariances(self) -> Floats:
        return self.found.covariances()

    @property
    def centres(self) -> Floats:
        """The mean of each cluster's rows, shape (n_clusters, d)."""
        return self.tally.means[: self.n_clusters]

    @property
    def evidence(self) -> dict[int, float]:
        return dict(self.found.evidence)

    @property
    def log_likelihood(self) -> float:
        return self.found.log_likelihood * self.weighting.unit

    def as_labels(self, clusters: Ints) -> Ints:
        """−1 in place of each of the model's clusters that is too small."""
        return np.where(clusters < self.n_clusters, clusters, -1)

    def labels(self, rows: Block) -> Ints:
        return self.as_labels(self.model.labels(rows))

    def probabilities(self, rows: Block) -> Floats:
        return self.model.probabilities(rows)[:, : self.n_clusters]

    def total_log_density(self, rows: Block) -> float:
        return float(rows.counts() @ self.model.log_densities(rows))

    def groups(self, rows: Block | DeviceBlock) -> Ints:
        groups = np.minimum(self.model.labels(on_host(rows)), self.n_clusters)
        return cast(Ints, beside(rows.values, groups))

    def assign(self, rows: Block) -> tuple[Ints, Floats, Floats]:
        model = self.model
        probabilities = model.probabilities(rows)
        components = self.components_in(probabilities.argmax(axis=1), rows)
        return components, probabilities.max(axis=1), model.log_densities(rows)

    def components_in(self, clusters: Ints, rows: Block) -> Ints:
        """Each row's likeliest component among those of its entry of `clusters` (n,)."""
        model = self.model
        each = passes.responsibilities(model.components, model.coordinates.encode(rows))
        best: Ints = np.where(clusters[:, None] == model.clusters, each, -1).argmax(axis=1)
        return best

    def tail_probability(self, rows: Block) -> Floats:
        encoded = self.model.coordinates.encode(rows)
        return distribution.tail_probability(self.model.components, encoded)

    def true_values(self, statistic: Statistic, rows: Block) -> Floats:
        model, n_fitted = self.model, self.weighting.effective_size
        return true_columns(statistic, model.coordinates, model.components, rows, n_fitted)

    def outlier_pvalue(self, rows: Block) -> Floats:
        if self.columns.levels:  # components take `UNSEEN` as missing, but any other code as new
            rows = rows.with_values(np.where(rows.values == UNSEEN, -1, rows.values))
        return self.calibration.get().pvalue(self.model.coordinates.encode(rows))

    def untied(self, rows: Block) -> Floats:
        """The values as the components see them: tied ones spread over their intervals."""
        roles, resolution = self.model.coordinates.roles, self.model.coordinates.resolution
        values, spread = rows.values.copy(), resolution.spread(roles.separate(rows)).values
        logged = roles.log_units > 0  # where a heap of zeros may stand for values below zero
        values[:, roles.measured] = spread
        values[:, roles.measured[logged]] = roles.log_units[logged] * np.sinh(spread[:, logged])
        return values

    def clustering(self) -> Clustering:
        coordinates, components = self.model.coordinates, self.model.components
        roles, projection = coordinates.roles, coordinates.projection
        means, shapes = components.means, components.covariances
        if projection:
            means, shapes = projection.restore(means), projection.variances(components)
            if len(roles.measured) <= _DENSE_COLUMNS:
                shapes = projection.covariances(components.means, components.covariances)
        return Clustering(
            self._names(roles.measured),
            self.weighting.size,
            self.weights,
            means,
            shapes,
            np.minimum(self.model.clusters, self.n_clusters),
            self.tally.shares,
            has_rest=self.n_clusters < self.model.n_clusters,
            df=components.df,
            log_units=roles.log_units,
            positions=roles.measured,
            averages=self.tally.means[:, roles.measured],
            levels=self._level_shares(),
            titles=self.titles,
        )

    def _names(self, columns: Ints) -> list[str]:
        names = column_names(self.columns)
        return [names[column] for column in columns]

    def _level_shares(self) -> dict[str, Floats]:
        """Each cluster's share of the levels in which the clusters differ most."""
        roles, shown, first = self.model.coordinates.roles, {}, 0
        columns = roles.categorical.tolist(), self._names(roles.categorical), roles.levels
        for column, name, values in zip(*columns, strict=True):
            shares = np.nan_to_num(self.tally.levels[:, first : first + len(values)]).T
            first += len(values)
            levels = self.columns.levels.get(column, values.tolist())
            telling = np.argsort(-np.ptp(shares, axis=1), kind="stable")[:_SHOWN_LEVELS]
            for level in np.sort(telling)[len(values) <= 2 :]:  # of two, one tells the other
                shown[f"{name}={level_name(levels[level])}"] = shares[level]
        return shown

    def facts(self) -> list[Note]:
        """What a summary says of the model and of the rows."""
        facts = [Note(self._model_in_words()), *(Note(text, True) for text in self.notes)]
        facts[1:1] = [Note(TRUE_VALUES)] * self.is_deconvolved
        if self.weighting.is_weighted:
            facts.insert(0, Note(f"There are {self.weighting.describe()}."))
        return facts

    def summary(self) -> Summary:
        tally = self.tally
        support = Support(
            self.evidence, self.model.n_clusters, tally.certainty, tally.unsure, self.stability
        )
        return summarise_mixture(self.clustering(), self.columns.count, self.facts(), support)

    def _model_in_words(self) -> str:
        coordinates, df = self.model.coordinates, self.model.components.df
        roles = coordinates.roles
        shape = "normal" if df == math.inf else "Student t"
        shape = shape if len(roles.measured) else "categorical"
        text = f"The model has {count(self.n_components, f'{shape} component')}"
        text += f" with {df:,.{int(df < 10)}f} degrees of freedom" * (df < math.inf)
        if projection := coordinates.projection:
            text += f" on {count(projection.axes.shape[1], 'principal axis', 'principal axes')}"
        text += f", and a log-likelihood of {self.log_likelihood:.2f}."
        for role, columns in (
            ("On a log scale", roles.measured[roles.log_units > 0]),
            ("Taken as categories", roles.categorical),
        ):
            text += f" {role}: {listed(self._names(columns), 12)}." if len(columns) else ""
        return text

    def record(self) -> Mapping[str, object]:
        return {
            "covariance_type": self.covariance_type,
            "levels": [self.columns.levels.get(j) for j in range(self.columns.count)],
            **clusters_record(self.found),
            "n_clusters": self.n_clusters,
            "weighting": asdict(self.weighting),
            "tally": asdict(self.tally),
            "notes": self.notes,
            "outliers": outliers_record(self.calibration.get()),
            "stability": self.stability,
        }


def restore(record: Record, names: tuple[str, ...] | None) -> MixtureFit:
    """The reverse of `MixtureFit.record`; ValueError if its entries do not fit together."""
    columns = restore_columns(record, names)
    found, n_clusters = restore_clusters(record, columns.count), record.get("n_clusters", int)
    if not 0 <= n_clusters <= found.model.n_clusters:
        raise ValueError("it counts clusters that it does not have")
    c, saved = min(n_clusters + 1, found.model.n_clusters), record.part("tally")
    tally = Tally(
        saved.floats("shares", (c,)),
        saved.floats("certainty", (c,)),
        saved.floats("unsure", (c,)),
        saved.floats("means", (c, columns.count)),
        saved.floats("levels", (c, sum(map(len, found.model.coordinates.roles.levels)))),
    )
    return MixtureFit(
        columns,
        record.get("covariance_type", str),
        found,
        n_clusters,
        restore_weighting(record),
        tally,
        record.items("notes", str),
        restore_outliers(record.part("outliers"), found.model.components),
        record.floats("stability", (n_clusters,)) if record.has("stability") else None,
    )
