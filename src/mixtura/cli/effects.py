"""The work of `deconvolve`, and of `predict` with a mixing distribution."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.cli.job import Job
from mixtura.cli.options import number_or_text
from mixtura.data.progress import advance
from mixtura.estimators.labelling import Effects, Questions
from mixtura.files.columns import COUNTER
from mixtura.files.notation import is_number
from mixtura.files.scan import Piece, within
from mixtura.files.table import Table
from mixtura.files.wording import count, listed
from mixtura.files.writing import Results
from mixtura.report.summary import Block, Grid, Note, Summary, number, shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.estimators.nonparametric import NonparametricMixture
    from mixtura.mixing.posterior import Posterior
    from mixtura.report.mixing_summary import Observations

_ROWS_AT_EACH_END = 10
_CAPTION = (
    "Top: the data against the fitted mixture, and the estimated distribution behind it. Bottom: "
    "a curve that stays at or below zero proves that no distribution is more likely; each "
    "estimate is pulled towards the others, the more so the noisier it is."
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
    scan = job.read(None if column is None else [column], roles)
    choices = list(scan.columns)
    if not scan.roles:  # 0, 1, 2, ... may be the values of a frequency table
        choices += [name for name, reason in job.facts["left_out"].items() if reason == COUNTER]
    if len(choices) > 1:
        names = listed([repr(name) for name in choices])
        raise ValueError(f"{job.table.name} has the columns {names}; choose one with --column.")

    advance("Fitting")
    from mixtura.estimators.nonparametric import NonparametricMixture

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
    scan = job.read(names, {**roles, "weight": weight})
    if len(scan.columns) > 1:
        raise ValueError("The model takes one column; name it with --columns.")
    effects, verdict = Effects(model, scan, numbers, questions), shift.Verdict()
    judged, samples = shift.rows_to_judge(scan.n_rows), []

    def marks(start: int, data: "Observations") -> dict[str, Any]:
        log_density = model.score_samples(data.x, **data.keywords(family))
        surprise = shift.surprise_among_atoms(family, model.support_, data)
        samples.append(data[within(judged, start, len(data.x))])
        unlikely = verdict.see(surprise, data.counts, log_density)
        return {"log_density": log_density, "unlikely": unlikely}

    blocks = _answer(job, effects, marks)
    sample = _joined(samples)
    levels = model.cdf(sample.x, **sample.keywords(family))
    if family.discrete:
        levels -= model.pdf(sample.x, **sample.keywords(family)) / 2
    verdict.directions[sample.name] = shift.direction(shift.level_scores(levels), sample.counts)
    job.judge(scan, verdict)
    job.facts |= _description(model)
    heading = f"The {family.parameter} of {count(verdict.total_weight, 'row')}"
    job.conclude(Summary.of(heading, blocks))


def _numbers_and_columns(
    known: Mapping[str, str | None],
) -> tuple[dict[str, float], dict[str, str | None]]:
    values = {role: number_or_text(text) for role, text in known.items() if text is not None}
    return (
        {role: value for role, value in values.items() if isinstance(value, float)},
        {role: value for role, value in values.items() if isinstance(value, str)},
    )


def _observations(effects: Effects, piece: Piece) -> "Observations":
    from mixtura.report.mixing_summary import Observations

    model, x = effects.model, piece.values[:, 0]
    known: Any = effects.known(piece).get(model.family_.known or "", model.known_)
    weights = piece.extras.get("weight")
    return Observations(effects.scan.columns[0], x, np.broadcast_to(known, len(x)), weights)


def _joined(parts: list["Observations"]) -> "Observations":
    x, known, counts = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "known", "counts")
    )
    return replace(parts[0], x=x, known=known, weights=None if parts[0].weights is None else counts)


def _description(model: "NonparametricMixture") -> dict[str, Any]:
    return {
        "family": model.family_.name,
        "method": model.method,
        "support": model.support_,
        "weights": model.weights_,
    }


class _Extremes:
    """The rows with the highest and lowest estimates so far."""

    def __init__(self) -> None:
        self.rows: Ints = np.empty(0, np.intp)
        self.means: Floats = np.empty(0)
        self.data: list[Observations] = []
        self.knowns: set[float] = set()  # more than one if the rows' differ

    def see(self, start: int, data: "Observations", means: Floats) -> None:
        chosen = _ends(means)
        rows, means = np.r_[self.rows, start + chosen], np.r_[self.means, means[chosen]]
        kept = _ends(means)
        self.rows, self.means = rows[kept], means[kept]
        self.data = [_joined([*self.data, data[chosen]])[kept]]
        if len(self.knowns) < 2:
            self.knowns |= {data.known.min(), data.known.max()}


def _ends(means: Floats) -> Ints:
    end = _ROWS_AT_EACH_END
    if len(means) <= 2 * end + 5:
        return np.arange(len(means))
    return np.argpartition(means, [end, -end])[np.r_[:end, -end:0]]


def _answer(
    job: Job, effects: Effects, marks: Callable[[int, "Observations"], dict[str, Any]] | None = None
) -> list[Block]:
    """Write each row's posterior, and return the ranking and the discoveries for the summary."""
    model, extremes = effects.model, _Extremes()

    def answer(start: int, piece: Piece, posterior: "Posterior") -> dict[str, Any]:
        data = _observations(effects, piece)
        if job.shows_summary:
            extremes.see(start, data, posterior.mean)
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
    blocks: list[Block] = [_ranking(job, effects, extremes)] if job.shows_summary else []
    if found:
        job.facts["discoveries"] = {str(rate): size for rate, size in found.items()}
        sizes = listed([f"{size:,.0f} at {rate:.0%}" for rate, size in found.items()])
        blocks.append(Note(f"Rows that differ from {model.null:g}, by false sign rate: {sizes}."))
    return blocks


