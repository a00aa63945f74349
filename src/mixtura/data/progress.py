"""How fitting loops tell a listener, such as the command's progress bar, that work goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def advance(stage: str) -> None:
    """Report one more step of the named stage. Does nothing unless somebody listens."""
    listener = _listener.get()
    if listener is not None:
        listener(stage)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Pass every step that this thread reports to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@dataclass
class Tally:
    rows: int = 0


_tally: ContextVar[Tally | None] = ContextVar("tally", default=None)


def visit(n_rows: int) -> None:
    """Report a pass over so many rows."""
    if tally := _tally.get():
        tally.rows += n_rows


@contextmanager
def counting_rows() -> Iterator[Tally]:
    """Add up the rows of every pass that this thread reports."""
    token = _tally.set(tally := Tally())
    try:
        yield tally
    finally:
        _tally.reset(token)
