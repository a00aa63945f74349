"""The rows that a report lists as the most unusual."""

from collections.abc import Iterable, Iterator

import numpy as np

from mixtura.files.scan import Scan
from mixtura.files.wording import count
from mixtura.files.write.labelled import Results
from mixtura.report.summary import Block, Grid, Note

_LISTED = 10
_RATE = 0.01


class Unusual:
    """Keeps the rows of least `outlier_pvalue`, with their result `group`, while they pass."""

    def __init__(self, scan: Scan, group: str) -> None:
        self._scan, self._group, self._n_rows, self._n_below = scan, group, 0, 0
        self._least: list[tuple[float, int, str]] = []

    def watch(self, runs: Iterable[Results]) -> Iterator[Results]:
        for run in runs:
            if found := run.columns:
                pvalues = np.asarray(found["outlier_pvalue"])
                for row in np.argsort(pvalues, kind="stable")[:_LISTED].tolist():
                    name = str(found[self._group][row])
                    self._least.append((float(pvalues[row]), self._n_rows + row, name))
                self._least = sorted(self._least)[:_LISTED]
                self._n_rows += len(pvalues)
                self._n_below += int(np.count_nonzero(pvalues < _RATE))
            yield run

    def blocks(self) -> list[Block]:
        rows = self._scan.table_rows([row for _, row, _ in self._least])
        body = [
            [self._scan.table.place(row), name, f"{pvalue:.2g}"]
            for row, (pvalue, _, name) in zip(rows, self._least, strict=True)
        ]
        text = (
            "The p-value is the share of ordinary new rows that would look at least as unusual. "
            f"It is under {_RATE} for {count(self._n_below, 'row')}."
        )
        header = ["row", self._group, "p-value"]
        return [Grid("The most unusual rows", header, body, (0,)), Note(text)]
