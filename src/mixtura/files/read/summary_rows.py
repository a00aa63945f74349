"""Rows of totals or means at either end of a sheet, which would pass for tiny clusters."""

import re

import numpy as np

from mixtura.arrays import Floats
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.store import Store

_FIRST_ROWS, _LAST_ROWS, _SPREAD_ROWS = 2, 8, 200
_LABEL = re.compile(r"(?i)\W*((grand |sub-?)?totals?|sum|mean|average|median)\W*")
_CHANCE_SUM_ROWS = 8  # fewer values than this can add up to the next one by chance
_CHANCE = 2e-5  # that an ordinary row lies as near the mean, below which a row is the mean


def refuse_summary_rows(part: LinedTable, store: Store, totals: Floats, used: list[int]) -> None:
    """`totals` are the sums and the counts of the store's columns, of which some are `used`."""
    n_rows = part.n_rows
    rows = sorted({*range(n_rows)[:_FIRST_ROWS], *range(n_rows)[-_LAST_ROWS:]})
    start = store.load(part, slice(_SPREAD_ROWS))[:, used]
    ends = np.vstack(
        [
            start[:_FIRST_ROWS],
            store.load(part, slice(max(n_rows - _LAST_ROWS, _FIRST_ROWS), None))[:, used],
        ]
    )
    terms = np.stack([np.nan_to_num(ends), ~np.isnan(ends)], axis=1)  # (rows, 2, columns)
    body = start[_FIRST_ROWS : max(n_rows - _LAST_ROWS, n_rows // 2)]
    with np.errstate(all="ignore"):
        size = np.fmax.reduce(np.abs(body), initial=0)
        spread = (np.fmax.reduce(body, initial=np.nan) - np.fmin.reduce(body, initial=np.nan)) / 5
        rounding, labelled = (
            _rounding(ends),
            _labelled(part, rows, [bool(np.isnan(row).all()) for row in ends]),
        )

        def summarise(block: slice) -> bool:
            """Whether one of these rows is the sum or the mean of all the other rows."""
            sums, counts = totals[:, used] - terms[block].sum(axis=0)
            values, near = ends[block], rounding[block]
            is_sum = (np.abs(values - sums) <= near) & (np.abs(values) > 1.5 * size)
            is_sum &= (near < 2e-3 * np.abs(sums)) | (values == sums)
            is_mean = (np.abs(values - sums / counts) <= near) | np.isnan(values)
            chance = np.fmin(near / spread, 1).prod(axis=1)
            is_mean = is_mean.all(axis=1) & (chance < _CHANCE)
            return bool(((is_sum @ counts >= _CHANCE_SUM_ROWS) | is_mean).any())

        # From the last row up, so that no ordinary row is taken into the footer.
        for at in reversed(range(1, len(rows))):
            if rows[at] >= n_rows - _LAST_ROWS and (at in labelled or summarise(slice(at, None))):
                at = min(
                    [at, *(one for one in labelled if rows[one] >= max(n_rows - _LAST_ROWS, 1))]
                )
                n_footer = n_rows - rows[at] + (part.options.footer_rows or 0)
                raise _refusal(
                    part, rows[at], f"pass --footer-rows {n_footer} to end the table above it"
                )
        for at in range(min(_FIRST_ROWS, n_rows - 1)):
            if at in labelled or summarise(slice(at, at + 1)):
                raise _refusal(part, at, "delete that line")


def _rounding(values: Floats) -> Floats:
    """Half a unit of each value's last decimal place, and no less than the error of a long sum."""
    half = 1e-9 * np.abs(values)
    for decimals in range(8, -1, -1):
        half = np.where(values.round(decimals) == values, 0.5 * 10.0**-decimals, half)
    return half + 1e-9 * np.abs(values)


def _labelled(part: LinedTable, rows: list[int], is_blank: list[bool]) -> list[int]:
    """The positions among `rows` of those with a label such as Total that no other row has."""
    columns = [j for j in range(min(len(part.header), 3)) if j not in part.measurements]
    found = []
    for j in columns:
        cells, others = part.cells(rows, j), part.first_cells(j)
        for at, cell in enumerate(cells):
            is_unique = cells.count(cell) == 1 and others.count(cell) <= (rows[at] < len(others))
            found += [at] * bool(_LABEL.fullmatch(cell) and is_unique and not is_blank[at])
    return found


def _refusal(part: LinedTable, row: int, remedy: str) -> ValueError:
    return ValueError(
        f"The row on {part.where(row)} is a total or a summary of the others; {remedy}, or "
        "pass --footer-rows 0 to keep it."
    )
