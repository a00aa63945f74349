"""What the fitting code may ask of rows, wherever they are."""

import functools
from abc import ABC
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mixtura.data.block import Block, Merge, Result, Work
from mixtura.data.columns import Levels
from mixtura.data.device import Array
from mixtura.data.errors import RowError

Check = Callable[[Block], Block]  # raises a `RowError`, or gives the block ready for use
Answer = Callable[[Block], Array]  # gives an array with one row for each row of the block

_ANSWER_WORK = 1000


class Source(Protocol):
    """Runs functions over all its rows, block by block, and knows no statistics.

    Blocks come in row order, with cuts that never vary, and carry their weights and extras. A
    function may run in another process, so it must pickle and return all that it finds.
    `work_per_row` is roughly the function's multiply-adds, from which a source sizes its blocks.
    """

    if TYPE_CHECKING:  # so that a subclass may keep them as properties or as plain attributes

        @property
        def n_rows(self) -> int: ...
        @property
        def n_columns(self) -> int: ...
        @property
        def total_weight(self) -> float: ...

    @property
    def columns(self) -> Sequence[str] | None:
        """The columns' names, if they have any."""
        return None

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterable[Result]:
        """The function's result on each block.

        A `portable` function takes a `DeviceBlock` too; any other gets its blocks on the host.
        """

    def reduce(
        self,
        function: Work[Result],
        merge: Merge[Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        """One result for all rows. `merge` joins those of consecutive rows, and may reuse them."""
        return functools.reduce(merge, self.map(function, work_per_row, portable))

    def sample(self, size: int, seed: int) -> Block:
        """About `size` rows drawn evenly, with their own weights; all rows if there are no more."""

    def locate(self, row: int) -> str | None:
        """Where a person would find the row, such as a file and a line, beyond its number."""
        return None


class ExternalSource(Source, ABC):
    """Rows that stay where the caller has them: in files, in Dask or on a device."""

    is_lazy = False  # whether even counting the rows would compute them
    is_vector = False  # whether its one column was given as a one-dimensional array

    @property
    def levels(self) -> Levels:
        """Those of the columns that hold codes of categories, as in `Columns`."""
        return {}

    def map_rows(self, check: Check, answer: Answer, portable: bool = False) -> Array:
        """`answer(check(block))` of all blocks as one array, which is kept where the rows are."""
        return np.concatenate(list(self._answers(check, answer, portable)))

    def _answers(self, check: Check, answer: Answer, portable: bool) -> Iterator[Array]:
        return checked_map(self, lambda block: answer(check(block)), _ANSWER_WORK, portable)

    def with_roles(self, **roles: str | tuple[str, ...]) -> "ExternalSource":
        """The same rows, with the columns of these names as their "weight" or as extras."""
        raise ValueError(f"These rows have no further columns, such as for {min(roles)}.")

    def with_levels(self, levels: Levels | None) -> "ExternalSource":
        """The same rows, with categories coded by these levels, or by their own if None."""
        return self

    def persisted(self, change: Callable[[Block], Block]) -> Source | None:
        """For passes alone: the blocks changed once and kept, if there is room to keep them."""
        return None


@contextmanager
def locating(source: Source, start: int = 0) -> Iterator[None]:
    """Add its place in `source` to an error about a row that was counted from the row `start`."""
    try:
        yield
    except RowError as error:
        if error.place:
            raise
        raise error.shifted(start, source.locate(start + error.row)) from None


def checked_map(
    source: Source, function: Work[Result], work_per_row: int, portable: bool = False
) -> Iterator[Result]:
    """`source.map` for a function that may raise a `RowError` about a row of its block.

    A block does not know where it starts, so the error travels back as a result. The first in row
    order is raised, with the row's number and place in the source.
    """
    start = 0
    for n_rows, outcome in source.map(partial(_attempt, function), work_per_row, portable):
        if isinstance(outcome, RowError):
            raise outcome.shifted(start, source.locate(start + outcome.row))
        start += n_rows
        yield outcome


def _attempt(function: Work[Result], block: Block) -> tuple[int, Result | RowError]:
    try:
        return block.n_rows, function(block)
    except RowError as error:
        return block.n_rows, error.with_traceback(None)  # whose frames would keep the block alive
