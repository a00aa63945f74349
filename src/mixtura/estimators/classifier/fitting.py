"""From options and labelled rows to a fitted value, for the estimator and the command alike."""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.data.columns import Level
from mixtura.data.inputs import Training
from mixtura.data.seeds import Seed
from mixtura.estimators.classifier.fitted import ClassifierFit
from mixtura.estimators.classifier.labels import Labelled, doubts_about_classes, readings
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.options import Options as MixtureOptions
from mixtura.estimators.mixture.options import make_settings
from mixtura.estimators.mixture.tally import Tally
from mixtura.estimators.notes import fit_notes
from mixtura.estimators.outliers import calibrate
from mixtura.estimators.rules import Rule, check_rules
from mixtura.finite.classes.fit import ClassModel, fit_classes

_CLEARLY = 0.15  # a share of rows that labels given a little unevenly do not explain
_HARDLY = 0.05  # of the rows without labels
_AS_CLASS = (
    "-1 is taken as a class, since its rows lie beyond those of 0 and 1; "
    "if they have no label, leave their labels blank."
)
_AS_BLANK = (
    "-1 is taken as no label, but its rows are unlike those of 0 and 1; "
    "if it is a class, add 1 to every label, and if not, leave those labels blank."
)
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


def fit_classifier(
    options: Options, training: Training, levels: tuple[Level, ...]
) -> ClassifierFit:
    """The rows' extra `LABEL` holds positions among `levels`."""
    check_rules(options, _RULES)
    fitted, *others = (_fit(options, one) for one in readings(training, levels))
    if not (others and _stands_out(fitted, others[0])):
        return fitted
    # Labels that were given unevenly leave some rows of both classes without any.
    unlabelled = fitted.priors[:2] * fitted.mixture.weighting.size - fitted.n_labelled
    is_class = unlabelled.min() < _HARDLY * unlabelled.sum()
    fitted, note = (others[0], _AS_CLASS) if is_class else (fitted, _AS_BLANK)
    return replace(fitted, mixture=replace(fitted.mixture, notes=(*fitted.mixture.notes, note)))


def _stands_out(as_blank: ClassifierFit, as_class: ClassifierFit) -> bool:
    """Whether the rows with −1 are neither a mixture of the other classes nor new clusters.

    No rule can pick out more of a mixture than it takes from one of its parts, so the recalls of
    the two sum to at most 1. What is over is the share of the rows with −1 that are something else.
    """
    recall, counts = as_class.recall, as_class.n_labelled
    new = as_blank.priors[len(as_blank.levels) :].sum() * as_blank.mixture.weighting.size
    noise = np.sqrt(1 / counts[0] + 1 / counts[1:].min())  # two standard errors, at most
    return bool(recall[0] + recall[1:].min() - 1 - new / counts[0] > max(noise, _CLEARLY))


def _fit(options: Options, labelled: Labelled) -> ClassifierFit:
    """Among more columns than rows, classes that differ in a few of them do so along no principal
    axis. So diagonal covariances, which keep every column, compete on the held-out labels."""
    fitted, rows = _fit_as_asked(options, labelled), labelled.training.rows
    is_wide = fitted.mixture.model.coordinates.projection and rows.n_columns > rows.n_rows
    if not (is_wide and options.covariance_type == "auto"):
        return fitted
    diagonal = _fit_as_asked(replace(options, covariance_type="diag"), labelled)
    return max(fitted, diagonal, key=lambda one: float(np.nansum(one.recall)))


def _fit_as_asked(options: Options, labelled: Labelled) -> ClassifierFit:
    training, classes, counts = labelled
    alike = MixtureOptions(
        covariance_type=options.covariance_type,
        tails=options.tails,
        max_components=options.max_components,
        random_state=options.random_state,
    )
    rows = training.counted()
    result = fit_classes(rows, len(classes), make_settings(alike, training), options.new_clusters)
    model = ClassModel.of(result.found.model, result.calibrations.mean, counts)
    found = replace(result.found, model=model)
    limit = options.max_components if found.at_limit else None
    counts = counts * training.weighting.size / training.weighting.total_weight
    mixture = MixtureFit(
        training.columns,
        options.covariance_type,
        found,
        model.n_clusters,
        training.weighting,
        Tally.of(rows, model, model.n_clusters),
        (
            *fit_notes(training, model.coordinates.roles.redundant, limit),
            *doubts_about_classes(counts),
        ),
        calibrate(model.components, rows, model.coordinates),
    )
    return ClassifierFit(mixture, classes, counts, *result[1:])
