"""The work of `deconvolve`, and of `predict` with a mixing distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats
from mixtura.cli.job import Job
from mixtura.cli.options import number_or_text
from mixtura.data.progress import advance
from mixtura.files.columns import COUNTER
from mixtura.files.notation import is_number
from mixtura.files.wording import count, listed
from mixtura.report.summary import Block, Grid, Note, Summary, number, shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.estimators.nonparametric import NonparametricMixture
    from mixtura.report.mixing_summary import Observations

_ROWS_AT_EACH_END = 10
_CAPTION = (
    "Top: the data against the fitted mixture, and the estimated distribution behind it. Bottom: "
    "a curve that stays at or below zero proves that no distribution is more likely; each "
    "estimate is pulled towards the others, the more so the noisier it is."
)


@dataclass(frozen=True)
class Questions:
    """What is asked of each row's posterior."""

    smooth: bool
    level: float
    threshold: float | None

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise ValueError(
                f"An interval's level lies between 0 and 1, not {self.level}; try 0.95."
            )


def fit_effects(
    job: Job,
    parameters: dict[str, Any],
    column: str | None,
    known: Mapping[str, str | None],
    weight: str | None,
    questions: Questions,
) -> None:
    numbers, roles = _numbers_and_columns(known)
    roles["weight"] = weight
    X, extras = job.read(None if column is None else [column], roles)
    choices = list(X.columns)
    if not extras:  # 0, 1, 2, ... may be the values of a frequency table
        choices += [name for name, reason in job.facts["left_out"].items() if reason == COUNTER]
    if len(choices) > 1:
        names = listed([repr(name) for name in choices])
        raise ValueError(f"{job.table.name} has the columns {names}; choose one with --column.")

    advance("Fitting")
    from mixtura.estimators.nonparametric import NonparametricMixture

    weights = extras.pop("weight", None)
    model = NonparametricMixture(**parameters)
    model.fit(X, sample_weight=weights, **numbers, **extras)
    data = _observations(model, X.columns[0], X.values, {**numbers, **extras}, weights)
    job.facts |= {
        "total_weight": model.total_weight_,
        "log_likelihood": model.log_likelihood_,
        **_description(model),
        "optimality_gap": model.optimality_gap_,
        "converged": model.converged_,
        "findings": [finding._asdict() for finding in model.findings()],
    }

    def draw() -> "Figure":
        from mixtura.report.mixing_plots import plot_mixing

        return plot_mixing(model, data, smooth=questions.smooth)

    job.conclude(model.summary(), _answer(job, model, data, questions, {}))
    job.write_model(model, roles)
    job.write_plot(draw)
    job.write_report(lambda: {_CAPTION: draw()})


def predict_effects(
    job: Job,
    model: "NonparametricMixture",
    names: list[str] | None,
    saved_roles: Mapping[str, str],
    known: Mapping[str, str | None],
    weight: str | None,
    questions: Questions,
) -> None:
    from mixtura.report import shift

    family = model.family_
    numbers, roles = _numbers_and_columns(known)
    if family.known and not any(known.values()):
        roles[family.known] = saved_roles.get(family.known)
        if model.known_ is None and roles[family.known] is None:
            raise ValueError(
                f"Each fitted row had its own {family.known}; name this file's with "
                f"--{family.known}."
            )
    X, extras = job.read(names, {**roles, "weight": weight})
    if len(X.columns) > 1:
        raise ValueError("The model takes one column; name it with --columns.")
    weights = extras.pop("weight", None)
    given: dict[str, Any] = {**numbers, **extras}
    log_density = model.score_samples(X.values, **given)
    data = _observations(model, X.columns[0], X.values, given, weights)

    surprise = shift.surprise_among_atoms(family, model.support_, data)
    sample = data[shift.rows_to_judge(len(data.x))]
    levels = model.cdf(sample.x, **sample.keywords(family))
    if family.discrete:
        levels -= model.pdf(sample.x, **sample.keywords(family)) / 2
    direction = shift.direction(shift.level_scores(levels), sample.counts)
    verdict = shift.Verdict({data.name: direction}, surprise, data.counts)
    job.judge(verdict, log_density)
    job.facts |= _description(model)
    marks = {"log_density": log_density, "unlikely": verdict.unlikely}
    heading = f"The {family.parameter} of {count(data.counts.sum(), 'row')}"
    job.conclude(Summary.of(heading, _answer(job, model, data, questions, marks)))


