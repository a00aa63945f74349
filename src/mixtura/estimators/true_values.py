"""The answer of a finite mixture's `posterior`: the true values behind measured rows."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial
from typing import cast

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.inputs import Reader
from mixtura.data.uncertainty import ERRORS
from mixtura.finite.measurement import shrinkage


class TrueValues:
    """What is known of each cell's true value, given its row and the fitted mixture.

    Every answer has the shape of the rows: (n, d), or (n,) for a vector. It is worked out when it
    is first asked for, and is lazy for Dask input.

    Attributes
    ----------
    mean : The best estimates, which are shrunk towards the clusters that each row may belong to.
    sd : Their standard deviations.

    Examples
    --------
    >>> from mixtura import GaussianMixture
    >>> model = GaussianMixture.from_parameters([1.0], [0.0], [1.0])
    >>> posterior = model.posterior([[2.0], [2.0]], errors=[1.0, 0.0])
    >>> posterior.mean[:, 0]
    array([1., 2.])
    """

    def __init__(
        self,
        describe: Callable[[shrinkage.Statistic, Block], Floats],
        reader: Reader,
        X: object,
        errors: object,
    ) -> None:
        self._describe, self._reader, self._given = describe, reader, (X, {ERRORS: errors})
        self._rows: Block | None = None
        rows, _ = reader.open(X, None, {ERRORS: errors})
        self._is_vector = (
            np.ndim(cast(Floats, X)) < 2 if isinstance(rows, Block) else rows.is_vector
        )
        if isinstance(rows, Block):
            # A copy, since the caller may change the arrays before asking for an answer.
            self._rows = deepcopy(cast(Block, reader.checked(X, None, {ERRORS: errors})[0]))

    @cached_property
    def mean(self) -> Floats:
        return self._answer(shrinkage.mean)

    @cached_property
    def sd(self) -> Floats:
        return self._answer(shrinkage.deviation)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval (low, high) that holds each true value with probability `level`."""
        if not 0 < level < 1:
            raise ValueError(f"An interval's level lies between 0 and 1, not {level}; try 0.95.")
        low, high = (partial(shrinkage.quantile, (1 + side * level) / 2) for side in (-1, 1))
        return self._answer(low), self._answer(high)

    def _answer(self, statistic: shrinkage.Statistic) -> Floats:
        answer: Callable[[Block], Floats] = partial(self._describe, statistic)
        if self._is_vector:
            answer = partial(_only_column, answer)
        if self._rows is not None:
            return answer(self._rows)
        return cast(Floats, self._reader.for_each_row(answer, *self._given, portable=False))


def _only_column(answer: Callable[[Block], Floats], rows: Block) -> Floats:
    return answer(rows)[:, 0]
