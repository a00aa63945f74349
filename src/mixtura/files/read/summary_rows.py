"""Rows of totals or means at either end of a sheet, which would pass for tiny clusters."""

import re
from collections import Counter
from itertools import compress

import numpy as np

from mixtura.arrays import Floats
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.store import Store

_FIRST_ROWS, _LAST_ROWS, _SPREAD_ROWS = 2, 8, 200
_LABEL = re.compile(r"(?i)\W*((grand |sub-?)?totals?|sum|mean|average|median)\W*")
_CHANCE_SUM_ROWS = 8  # fewer values than this can add up to the next one by chance
_CHANCE = 2e-5  # that an ordinary row lies as near the mean, below which a row is the mean


@np.errstate(all="ignore")
def refuse_summary_rows(part: LinedTable, store: Store, used: list[int]) -> None:
    """Judged by some of the store's columns."""
    n_rows, totals = part.n_rows, store.profiles[part].totals[:2, used]
    top, tail = range(min(_FIRST_ROWS, n_rows - 1)), range(max(n_rows - _LAST_ROWS, 1), n_rows)
    start = store.load(part, slice(0, _SPREAD_ROWS))[:, used]
    end = store.load(part, slice(tail.start, n_rows))[:, used]
    has_values = ~np.isnan(np.r_[start[: len(top)], end]).all(axis=1)
    labelled = _labelled(part, tail) & set(compress([*top, *tail], has_values))

    for row in reversed(tail):  # upwards, so that no ordinary row is taken into the footer
        if row in labelled or _summarise(end[row - tail.start :], start[:row], totals):
            first = min(one for one in [row, *labelled] if one in tail)
            n_footer = n_rows - first + (part.options.footer_rows or 0)
            raise _refusal(part, first, f"pass --footer-rows {n_footer} to end the table above it")
    for row in top:
        if row in labelled or _summarise(start[row : row + 1], start[row + 1 :], totals):
            skip = f"pass --first-row {part.records([row + 1])[0].line} to start the table below it"
            raise _refusal(part, row, "delete that line" if row else skip)


def _summarise(rows: Floats, others: Floats, totals: Floats) -> bool:
    """Whether one of `rows` is the sum or the mean of the rest, of which `others` are a sample."""
    sums, counts = totals - [np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0)]
    low, high, near = np.fmin.reduce(others), np.fmax.reduce(others), _rounding(rows)
    is_sum = (np.abs(rows - sums) <= near) & (np.abs(rows) > 1.5 * np.fmax(high, -low))
    is_sum &= near < np.where(rows == sums, 0.04, 0.002) * np.abs(sums)  # not just a digit or two
    is_sum &= 2 * is_sum.sum(axis=1, keepdims=True) >= (~np.isnan(rows)).sum(axis=1, keepdims=True)
    is_mean = ((np.abs(rows - sums / counts) <= near) | np.isnan(rows)).all(axis=1)
    chance = np.fmin(5 * near / (high - low), 1).prod(axis=1)  # a range is about five deviations
    return bool(((is_sum @ counts >= _CHANCE_SUM_ROWS) | (is_mean & (chance < _CHANCE))).any())


def _rounding(values: Floats) -> Floats:
    """Half a unit of each value's last decimal place, plus the error of a long sum."""
    scales = 10.0 ** np.arange(9)[:, None, None]
    halves = np.where(np.rint(values * scales) / scales == values, 0.5 / scales, 0)
    return np.asarray(halves.max(axis=0) + 1e-9 * np.abs(values))


def _labelled(part: LinedTable, tail: range) -> set[int]:
    """The first rows, and those of `tail`, that begin with a word such as Total as no others do."""
    rows = dict(enumerate(zip(*(cells[:_SPREAD_ROWS] for cells in part.head), strict=True)))
    rows |= {row: tuple(one.cells) for row, one in zip(tail, part.records(tail), strict=True)}
    labels = {row: next(filter(str.strip, cells), "") for row, cells in rows.items()}
    counts = Counter(labels.values())
    return {row for row, one in labels.items() if counts[one] == 1 and _LABEL.fullmatch(one)}


def _refusal(part: LinedTable, row: int, remedy: str) -> ValueError:
    return ValueError(
        f"The row on {part.where(row)} is a total or a summary of the others; {remedy}, or "
        "pass --footer-rows 0 to keep it."
    )
