"""What a fitted finite mixture does with rows: label them in a file, or draw them."""

from collections.abc import Callable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, beside, namespace
from mixtura.data.named import NamedColumns
from mixtura.data.source import locating
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.finite import passes
from mixtura.finite.model import Model
from mixtura.finite.thinning import thinned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan
    from mixtura.files.write.labelled import Results
    from mixtura.report.panels.scene import Scene

Answers = dict[str, np.ndarray]  # the columns that are added to a table, by name

_CELLS_AT_ONCE = 2**22  # of the rows × components table of probabilities
_PLOTTED_CELLS = 2**21  # of rows that are not in memory


def likeliest(clusters: Ints, model: Model, rows: Block | DeviceBlock) -> Ints:
    """The cluster of each row's likeliest component, shape (n,)."""
    labels = passes.likeliest(model, rows)
    return cast(Ints, namespace(labels).take(beside(labels, clusters), labels))


def answers(fitted: GaussianFit, rows: Block) -> Answers:
    """`probability` is that of the row's cluster."""
    components = passes.likeliest(fitted.model, rows)
    clusters = fitted.clusters[components]
    probability: Floats = np.empty(rows.n_rows)
    step = _CELLS_AT_ONCE // fitted.n_components
    for start in range(0, rows.n_rows, step):
        cut = slice(start, start + step)
        each = passes.responsibilities(fitted.model, rows[cut])
        probability[cut] = np.einsum("nk,nk->n", each, clusters[cut, None] == fitted.clusters)
    return {
        "component": components,
        "cluster": clusters,
        "probability": np.minimum(probability, 1.0),
        "log_density": passes.log_densities(fitted.model, rows),
    }


def results(
    fitted: GaussianFit, scan: "Scan", answer: Callable[[GaussianFit, Block], Answers] = answers
) -> Iterator["Results"]:
    """The answers for each piece of a scan, in order."""
    from mixtura.estimators.labelling import numbered
    from mixtura.files.write.labelled import Results

    for start, piece in numbered(scan):
        found = {}
        if len(piece.values):
            with locating(scan, start):
                rows = fitted.reader.checked(NamedColumns(piece.values, list(scan.columns)))[0]
            found = answer(fitted, cast(Block, rows).with_weights(piece.counts))
        yield Results(found, piece.used)


def label(fitted: GaussianFit, X: "Scan | np.ndarray", out: str | PathLike[str]) -> list[str]:
    from mixtura.estimators.labelling import as_scan, write_results

    with as_scan(X, fitted.clustering().names, {}) as scan:
        return write_results(scan, results(fitted, scan), out)


def scene(fitted: GaussianFit, X: object, sample_weight: ArrayLike | None) -> "Scene":
    """The clusters over the rows X, if any. Rows that are not in memory are thinned."""
    from mixtura.report.panels.scene import Scene

    fit = fitted.clustering()
    if X is None:
        return Scene(fit, np.empty((0, len(fit.names))), np.empty(0, dtype=np.intp))
    source, _ = fitted.reader.checked(X, sample_weight)
    rows = source if isinstance(source, Block) else thinned(source, fitted.model, _PLOTTED_CELLS)
    if rows.weights.size:
        rows = rows[rows.weights > 0]
    labels = likeliest(fit.clusters, fitted.model, rows)
    return Scene(fit, rows.values, labels, rows.weights if rows.weights.size else None)


def plot(
    fitted: GaussianFit,
    X: object,
    sample_weight: ArrayLike | None,
    kind: str | None = None,
    figure: "Figure | None" = None,
) -> "Figure":
    from mixtura.report.cluster_plots import default_kinds, plot_clusters

    shown = scene(fitted, X, sample_weight)
    return plot_clusters(shown, [kind] if kind else default_kinds(shown.fit), figure)
