"""Find the clusters of a table: choose coordinates, search for components, and join them."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.blas import serial_blas
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.data.views import changed
from mixtura.finite import passes
from mixtura.finite.clusters.choice import Choice, choose_clusters
from mixtura.finite.clusters.partitions import partitions
from mixtura.finite.components.mixed import Components
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.coordinates.projection import Projection
from mixtura.finite.coordinates.roles import Roles
from mixtura.finite.covariances import Covariance, Full
from mixtura.finite.measurement.shrinkage import predictive_covariances
from mixtura.finite.prepare.observations import prepare
from mixtura.finite.search import budget
from mixtura.finite.search.driver import Search

_CELLS_AT_ONCE = 2**18  # of a table of rows × components


@dataclass(frozen=True)
class ClusterSettings:
    n_clusters: int | None = None  # None: as many as there are
    structure: Covariance = field(default_factory=Full)  # how far covariances pool is fitted
    df: float | None = None  # of the tails; None to fit them
    limit: int = 128  # components
    seed: int = 0
    n_levels: Mapping[int, int] = field(default_factory=dict)  # of columns that hold codes
    sampling: bool = False  # whether the weights are sampling weights that sum to Kish's size


@dataclass(frozen=True)
class ClusterModel:
    """A fitted mixture, which answers for recorded rows. Its components are in `coordinates`."""

    coordinates: Coordinates
    components: Components
    clusters: Ints  # (k,): each component's
    background: Bools  # (k,): components that span several clusters, and have no say in labels

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    def probabilities(self, rows: Block) -> Floats:
        """Each row's probability of each cluster, shape (n, n_clusters)."""
        speaking = self.components.only(~self.background)
        members = self.clusters[~self.background, None] == np.arange(self.n_clusters)
        shares = passes.responsibilities(speaking, self.coordinates.encode(rows))
        probabilities: Floats = np.minimum(shares @ members, 1.0)
        return probabilities

    def labels(self, rows: Block) -> Ints:
        """Each row's likeliest cluster, shape (n,)."""
        if self.n_clusters == len(self.clusters):
            return self.clusters[passes.likeliest(self.components, self.coordinates.encode(rows))]
        parts = (self.probabilities(part).argmax(axis=1) for part in self.slices(rows))
        return np.concatenate([np.empty(0, np.intp), *parts])

    def log_densities(self, rows: Block) -> Floats:
        """Each row's log-density in its columns' own units, shape (n,)."""
        encoded = self.coordinates.encode(rows)
        jacobian = self.coordinates.log_jacobian(rows, encoded, self.components)
        return passes.log_densities(self.components, encoded) + jacobian

    def draw(self, n: int, random: np.random.RandomState) -> tuple[Floats, Ints]:
        """n rows (n, d) that could have been recorded, and their clusters (n,)."""
        weights = self.components.weights
        drawn = random.choice(len(weights), n, p=weights / weights.sum())
        values, clusters = (
            self.coordinates.draw(self.components, drawn, random),
            self.clusters[drawn],
        )
        clusters[self.background[drawn]] = self.labels(Block(values[self.background[drawn]]))
        return values, clusters

    def slices(self, rows: Block) -> list[Block]:
        size = max(_CELLS_AT_ONCE // len(self.clusters), 1)
        return [rows[start : start + size] for start in range(0, rows.n_rows, size)]


@dataclass(frozen=True)
class Clusters:
    """What a fit finds. Components are in order of their clusters, and of weight within those."""

    model: ClusterModel
    sizes: Floats  # (n_clusters,): the weight of the rows that each labels, the largest first
    means: Floats  # (k, d): of each component's rows, in the columns' own units
    variances: Floats  # (k, d): likewise
    log_likelihood: float
    evidence: Mapping[int, float]  # for each number of clusters that was weighed
    pooling: float  # the rows that the shared shape counts for in each covariance
    at_limit: bool

    def covariances(self) -> Floats:
        """Shape (k, d, d): the `variances`, with the correlations of the fitted scales."""
        coordinates, (k, d) = self.model.coordinates, self.means.shape
        fitted, measured = (
            coordinates.covariances(self.model.components),
            coordinates.roles.measured,
        )
        scales = np.sqrt(self.variances[:, measured] / np.einsum("kii->ki", fitted))
        covariances = np.zeros((k, d, d))
        covariances[:, measured[:, None], measured] = fitted * scales[:, None] * scales[..., None]
        covariances[:, np.arange(d), np.arange(d)] = self.variances
        return covariances


def fit_clusters(source: Source, settings: ClusterSettings) -> Clusters:
    """Of checked rows, whose weights count observations."""
    with serial_blas():
        coordinates, observations, floor = choose_coordinates(source, settings)
        categories = coordinates.roles.prior(observations)
        structure, wanted = settings.structure, settings.n_clusters
        search = Search(observations, structure, floor, settings.seed, settings.df, categories)
        fit, stage = search.run(max(settings.limit, wanted or 0), crowds=True)
        choice = choose_clusters(search, stage, fit, wanted)
        model = _cluster_model(coordinates, choice, observations)
        log_likelihood, sizes, means, variances = describe(source, model)
        for other in _stand_ins(source, search, choice, model, sizes) if wanted else ():
            trial = _cluster_model(coordinates, other, observations)
            described = describe(source, trial)
            if np.count_nonzero(described[1]) > np.count_nonzero(sizes):
                choice, model, (log_likelihood, sizes, means, variances) = other, trial, described

    (fit, clusters, background, evidence), components = choice, model.components
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))[clusters]
    order = np.lexsort((-components.weights, ranks))
    model = ClusterModel(coordinates, components.only(order), ranks[order], background[order])
    rows = source.sample(budget.FIRST_SAMPLE, 0)  # the evidence is to be in the columns' own units
    jacobian = coordinates.log_jacobian(rows, coordinates.encode(rows), components)
    shift = float(np.average(jacobian, weights=rows.counts())) * observations.total_weight
    evidence = {count: score + shift for count, score in evidence.items()}
    at_limit = wanted is None and len(stage.fit) >= settings.limit
    parts = np.sort(sizes)[::-1], means[order], variances[order]
    return Clusters(model, *parts, log_likelihood, evidence, fit.pooling, at_limit)


