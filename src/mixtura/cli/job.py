"""What every subcommand does around its own work: read a table, write files, print an answer."""

import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Bools, Floats
from mixtura.cli.terminal import collected_warnings, complain, progress_bar
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.files.atomic import replacing
from mixtura.files.columns import refuse_totals, select
from mixtura.files.models import write_model
from mixtura.files.options import ReadOptions
from mixtura.files.reading import STANDARD_INPUT, open_table
from mixtura.files.table import Table, name_key
from mixtura.files.wording import count, listed
from mixtura.files.writing import table_format, write_labelled
from mixtura.report.summary import Block, Note, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.report.shift import Verdict

_IMAGE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


@dataclass
class Job:
    table: Table
    options: ReadOptions
    as_json: bool
    targets: dict[str, Path]  # by option: "out", "save", "plot" and "report"
    drafts: dict[str, Path]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # for --json
    summary: Summary | None = None
    used: Bools | None = None  # the rows that the model sees

    @property
    def shows_summary(self) -> bool:
        return not self.as_json or "report" in self.targets

    def names_in(self, text: str | None) -> list[str] | None:
        """The names in "a,b". One that holds a comma is written in quotation marks, or alone."""
        if text is None:
            return None
        if name_key(text) in map(name_key, self.table.names):
            return [text]
        return next(csv.reader([" ".join(text.split())], skipinitialspace=True), None) or [""]

    def read(
        self, names: Sequence[str] | None, roles: Mapping[str, str | None]
    ) -> tuple[NamedColumns, dict[str, Floats]]:
        """The rows that have values, in the named columns and in the column of each role."""
        table = self.table
        found = select(table, names, {role: name for role, name in roles.items() if name})
        if self.options.footer_rows is None and not table.has_types:
            refuse_totals(table, found)

        empty = np.isnan(found.values)
        n_empty = int(np.count_nonzero(empty))
        used = ~np.asarray(empty.all(axis=1)) if n_empty else np.ones(len(empty), dtype=bool)
        for role, values in found.extras.items():
            if role != "weight":
                used &= ~np.isnan(values)
        self.used, n_rows = used, int(used.sum())
        if not n_rows:
            needed = [*found.names, *(name for role, name in roles.items() if role != "weight")]
            raise ValueError(
                f"No row of {table.name} has values in {listed([repr(n) for n in needed if n])}; "
                "fill them in or use other columns."
            )

        self.notes += [f"Columns used: {listed(found.names, 30)}.", *table.notes]
        if reasons := [f"{name} ({reason})" for name, reason in found.left_out.items()]:
            self.notes.insert(1, f"Left out: {listed(reasons, 30)}.")
        if n_rows < len(used):
            self.warnings.append(
                f"Left out {count(len(used) - n_rows, 'row')} with missing values (the first is "
                f"{table.place(int(used.argmin()))}); --out keeps such rows, without results."
            )
        if n_empty and len(found.names) > 1:
            self.notes.append(f"Treated {count(n_empty, 'empty cell')} as missing at random.")
        self.facts |= {
            "n_rows": n_rows,
            "n_rows_left_out": len(used) - n_rows,
            "n_missing": n_empty,
            "columns": found.names,
            "left_out": found.left_out,
        }
        kept = used if n_rows < len(used) else slice(None)
        extras = {role: values[kept] for role, values in found.extras.items()}
        return NamedColumns(found.values[kept], found.names), extras

    def table_rows(self, rows: Sequence[int]) -> list[int]:
        """Where rows that the model sees stand among all the table's rows."""
        return list(rows) if self.used is None else np.flatnonzero(self.used)[list(rows)].tolist()

    def judge(self, verdict: "Verdict", log_density: Floats) -> None:
        """Tell how well a saved model suits the rows."""
        total, unlikely = float(verdict.weights @ log_density), np.flatnonzero(verdict.unlikely)
        where = ""
        if unlikely.size:
            where = f" (the first is {self.table.place(self.table_rows([int(unlikely[0])])[0])})"
        self.notes.append(
            f"Log-likelihood {total:.2f}. The model finds {count(unlikely.size, 'row')} "
            f"very unlikely{where}."
        )
        if warning := verdict.warning():
            self.warnings.append(warning)
        self.facts |= {
            "total_weight": verdict.weights.sum(),
            "log_likelihood": total,
            "n_unlikely": unlikely.size,
            "shifted": warning is not None,
        }

    def write_rows(self, results: Callable[[], Mapping[str, NDArray[Any]]]) -> None:
        if "out" in self.drafts:
            advance("Writing the rows")
            suffix = table_format(self.targets["out"])
            self.notes += write_labelled(
                self.table, results(), self.drafts["out"], suffix, self.used
            )

    def write_model(self, model: Any, roles: Mapping[str, str | None]) -> None:
        if "save" in self.drafts:
            named = {role: name for role, name in roles.items() if name}
            write_model(model._saved(named), self.drafts["save"])

    def write_plot(self, draw: Callable[[], "Figure"]) -> None:
        if "plot" in self.drafts:
            advance("Drawing")
            kind = _image_format(self.targets["plot"])
            draw().savefig(self.drafts["plot"], format=kind, dpi="figure")

    def conclude(self, summary: Summary, more: Sequence[Block] = ()) -> None:
        """Put what was read before the model's summary, and `more` after it."""
        self.summary = Summary.of(summary.heading, [*map(Note, self.notes), *summary.blocks, *more])

    def write_report(self, draw: Callable[[], Mapping[str, "Figure"]]) -> None:
        if "report" in self.drafts and self.summary is not None:
            advance("Writing the report")
            from mixtura.report.canvas import as_png
            from mixtura.report.page import page

            pictures = {caption: as_png(figure) for caption, figure in draw().items()}
            told = {block.text for block in self.summary.blocks if isinstance(block, Note)}
            warnings = [Note(text, True) for text in self.warnings if text not in told]
            summary = Summary.of(self.summary.heading, [*warnings, *self.summary.blocks])
            source = re.split(r"[/\\]", self.table.name)[-1]  # a page is handed on; no folders
            self.drafts["report"].write_text(page(summary, source, pictures), encoding="utf-8")


