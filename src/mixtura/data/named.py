"""An array with column names, for callers that have no data frame library."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from mixtura.arrays import Floats
from mixtura.data.columns import Levels


@dataclass(frozen=True)
class NamedColumns:
    values: Floats  # (n_rows, n_columns)
    columns: list[str]
    levels: Levels = field(default_factory=dict)  # of the columns that hold codes

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)
