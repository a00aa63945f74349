"""Quantiles of many distributions at once, one in each column of a table."""

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel
from mixtura.kernels.lanes import WIDE, if_above, load, repeat, store


@kernel
def locate_levels(mass: Floats, state: Floats) -> None:
    """Follow the running sum of each column of `mass` (m, n) while it is below state[0].

    The number of lines passed goes to state[1], and their sum to state[2]; both start at zero.
    """
    n_lines, n = mass.shape
    whole = n - n % WIDE
    for i in range(0, whole, WIDE):
        level = load(state, 0, i, WIDE)
        running, passed, below = repeat(0.0, WIDE), repeat(0.0, WIDE), repeat(0.0, WIDE)
        for j in range(n_lines):
            running += load(mass, j, i, WIDE)
            passed += if_above(level, running, 1.0, 0.0)
            below = if_above(level, running, running, below)
        store(state, 1, i, passed)
        store(state, 2, i, below)
    for i in range(whole, n):
        for j in range(n_lines):
            if state[2, i] + mass[j, i] >= state[0, i]:
                break
            state[1, i] += 1
            state[2, i] += mass[j, i]
