"""The arguments of `Mixture`, checked and turned into the engine's settings."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real

from mixtura.data.inputs import Training
from mixtura.data.seeds import Seed, search_seed
from mixtura.estimators.rules import (
    COMPONENTS,
    COMPONENTS_OR_AUTO,
    Rule,
    check_rules,
    check_size,
    is_auto,
    whole,
)
from mixtura.finite.clustering import ClusterSettings
from mixtura.finite.covariances import COVARIANCES

STRUCTURES = {"auto": COVARIANCES["full"]} | {
    name: COVARIANCES[name] for name in ("full", "tied", "diag", "spherical")
}
_TAILS = {"auto": None, "normal": math.inf}


@dataclass(eq=False, repr=False)
class Options:
    """`Mixture` describes these, and inherits its constructor from here."""

    n_clusters: int | str = "auto"
    _: KW_ONLY
    covariance_type: str = "auto"
    tails: float | str = "auto"
    min_cluster_size: int = 1
    max_components: int = 128
    weight_type: str = "auto"
    random_state: Seed = None


def _tails(value: object) -> bool:
    if isinstance(value, str):
        return value in _TAILS
    return isinstance(value, Real) and float(value) > 2


_RULES: dict[str, Rule] = {
    "n_clusters": COMPONENTS_OR_AUTO,
    "covariance_type": (
        lambda value: isinstance(value, str) and value in STRUCTURES,
        f"one of {', '.join(STRUCTURES)}, or use a GaussianMixture",
    ),
    "tails": (_tails, '"auto", "normal", or degrees of freedom above 2'),
    "min_cluster_size": (whole(1), "a number of rows from 1 up"),
    "max_components": COMPONENTS,
}


def make_settings(options: Options, training: Training) -> ClusterSettings:
    check_rules(options, _RULES)
    k = None if is_auto(options.n_clusters) else int(options.n_clusters)
    check_size(training.counted(), k, "clusters")
    if (k or 1) * options.min_cluster_size > max(training.weighting.size, training.rows.n_rows):
        raise ValueError(
            f"The data has too few rows for {k or 1} × {options.min_cluster_size}; "
            "lower min_cluster_size."
        )
    return ClusterSettings(
        k,
        STRUCTURES[options.covariance_type],
        _TAILS[options.tails] if isinstance(options.tails, str) else float(options.tails),
        options.max_components,
        search_seed(options.random_state),
        {column: len(levels) for column, levels in training.columns.levels.items()},
        training.weighting.sampling,
    )
