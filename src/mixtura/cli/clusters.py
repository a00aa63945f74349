"""The work of `cluster`, and of `predict` with its models."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from mixtura.arrays import Floats
from mixtura.cli.comparison import Comparison
from mixtura.cli.job import Job
from mixtura.cli.unusual import Unusual
from mixtura.data.block import Block
from mixtura.data.columns import Levels
from mixtura.data.inputs import Reader, Training
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.data.uncertainty import ERRORS, check_order, has_errors
from mixtura.estimators import clusters
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.estimators.gaussian.fitting import fit_gaussian
from mixtura.estimators.gaussian.inference import CHEAP_WORK, with_errors
from mixtura.estimators.gaussian.options import Options as GaussianOptions
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.fitting import fit_mixture
from mixtura.estimators.mixture.options import Options as MixtureOptions
from mixtura.estimators.mixture.stability import stability
from mixtura.estimators.saving import to_saved
from mixtura.files.scan import Scan, within
from mixtura.files.wording import count, listed
from mixtura.finite.measurement import shrinkage
from mixtura.finite.passes import work_per_row
from mixtura.report import shift
from mixtura.report.summary import Grid, Summary, percent, rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.report.panels.scene import Scene

Options = GaussianOptions | MixtureOptions

# Stability takes twenty more fits. It is worked out unasked if one pass takes under this many
# multiply-adds, which keeps it to about a second for a summary and ten seconds for a report.
_SUMMARY_WORK, _REPORT_WORK = 1e5, 5e6


def fit_clusters(
    job: Job,
    options: Options,
    names: list[str] | None,
    weight: str | None,
    compare: str | None,
    errors: str | None,
) -> None:
    is_gaussian = isinstance(options, GaussianOptions)
    roles = {"weight": weight, "compare": compare}
    scan = _read(job, names, roles, errors, {} if is_gaussian else None)
    X: object = scan
    weights = noise = None
    if scan.is_held:
        values, extras, _ = scan.whole()
        X, weights = NamedColumns(values, scan.columns, scan.levels), extras.get("weight")
        noise = extras.get(ERRORS)
    advance("Fitting")
    reader = Reader("cluster", categories=not is_gaussian)
    training = reader.training(X, weights, {ERRORS: noise}, options.weight_type)
    fitted: GaussianFit | MixtureFit
    if isinstance(options, GaussianOptions):
        fitted = _fit_gaussian(job, options, training)
    else:
        fitted = _fit_mixture(job, options, training)
    job.warnings += fitted.notes
    if job.as_json:
        total = training.weighting.total_weight
        job.facts |= _description(fitted, fitted.clustering().shares * total)
        job.facts |= {"total_weight": total, "covariances": fitted.covariances}

    compared = None if compare is None else Comparison(compare, fitted, scan, training.weighting)
    unusual, more = Unusual(scan, "cluster"), []
    if compared or job.writes_rows or "report" in job.targets:
        answer = compared.answers if compared else clusters.answers
        job.write_rows(unusual.watch(clusters.results(fitted, scan, answer)))
        more = compared.conclude(job) if compared else []
    job.conclude(fitted.summary(), more + (unusual.blocks() if "report" in job.targets else []))
    job.write_model(lambda: to_saved(fitted, asdict(options), {"weight": weight, ERRORS: errors}))
    job.write_plot(lambda: clusters.plot(fitted, X, weights, errors=noise))
    job.write_report(lambda: pictures(clusters.scene(fitted, X, weights, noise)))


def pictures(scene: "Scene") -> dict[str, "Figure"]:
    """Those of a report, by their captions."""
    from mixtura.report.cluster_plots import CAPTIONS, default_kinds, plot_clusters

    return {CAPTIONS[kind]: plot_clusters(scene, [kind]) for kind in default_kinds(scene.fit)}


def _read(
    job: Job,
    names: list[str] | None,
    roles: Mapping[str, str | None],
    errors: str | None,
    levels: Levels | None,
) -> Scan:
    """`errors` lists a column or a number for each fitted column, in their order."""
    given = tuple(job.names_in(errors) or ())
    scan = job.read(names, {**roles, ERRORS: given}, levels)
    if given and len(given) != len(scan.columns):
        raise ValueError(
            f"There are errors for {count(len(given), 'column')}, but the fit takes "
            f"{len(scan.columns)}: {listed(scan.columns, 30)}. Give --errors one for each, in that "
            "order and with 0 for an exact one, or choose fewer with --columns."
        )
    if given:
        check_order(given, scan.columns)
        pairs = [f"{name} ± {error}" for name, error in zip(scan.columns, given, strict=True)]
        job.notes.append(f"Standard errors: {listed(pairs, 30)}.")
        job.facts[ERRORS] = given
    return scan


def _fit_gaussian(job: Job, options: GaussianOptions, training: Training) -> GaussianFit:
    fitted = fit_gaussian(options, training)
    history = fitted.history
    assert history is not None
    if "report" in job.targets and history.converged:
        advance("Working out standard errors")
        fitted = with_errors(fitted, training, CHEAP_WORK)
        if fitted.errors is None:
            job.notes.append("Standard errors would take too long for a model of this size.")
    job.facts |= {
        "log_likelihood": history.log_likelihood,
        "flags": fitted.flags,
        "standard_errors": fitted.errors and asdict(fitted.errors),
        "converged": history.converged,
        "n_passes": history.n_passes,
    }
    return fitted


def _fit_mixture(job: Job, options: MixtureOptions, training: Training) -> MixtureFit:
    fitted = fit_mixture(options, training)
    budget = _REPORT_WORK if "report" in job.targets else _SUMMARY_WORK
    if job.shows_summary and training.rows.n_rows * work_per_row(fitted.model.components) < budget:
        fitted = replace(fitted, stability=stability(fitted, options, training))
    elif "report" in job.targets:
        job.notes.append("Stability would take too long for a table of this size.")
    job.facts |= {
        "log_likelihood": fitted.log_likelihood,
        "flags": [None] * fitted.n_components,
        "standard_errors": None,
        "cluster_means": fitted.centres,
        "df": fitted.model.components.df,
        "evidence": fitted.evidence,
        "certainty": fitted.tally.certainty[: fitted.n_clusters],
        "stability": fitted.stability,
    }
    return fitted


def label_new_rows(
    job: Job,
    fitted: GaussianFit | MixtureFit,
    scan: Scan,
    rate: float,
    answers: Callable[[clusters.ClusterFit, Block], clusters.Answers] = clusters.answers,
    same_shares: bool = True,
) -> tuple[Floats, float]:
    """Write the rows' `answers`, and judge whether the model suits them. Returns the weight of the
    rows in each cluster, and how many rows a summary shares out. Unless the clusters should have
    the `same_shares` as in the fit, any shares will do."""
    if len(scan.columns) != (width := fitted.columns.count):
        raise ValueError(
            f"The model takes {count(width, 'column')}, not {len(scan.columns)}; "
            "name them in order with --columns."
        )
    fitted = replace(fitted, columns=replace(fitted.columns, names=tuple(scan.columns)))
    fit, verdict = fitted.clustering(), shift.Verdict.before(scan, rate, fitted.is_sampled)
    judged, sizes, samples = shift.rows_to_judge(scan.n_rows), np.zeros(len(fit.shares)), []

    def answer(fitted: clusters.ClusterFit, block: Block) -> clusters.Answers:
        advance("Labelling")
        found = answers(fitted, block)
        weights, chosen = block.counts(), within(judged, verdict.n_rows, block.n_rows)
        surprise = fitted.tail_probability(block)
        unlikely = verdict.see(surprise, weights, found["log_density"], found["outlier_pvalue"])
        groups = fitted.clusters[found["component"]] % len(sizes)
        sizes[:] += np.bincount(groups, weights, minlength=len(sizes))
        some = block[chosen]
        values = (
            fitted.true_values(shrinkage.mean, some) if has_errors(some) else fitted.untied(some)
        )
        samples.append((values, found["component"][chosen], weights[chosen] / verdict.unit))
        return found | {"unlikely": unlikely}

    job.write_rows(clusters.results(fitted, scan, answer))
    values, components, weights = map(np.concatenate, zip(*samples, strict=True))
    verdict.directions = shift.column_directions(fit, values, components, weights, same_shares)
    job.judge(scan, verdict)
    return sizes, verdict.size


def predict_clusters(
    job: Job,
    fitted: GaussianFit | MixtureFit,
    names: list[str] | None,
    weight: str | None,
    errors: str | None,
    rate: float,
) -> None:
    if fitted.is_deconvolved and errors is None:
        raise ValueError(
            "The model was fitted with measurement errors; name this file's with --errors, where 0 "
            "stands for a column that is exact."
        )
    scan = _read(job, names, {"weight": weight}, errors, fitted.columns.levels)
    fit, (sizes, n_rows) = fitted.clustering(), label_new_rows(job, fitted, scan, rate)
    job.facts |= _description(fitted, sizes)
    body = [
        [
            str(fit.label(c)),
            rows(size / sizes.sum() * n_rows),
            percent(size / sizes.sum()),
            percent(share),
            "small" * bool(small),
        ]
        for c, (size, share, small) in enumerate(zip(sizes, fit.shares, fit.small, strict=True))
    ]
    grid = Grid(
        "Rows in each cluster", ["cluster", "rows", "share", "in the model", ""], body, (4,)
    )
    job.conclude(Summary.of(f"The clusters of {count(n_rows, 'row')}", [grid]))


def _description(fitted: GaussianFit | MixtureFit, sizes: Floats) -> dict[str, object]:
    n_clusters = fitted.clusters.max() + 1
    return {
        "kind": fitted.kind,
        "n_components": fitted.n_components,
        "n_clusters": n_clusters,
        "cluster_rows": sizes[:n_clusters],
        "covariance_type": fitted.covariance_type,
        "weights": fitted.weights,
        "means": fitted.means,
        "clusters": fitted.clusters,
    }
