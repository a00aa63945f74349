"""The work of `cluster`, and of `predict` with a normal mixture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.cli.job import Job
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.data.source import locating
from mixtura.estimators.gaussian.labels import cluster_columns, cluster_results
from mixtura.estimators.labelling import numbered
from mixtura.files.scan import Piece, within
from mixtura.files.wording import count
from mixtura.files.write.labelled import Results
from mixtura.report.summary import Grid, Summary, percent, rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.estimators.gaussian.estimator import GaussianMixture


def fit_clusters(
    job: Job, parameters: dict[str, Any], names: list[str] | None, weight: str | None
) -> None:
    scan = job.read(names, {"weight": weight})
    X: Any = scan
    weights = None
    if scan.is_held:
        values, extras, _ = scan.whole()
        X, weights = NamedColumns(values, scan.columns), extras.get("weight")
    advance("Fitting")
    from mixtura.estimators.gaussian.estimator import GaussianMixture

    model = GaussianMixture(**parameters).fit(X, sample_weight=weights)
    errors = model.standard_errors_
    if "report" in job.targets and model.converged_:
        advance("Working out standard errors")
        errors = model._cheap_standard_errors(X, weights)
        if errors is None:
            job.notes.append("Standard errors would take too long for a model of this size.")
    job.facts |= {
        "total_weight": model.n_rows_,
        "log_likelihood": model.log_likelihood_,
        **_description(model),
        "cluster_rows": np.bincount(model.clusters_, model.weights_) * model.n_rows_,
        "covariances": model.covariances_,
        "flags": model.flags_,
        "standard_errors": errors and vars(errors),
        "converged": model.converged_,
        "n_passes": model.n_passes_,
    }

    def pictures() -> dict[str, "Figure"]:
        from mixtura.report.cluster_plots import CAPTIONS, default_kinds, plot_clusters

        scene = model._scene(X, weights)
        return {CAPTIONS[kind]: plot_clusters(scene, [kind]) for kind in default_kinds(scene.fit)}

    if job.writes_rows:
        job.write_rows(cluster_results(model, scan))
    job.conclude(model._summary(errors))
    job.write_model(model, {"weight": weight})
    job.write_plot(lambda: model.plot(X, weights))
    job.write_report(pictures)


def predict_clusters(
    job: Job, model: "GaussianMixture", names: list[str] | None, weight: str | None
) -> None:
    from mixtura.report import shift

    scan = job.read(names, {"weight": weight})
    if len(scan.columns) != model.n_features_in_:
        raise ValueError(
            f"The model takes {count(model.n_features_in_, 'column')}, not {len(scan.columns)}; "
            "name them in order with --columns."
        )
    model.feature_names_in_ = np.array(scan.columns, dtype=object)
    fit, verdict, judged = model._clustering(), shift.Verdict(), shift.rows_to_judge(scan.n_rows)
    sizes, samples = np.zeros(len(fit.shares)), []

    def label(start: int, piece: Piece) -> dict[str, Any]:
        advance("Labelling")
        X, weights = NamedColumns(piece.values, scan.columns), piece.counts
        with locating(scan, start):
            components, log_density = model.predict(X), model.score_samples(X)
        unlikely = verdict.see(model._surprise(X), weights, log_density)
        sizes[:] += np.bincount(fit.clusters[components], weights, minlength=len(sizes))
        chosen = within(judged, start, len(weights))
        samples.append((piece.values[chosen], components[chosen], weights[chosen]))
        if not job.writes_rows:
            return {}
        return cluster_columns(model, X, components, log_density) | {"unlikely": unlikely}

    job.write_rows(
        Results(label(start, piece) if len(piece.values) else {}, piece.used)
        for start, piece in numbered(scan)
    )
    verdict.directions = shift.column_directions(
        fit, *map(np.concatenate, zip(*samples, strict=True))
    )
    job.judge(scan, verdict)
    job.facts |= {**_description(model), "cluster_rows": sizes}
    body = [
        [str(c), rows(size), percent(size / sizes.sum()), percent(share), "small" * bool(small)]
        for c, (size, share, small) in enumerate(zip(sizes, fit.shares, fit.small, strict=True))
    ]
    grid = Grid(
        "Rows in each cluster", ["cluster", "rows", "share", "in the model", ""], body, (4,)
    )
    job.conclude(Summary.of(f"The clusters of {count(sizes.sum(), 'row')}", [grid]))


def _description(model: "GaussianMixture") -> dict[str, Any]:
    return {
        "n_components": model.n_components_,
        "n_clusters": model.clusters_.max() + 1,
        "covariance_type": model.covariance_type,
        "weights": model.weights_,
        "means": model.means_,
        "clusters": model.clusters_,
    }
