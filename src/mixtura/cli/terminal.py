"""What the command says on standard error: errors, warnings and why it is taking long."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from mixtura.data import progress
from mixtura.report.summary import printable

_PATIENCE = 1.0  # seconds before work counts as long


def complain(kind: str, message: str) -> None:
    print(f"{kind}: {printable(' '.join(message.splitlines()))}", file=sys.stderr)


def announce_compiling(is_kept: bool) -> None:
    outlook = "later runs start at once"
    if not is_kept:
        outlook = "name a writable folder in NUMBA_CACHE_DIR to keep the result"
    print(f"Compiling for this machine, which takes some seconds; {outlook}.", file=sys.stderr)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """A list that fills with the text of each different warning meant for users."""
    texts: list[str] = []

    def collect(message: Warning | str, *where: object, **more: object) -> None:
        text = str(message)
        if text.startswith("Glyph"):  # one for each letter
            text = "The picture's font lacks some letters of the column names; see the tables."
        if text not in texts:
            texts.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # some libraries' are both
        warnings.showwarning = collect
        yield texts


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, show the stage of long work. Fits do not know their length in advance."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    start, steps = monotonic(), 0
    bar = Progress(
        TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(),
        TextColumn("{task.fields[steps]}"),
    )  # fmt: skip
    task = bar.add_task("Starting", total=None, steps="")

    def show(stage: str) -> None:
        nonlocal steps
        steps = steps + 1 if stage == bar.tasks[0].description else 1
        bar.update(task, description=stage, steps=f"step {steps:,}" if steps > 1 else "")

    live = Live(
        console=Console(stderr=True),
        transient=True,
        get_renderable=lambda: bar if monotonic() - start > _PATIENCE else "",
    )
    with live, progress.listening(show):
        yield
