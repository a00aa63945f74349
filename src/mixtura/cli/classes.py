"""The work of `classify`, and of `predict` with its models."""

from dataclasses import asdict, replace

from mixtura.cli.clusters import label_new_rows, pictures
from mixtura.cli.job import Job
from mixtura.cli.unusual import Unusual
from mixtura.data.inputs import Reader
from mixtura.data.progress import advance
from mixtura.estimators import clusters
from mixtura.estimators.classifier.fitted import ClassifierFit
from mixtura.estimators.classifier.fitting import Options, fit_classifier
from mixtura.estimators.saving import to_saved
from mixtura.files.names import name_key
from mixtura.finite.classes.labels import LABEL
from mixtura.report.class_summary import summarise_scene


def fit_classes(
    job: Job, options: Options, names: list[str] | None, label: str, weight: str | None
) -> None:
    scan = job.read(names, {"weight": weight, LABEL: label}, None)
    if name_key(label) in map(name_key, scan.columns):
        raise ValueError(f"{label!r} holds the labels; leave it out of --columns.")
    advance("Fitting")
    training = Reader("classify", categories=True).training(scan, None, None, options.weight_type)
    fitted = fit_classifier(options, training, scan.role_levels(LABEL)[0])
    mixture, total = fitted.mixture, training.weighting.total_weight
    job.warnings += mixture.notes
    job.facts |= _description(fitted) | {
        "class_rows": mixture.tally.shares * total,
        "class_means": mixture.centres,
        "n_labelled": fitted.n_labelled,
        "recall": fitted.recall,
        "total_weight": total,
        "log_likelihood": mixture.log_likelihood,
    }
    unusual, reports = Unusual(scan, "class"), "report" in job.targets
    if job.writes_rows or reports:
        job.write_rows(unusual.watch(clusters.results(mixture, scan, fitted.answers)))
    job.conclude(fitted.summary(), unusual.blocks() if reports else [])
    job.write_model(lambda: to_saved(fitted, asdict(options), {"weight": weight}))
    job.write_plot(lambda: clusters.plot(fitted.pictured, scan, None))
    job.write_report(lambda: pictures(clusters.scene(fitted.pictured, scan, None)))


def predict_classes(
    job: Job, fitted: ClassifierFit, names: list[str] | None, weight: str | None, rate: float
) -> None:
    scan = job.read(names, {"weight": weight}, fitted.columns.levels)
    mixture = fitted.pictured
    sizes, n_rows = label_new_rows(job, mixture, scan, rate, fitted.answers, same_shares=False)
    advance("Estimating the shares")
    weight_type = "sampling" if mixture.is_sampled and weight else "auto"
    reader = Reader("predict", replace(fitted.columns, names=None))  # --columns may rename them
    _, shares, errors = fitted.shares(reader.checked(scan)[0], weight_type)
    job.facts |= _description(fitted)
    job.facts |= {"class_rows": sizes, "shares": shares, "standard_errors": errors}
    counts = sizes / sizes.sum() * n_rows
    job.conclude(summarise_scene(fitted.names, counts, shares, errors, fitted.priors))


def _description(fitted: ClassifierFit) -> dict[str, object]:
    return {
        "kind": fitted.kind,
        "classes": fitted.levels,
        "new_clusters": fitted.new_clusters.tolist(),
        "n_components": fitted.mixture.n_components,
        "priors": fitted.priors,
    }
