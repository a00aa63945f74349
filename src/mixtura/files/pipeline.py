"""Work on the pieces of a file on all cores while the next are read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from mixtura.data.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")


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
