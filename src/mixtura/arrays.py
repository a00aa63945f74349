"""Names for the array types used throughout."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Cut: TypeAlias = "slice[int, int, None]"  # a bare `slice` is one of `Any`
Objects = NDArray[np.object_]
