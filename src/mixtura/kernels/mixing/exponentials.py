"""Vectorised steps on a table of log-densities, which has one line for each atom."""

import math

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel
from mixtura.kernels.lanes import WIDE, exp, if_above, load, log, repeat, store

_CEILING = 300.0  # leaves room to square the result
_LOWEST = -1e300  # stands for a term so far from its atom that the square overflowed


@kernel
def exponentiate(table: Floats, shift: Floats, out: Floats) -> None:
    """out[j, i] ← exp(table[j, i] − shift[0, i]); `out` may be the table."""
    n_lines, n = table.shape
    whole = n - n % WIDE
    for j in range(n_lines):
        for i in range(0, whole, WIDE):
            power = load(table, j, i, WIDE) - load(shift, 0, i, WIDE)
            store(out, j, i, exp(if_above(power, _CEILING, _CEILING, power)))
        for i in range(whole, n):
            out[j, i] = math.exp(min(table[j, i] - shift[0, i], _CEILING))


@kernel
def normalize_columns(table: Floats, offsets: Floats, sums: Floats) -> None:
    """With tⱼ = exp(table[j, i] + offsets[j]): table[j, i] ← tⱼ / Σt, and sums[0, i] ← log Σt."""
    n_lines, n = table.shape
    whole = n - n % WIDE
    for i in range(0, whole, WIDE):
        top, total = repeat(_LOWEST, WIDE), repeat(0.0, WIDE)
        for j in range(n_lines):
            term = load(table, j, i, WIDE) + offsets[j]
            store(table, j, i, if_above(_LOWEST, term, _LOWEST, term))
            top = if_above(term, top, term, top)
        for j in range(n_lines):
            term = exp(load(table, j, i, WIDE) - top)
            store(table, j, i, term)
            total += term
        store(sums, 0, i, top + log(total))
        total = 1.0 / total
        for j in range(n_lines):
            store(table, j, i, load(table, j, i, WIDE) * total)
    for i in range(whole, n):
        highest, added = _LOWEST, 0.0
        for j in range(n_lines):
            table[j, i] = max(table[j, i] + offsets[j], _LOWEST)
            highest = max(highest, table[j, i])
        for j in range(n_lines):
            table[j, i] = math.exp(table[j, i] - highest)
            added += table[j, i]
        sums[0, i] = highest + math.log(added)
        for j in range(n_lines):
            table[j, i] /= added


@kernel
def log_one_plus(line: Floats) -> None:
    """line[0, i] ← log(1 + line[0, i]) for values from 0 up, in place; at most log 1e299."""
    n = line.shape[1]
    whole = n - n % WIDE
    for i in range(0, whole, WIDE):
        value = load(line, 0, i, WIDE)
        store(line, 0, i, log(1.0 + if_above(value, 1e299, 1e299, value)))
    for i in range(whole, n):
        line[0, i] = math.log1p(min(line[0, i], 1e299))


@kernel
def parabolas(rows: Floats, theta: Floats, table: Floats) -> None:
    """table[j, i] ← a + b (x − θⱼ)², where rows[:, i] is (x, a, b)."""
    x, a, b = rows[0], rows[1], rows[2]
    for j in range(len(theta)):
        line, centre = table[j], theta[j]
        for i in range(len(x)):
            distance = x[i] - centre
            line[i] = a[i] + b[i] * (distance * distance)
