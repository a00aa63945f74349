"""The engine's clusters as entries of a model file, and back.

The kernels check no bounds, so every size that is read is checked against the others here.
"""

import math
from dataclasses import asdict
from typing import cast

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.columns import Columns, Level
from mixtura.estimators.saving import Record
from mixtura.finite.clustering import ClusterModel, Clusters
from mixtura.finite.components.mixed import Components
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.coordinates.projection import Projection
from mixtura.finite.coordinates.roles import Roles
from mixtura.finite.model import Model
from mixtura.finite.prepare.collinearity import Collinearity
from mixtura.finite.prepare.resolution import ColumnRecord, Resolution


def clusters_record(found: Clusters) -> dict[str, object]:
    model = found.model
    coordinates, components = model.coordinates, model.components
    return {
        "roles": asdict(coordinates.roles),
        "resolution": coordinates.resolution.to_record(),
        "projection": coordinates.projection and asdict(coordinates.projection),
        "components": {
            "weights": components.weights,
            "means": components.means,
            "scales": components.covariances,
            "df": components.df,
            "log_shares": components.log_shares,
        },
        "clusters": model.clusters,
        "background": model.background,
        "sizes": found.sizes,
        "means": found.means,
        "variances": found.variances,
        "log_likelihood": found.log_likelihood,
        "evidence": list(found.evidence.items()),
        "pooling": found.pooling,
        "at_limit": found.at_limit,
    }


def restore_columns(record: Record, names: tuple[str, ...] | None) -> Columns:
    listed: tuple[list[Level] | None, ...] = record.items("levels", list | None)
    levels = {column: tuple(own) for column, own in enumerate(listed) if own is not None}
    if not all(isinstance(level, Level) for own in levels.values() for level in own):
        raise ValueError("its levels are not all text or numbers")
    return Columns(len(listed), names, levels)


def restore_clusters(record: Record, d: int) -> Clusters:
    coordinates = _restore_coordinates(record, d)
    clusters = record.numbering("clusters")
    k = len(clusters)
    components = _restore_components(record.part("components"), k, coordinates)
    model = ClusterModel(coordinates, components, clusters, record.floats("background", (k,)) != 0)
    if set(clusters[~model.background]) != set(clusters):
        raise ValueError("a cluster has no component of its own")
    return Clusters(
        model,
        record.floats("sizes", (model.n_clusters,)),
        record.floats("means", (k, d)),
        record.floats("variances", (k, d)),
        record.number("log_likelihood"),
        {int(n): score for n, score in record.floats("evidence", (-1, 2)).tolist()},
        record.number("pooling"),
        record.get("at_limit", bool),
    )


def _restore_coordinates(record: Record, d: int) -> Coordinates:
    roles = _restore_roles(record.part("roles"), d)
    m, projection = len(roles.measured), None
    try:
        columns = cast(list[ColumnRecord], list(record.items("resolution", dict, m)))
        resolution = Resolution.from_record(columns)
    except (KeyError, TypeError):
        raise ValueError("its entry 'resolution' has the wrong form") from None
    if record.has("projection"):
        part = record.part("projection")
        vectors = part.floats("centre", (m,)), part.floats("deviations", (m,))
        projection = Projection(*vectors, part.floats("axes", (m, -1)))
    return Coordinates(roles, resolution, projection)


def _restore_roles(record: Record, d: int) -> Roles:
    measured, categorical = _positions(record, "measured", d), _positions(record, "categorical", d)
    m, n_dependent = len(measured), d - len(np.union1d(measured, categorical))
    levels = record.items("levels", list, len(categorical))
    collinearity = None
    if n_dependent:
        part = record.part("collinearity")
        collinearity = Collinearity(
            _positions(part, "kept", m + n_dependent),
            _positions(part, "dependent", m + n_dependent),
            part.floats("intercepts", (n_dependent,)),
            part.floats("slopes", (m, n_dependent)),
        )
    values = tuple(Record({"levels": own}).floats("levels", (-1,)) for own in levels)
    units, noisy = record.floats("log_units", (m,)), _positions(record, "noisy", d)
    if not np.isin(noisy, measured).all():
        raise ValueError("its columns with errors are not among the measured ones")
    dummies = np.arange(len(categorical))
    if record.has("dummies"):
        dummies = np.array(record.items("dummies", int, len(categorical)), np.intp)
    return Roles(d, measured, units, categorical, values, dummies, collinearity, noisy)


def _positions(record: Record, name: str, d: int) -> Ints:
    positions = record.items(name, int)
    if not all(0 <= position < d for position in positions):
        raise ValueError(f"its entry {name!r} names columns that it does not have")
    return np.array(positions, dtype=np.intp)


def _restore_components(record: Record, k: int, coordinates: Coordinates) -> Components:
    roles, projection = coordinates.roles, coordinates.projection
    m = projection.n_coordinates if projection else len(roles.measured)
    scales = record.floats("scales", (k, m, m) if record.floats("scales").ndim == 3 else (k, m))
    normal = Model.of(record.floats("weights", (k,)), record.floats("means", (k, m)), scales)
    df = record.number("df") if record.has("df") else math.inf
    if not (np.isfinite(normal.table).all() and normal.is_valid() and df > 2):
        raise ValueError("its components are no valid distributions")
    n_levels = len(roles.level_columns())
    log_shares = record.floats("log_shares", (k, n_levels)) if n_levels else None
    if len(roles.noisy) and (projection or df < math.inf):
        raise ValueError("its components cannot take the errors that it was fitted with")
    return Components(normal.table, normal.layout, df, log_shares)
