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
from mixtura.data.shapes import as_floats, check_one_a_row
from mixtura.data.source import locating
from mixtura.data.sources.named_extras import as_names
from mixtura.data.uncertainty import ERRORS, Errors, has_errors
from mixtura.estimators.saving import Fitted
from mixtura.finite.measurement import shrinkage
from mixtura.finite.thinning import thinned
from mixtura.report.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan
    from mixtura.files.write.labelled import Results
    from mixtura.report.panels.scene import Scene

Answers = dict[str, np.ndarray]  # the columns that are added to a table, by name

TRUE_VALUES = "The model is that of the true values, with the measurement errors taken out."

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

    def true_values(self, statistic: shrinkage.Statistic, rows: Block) -> Floats:
        """A statistic of each cell's true value, shape (n, d)."""

    def untied(self, rows: Block) -> Floats:
        """The values as the components see them, which may move those that are tied."""

    def tail_probability(self, rows: Block) -> Floats:
        """The chance that a draw from each row's component lies as far out."""

    def outlier_pvalue(self, rows: Block) -> Floats:
        """The share of ordinary new rows that would look at least as unusual as each."""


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
        "outlier_pvalue": fitted.outlier_pvalue(rows),
    } | (_true_columns(fitted, rows) if has_errors(rows) else {})


def _true_columns(fitted: ClusterFit, rows: Block) -> Answers:
    means, sds = (fitted.true_values(one, rows) for one in (shrinkage.mean, shrinkage.deviation))
    found: Answers = {}
    for j, name in enumerate(column_names(fitted.columns)):
        if j not in fitted.columns.levels:
            found |= {f"true_{name}": means[:, j], f"true_{name}_sd": sds[:, j]}
    return found


def results(
    fitted: ClusterFit,
    scan: "Scan",
    answer: Callable[[ClusterFit, Block], Answers] = answers,
    errors: Floats | None = None,
) -> Iterator["Results"]:
    """The answers for each piece of a scan, in order. `answer` sees the weights and extras too.

    `errors` are one number or those of all the rows, where they are not among the scan's columns.
    """
    from mixtura.estimators.labelling import numbered
    from mixtura.files.write.labelled import Results

    for start, piece in numbered(scan):
        found = {}
        if len(piece.values):
            with locating(scan, start):
                X = NamedColumns(piece.values, scan.columns, scan.levels)
                own = piece.extras.get(ERRORS, errors)
                if errors is not None and errors.ndim:
                    own = errors[start : start + len(piece.values)]
                rows = cast(Block, fitted.reader.checked(X, None, {ERRORS: own})[0])
            extras = piece.extras | rows.extras
            found = answer(fitted, Block(rows.values, piece.counts, rows.incomplete, extras))
        yield Results(found, piece.used)


def label(
    fitted: ClusterFit,
    X: "Scan | np.ndarray",
    out: str | PathLike[str],
    errors: Errors = None,
    answer: Callable[[ClusterFit, Block], Answers] = answers,
) -> list[str]:
    from mixtura.estimators.labelling import as_scan, write_results

    with as_scan(X, column_names(fitted.columns), {}) as given:
        scan, numbers = given.with_levels(fitted.columns.levels), None
        if names := as_names(errors, 0 if isinstance(X, np.ndarray) else fitted.columns.count):
            scan = scan.with_roles(errors=names)
        elif errors is not None and (numbers := as_floats(ERRORS, errors)).ndim:
            check_one_a_row(ERRORS, numbers.shape, scan.n_rows)
        return write_results(scan, results(fitted, scan, answer, numbers), out)


def scene(
    fitted: ClusterFit, X: object, sample_weight: ArrayLike | None, errors: Errors = None
) -> "Scene":
    """The clusters over the rows X, if any. Rows that are not in memory are thinned."""
    from mixtura.report.panels.scene import Scene

    fit = fitted.clustering()
    if X is None:
        return Scene(fit, np.empty((0, len(fit.names))), np.empty(0, dtype=np.intp))
    source, _ = fitted.reader.checked(X, sample_weight, {ERRORS: errors})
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
    errors: Errors = None,
) -> "Figure":
    from mixtura.report.cluster_plots import default_kinds, plot_clusters

    shown = scene(fitted, X, sample_weight, errors)
    return plot_clusters(shown, [kind] if kind else default_kinds(shown.fit), figure)