def _numbers_and_columns(
    known: Mapping[str, str | None],
) -> tuple[dict[str, float], dict[str, str | None]]:
    values = {role: number_or_text(text) for role, text in known.items() if text is not None}
    return (
        {role: value for role, value in values.items() if isinstance(value, float)},
        {role: value for role, value in values.items() if isinstance(value, str)},
    )


def _observations(
    model: "NonparametricMixture",
    name: str,
    values: Floats,
    given: Mapping[str, Any],
    weights: Floats | None,
) -> "Observations":
    from mixtura.report.mixing_summary import Observations

    known = given.get(model.family_.known or "", model.known_)
    return Observations(name, values[:, 0], np.broadcast_to(known, len(values)), weights)


def _description(model: "NonparametricMixture") -> dict[str, Any]:
    return {
        "family": model.family_.name,
        "method": model.method,
        "support": model.support_,
        "weights": model.weights_,
    }


def _answer(
    job: Job,
    model: "NonparametricMixture",
    data: "Observations",
    questions: Questions,
    marks: Mapping[str, Any],
) -> list[Block]:
    """Write each row's posterior, and return the ranking and the discoveries for the summary."""
    advance("Working out posteriors")
    known = data.keywords(model.family_)
    posterior = model.posterior(
        data.x, smooth=questions.smooth, sample_weight=data.weights, **known
    )

    def results() -> dict[str, Any]:
        low, high = posterior.interval(questions.level)
        columns = {"posterior_mean": posterior.mean, "posterior_sd": posterior.sd}
        columns |= {"posterior_low": low, "posterior_high": high}
        if questions.threshold is not None:
            columns["prob_above"] = posterior.prob_above(questions.threshold)
        if model.null is not None:
            columns |= {name: getattr(posterior, name) for name in ("lfdr", "lfsr", "svalue")}
        return {**columns, **marks}

    job.write_rows(results)
    blocks: list[Block] = []
    if job.shows_summary:
        blocks.append(_ranking(job, model, data, posterior.mean, questions))
    if model.null is not None:
        found = {rate: data.counts @ (posterior.svalue <= rate) for rate in (0.01, 0.05, 0.1)}
        job.facts["discoveries"] = {str(rate): size for rate, size in found.items()}
        sizes = listed([f"{size:,.0f} at {rate:.0%}" for rate, size in found.items()])
        blocks.append(Note(f"Rows that differ from {model.null:g}, by false sign rate: {sizes}."))
    return blocks


def _ranking(
    job: Job, model: "NonparametricMixture", data: "Observations", means: Floats, ask: Questions
) -> Grid:
    family, end = model.family_, _ROWS_AT_EACH_END
    title = f"The estimated {family.parameter} of each row"
    order = np.arange(len(means))
    if len(means) > 2 * end + 5:
        order = np.argpartition(means, [end, -end])[np.r_[:end, -end:0]]
        title = f"The {end} highest and {end} lowest estimates of the true {family.parameter}"
    order = order[np.lexsort((order, -means[order]))]
    shown = data[order]
    posterior = model.posterior(shown.x, smooth=ask.smooth, **shown.keywords(family))
    low, high = posterior.interval(ask.level)
    resolution = float(np.median(high - low)) / 2

    columns = [
        _row_labels(job, order.tolist()),
        [shorten(data.name), *map("{:.6g}".format, shown.x)],
    ]
    if family.known and np.ptp(data.known):
        columns.append([family.known, *map("{:.6g}".format, shown.known)])
    if shown.weights is not None:
        columns.append(["weight", *map("{:,.10g}".format, shown.weights)])
    for name, values in (("estimate", posterior.mean), ("from", low), ("to", high)):
        columns.append([name, *(number(value, resolution) for value in values)])
    header, *body = map(list, zip(*columns, strict=True))
    if len(order) < len(means):
        body.insert(end, ["..."] + [""] * (len(header) - 1))
    return Grid(f"{title}, with {100 * ask.level:g}% intervals", header, body, words=(0,))


def _row_labels(job: Job, rows: list[int]) -> list[str]:
    """The heading and cells of the first column that names rows, or else their numbers."""
    table, rows = job.table, job.table_rows(rows)
    for column in range(min(len(table.names), 3)):
        cells = table.first_cells(column)
        is_measured = column in table.measurements or any(
            is_number(cell) and not cell.strip().isdecimal() for cell in cells
        )
        if not is_measured and len(set(cells)) > 0.9 * len(cells):
            return [*map(shorten, [table.names[column], *table.cells(rows, column)])]
    return ["row", *(str(row + 1) for row in rows)]
