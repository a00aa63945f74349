"""`summary` and `plot` for `NonparametricMixture`."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mixtura.estimators.mixing_input import weighted
from mixtura.estimators.presentation import Presentation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        from mixtura.report.mixing_summary import Observations

        check_is_fitted(self)
        data = None
        if X is not None:
            rows = weighted(self._rows(X, scale, exposure, trials), sample_weight)
            data = Observations((self._column_names() or ["x"])[0], rows.x, rows.known, rows.weight)
        return plot_mixing(self, data, kind, figure)
