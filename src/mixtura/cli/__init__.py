"""The mixtura command: one file a subcommand.

Heavy libraries are imported inside the subcommands, so that help and bad input answer at once.
"""

import gc
import signal
import sys
from typing import Annotated

import typer

from mixtura.cli.classify import classify
from mixtura.cli.cluster import cluster
from mixtura.cli.deconvolve import deconvolve
from mixtura.cli.options import with_groups
from mixtura.cli.predict import predict
from mixtura.cli.terminal import complain

_STOPS = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
for subcommand in (cluster, classify, deconvolve, predict):
    app.command()(with_groups(subcommand))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mixtura {version('mixtura')}")
        raise typer.Exit


@app.callback()
def _mixtura(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_show_version, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Fit mixtures without losing the small clusters."""


def run(arguments: list[str]) -> int:
    """Run the command and return its exit status. Every fault of the input is one line."""
    try:
        return int(app(arguments or ["--help"], prog_name="mixtura", standalone_mode=False) or 0)
    except typer.TyperException as error:
        message = getattr(error, "format_message", error.__str__)()
        complain("Error", f"{message.rstrip('.')}; see --help.")
        return 2
    except (ValueError, OSError) as error:
        complain("Error", str(error))
    except MemoryError:
        complain("Error", "There is not enough memory; use fewer columns or components.")
    return 1


def _interrupt(number: int, frame: object) -> None:
    """Clean up as after Ctrl-C, undisturbed by the second signal that a closing terminal sends."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


class _WithoutPandas:
    """Arrow would import pandas, which is slow, only to ask whether each array is one of its."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command does not use pandas.", name=name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for stop in _STOPS:
        if signal.getsignal(stop) is not signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(stop, _interrupt)
    # Looking for garbage among the libraries' objects, as they load and at exit, would be a
    # quarter of a small job.
    gc.set_threshold(200_000)
    sys.meta_path.insert(0, _WithoutPandas())
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
