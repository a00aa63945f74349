"""The work of `cluster`, and of `predict` with a normal mixture."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from mixtura.cli.comparison import Comparison
from mixtura.cli.job import Job
from mixtura.data.block import Block
from mixtura.data.inputs import Columns, Reader
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.estimators import clusters
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.estimators.gaussian.fitting import fit_gaussian
from mixtura.estimators.gaussian.inference import CHEAP_WORK, with_errors
from mixtura.estimators.gaussian.options import Options
from mixtura.estimators.saving import to_saved
from mixtura.files.scan import within
from mixtura.files.wording import count
from mixtura.report import shift
from mixtura.report.summary import Grid, Summary, percent, rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fit_clusters(
    job: Job, options: Options, names: list[str] | None, weight: str | None, compare: str | None
) -> None:
    scan = job.read(names, {"weight": weight, "compare": compare})
    X: object = scan
    weights = None
    if scan.is_held:
        values, extras, _ = scan.whole()
        X, weights = NamedColumns(values, scan.columns), extras.get("weight")
    advance("Fitting")
    training = Reader(GaussianFit.kind).training(X, weights, None, options.weight_type)
    fitted = fit_gaussian(options, training)
    job.warnings += fitted.notes
    history = fitted.history
    assert history is not None
    if "report" in job.targets and history.converged:
        advance("Working out standard errors")
        fitted = with_errors(fitted, training, CHEAP_WORK)
        if fitted.errors is None:
            job.notes.append("Standard errors would take too long for a model of this size.")
    job.facts |= {
        "total_weight": history.weighting.total_weight,
        "log_likelihood": history.log_likelihood,
        **_description(fitted),
        "cluster_rows": fitted.clustering().shares * history.weighting.total_weight,
        "covariances": fitted.covariances,
        "flags": fitted.flags,
        "standard_errors": fitted.errors and asdict(fitted.errors),
        "converged": history.converged,
        "n_passes": history.n_passes,
    }

    def pictures() -> dict[str, "Figure"]:
        from mixtura.report.cluster_plots import CAPTIONS, default_kinds, plot_clusters

        scene = clusters.scene(fitted, X, weights)
        return {CAPTIONS[kind]: plot_clusters(scene, [kind]) for kind in default_kinds(scene.fit)}

    compared = None if compare is None else Comparison(compare, fitted, scan)
    if compared or job.writes_rows:
        answer = compared.answers if compared else clusters.answers
        job.write_rows(clusters.results(fitted, scan, answer))
    job.conclude(fitted.summary(), compared.conclude(job) if compared else [])
    job.write_model(lambda: to_saved(fitted, asdict(options), {"weight": weight}))
    job.write_plot(lambda: clusters.plot(fitted, X, weights))
    job.write_report(pictures)


def predict_clusters(
    job: Job, fitted: GaussianFit, names: list[str] | None, weight: str | None
) -> None:
    scan = job.read(names, {"weight": weight})
    if len(scan.columns) != (width := fitted.columns.count):
        raise ValueError(
            f"The model takes {count(width, 'column')}, not {len(scan.columns)}; "
            "name them in order with --columns."
        )
    fitted = replace(fitted, columns=Columns(width, tuple(scan.columns)))
    fit, verdict, judged = fitted.clustering(), shift.Verdict(), shift.rows_to_judge(scan.n_rows)
    sizes, samples = np.zeros(len(fit.shares)), []

    def answer(fitted: clusters.ClusterFit, block: Block) -> clusters.Answers:
        advance("Labelling")
        found = clusters.answers(fitted, block)
        weights, chosen = block.counts(), within(judged, verdict.n_rows, block.n_rows)
        unlikely = verdict.see(fitted.tail_probability(block), weights, found["log_density"])
        sizes[:] += np.bincount(found["cluster"], weights, minlength=len(sizes))
        samples.append((block.values[chosen], found["component"][chosen], weights[chosen]))
        return found | {"unlikely": unlikely}

    job.write_rows(clusters.results(fitted, scan, answer))
    verdict.directions = shift.column_directions(
        fit, *map(np.concatenate, zip(*samples, strict=True))
    )
    job.judge(scan, verdict)
    job.facts |= {**_description(fitted), "cluster_rows": sizes}
    body = [
        [str(c), rows(size), percent(size / sizes.sum()), percent(share), "small" * bool(small)]
        for c, (size, share, small) in enumerate(zip(sizes, fit.shares, fit.small, strict=True))
    ]
    grid = Grid(
        "Rows in each cluster", ["cluster", "rows", "share", "in the model", ""], body, (4,)
    )
    job.conclude(Summary.of(f"The clusters of {count(sizes.sum(), 'row')}", [grid]))


def _description(fitted: GaussianFit) -> dict[str, object]:
    return {
        "n_components": fitted.n_components,
        "n_clusters": fitted.clusters.max() + 1,
        "covariance_type": fitted.covariance_type,
        "weights": fitted.weights,
        "means": fitted.means,
        "clusters": fitted.clusters,
    }
