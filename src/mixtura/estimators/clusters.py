"""What any fitted finite mixture does with rows: label them in a file, or draw them."""

from collections.abc import Callable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock
from mixtura.data.inputs import Columns, Reader
from mixtura.data.named import NamedColumns
from mixtura.data.source import locating
from mixtura.estimators.saving import Fitted
from mixtura.finite.thinning import thinned
from mixtura.report.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan
    from mixtura.files.write.labelled import Results
    from mixtura.report.panels.scene import Scene

Answers = dict[str, np.ndarray]  # the columns that are added to a table, by name

_CELLS_AT_ONCE = 2**22  # of the rows × components table of probabilities
_PLOTTED_CELLS = 2**21  # of rows that are not in memory


class ClusterFit(Fitted, Protocol):
    """The fitted value of a `GaussianMixture` or a `Mixture`. Its methods take checked rows."""

    @property
    def reader(self) -> Reader: ...
    @property
    def clusters(self) -> Ints:
        """Each component's cluster, shape (k,), or −1 if it is in none."""

    def clustering(self) -> Clustering: ...

    def groups(self, rows: Block | DeviceBlock) -> Ints:
        """Each row's cluster as `clustering` numbers them, where rows in none come last."""

    def assign(self, rows: Block) -> tuple[Ints, Floats, Floats]:
        """Each row's component, the probability of its cluster, and its log-density."""

    def untied(self, rows: Block) -> Floats:
        """The values as the components see them, which may move those that are tied."""

    def tail_probability(self, rows: Block) -> Floats:
        """The chance that a draw from each row's component lies as far out."""


def column_names(columns: Columns) -> list[str]:
    """For display, where columns without names are x0, x1 and so on."""
    return list(columns.names or (f"x{j}" for j in range(columns.count)))


def answers(fitted: ClusterFit, rows: Block) -> Answers:
    step = _CELLS_AT_ONCE // len(fitted.clusters)
    parts = [fitted.assign(rows[start : start + step]) for start in range(0, rows.n_rows, step)]
    components, probability, log_density = map(np.concatenate, zip(*parts, strict=True))
    return {
        "component": components,
        "cluster": fitted.clusters[components],
        "probability": np.minimum(probability, 1.0),
        "log_density": log_density,
    }


def results(
    fitted: ClusterFit, scan: "Scan", answer: Callable[[ClusterFit, Block], Answers] = answers
) -> Iterator["Results"]:
    """The answers for each piece of a scan, in order. `answer` sees the weights and extras too."""
    from mixtura.estimators.labelling import numbered
    from mixtura.files.write.labelled import Results

    for start, piece in numbered(scan):
        found = {}
        if len(piece.values):
            with locating(scan, start):
                X = NamedColumns(piece.values, scan.columns, scan.levels)
                rows = cast(Block, fitted.reader.checked(X)[0])
            found = answer(fitted, Block(rows.values, piece.counts, rows.incomplete, piece.extras))
        yield Results(found, piece.used)


def label(fitted: ClusterFit, X: "Scan | np.ndarray", out: str | PathLike[str]) -> list[str]:
    from mixtura.estimators.labelling import as_scan, write_results

    with as_scan(X, column_names(fitted.columns), {}) as given:
        scan = given.with_levels(fitted.columns.levels)
        return write_results(scan, results(fitted, scan), out)


def scene(fitted: ClusterFit, X: object, sample_weight: ArrayLike | None) -> "Scene":
    """The clusters over the rows X, if any. Rows that are not in memory are thinned."""
    from mixtura.report.panels.scene import Scene

    fit = fitted.clustering()
    if X is None:
        return Scene(fit, np.empty((0, len(fit.names))), np.empty(0, dtype=np.intp))
    source, _ = fitted.reader.checked(X, sample_weight)
    if not isinstance(source, Block):
        source = thinned(source, fitted.groups, len(fit.shares), _PLOTTED_CELLS)
    rows = source[source.weights > 0] if source.weights.size else source
    return Scene(
        fit,
        fit.measurements(rows.values),
        fitted.groups(rows),
        rows.weights if rows.weights.size else None,
        lambda: fit.measurements(fitted.untied(rows)),
    )


def plot(
    fitted: ClusterFit,
    X: object,
    sample_weight: ArrayLike | None,
    kind: str | None = None,
    figure: "Figure | None" = None,
) -> "Figure":
    from mixtura.report.cluster_plots import default_kinds, plot_clusters

    shown = scene(fitted, X, sample_weight)
    return plot_clusters(shown, [kind] if kind else default_kinds(shown.fit), figure)
