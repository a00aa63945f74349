"""Quantiles of many discrete distributions at once, one in each column of a table."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel


@kernel
def locate_levels(mass: Floats, level: Floats, line: Floats, fraction: Floats) -> None:
    """Find the line of `mass` (m, n) in which each column's running sum reaches its level, and
    the fraction of that line's mass it takes. A level never reached gives the last line of mass."""
    wanted = np.empty(len(level))
    for i in range(len(level)):
        wanted[i] = max(level[i], 1e-300)
    for j in range(len(mass)):
        masses = mass[j]
        for i in range(len(level)):
            open_here = (wanted[i] > 0) & (masses[i] > 0)
            line[i] = j if open_here else line[i]
            fraction[i] = wanted[i] if open_here else fraction[i]
            wanted[i] -= masses[i]
    for i in range(len(level)):
        fraction[i] = min(fraction[i] / max(mass[int(line[i]), i], 1e-300), 1.0)