def _ranking(job: Job, effects: Effects, extremes: _Extremes) -> Grid:
    model, ask = effects.model, effects.questions
    family, end = model.family_, _ROWS_AT_EACH_END
    order = np.lexsort((extremes.rows, -extremes.means))
    title = f"The estimated {family.parameter} of each row"
    if is_cut := len(order) < effects.scan.n_rows:
        order = order[np.r_[:end, -end:0]]
        title = f"The {end} highest and {end} lowest estimates of the true {family.parameter}"
    shown = extremes.data[0][order]
    posterior = model.posterior(shown.x, smooth=ask.smooth, **shown.keywords(family))
    low, high = posterior.interval(ask.level)
    resolution = float(np.median(high - low)) / 2

    columns = [
        _row_labels(job.table, effects.scan.table_rows(extremes.rows[order].tolist())),
        [shorten(shown.name), *map("{:.6g}".format, shown.x)],
    ]
    if family.known and len(extremes.knowns) > 1:
        columns.append([family.known, *map("{:.6g}".format, shown.known)])
    if shown.weights is not None:
        columns.append(["weight", *map("{:,.10g}".format, shown.weights)])
    for name, values in (("estimate", posterior.mean), ("from", low), ("to", high)):
        columns.append([name, *(number(value, resolution) for value in values)])
    header, *body = map(list, zip(*columns, strict=True))
    if is_cut:
        body.insert(end, ["..."] + [""] * (len(header) - 1))
    return Grid(f"{title}, with {100 * ask.level:g}% intervals", header, body, words=(0,))


def _row_labels(table: Table, rows: list[int]) -> list[str]:
    """The heading and cells of the first column that names rows, or else their numbers."""
    for column in range(min(len(table.names), 3)):
        cells = table.first_cells(column)
        is_measured = column in table.measurements or any(
            is_number(cell) and not cell.strip().isdecimal() for cell in cells
        )
        if not is_measured and len(set(cells)) > 0.9 * len(cells):
            return [*map(shorten, [table.names[column], *table.cells(rows, column)])]
    return ["row", *(str(row + 1) for row in rows)]
