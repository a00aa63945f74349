"""What every subcommand does around its own work: read a table, write files, print an answer."""

import json
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mixtura.cli.options import Outputs
from mixtura.cli.targets import KINDS, check_targets, image_format, save_picture
from mixtura.cli.terminal import announce_compiling, collected_warnings, complain, progress_bar
from mixtura.data.columns import Levels
from mixtura.data.progress import advance
from mixtura.data.source import locating
from mixtura.data.survey import check_some_weight
from mixtura.estimators.saving import plain
from mixtura.files.models import SavedModel, write_model
from mixtura.files.read.opening import open_table
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.paths import find_files
from mixtura.files.read.selection import Request, split_names
from mixtura.files.read.table import Table
from mixtura.files.scan import Scan
from mixtura.files.wording import count, listed
from mixtura.files.write.atomic import replacing, writing
from mixtura.files.write.labelled import Results, table_format, write_labelled
from mixtura.kernels.compilation import on_first_compilation
from mixtura.report.summary import Block, Note, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mixtura.report.shift import Verdict


_NO_CATEGORIES: Levels = {}


@dataclass
class Job:
    table: Table
    as_json: bool
    targets: dict[str, Path]  # by option: "out", "save", "plot" and "report"
    drafts: dict[str, Path]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)  # for --json
    summary: Summary | None = None
    context: ExitStack = field(default_factory=ExitStack)

    @property
    def shows_summary(self) -> bool:
        return not self.as_json or "report" in self.targets

    def names_in(self, text: str | None) -> list[str] | None:
        """The names in "a,b". One that holds a comma is written in quotation marks, or alone."""
        return None if text is None else split_names(self.table, text)

    def read(
        self,
        names: Sequence[str] | None,
        roles: Mapping[str, str | tuple[str, ...] | None],
        levels: Levels | None = _NO_CATEGORIES,
        **role_levels: Levels | None,
    ) -> Scan:
        """The rows that have values, in the named columns and in the columns of each role.

        The levels are those of `Scan.with_levels`.
        """
        table, named = self.table, {role: name for role, name in roles.items() if name}
        request = Request(None if names is None else tuple(names), named)
        scan = Scan(table, request, skip_missing=True).with_levels(levels, **role_levels)
        found, n_rows = scan.selection, scan.n_rows
        self.context.enter_context(locating(scan))
        n_skipped = found.store.n_rows - n_rows

        self.notes += [
            f"Columns used: {listed(found.names, 30)}.",
            *table.remarks(),
            *found.notes[:8],
        ]
        if reasons := [f"{name} ({reason})" for name, reason in found.left_out.items()]:
            self.notes.insert(1, f"Left out: {listed(reasons, 30)}.")
        if n_skipped and (first := scan.tally.first_skipped) is not None:
            self.warnings.append(
                f"Left out {count(n_skipped, 'row')} with missing values (the first is "
                f"{table.place(first)}); --out keeps such rows, without results."
            )
        if found.n_missing and len(found.names) > 1:
            empty = count(found.n_missing, "empty cell")
            self.notes.append(f"Treated {empty} as missing at random.")
        self.facts |= {
            "n_rows": n_rows,
            "n_rows_left_out": n_skipped,
            "n_missing": found.n_missing,
            "columns": found.names,
            "left_out": found.left_out,
        }
        return scan

    def judge(self, scan: Scan, verdict: "Verdict") -> None:
        """Tell how well a saved model suits the rows."""
        check_some_weight(verdict.total_weight > 0)
        where = ""
        if verdict.first_unlikely is not None:
            (row,) = scan.table_rows([verdict.first_unlikely])
            where = f" (the first is {self.table.place(row)})"
        self.notes.append(
            f"Log-likelihood {verdict.log_likelihood:.2f}. The model finds "
            f"{count(verdict.n_unlikely, 'row')} {verdict.marked_as}{where}."
        )
        if warning := verdict.warning():
            self.warnings.append(warning)
        self.facts |= {
            "total_weight": verdict.total_weight,
            "log_likelihood": verdict.log_likelihood,
            "n_unlikely": verdict.n_unlikely,
            "shifted": warning is not None,
        }

    @property
    def writes_rows(self) -> bool:
        return "out" in self.drafts

    def write_rows(self, runs: Iterable[Results]) -> None:
        """Work through all the runs, and write them if that was asked for."""
        if self.writes_rows:
            advance("Writing the rows")
            suffix = table_format(self.targets["out"])
            with writing(self.targets["out"]):
                self.notes += write_labelled(self.table, runs, self.drafts["out"], suffix)
        else:
            deque(runs, maxlen=0)

    def write_model(self, saved: Callable[[], SavedModel]) -> None:
        if "save" in self.drafts:
            with writing(self.targets["save"]):
                write_model(saved(), self.drafts["save"])

    def write_plot(self, draw: Callable[[], "Figure"]) -> None:
        if "plot" in self.drafts:
            advance("Drawing")
            kind = image_format(self.targets["plot"])
            with writing(self.targets["plot"]):
                save_picture(draw(), self.drafts["plot"], kind)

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
            with writing(self.targets["report"]):
                self.drafts["report"].write_text(page(summary, source, pictures), encoding="utf-8")


@contextmanager
def running(
    files: list[Path], options: ReadOptions, outputs: Outputs, model: Path | None = None
) -> Iterator[Job]:
    """Files appear, and the answer is printed, only once all the work has succeeded."""
    targets = outputs.targets
    check_targets(targets, [*find_files(files), *filter(None, [model])])
    with ExitStack() as stack:
        drafts = {
            option: stack.enter_context(replacing(path, KINDS[option]))
            for option, path in targets.items()
        }
        warnings = stack.enter_context(collected_warnings())
        stack.enter_context(progress_bar())
        stack.enter_context(on_first_compilation(announce_compiling))
        advance("Reading")
        table = stack.enter_context(open_table(files, options))
        job = Job(table, outputs.as_json, targets, drafts, warnings)
        with job.context:
            yield job

    if outputs.as_json:
        print(json.dumps(plain({**job.facts, "notes": job.notes, "warnings": job.warnings})))
    else:
        print(job.summary)
        if targets:
            print(Summary.of("", [Note(f"Wrote {listed([str(p) for p in targets.values()])}.")]))
    sys.stdout.flush()
    for text in job.warnings:
        complain("Warning", text)
