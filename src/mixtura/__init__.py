"""Fit mixtures without losing the small clusters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixtura.estimators.classifier.estimator import MixtureClassifier
    from mixtura.estimators.gaussian.estimator import GaussianMixture
    from mixtura.estimators.loading import load
    from mixtura.estimators.mixture.estimator import Mixture
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture
    from mixtura.files.scan import scan

__all__ = [
    "GaussianMixture",
    "Mixture",
    "MixtureClassifier",
    "NonparametricMixture",
    "load",
    "scan",
]

# Loaded on first use, so that importing the package costs nothing.
_HOMES = {
    "GaussianMixture": "mixtura.estimators.gaussian.estimator",
    "Mixture": "mixtura.estimators.mixture.estimator",
    "MixtureClassifier": "mixtura.estimators.classifier.estimator",
    "NonparametricMixture": "mixtura.estimators.nonparametric.estimator",
    "load": "mixtura.estimators.loading",
    "scan": "mixtura.files.scan",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixtura' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
