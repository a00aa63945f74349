"""What labelling takes for every estimator: checked pieces of a scan, and a file to write."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from mixtura.data.shapes import check_one_a_row, count_columns
from mixtura.data.source import locating
from mixtura.data.survey import check_some_weight, check_weights
from mixtura.files.read.array_table import ArrayTable
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.selection import Request
from mixtura.files.scan import Piece, Scan
from mixtura.files.write.atomic import replacing
from mixtura.files.write.labelled import Results, table_format, write_labelled


@contextmanager
def as_scan(X: object, names: list[str], vectors: Mapping[str, object]) -> Iterator[Scan]:
    """A scan as it is; or an array, mapped or not, with `vectors` as the columns of their roles."""
    if isinstance(X, Scan):
        if vectors:
            raise ValueError(
                f"The rows of files cannot be matched with a separate {next(iter(vectors))}; "
                "give the name of the column that holds it."
            )
        yield X
        return
    if not isinstance(X, np.ndarray) or isinstance(X, np.ma.MaskedArray):
        raise ValueError(f"label cannot take a {type(X).__name__}; give scan(path) or an array.")
    if count_columns(X.shape) != len(names):
        raise ValueError(f"The data has shape {X.shape}; give the {len(names)} columns of the fit.")
    more = [np.asanyarray(vector) for vector in vectors.values()]
    columns = dict(zip(names, np.atleast_2d(X.T), strict=True))
    roles: dict[str, str | tuple[str, ...]] = {}
    for role, vector in zip(vectors, more, strict=True):
        check_one_a_row(role, vector.shape, len(X))
        several = tuple(f"{role}_{j}" for j in range(vector[0].size)) if vector.ndim > 1 else ()
        roles[role] = several or role
        columns |= zip(several or [role], np.atleast_2d(vector.T), strict=True)
    with ArrayTable("the array", [*columns], lambda: [*columns.values()], ReadOptions()) as table:
        table.files = [Path(name) for a in (X, *more) if (name := getattr(a, "filename", None))]
        yield Scan(table, Request(tuple(names), roles), False)


def write_results(scan: Scan, runs: Iterable[Results], out: str | PathLike[str]) -> list[str]:
    """Write the table `out` whole or not at all, and never over one of the scan's files."""
    target = Path(out)
    suffix = table_format(target)
    if target.exists() and any(map(target.samefile, scan.table.files)):
        raise ValueError(f"{target} is one of the scanned files; choose another name.")
    with replacing(target, "table of results") as draft:
        return write_labelled(scan.table, runs, draft, suffix)


def numbered(scan: Scan) -> Iterator[tuple[int, Piece]]:
    """Each piece, with its weights checked, and the number of its first row."""
    start = 0
    for piece in scan.pieces():
        if (weights := piece.extras.get("weight")) is not None and (scan.is_held or weights.any()):
            with locating(scan, start):
                check_weights(weights)
                check_some_weight(bool(weights.any()))
        yield start, piece
        start += len(piece.values)
