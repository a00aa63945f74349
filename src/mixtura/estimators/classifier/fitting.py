"""From options and labelled rows to a fitted value, for the estimator and the command alike."""

from dataclasses import dataclass

import numpy as np

from mixtura.data.seeds import Seed
from mixtura.estimators.classifier.fitted import ClassifierFit
from mixtura.estimators.classifier.labels import Labelled
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.options import Options as MixtureOptions
from mixtura.estimators.mixture.options import make_settings
from mixtura.estimators.mixture.tally import Tally
from mixtura.estimators.notes import fit_notes
from mixtura.estimators.outliers import calibrate
from mixtura.estimators.rules import Rule, check_rules
from mixtura.finite.classes.fit import fit_classes

_RULES: dict[str, Rule] = {
    "new_clusters": (lambda value: isinstance(value, bool | np.bool_), "True or False")
}


@dataclass(eq=False, repr=False, kw_only=True)
class Options:
    """`MixtureClassifier` describes these, and inherits its constructor from here."""

    new_clusters: bool = True
    covariance_type: str = "auto"
    tails: float | str = "auto"
    max_components: int = 256
    weight_type: str = "auto"
    random_state: Seed = None


def fit_classifier(options: Options, labelled: Labelled) -> ClassifierFit:
    check_rules(options, _RULES)
    training, classes, counts = labelled
    alike = MixtureOptions(
        covariance_type=options.covariance_type,
        tails=options.tails,
        max_components=options.max_components,
        random_state=options.random_state,
    )
    rows = training.counted()
    result = fit_classes(rows, len(classes), make_settings(alike, training), options.new_clusters)
    found, model = result.found, result.found.model
    limit = options.max_components if found.at_limit else None
    mixture = MixtureFit(
        training.columns,
        options.covariance_type,
        found,
        model.n_clusters,
        training.weighting,
        Tally.of(rows, model, model.n_clusters),
        tuple(fit_notes(training, model.coordinates.roles.dependent, limit)),
        calibrate(model.components, rows, model.coordinates),
    )
    counts = counts * training.weighting.size / training.weighting.total_weight
    return ClassifierFit(mixture, classes, counts, result.calibration, result.recall)
