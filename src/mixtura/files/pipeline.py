"""Work on the pieces of a file on all cores while the next are read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from mixtura.data.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16  # each has a piece in hand


def pipelined(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(function, items)`, taking only a few items ahead."""
    n_threads, waiting = min(thread_count(), _MOST_THREADS), deque[Future[Result]]()
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        yield from map(Future.result, waiting)
