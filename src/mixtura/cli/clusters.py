"""The work of `cluster`, and of `predict` with a normal mixture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.cli.job import Job
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.estimators.checks import check_sample_weight
from mixtura.files.wording import count
from mixtura.report.summary import Grid, Summary, percent, rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.estimators.gaussian import GaussianMixture

_CELLS_AT_ONCE = 2**22  # of the rows × components table of probabilities
_CAPTIONS = {
    "density": "The rows, each cluster in colour with its components dashed, and the sum in black.",
    "pairs": "Every row in its cluster's colour. An ellipse holds about 90% of a group.",
    "heatmap": "Where each cluster lies high or low in each column.",
}


def fit_clusters(
    job: Job, parameters: dict[str, Any], names: list[str] | None, weight: str | None
) -> None:
    X, extras = job.read(names, {"weight": weight})
    weights = extras.get("weight")
    advance("Fitting")
    from mixtura.estimators.gaussian import GaussianMixture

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
        from mixtura.report.cluster_plots import default_kinds, plot_clusters

        scene = model._scene(X, weights)
        return {_CAPTIONS[kind]: plot_clusters(scene, [kind]) for kind in default_kinds(scene.fit)}

    job.write_rows(lambda: _labels(model, X, model.predict(X), model.score_samples(X)))
    job.conclude(model._summary(errors))
    job.write_model(model, {"weight": weight})
    job.write_plot(lambda: model.plot(X, weights))
    job.write_report(pictures)


def predict_clusters(
    job: Job, model: "GaussianMixture", names: list[str] | None, weight: str | None
) -> None:
    from mixtura.report import shift

    X, extras = job.read(names, {"weight": weight})
    if len(X.columns) != model.n_features_in_:
        raise ValueError(
            f"The model takes {count(model.n_features_in_, 'column')}, not {len(X.columns)}; "
            "name them in order with --columns."
        )
    model.feature_names_in_ = np.array(X.columns, dtype=object)
    weights = check_sample_weight(extras.get("weight", 1.0), len(X.values))
    assert weights is not None

    advance("Labelling")
    fit, components, log_density = model._clustering(), model.predict(X), model.score_samples(X)
    sample = shift.rows_to_judge(len(components))
    directions = shift.column_directions(fit, X.values[sample], components[sample], weights[sample])
    verdict = shift.Verdict(directions, model._surprise(X), weights)
    job.judge(verdict, log_density)

    sizes = np.bincount(fit.clusters[components], weights, minlength=len(fit.shares))
    job.facts |= {**_description(model), "cluster_rows": sizes}
    marks = {"unlikely": verdict.unlikely}
    job.write_rows(lambda: _labels(model, X, components, log_density) | marks)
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


def _labels(
    model: "GaussianMixture", X: NamedColumns, components: Ints, log_density: Floats
) -> dict[str, Any]:
    """The columns of --out. `probability` is that of the row's cluster."""
    clusters = model.clusters_[components]
    probability = np.empty(len(clusters))
    step = _CELLS_AT_ONCE // model.n_components_
    for start in range(0, len(clusters), step):
        block = slice(start, start + step)
        each = model.predict_proba(NamedColumns(X.values[block], X.columns))
        probability[block] = np.einsum("nk,nk->n", each, clusters[block, None] == model.clusters_)
    return {
        "component": components,
        "cluster": clusters,
        "probability": np.minimum(probability, 1.0),
        "log_density": log_density,
    }
