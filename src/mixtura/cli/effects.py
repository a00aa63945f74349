"""The work of `deconvolve`, and of `predict` with a mixing distribution."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from mixtura.cli.job import Job
from mixtura.cli.ranking import Ranking, row_names
from mixtura.data.block import Block, concatenate
from mixtura.data.columns import Columns
from mixtura.data.progress import advance
from mixtura.estimators.nonparametric import fitted
from mixtura.estimators.nonparametric.fitted import MixingFit
from mixtura.estimators.nonparametric.labels import Added, Effects, Questions
from mixtura.estimators.nonparametric.options import MixingOptions
from mixtura.estimators.saving import to_saved
from mixtura.files.read.measurements import COUNTER
from mixtura.files.scan import Scan, within
from mixtura.files.wording import count, listed, quoted
from mixtura.files.write.labelled import Results
from mixtura.mixing.likelihood.marginal import log_pdf
from mixtura.mixing.model import MixingModel
from mixtura.mixing.noise import COVARIATES, SCALE_DF
from mixtura.report import shift
from mixtura.report.summary import Grid, Note, Summary, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Known = Mapping[str, float | str]

_LEVELS = (0.01, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.99)
_CAPTION = (
    "Top: the data against the fitted mixture, and the estimated distribution behind it. Middle: "
    "each estimate is pulled towards the others, the more so the noisier it is. Bottom: the "
    "likeliest distribution, and a curve that proves it so by staying at or below zero."
)


def fit_effects(
    job: Job, options: MixingOptions, column: str | None, known: Known, weight: str | None,
    questions: Questions,
) -> None:  # fmt: skip
    scan, numbers = _read(job, None if column is None else [column], known, weight, None)
    choices = list(scan.columns)
    if not scan.roles:  # 0, 1, 2, ... may be the values of a frequency table
        choices += [name for name, reason in scan.selection.left_out.items() if reason == COUNTER]
    if len(choices) > 1:
        names = quoted(choices)
        raise ValueError(f"{job.table.name} has the columns {names}; choose one with --column.")

    advance("Fitting")
    fit = fitted.fit(options, scan, None, numbers)
    model = fit.model
    job.facts |= {
        "total_weight": model.weighting.total_weight,
        "log_likelihood": model.log_likelihood,
        **_description(model),
        "optimality_gap": model.optimality_gap,
        "converged": model.converged,
        "findings": [finding._asdict() for finding in model.findings()],
    }
    if job.as_json:  # a summary shows them itself
        job.warnings += [finding.text for finding in model.findings() if finding.warning]
    elif not model.converged:
        job.warnings.append(model.fit_checks.get()[0].text)

    @cache
    def draw() -> "Figure":
        from mixtura.report.mixing_plots import plot_mixing

        naming = partial(row_names, scan)
        return plot_mixing(model, scan, fit.name, smooth=questions.smooth, naming=naming)

    job.conclude(fit.summary(), _answer(job, Effects(model, scan, questions)))
    roles = {role: name for role, name in scan.roles.items() if isinstance(name, str)}
    job.write_model(lambda: to_saved(fit, fitted.parameters(options), roles))
    job.write_plot(draw)
    job.write_report(lambda: {_CAPTION: draw()})


def predict_effects(
    job: Job, fit: MixingFit, names: list[str] | None, saved_roles: Mapping[str, str], known: Known,
    weight: str | None, questions: Questions, rate: float,
) -> None:  # fmt: skip
    family, noise = fit.model.family, fit.model.noise
    needed = {family.known: noise.known, SCALE_DF if noise.moderation else None: noise.scale_df}
    for role, common in needed.items():
        if role and role not in known:
            if role in saved_roles:
                known = {**known, role: saved_roles[role]}
            elif common is None:
                option = f"--{role.replace('_', '-')}"
                raise ValueError(
                    f"Each fitted row had its own {role}; name this file's with {option}."
                )
    scan, numbers = _read(job, names, known, weight, fit.covariates)
    if len(scan.columns) > 1:
        raise ValueError("The model takes one column; name it with --columns.")
    model, _ = fit.bound(scan, numbers, questions.smooth)
    verdict = shift.Verdict.before(scan, rate, model.weighting.sampling)
    judged, samples = shift.rows_to_judge(scan.n_rows), []

    def marks(start: int, block: Block) -> Added:
        rows = model.noise.observations(block)
        log_density = log_pdf(family, rows, model.atoms)
        surprise = shift.surprise_among_atoms(family, model.atoms.support, rows)
        samples.append(block[within(judged, start, len(rows))])
        unlikely = verdict.see(surprise, block.counts(), log_density)
        return {"log_density": log_density, "unlikely": unlikely}

    if weight is None:
        model = replace(model, weighting=replace(model.weighting, sampling=False))
    blocks = _answer(job, Effects(model, scan, questions), marks)
    sample = concatenate(samples)
    levels = model.cdf(sample) - (model.pdf(sample) / 2 if family.discrete else 0)
    scores = shift.level_scores(levels)
    verdict.directions[scan.columns[0]] = shift.direction(scores, sample.counts() / verdict.unit)
    job.judge(scan, verdict)
    job.facts |= _description(model)
    heading = f"The {family.parameter} of {count(verdict.size, 'row')}"
    job.conclude(Summary.of(heading, blocks))


def _read(
    job: Job, names: list[str] | None, known: Known, weight: str | None, covariates: Columns | None
) -> tuple[Scan, dict[str, float]]:
    """The rows with the columns that `known` names, and its numbers. `covariates` are a fit's."""
    roles: dict[str, str | tuple[str, ...] | None] = {"weight": weight}
    roles |= {role: value for role, value in known.items() if isinstance(value, str)}
    numbers = {role: value for role, value in known.items() if isinstance(value, float)}
    if COVARIATES in known:
        roles[COVARIATES] = tuple(job.names_in(str(known[COVARIATES])) or ())
    elif covariates:
        roles[COVARIATES] = covariates.names
    levels = {COVARIATES: covariates.levels} if covariates and roles[COVARIATES] else {}
    return job.read(names, roles, {}, **levels), numbers