def _cluster_model(coordinates: Coordinates, choice: Choice, observations: Source) -> ClusterModel:
    if len(coordinates.roles.noisy):
        fitted = choice.fit.estimate()
        table = fitted.with_covariances(predictive_covariances(fitted, observations))
        components = Components(table.table, table.layout, log_shares=fitted.log_shares)
    else:
        components = choice.fit.predictive()
    return ClusterModel(coordinates, components, choice.clusters, choice.background)


def _stand_ins(
    source: Source, search: Search, choice: Choice, model: ClusterModel, sizes: Floats
) -> Iterator[Choice]:
    """Other ways to make as many clusters, if some label no row."""
    if sizes.all():
        return
    rows, k = source.sample(search.last.n_rows, 0), len(sizes)
    labels, encoded = model.labels(rows), model.coordinates.encode(rows)
    if len(np.unique(labels)) == np.count_nonzero(sizes):  # or a small cluster would be lost
        for fit in partitions(encoded, labels, k, search.bulk):
            yield Choice(fit, np.arange(k), np.zeros(k, np.bool_), choice.evidence)


def choose_coordinates(
    source: Source, settings: ClusterSettings, may_project: bool = True
) -> tuple[Coordinates, Source, Floats]:
    """Also the rows in them, as independent observations without ties, and the variances' floor."""
    roles = Roles.of(source, settings.n_levels)
    prepared = prepare(changed(source, roles.separate, len(roles.measured)), settings.sampling)
    observations, floor = prepared.source, prepared.resolution.floor() / 1000
    resolution, projection = prepared.resolution.by_rank(prepared.sample), None
    if may_project and Projection.is_needed(observations) and not settings.structure.diagonal:
        projection = Projection.of(observations.sample(budget.FIRST_SAMPLE, 0))
        observations = changed(observations, projection.project, projection.n_coordinates)
        floor = projection.floor()
    return Coordinates(roles, resolution, projection), observations, floor


def describe(source: Source, model: ClusterModel) -> tuple[float, Floats, Floats, Floats]:
    """The log-likelihood, the clusters' sizes, and the components' means and variances."""
    centres = model.coordinates.typical_rows(model.components)
    work = 3 * passes.work_per_row(model.components)
    sums = partial(_sums, model, centres)
    totals: Floats = source.reduce(sums, operator.add, work)
    log_likelihood, sizes, moments = np.split(totals, [1, 1 + model.n_clusters])
    counts, firsts, seconds = moments.reshape(3, *centres.shape)
    shifts = firsts / np.maximum(counts, 1e-300)
    # One row's worth of the model's own spread gives a component of one row a variance.
    scatter = np.maximum(seconds - firsts * shifts, 0)
    spread = model.coordinates.typical_variances(model.components, centres)
    variances = np.where(counts > 2, scatter, scatter + spread) / np.maximum(counts, 1)
    noisy = model.coordinates.roles.noisy  # where the rows are wider than their true values
    shifts[:, noisy], variances[:, noisy] = 0.0, spread[:, noisy]
    return float(log_likelihood[0]), sizes, centres + shifts, variances


def _sums(model: ClusterModel, centres: Floats, block: Block) -> Floats:
    log_likelihood, sizes, moments = 0.0, np.zeros(model.n_clusters), np.zeros((3, *centres.shape))
    for rows in model.slices(block):
        encoded, weights = model.coordinates.encode(rows), rows.counts()
        shares = passes.responsibilities(model.components, encoded)
        jacobian = model.coordinates.log_jacobian(rows, encoded, model.components)
        log_densities = passes.log_densities(model.components, encoded) + jacobian
        log_likelihood += float(weights @ log_densities)
        sizes += np.bincount(model.labels(rows), weights, len(sizes))
        for c, share in enumerate(shares.T):
            members = np.flatnonzero(share > budget.MEMBER)
            apart, weight = rows.values[members] - centres[c], share[members] * weights[members]
            present = apart == apart
            apart[~present] = 0.0
            moments[:, c] += weight @ present, weight @ apart, weight @ apart**2
    return np.concatenate([[log_likelihood], sizes, moments.ravel()])
