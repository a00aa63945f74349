"""The methods that `GaussianMixture` and `Mixture` have in common."""

from os import PathLike
from typing import TYPE_CHECKING, TypeVar, cast

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from mixtura.arrays import Floats
from mixtura.data.uncertainty import ERRORS, Errors
from mixtura.estimators import clusters
from mixtura.estimators.base import Estimator
from mixtura.estimators.true_values import TrueValues

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.files.scan import Scan

Fit = TypeVar("Fit", bound=clusters.ClusterFit)


class ClusterEstimator(Estimator[Fit]):
    """An estimator whose fitted value is a finite mixture."""

    def outlier_pvalue(self, X: ArrayLike, *, errors: Errors = None) -> Floats:
        """For each row, the share of ordinary new rows that would look at least as unusual.

        A row is unusual if it is far from every component, or near only to rare ones. The shares
        are calibrated on the fitted rows, each held out in its turn. The result has shape (n,).
        """
        fitted, extras = self._current(), {ERRORS: errors}
        found = fitted.reader.for_each_row(fitted.outlier_pvalue, X, extras, portable=False)
        return cast(Floats, found)

    def posterior(self, X: ArrayLike, *, errors: Errors) -> TrueValues:
        """Each row's true values, given its `errors`: their `mean`, `sd` and `interval(level)`.

        A `Mixture` returns as they are the columns that had no errors in its fit.
        """
        fitted = self._current()
        return TrueValues(fitted.true_values, fitted.reader, X, errors)

    def plot(
        self, X: ArrayLike | None = None, sample_weight: ArrayLike | None = None,
        *, kind: str | None = None, figure: "Figure | None" = None, errors: Errors = None,
    ) -> "Figure":  # fmt: skip
        """A Matplotlib figure of the clusters over the rows X: a "density", "pairs" of columns, a
        "projection" or a "heatmap", by default whichever suit. Pass `figure=plt.figure()` to use
        pyplot."""
        return clusters.plot(self._current(), X, sample_weight, kind, figure, errors)

    def label(
        self, X: "Scan | Floats", out: str | PathLike[str], *, errors: Errors = None
    ) -> list[str]:
        """Write a scan's or an array's rows to the table `out`, each followed by its component,
        cluster, that cluster's probability, its log-density and its `outlier_pvalue`. Returns notes
        on the writing."""
        return clusters.label(self._current(), X, out, errors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