@contextmanager
def running(
    file: Path, options: ReadOptions, as_json: bool, model: Path | None = None, **asked: Path | None
) -> Iterator[Job]:
    """Files appear, and the answer is printed, only once all the work has succeeded."""
    targets = {option: path for option, path in asked.items() if path is not None}
    _check_targets(targets, [file] if model is None else [file, model])
    with ExitStack() as stack:
        drafts = {option: stack.enter_context(replacing(path)) for option, path in targets.items()}
        warnings = stack.enter_context(collected_warnings())
        stack.enter_context(progress_bar())
        advance("Reading")
        table = stack.enter_context(open_table(file, options))
        job = Job(table, options, as_json, targets, drafts, warnings)
        try:
            yield job
        except ValueError as error:
            if not (row := re.search(r"[Rr]ow (\d+) \(counting from 0\)", str(error))):
                raise
            place = table.place(job.table_rows([int(row[1])])[0])
            raise ValueError(f"{error} That is {place} of {table.name}.") from None

    if as_json:
        print(json.dumps(_plain({**job.facts, "notes": job.notes, "warnings": job.warnings})))
    else:
        print(job.summary)
        if targets:
            print(Summary.of("", [Note(f"Wrote {listed([str(p) for p in targets.values()])}.")]))
    sys.stdout.flush()
    for text in job.warnings:
        complain("Warning", text)


def _plain(value: Any) -> Any:
    """The value in JSON's own types, which have null but no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        is_finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if is_finite else _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _image_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _IMAGE_FORMATS:
        raise ValueError(
            f"Cannot tell what kind of image {path} should be; use .png, .svg or .pdf."
        )
    return kind


def _check_targets(targets: dict[str, Path], inputs: list[Path]) -> None:
    sources = [os.fstat(0) if path == STANDARD_INPUT else _stat(path) for path in inputs]
    taken: dict[str, str] = {}
    for option, path in targets.items():
        target = _stat(path)
        if target and any(source and os.path.samestat(source, target) for source in sources):
            raise ValueError(f"--{option} {path} would overwrite the input; choose another name.")
        if (other := taken.setdefault(os.path.realpath(path), option)) != option:
            raise ValueError(f"--{other} and --{option} both name {path}; give each its own file.")
    if "out" in targets:
        table_format(targets["out"])
    if "plot" in targets:
        _image_format(targets["plot"])


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:  # reported by whatever opens it
        return None
