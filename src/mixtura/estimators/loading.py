"""Open a model file: as a fitted value for the command, or as an estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mixtura.estimators.classifier import fitted as classifier
from mixtura.estimators.classifier.fitted import ClassifierFit
from mixtura.estimators.gaussian import fitted as gaussian
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.estimators.mixture import fitted as mixture
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.saving import Record
from mixtura.files.models import SavedModel, damaged, read_model

if TYPE_CHECKING:
    from mixtura.estimators.classifier.estimator import MixtureClassifier
    from mixtura.estimators.gaussian.estimator import GaussianMixture
    from mixtura.estimators.mixture.estimator import Mixture
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture
    from mixtura.estimators.nonparametric.fitted import MixingFit


def load(
    path: str | PathLike[str],
) -> "GaussianMixture | Mixture | MixtureClassifier | NonparametricMixture":
    """The estimator that `save` or `--save` wrote."""
    from mixtura.estimators.classifier.estimator import MixtureClassifier
    from mixtura.estimators.gaussian.estimator import GaussianMixture
    from mixtura.estimators.mixture.estimator import Mixture
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture

    saved = read_model(Path(path))
    fitted = restore_fitted(saved, Path(path))
    with _as_damage(Path(path)):
        parameters = Record(saved.model).part("parameters").entries
        if isinstance(fitted, MixtureFit):
            return Mixture._of(fitted, parameters)
        if isinstance(fitted, ClassifierFit):
            return MixtureClassifier._of(fitted, parameters)
        if isinstance(fitted, GaussianFit):
            return GaussianMixture._of(fitted, parameters)
        return NonparametricMixture._of(fitted, parameters)


def restore_fitted(
    saved: SavedModel, path: Path
) -> "GaussianFit | MixtureFit | ClassifierFit | MixingFit":
    """The fitted value that was read from `path`."""
    record, names = Record(saved.model), None if saved.columns is None else tuple(saved.columns)
    fitted: GaussianFit | MixtureFit | ClassifierFit | MixingFit
    with _as_damage(path):
        match saved.kind:
            case "GaussianMixture":
                fitted = gaussian.restore(record, names)
            case "Mixture":
                fitted = mixture.restore(record, names)
            case "MixtureClassifier":
                fitted = classifier.restore(record, names)
            case "NonparametricMixture":
                from mixtura.estimators.nonparametric.fitted import restore

                fitted = restore(record, names)
            case _:
                raise ValueError(f"there is no kind of model {saved.kind!r}")
        if names is not None and len(names) != fitted.columns.count:
            raise ValueError("it has the wrong number of column names")
    return fitted


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise damaged(path, str(error).rstrip(".")) from None
