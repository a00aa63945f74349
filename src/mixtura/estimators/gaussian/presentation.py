"""`summary`, `plot` and `label` for `GaussianMixture`."""

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixtura.data.block import Block
from mixtura.estimators.gaussian_input import checked_source
from mixtura.estimators.presentation import Presentation
from mixtura.finite import passes
from mixtura.finite.thinning import thinned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.report.clustering import Clustering
    from mixtura.report.panels.scene import Scene
    from mixtura.report.summary import Summary

_PLOTTED_CELLS = 2**21  # of rows that are not in memory


class GaussianPresentation(Presentation):
    _kind = "GaussianMixture"

    def summary(
        self: Any, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> "Summary":
        """Clusters, components and flags, as text that a notebook shows as tables.

        Standard errors are shown if `fit` got them for free, or if it takes only seconds to get
        them from the fitted rows, given again as `X`.
        """
        errors = getattr(self, "standard_errors_", None)
        if X is not None:
            errors = self._cheap_standard_errors(X, sample_weight)
        return self._summary(errors)  # type: ignore[no-any-return]

    def plot(
        self: Any, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None,
        *, kind: str | None = None, figure: "Figure | None" = None,
    ) -> "Figure":  # fmt: skip
        """A Matplotlib figure of the model over the rows X: a "density", "pairs" of columns or a
        "heatmap", by default whichever suit. Pass `figure=plt.figure()` to use pyplot."""
        from mixtura.report.cluster_plots import default_kinds, plot_clusters

        scene = self._scene(X, sample_weight)
        return plot_clusters(scene, [kind] if kind else default_kinds(scene.fit), figure)

    def label(self: Any, X: Any, out: str | PathLike[str]) -> list[str]:
        """Write a scan's or an array's rows to the table `out`, each followed by its component,
        cluster, that cluster's probability and its log-density. Returns notes on the writing."""
        from mixtura.estimators.gaussian.labels import cluster_results
        from mixtura.estimators.labelling import as_scan, write_results

        with as_scan(X, self._clustering().names, {}) as scan:
            return write_results(scan, cluster_results(self, scan), out)

    def _summary(self: Any, errors: Any) -> "Summary":
        from mixtura.files.wording import count
        from mixtura.report.cluster_summary import summarise_clusters
        from mixtura.report.summary import Note

        fit = self._clustering()
        facts = [Note(text, is_warning=True) for text in self.notes_]
        if hasattr(self, "log_likelihood_"):
            ending = "converged" if self.converged_ else "not converged"
            text = (
                f"Log-likelihood {self.log_likelihood_:.2f} with {self.covariance_type} "
                f"covariances, {ending} after {count(self.n_passes_, 'pass', 'passes')}."
            )
            facts.insert(0, Note(text))
        return summarise_clusters(fit, facts, self.flags_, errors)

    def _clustering(self: Any) -> "Clustering":
        from mixtura.report.clustering import Clustering

        model = self._model
        names = self._column_names() or [f"x{j}" for j in range(model.n_columns)]
        parts = model.weights, model.means, model.covariances
        return Clustering(names, getattr(self, "n_rows_", None), *parts, self.clusters_)

    def _scene(self: Any, X: ArrayLike | None, sample_weight: ArrayLike | None) -> "Scene":
        from mixtura.report.panels.scene import Scene

        fit = self._clustering()
        if X is None:
            return Scene(fit, np.empty((0, len(fit.names))), np.empty(0, dtype=np.intp))
        source = checked_source(self, X, sample_weight)
        rows = source if isinstance(source, Block) else thinned(source, self._model, _PLOTTED_CELLS)
        if rows.weights.size:
            rows = rows[rows.weights > 0]
        labels = fit.clusters[passes.likeliest(self._model, rows)]
        return Scene(fit, rows.values, labels, rows.weights if rows.weights.size else None)
