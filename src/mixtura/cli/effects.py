"""The work of `deconvolve`, and of `predict` with a mixing distribution."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.cli.job import Job
from mixtura.cli.ranking import Ranking
from mixtura.data.progress import advance
from mixtura.estimators.nonparametric.labels import Effects, Questions
from mixtura.files.read.measurements import COUNTER
from mixtura.files.scan import Piece, within
from mixtura.files.wording import count, listed, quoted
from mixtura.files.write.labelled import Results
from mixtura.report.summary import Block, Note, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.estimators.nonparametric.estimator import NonparametricMixture
    from mixtura.mixing.posterior.answers import Posterior
    from mixtura.report.mixing_summary import NamedRows

_CAPTION = (
    "Top: the data against the fitted mixture, and the estimated distribution behind it. Bottom: "
    "a curve that stays at or below zero proves that no distribution is more likely; each "
    "estimate is pulled towards the others, the more so the noisier it is."
)


def fit_effects(
    job: Job,
    parameters: dict[str, Any],
    column: str | None,
    known: Mapping[str, float | str],
    weight: str | None,
    questions: Questions,
) -> None:
    numbers, roles = _numbers_and_columns(known)
    roles["weight"] = weight
    scan = job.read(None if column is None else [column], roles)
    choices = list(scan.columns)
    if not scan.roles:  # 0, 1, 2, ... may be the values of a frequency table
        choices += [name for name, reason in scan.selection.left_out.items() if reason == COUNTER]
    if len(choices) > 1:
        names = quoted(choices)
        raise ValueError(f"{job.table.name} has the columns {names}; choose one with --column.")

    advance("Fitting")
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture

    model = NonparametricMixture(**parameters).fit(scan, **numbers)
    job.facts |= {
        "total_weight": model.total_weight_,
        "log_likelihood": model.log_likelihood_,
        **_description(model),
        "optimality_gap": model.optimality_gap_,
        "converged": model.converged_,
        "findings": [finding._asdict() for finding in model.findings()],
    }

    @cache
    def draw() -> "Figure":
        from mixtura.report.mixing_plots import plot_mixing

        return plot_mixing(model, model._observations(scan, numbers), smooth=questions.smooth)

    job.conclude(model.summary(), _answer(job, Effects(model, scan, numbers, questions)))
    job.write_model(lambda: model._saved({role: name for role, name in roles.items() if name}))
    job.write_plot(draw)
    job.write_report(lambda: {_CAPTION: draw()})


def predict_effects(
    job: Job,
    model: "NonparametricMixture",
    names: list[str] | None,
    saved_roles: Mapping[str, str],
    known: Mapping[str, float | str],
    weight: str | None,
    questions: Questions,
) -> None:
    from mixtura.report import shift
    from mixtura.report.mixing_summary import NamedRows

    family = model.family_
    numbers, roles = _numbers_and_columns(known)
    if family.known and not known:
        roles[family.known] = saved_roles.get(family.known)
        if model.known_ is None and roles[family.known] is None:
            raise ValueError(
                f"Each fitted row had its own {family.known}; name this file's with "
                f"--{family.known}."
            )
    scan = job.read(names, {**roles, "weight": weight})
    if len(scan.columns) > 1:
        raise ValueError("The model takes one column; name it with --columns.")
    effects, verdict = Effects(model, scan, numbers, questions), shift.Verdict()
    judged, samples = shift.rows_to_judge(scan.n_rows), []

    def marks(start: int, data: "NamedRows") -> dict[str, Any]:
        log_density = model.score_samples(data.x, **data.keywords(family))
        surprise = shift.surprise_among_atoms(family, model.support_, data)
        samples.append(data[within(judged, start, len(data.x))])
        unlikely = verdict.see(surprise, data.counts, log_density)
        return {"log_density": log_density, "unlikely": unlikely}

    blocks = _answer(job, effects, marks)
    sample = NamedRows.joined(samples)
    levels = model.cdf(sample.x, **sample.keywords(family))
    if family.discrete:
        levels -= model.pdf(sample.x, **sample.keywords(family)) / 2
    verdict.directions[sample.name] = shift.direction(shift.level_scores(levels), sample.counts)
    job.judge(scan, verdict)
    job.facts |= _description(model)
    heading = f"The {family.parameter} of {count(verdict.total_weight, 'row')}"
    job.conclude(Summary.of(heading, blocks))


def _numbers_and_columns(
    known: Mapping[str, float | str],
) -> tuple[dict[str, float], dict[str, str | None]]:
    return (
        {role: value for role, value in known.items() if isinstance(value, float)},
        {role: value for role, value in known.items() if isinstance(value, str)},
    )


def _observations(effects: Effects, piece: Piece) -> "NamedRows":
    from mixtura.report.mixing_summary import NamedRows

    model, x = effects.model, piece.values[:, 0]
    known: Any = effects.known(piece).get(model.family_.known or "", model.known_)
    weights = piece.extras.get("weight")
    return NamedRows(effects.scan.columns[0], x, np.broadcast_to(known, len(x)), weights)


def _description(model: "NonparametricMixture") -> dict[str, Any]:
    return {
        "family": model.family_.name,
        "method": model.method,
        "support": model.support_,
        "weights": model.weights_,
    }


def _answer(
    job: Job, effects: Effects, marks: Callable[[int, "NamedRows"], dict[str, Any]] | None = None
) -> list[Block]:
    """Write each row's posterior, and return the ranking and the discoveries for the summary."""
    model, ranking = effects.model, Ranking(effects)

    def answer(start: int, piece: Piece, posterior: "Posterior") -> dict[str, Any]:
        data = _observations(effects, piece)
        if job.shows_summary:
            ranking.see(start, data, posterior.mean)
        more = marks(start, data) if marks else {}
        return effects.columns(posterior) | more if job.writes_rows else {}

    found = {}
    if model.null is not None:
        found = {rate: effects.discoveries(rate) for rate in (0.01, 0.05, 0.1)}
    if job.shows_summary or job.writes_rows or marks:
        job.write_rows(
            Results(answer(start, piece, posterior) if posterior else {}, piece.used)
            for start, piece, posterior in effects.posteriors()
        )
    blocks: list[Block] = [ranking.grid()] if job.shows_summary else []
    if found:
        job.facts["discoveries"] = {str(rate): size for rate, size in found.items()}
        sizes = listed([f"{size:,.0f} at {rate:.0%}" for rate, size in found.items()])
        blocks.append(Note(f"Rows that differ from {model.null:g}, by false sign rate: {sizes}."))
    return blocks