def _description(model: MixingModel) -> dict[str, object]:
    return {
        "family": model.family.name,
        "method": model.method,
        **model.atoms._asdict(),
        "null": model.null,
        "null_scale": model.noise.factor,
        "prior_quantiles": dict(zip(map(str, _LEVELS), model.prior.quantile(_LEVELS), strict=True)),
    }


def _answer(
    job: Job, effects: Effects, marks: Callable[[int, Block], Added] | None = None
) -> list[Note | Grid]:
    """Write each row's posterior, and return the ranking and the discoveries for the summary."""
    model, ask, ranking = effects.model, effects.questions, Ranking(effects)

    def results() -> Iterator[Results]:
        for start, piece, posterior in effects.posteriors():
            added: Added = {}
            if posterior:
                if job.shows_summary:
                    ranking.see(start, piece.rows(), posterior.mean)
                more = marks(start, piece.rows()) if marks else {}
                added = effects.columns(start, posterior) | more if job.writes_rows else {}
            yield Results(added, piece.used)

    found = {}
    if model.null is not None:
        found = {rate: effects.discoveries(rate) for rate in (0.01, 0.05, 0.1)}
    if job.shows_summary or job.writes_rows or marks:
        job.write_rows(results())
    blocks: list[Note | Grid] = [ranking.grid()] if job.shows_summary else []
    if found:
        job.facts["discoveries"] = {str(rate): size for rate, size in found.items()}
        sizes = listed([f"{size:,.0f} at {rate:.0%}" for rate, size in found.items()])
        blocks.append(Note(f"Rows that differ from {model.null:.4g}, by false sign rate: {sizes}."))
    if ask.threshold is not None and model.family.has_cdf:
        low, high = model.prior.cdf_interval(ask.threshold, ask.level)
        share, low, high = 1 - np.array([model.prior.cdf(ask.threshold), high, low])
        job.facts["share_above"] = {"estimate": share, "low": low, "high": high}
        among = " among rows of typical precision and covariates" * bool(model.prior.trend.terms)
        blocks.append(Note(
            f"About {percent(share)} of true values{among} exceed {ask.threshold:g}; with "
            f"{100 * ask.level:g}% confidence, from {percent(low)} to {percent(high)}."
        ))  # fmt: skip
    return blocks
