"""`summary`, `plot` and `label` for `NonparametricMixture`."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mixtura.estimators.nonparametric import sources
from mixtura.estimators.nonparametric.arguments import by_role
from mixtura.estimators.presentation import Presentation
from mixtura.mixing.compress.pools import pooled
from mixtura.mixing.compress.streams import Stream

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan
    from mixtura.report.mixing_summary import NamedRows
    from mixtura.report.summary import Summary


class MixingPresentation(Presentation):
    _kind = "NonparametricMixture"

    def summary(self: Any) -> "Summary":
        """The atoms and what checks of the model show, as text that a notebook shows as tables."""
        from mixtura.report.mixing_summary import summarise_mixing

        check_is_fitted(self)
        return summarise_mixing(self)

    def plot(
        self: Any, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None,
        *, kind: str | None = None, figure: "Figure | None" = None, scale: ArrayLike | None = None,
        exposure: ArrayLike | None = None, trials: ArrayLike | None = None,
    ) -> "Figure":  # fmt: skip
        """A Matplotlib figure of the "fit" to X, the "atoms", the "optimality" curve and the
        "shrinkage" of X, or of the one `kind` named. Pass `figure=plt.figure()` to use pyplot."""
        from mixtura.report.mixing_plots import plot_mixing

        check_is_fitted(self)
        given = by_role(scale, exposure, trials, sample_weight)
        return plot_mixing(self, None if X is None else self._observations(X, given), kind, figure)

    def label(
        self: Any, X: "Scan | np.ndarray", out: str | PathLike[str],
        *, smooth: bool = True, level: float = 0.95, threshold: float | None = None,
        scale: ArrayLike | None = None, exposure: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> list[str]:  # fmt: skip
        """Write a scan's or an array's rows to the table `out`, each with its posterior's mean,
        sd, interval at `level`, probability above `threshold` and, with a null, error rates.

        Returns notes on anything that had to be written differently.
        """
        from mixtura.estimators.labelling import as_scan, write_results
        from mixtura.estimators.nonparametric.labels import Effects, Questions

        check_is_fitted(self)
        given = {"scale": scale, "exposure": exposure, "trials": trials}
        questions, names = Questions(smooth, level, threshold), self._column_names() or ["x"]
        own = {role: value for role, value in given.items() if sources.is_vector(value)}
        with as_scan(X, names, own) as rows:
            scan, number = sources.bind(rows, self.family_, given | {role: role for role in own})
            self._check_name(scan.columns[0])
            numbers = {} if number is None else {self.family_.known: number}
            return write_results(scan, Effects(self, scan, numbers, questions).results(), out)

    def _observations(self: Any, X: Any, given: Mapping[str, Any]) -> "NamedRows":
        """The rows for a picture; those that are not in memory, pooled in narrow cells."""
        from mixtura.report.mixing_summary import NamedRows

        name, rows = (self._column_names() or ["x"])[0], self._anywhere(X, given)
        n_pooled = None
        if isinstance(rows, Stream):
            n_pooled, rows = len(rows), pooled(self.family_, rows)
        return NamedRows(name, rows.x, rows.known, rows.weight, n_pooled)
