"""Run a function over blocks on all cores, with a result that no thread count can change."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from mixtura.data.blas import blas_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """The cores that this process may use, within `OMP_NUM_THREADS` and `threadpool_limits`."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")  # which joblib sets in its workers
    # `threadpool_limits` shows in the thread count of BLAS, as does a setting meant for BLAS alone.
    own = [os.environ.get(name) for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")]
    limits = [count for count in blas_threads() if count < cores and str(count) not in own]
    return min([int(asked) if asked.isdigit() and int(asked) > 0 else cores, *limits])


@cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    """No larger than needed: a busy machine would start ever more, each with memory of its own."""
    return ThreadPoolExecutor(max_workers=n_threads - 1, thread_name_prefix="mixtura")


def map_in_order(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, shared between this thread and the pool."""
    n_threads = thread_count() if len(items) > 1 else 1
    if n_threads == 1:
        return [function(item) for item in items]

    results: dict[int, Result] = {}
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            for _ in waiting:  # after an error or Ctrl-C, leave nothing for the other threads
                pass

    others = [_pool(n_threads).submit(work) for _ in range(min(n_threads, len(items)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[index] for index in range(len(items))]


def pipelined(
    function: Callable[[Item], Result], items: Iterable[Item], most_threads: int = 16
) -> Iterator[Result]:
    """`map(function, items)`, taking only as many items ahead as there are threads."""
    if (n_cores := thread_count()) == 1:
        yield from map(function, items)
        return
    n_threads, waiting = min(n_cores, most_threads), deque[Future[Result]]()
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        yield from map(Future.result, waiting)


if sys.platform != "win32":  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
