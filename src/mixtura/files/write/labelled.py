"""Write a table's own rows again, each followed by its results."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray

from mixtura.arrays import Bools
from mixtura.data.progress import advance
from mixtura.files import arrow, sizes
from mixtura.files.names import unique_names
from mixtura.files.read.table import Table
from mixtura.files.write.parquet_output import write_parquet
from mixtura.files.write.text_output import write_text

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def table_format(path: Path) -> str:
    for suffix in filter(path.name.lower().endswith, _SUFFIXES):
        return suffix
    raise ValueError(
        f"Cannot tell what kind of table {path} should be; end its name in "
        f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}."
    )


class Results(NamedTuple):
    """New columns for a run of rows, with a value for each `answered` row (by default, all).

    Where no row is answered, there need be no columns.
    """

    columns: Mapping[str, NDArray[np.generic]]
    answered: Bools | None = None


def write_labelled(table: Table, runs: Iterable[Results], path: Path, suffix: str) -> list[str]:
    """Write every row with its results. Returns notes on what had to be written differently."""
    runs, unanswered = iter(runs), []
    while not (first := next(runs)).columns:
        unanswered.append(first)
    results = arrow.Queue(_batch(run, first) for run in chain(unanswered, [first], runs))

    own = [name.casefold() for name in table.names]
    added = unique_names([*own, *first.columns])[len(own) :]
    notes = [
        f"The input already has a column {name!r}, so the new one is {new!r}."
        for name, new in zip(first.columns, added, strict=True)
        if new != name
    ]
    size = sizes.written_rows(len(table.header) + len(added))
    if suffix == ".parquet":
        write_parquet(table, added, _joined(table, results, size), path)
        return notes
    return notes + write_text(table, added, _joined(table, results, size // 4), path, suffix)


def _batch(results: Results, like: Results) -> pyarrow.RecordBatch:
    """The columns of `like` with a cell for every row, null where it has no answer."""
    columns, answered = results
    arrays = [columns.get(name, example[:0]) for name, example in like.columns.items()]
    batch = pyarrow.record_batch(arrays, list(like.columns))
    if answered is None:
        return batch
    return batch.take(pyarrow.array(np.cumsum(answered) - 1, mask=~answered))


def _joined(table: Table, results: arrow.Queue, size: int) -> Iterator[list[pyarrow.Array]]:
    """The table's columns and then the results, for `size` rows at a time."""
    with table.reading():
        rows = arrow.Queue(table.batches(range(len(table.header))))
        while columns := rows.take(size, sizes.WRITTEN_BYTES):
            advance("Writing the rows")
            added = results.take(len(columns[0]))
            if not added or len(added[0]) < len(columns[0]):
                raise ValueError(f"{table.name} has changed since it was opened; start again.")
            yield columns + added
    results.take(1)  # lets whatever makes the results finish
