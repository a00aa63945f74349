"""Hold BLAS to one thread during a fit, and give the process its own setting back afterwards.

The setting is shared by the whole process. threadpoolctl lets the first thread that changes it be
in control of it, and ignores all others until that thread gives up control or ends.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from traceback import walk_stack
from types import FrameType

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_POLL_SECONDS = 0.002


@cache
def _libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401 - SciPy has a BLAS of its own, which must be loaded to be seen

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _Limit:
    """Counts the callers that want one thread. The first sets it, and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.before: Mapping[LibController, int] = {}  # the thread counts that we have lowered
        self._guard: threading.Thread | None = None

    def lower(self) -> None:
        if self._guard is not None:
            self._guard = None
            OpenBLASController.clear_controlling_thread(force=True)  # take it from our own guard
        self.before = {blas: n for blas in _libraries() if (n := blas.num_threads) > 1}
        for blas in self.before:
            blas.set_num_threads(1)
        self.before = {blas: n for blas, n in self.before.items() if blas.num_threads == 1}

    def restore(self) -> None:
        """A KMeans that began meanwhile took our 1 for the normal value, and will put it back.

        So a thread of ours stays in control until the calls that are now in scikit-learn end.
        """
        if not self.before:
            return
        self._put_back()
        if calls := _scikit_learn_calls():
            ready = threading.Event()
            self._guard = threading.Thread(target=self._outlast, args=(calls, ready), daemon=True)
            self._guard.start()
            ready.wait()
        OpenBLASController.clear_controlling_thread()
        self.before = {}

    def _put_back(self) -> None:
        OpenBLASController.clear_controlling_thread(force=True)  # from the thread that lowered it
        for blas, n_threads in self.before.items():
            blas.set_num_threads(n_threads)

    def _outlast(self, calls: set[FrameType], ready: threading.Event) -> None:
        self._put_back()
        ready.set()
        while self._guard is threading.current_thread() and calls & _scikit_learn_calls():
            time.sleep(_POLL_SECONDS)
        with self.lock:
            if self._guard is threading.current_thread():
                self._guard = None


def _scikit_learn_calls() -> set[FrameType]:
    """Those of other threads."""
    tops = sys._current_frames()
    del tops[threading.get_ident()]
    frames = (frame for top in tops.values() for frame, _ in walk_stack(top))
    return {frame for frame in frames if frame.f_globals.get("__name__", "").startswith("sklearn.")}


_limit = _Limit()


def blas_threads() -> list[int]:
    """For each BLAS in the process, the threads that it may use outside `serial_blas`."""
    return [_limit.before.get(blas) or blas.num_threads for blas in _libraries()]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own threads would fight ours and change its sums."""
    with _limit.lock:
        if not _limit.holders:
            _limit.lower()
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.restore()


def _renew_lock() -> None:
    _limit.lock = threading.Lock()


if sys.platform != "win32":  # in a forked child, no thread is left to release the parent's lock
    os.register_at_fork(after_in_child=_renew_lock)
