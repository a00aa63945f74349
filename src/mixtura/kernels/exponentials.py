"""Vectorised exponentials of a table of log-densities, one line of it for each atom."""

import math

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel
from mixtura.kernels.lanes import WIDE, exp, if_above, load, store

_CEILING = 300.0  # leaves room to square the result


@kernel
def exponentiate(table: Floats, shift: Floats) -> None:
    """table[j, i] ← exp(table[j, i] − shift[0, i]), in place."""
    n_lines, n = table.shape
    whole = n - n % WIDE
    for j in range(n_lines):
        for i in range(0, whole, WIDE):
            power = load(table, j, i, WIDE) - load(shift, 0, i, WIDE)
            store(table, j, i, exp(if_above(power, _CEILING, _CEILING, power)))
        for i in range(whole, n):
            table[j, i] = math.exp(min(table[j, i] - shift[0, i], _CEILING))
