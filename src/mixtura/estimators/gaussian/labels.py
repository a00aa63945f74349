"""The columns that a normal mixture adds to a file's rows, a piece of the file at a time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.named import NamedColumns
from mixtura.data.source import locating
from mixtura.estimators.labelling import numbered
from mixtura.files.scan import Scan
from mixtura.files.write.labelled import Results

if TYPE_CHECKING:
    from mixtura.estimators.gaussian.estimator import GaussianMixture

_CELLS_AT_ONCE = 2**22  # of the rows × components table of probabilities


def cluster_columns(
    model: "GaussianMixture", X: Any, components: Ints, log_density: Floats
) -> dict[str, Any]:
    """`probability` is that of the row's cluster."""
    clusters = model.clusters_[components]
    probability = np.empty(len(clusters))
    step = _CELLS_AT_ONCE // model.n_components_
    for start in range(0, len(clusters), step):
        block = slice(start, start + step)
        each = model.predict_proba(NamedColumns(X.values[block], X.columns))
        probability[block] = np.einsum("nk,nk->n", each, clusters[block, None] == model.clusters_)
    return {
        "component": components,
        "cluster": clusters,
        "probability": np.minimum(probability, 1.0),
        "log_density": log_density,
    }


def cluster_results(model: "GaussianMixture", scan: Scan) -> Iterator[Results]:
    for start, piece in numbered(scan):
        X, columns = NamedColumns(piece.values, scan.columns), {}
        if len(piece.values):
            with locating(scan, start):
                columns = cluster_columns(model, X, model.predict(X), model.score_samples(X))
        yield Results(columns, piece.used)
