"""The arguments that several subcommands take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import typer

from mixtura.files.read.options import ReadOptions

if TYPE_CHECKING:
    from mixtura.estimators.nonparametric.labels import Questions


def option(metavar: str, text: str, panel: str | None = None, min: int | None = None) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, min=min)


def _output(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Output", readable=False)


def _noise(text: str) -> object:
    return option("COLUMN|NUMBER", text, "The noise, for mixing distributions")


def _posterior(metavar: str, text: str) -> object:
    return option(metavar, text, "Posteriors, for mixing distributions")


def _reading(metavar: str, text: str, min: int | None = None) -> object:
    return option(metavar, text, "Reading the file", min)


Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, gzipped text, Parquet, xlsx or .npy; - is standard input. Several files, "
        "a folder or a pattern are read as one table.",
    ),
]
Weight = Annotated[str | None, option("COLUMN", "A column that says how much each row counts.")]
Errors = Annotated[
    str | None, option("A,B,...", "Each column's standard errors: a column, a number, or 0.")
]
WeightType = Annotated[
    str, option("KIND", "frequency (counts), sampling (a survey's), or auto to tell from them.")
]


_Out = Annotated[
    Path | None, _output("--out", "TABLE", "Write every row with its results (.csv or .parquet).")
]
_Json = Annotated[bool, _output("--json", "", "Print one JSON object.")]


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    targets: dict[str, Path]  # by option: "out", "save", "plot" and "report"

    @classmethod
    def of(cls, as_json: bool, **paths: Path | None) -> Self:
        return cls(as_json, {name: path for name, path in paths.items() if path is not None})


def _row_outputs(out: _Out = None, as_json: _Json = False) -> Outputs:
    return Outputs.of(as_json, out=out)


def _fit_outputs(
    out: _Out = None,
    save: Annotated[Path | None, _output("--save", "MODEL", "Save the model, for predict.")] = None,
    plot: Annotated[
        Path | None, _output("--plot", "IMAGE", "Draw the fit (.png, .svg or .pdf).")
    ] = None,
    report: Annotated[
        Path | None, _output("--report", "HTML", "Write a page of tables and pictures.")
    ] = None,
    as_json: _Json = False,
) -> Outputs:
    return Outputs.of(as_json, out=out, save=save, plot=plot, report=report)


def _known(
    scale: Annotated[
        str | None, _noise("The standard error (normal and t); 1 for z-values.")
    ] = None,
    exposure: Annotated[str | None, _noise("What a count is per (poisson).")] = None,
    trials: Annotated[str | None, _noise("The number of trials (binomial).")] = None,
    scale_df: Annotated[
        str | None, _noise("The degrees of freedom on which each standard error was estimated.")
    ] = None,
    covariates: Annotated[
        str | None,
        _posterior("A,B,...", "Columns of numbers or text that the prior may vary with."),
    ] = None,
) -> dict[str, float | str]:
    given = {"scale": scale, "exposure": exposure, "trials": trials, "scale_df": scale_df}
    known = {role: number_or_text(text) for role, text in given.items() if text is not None}
    return known if covariates is None else known | {"covariates": covariates}


def _questions(
    smooth: Annotated[bool, _posterior("", "Smooth the prior, so that intervals hold.")] = True,
    level: Annotated[float, _posterior("P", "The probability of each row's interval.")] = 0.95,
    threshold: Annotated[
        float | None, _posterior("VALUE", "Add the probability of exceeding this to --out.")
    ] = None,
    ranks: Annotated[bool, _posterior("", "Add an interval for each row's rank to --out.")] = False,
    draws: Annotated[int, _posterior("N", "Add this many draws of each row's value to --out.")] = 0,
) -> "Questions":
    from mixtura.estimators.nonparametric.labels import Questions

    return Questions(smooth, level, threshold, ranks, draws)


def _read_options(
    encoding: Annotated[str | None, _reading("NAME", "The text's encoding, if not UTF-8.")] = None,
    delimiter: Annotated[str | None, _reading("CHARACTER", "What separates cells, or tab.")] = None,
    decimal: Annotated[str | None, _reading("point|comma", "The decimal mark.")] = None,
    header_row: Annotated[
        int | None, _reading("LINE", "The line of column names; 0 for none.", min=0)
    ] = None,
    first_row: Annotated[int | None, _reading("LINE", "The line where data starts.", min=1)] = None,
    footer_rows: Annotated[int | None, _reading("N", "Rows to skip at the end.", min=0)] = None,
    sheet: Annotated[str | None, _reading("NAME", "The sheet of a workbook.")] = None,
    missing: Annotated[
        str | None, _reading("A,B,...", "Codes for a missing value, such as -999,ND.")
    ] = None,
    exclude: Annotated[str | None, _reading("A,B,...", "Columns not to fit.")] = None,
) -> ReadOptions:
    return ReadOptions(
        encoding, delimiter, decimal, header_row, first_row, footer_rows, sheet, missing, exclude
    )


# Groups: each stands for the options of the function that makes its value.
RowOutputs = Annotated[Outputs, _row_outputs]
FitOutputs = Annotated[Outputs, _fit_outputs]
Known = Annotated[dict[str, float | str], _known]
Posteriors = Annotated["Questions", _questions]
Reading = Annotated[ReadOptions, _read_options]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each keyword-only parameter of a command, which is a group, as its options."""
    parameters = list(signature(command).parameters.values())
    groups = {p.name: p.annotation.__metadata__[0] for p in parameters if p.kind is p.KEYWORD_ONLY}
    offered = [parameter for parameter in parameters if parameter.name not in groups]
    for make in groups.values():
        offered += signature(make).parameters.values()

    @wraps(command)
    def grouping(**arguments: object) -> None:
        for group, make in groups.items():
            arguments[group] = make(*map(arguments.pop, signature(make).parameters))
        command(**arguments)

    grouping.__signature__ = Signature(offered)  # type: ignore[attr-defined]
    grouping.__annotations__ = {parameter.name: parameter.annotation for parameter in offered}
    return grouping


def number_or_text(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value
