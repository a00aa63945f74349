"""Run a function over blocks on all cores, with a result that no thread count can change."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """The cores this process may use, or OMP_NUM_THREADS (which joblib sets in its workers)."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="mixtura")  # started on demand


def map_in_order(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, shared between this thread and the pool."""
    n_threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if n_threads == 1:
        return [function(item) for item in items]

    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            for _ in waiting:  # after an error or Ctrl-C, leave nothing for the other threads
                pass

    others = [_pool().submit(work) for _ in range(n_threads - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return results


class _BlasLimit:
    """Counts the callers that want BLAS on one thread; the last to leave restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None


_blas_limit = _BlasLimit()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl ignores OpenBLAS limits from all threads but one: be that one, briefly."""
    with _blas_limit.lock:
        OpenBLASController.clear_controlling_thread(force=True)
        yield
        OpenBLASController.clear_controlling_thread()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own threads would fight ours and change its sums."""
    with _in_control():
        if _blas_limit.holders == 0:
            _blas_limit.limiter = _blas().limit(limits=1)
        _blas_limit.holders += 1
    try:
        yield
    finally:
        with _in_control():
            _blas_limit.holders -= 1
            if _blas_limit.holders == 0:
                _blas_limit.limiter.restore_original_limits()


def _forget_threads() -> None:
    _pool.cache_clear()
    _blas_limit.lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_forget_threads)
