"""The arguments that several subcommands take."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from mixtura.files.options import ReadOptions


def option(metavar: str, text: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **settings)


def _output(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Output", readable=False)


def _reading(metavar: str, text: str, **settings: Any) -> Any:
    return option(metavar, text, "Reading the file", **settings)


Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, gzipped text, Parquet, xlsx or .npy; - is standard input. Several files, "
        "a folder or a pattern are read as one table.",
    ),
]
Weight = Annotated[str | None, option("COLUMN", "A column that says how often each row counts.")]

Smooth = Annotated[bool, option("", "Smooth the prior, so that intervals hold.", "Posteriors")]
Level = Annotated[float, option("P", "The probability of each row's interval.", "Posteriors")]
Threshold = Annotated[
    float | None, option("VALUE", "Add the probability of exceeding this to --out.", "Posteriors")
]

Out = Annotated[
    Path | None, _output("--out", "TABLE", "Write every row with its results (.csv or .parquet).")
]
Save = Annotated[Path | None, _output("--save", "MODEL", "Save the model, as JSON, for predict.")]
Plot = Annotated[Path | None, _output("--plot", "IMAGE", "Draw the fit (.png, .svg or .pdf).")]
Report = Annotated[Path | None, _output("--report", "HTML", "Write a page of tables and pictures.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel="Output")
]


def _read_options(
    encoding: Annotated[str | None, _reading("NAME", "The text's encoding, if not UTF-8.")] = None,
    delimiter: Annotated[str | None, _reading("CHARACTER", "What separates cells, or tab.")] = None,
    decimal: Annotated[str | None, _reading("point|comma", "The decimal mark.")] = None,
    header_row: Annotated[
        int | None, _reading("LINE", "The line of column names; 0 for none.", min=0)
    ] = None,
    footer_rows: Annotated[int | None, _reading("N", "Rows to skip at the end.", min=0)] = None,
    sheet: Annotated[str | None, _reading("NAME", "The sheet of a workbook.")] = None,
) -> ReadOptions:
    return ReadOptions.checked(encoding, delimiter, decimal, header_row, footer_rows, sheet)


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the arguments of `_read_options` in place of the command's parameter `options`."""
    own = [one for name, one in signature(command).parameters.items() if name != "options"]
    reading = signature(_read_options).parameters

    @wraps(command)
    def offered(**arguments: Any) -> None:
        options = _read_options(**{name: arguments.pop(name) for name in reading})
        command(**arguments, options=options)

    offered.__signature__ = Signature([*own, *reading.values()])  # type: ignore[attr-defined]
    offered.__annotations__ = command.__annotations__ | _read_options.__annotations__
    return offered


def number_or_text(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value
