"""The table of the rows with the highest and lowest estimates."""

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block, concatenate
from mixtura.estimators.nonparametric.labels import Effects
from mixtura.files.read.notation import is_number
from mixtura.files.scan import Scan
from mixtura.report.summary import Grid, number, shorten

_ROWS_AT_EACH_END = 10


class Ranking:
    """Keeps the extreme rows among those that it is shown."""

    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._rows: Ints = np.empty(0, np.intp)
        self._means: Floats = np.empty(0)
        self._data: list[Block] = []
        self._knowns: set[float] = set()  # more than one if the rows' differ

    def see(self, start: int, data: Block, means: Floats) -> None:
        chosen = _ends(means)
        rows, means = np.r_[self._rows, start + chosen], np.r_[self._means, means[chosen]]
        kept = _ends(means)
        self._rows, self._means = rows[kept], means[kept]
        self._data = [concatenate([*self._data, data[chosen]])[kept]]
        if len(self._knowns) < 2:
            known = self._effects.model.noise.stated(data)
            self._knowns |= {known.min(), known.max()}

    def grid(self) -> Grid:
        model, ask, scan = self._effects.model, self._effects.questions, self._effects.scan
        family, end = model.family, _ROWS_AT_EACH_END
        order = np.lexsort((self._rows, -self._means))
        title = f"The estimated {family.parameter} of each row"
        if is_cut := len(order) < scan.n_rows:
            order = order[np.r_[:end, -end:0]]
            title = f"The {end} highest and {end} lowest estimates of the true {family.parameter}"
        shown = self._data[0][order]
        posterior = model.posterior(shown, ask.smooth)
        low, high = posterior.interval(ask.level)
        resolution = float(np.median(high - low)) / 2

        columns = [
            row_names(scan, self._rows[order].tolist()),
            [shorten(scan.columns[0]), *map("{:.6g}".format, shown.values[:, 0])],
        ]
        if family.known and len(self._knowns) > 1:
            columns.append([family.known, *map("{:.6g}".format, model.noise.stated(shown))])
        if shown.weights.size:
            columns.append(["weight", *map("{:,.10g}".format, shown.weights)])
        for name, values in (("estimate", posterior.mean), ("from", low), ("to", high)):
            columns.append([name, *(number(value, resolution) for value in values)])
        header, *body = map(list, zip(*columns, strict=True))
        if is_cut:
            body.insert(end, ["..."] + [""] * (len(header) - 1))
        return Grid(f"{title}, with {100 * ask.level:g}% intervals", header, body, words=(0,))


def _ends(means: Floats) -> Ints:
    end = _ROWS_AT_EACH_END
    if len(means) <= 2 * end + 5:
        return np.arange(len(means))
    return np.argpartition(means, [end, -end])[np.r_[:end, -end:0]]


def row_names(scan: Scan, rows: list[int]) -> list[str]:
    """The heading and cells of the first column that names rows, or else their numbers."""
    table, rows = scan.table, scan.table_rows(rows)
    part = max(table.parts, key=lambda part: part.n_rows)
    for column in sorted(set(range(min(len(table.names), 3))) - table.measurements):
        cells = part.head[column] or part.cells(range(part.n_rows)[:1000], column)
        is_measured = any(is_number(cell) and not cell.strip().isdecimal() for cell in cells)
        if not is_measured and len(set(cells)) > 0.9 * len(cells):
            return [*map(shorten, [table.names[column], *table.cells(rows, column)])]
    return ["row", *(str(row + 1) for row in rows)]
