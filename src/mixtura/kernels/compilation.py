"""How the command learns that it is waiting for the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event


def on_first_compilation(tell: Callable[[bool], None]) -> AbstractContextManager[object]:
    """Call `tell` when a kernel is first not found on disk, with whether it can be kept there."""
    listening: AbstractContextManager[object] = event.install_listener("numba:compile", _Once(tell))
    return listening


class _Once(event.Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[bool], None]) -> None:
        self._waiting = [tell]

    def on_start(
        self, started: event.Event
    ) -> None:  # Numba holds its lock, so one thread at a time
        if self._waiting:
            self._waiting.pop()(started.data["dispatcher"].stats.cache_path is not None)

    def on_end(self, ended: event.Event) -> None:
        pass
