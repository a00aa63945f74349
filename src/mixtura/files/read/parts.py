"""Several files with the same columns, as one table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow

from mixtura.files import arrow
from mixtura.files.read.table import Table
from mixtura.files.wording import count

_REMEDY = "give intact files of one format with the same columns, or leave one out"


class Parts(Table):
    """Each part is read by itself, so that a fault names its file."""

    def __init__(self, name: str, parts: list[Table]) -> None:
        first, settled = parts[0], [part for part in parts if not part.notation.unsettled]
        for part in parts[1:]:
            if (part.has_types, part.names) != (first.has_types, first.names):
                raise _unlike(first, part)
        for part in settled:
            if part.notation != settled[0].notation:
                raise ValueError(
                    f"{part.name} and {settled[0].name} have different decimal marks; write "
                    "both with the same one."
                )
        # Text that is cut inside its last number still parses, so only the other parts can tell.
        if 0 < len(cut := [part for part in parts if not part.ends_its_last_line]) < len(parts):
            raise ValueError(
                f"{cut[0].name} stops in the middle of a line, unlike the other files, so it "
                "looks truncated; copy it again, or end its last line."
            )
        self._parts, self.has_types = parts, first.has_types
        types = [_common_type(parts, j) for j in range(len(first.header))]
        super().__init__(name, first.header, types, first.options)
        self.delimiter, self.declared = first.delimiter, first.declared
        self.metadata = first.metadata if types == first.types else None
        self.n_rows = sum(part.n_rows for part in parts)
        heads = zip(*(part.head for part in parts), strict=True)
        self.head = [next(filter(any, column), []) for column in heads]
        careful = max(parts, key=lambda part: len(part.notation.unsettled))
        for table in (self, *parts):
            table.notation = [*settled, careful][0].notation

    @property
    def parts(self) -> list[Table]:
        return self._parts

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        for part in self.parts:
            with part.reading():
                for batch in part.batches(columns):
                    cells = map(_cast, batch.columns, [self.types[j] for j in columns])
                    yield pyarrow.record_batch(list(cells), batch.schema.names)

    def remarks(self) -> list[str]:
        """The parts' notes, those that repeat only once."""
        files: dict[str, list[str]] = {}
        for part in self.parts:
            for note in part.remarks():
                files.setdefault(note, []).append(part.name)
        notes = [
            f"In {names[0] if len(names) == 1 else count(len(names), 'file')}: {note}"
            for note, names in files.items()
        ]
        folders = (one for part in self.parts for one in Path(part.name).parent.parts)
        keys = (one for one in folders if "=" in one and one.partition("=")[0] not in self.names)
        if key := next(keys, None):
            notes.insert(0, f"Folder names such as {key} do not become columns.")
        return [f"Read {count(len(self.parts), 'file')}.", *notes[:8]]

    def place(self, row: int) -> str:
        return self.where(row)

    def cells(self, rows: Sequence[int], column: int) -> list[str]:
        return [part.cells([row], column)[0] for part, row in map(self.locate, rows)]


def _unlike(first: Table, part: Table) -> ValueError:
    lacking = [name for name in first.names if name not in part.names]
    added = [name for name in part.names if name not in first.names]
    if part.has_types != first.has_types:
        cause = "is damaged, or is not in the format of"
    elif lacking or added:
        cause = f"lacks the column {lacking[0]!r} of" if lacking else f"adds {added[0]!r} to"
    else:
        cause = "has its columns in another order than"
    return ValueError(f"{part.name} {cause} {first.name}; {_REMEDY}.")


def _common_type(parts: list[Table], j: int) -> pyarrow.DataType:
    """A type that holds a column of every part, as double does where one has only integers."""
    if len({part.types[j] for part in parts}) > 1:  # nulls have whatever type a writer thought of
        filled = [p for p in parts if any(b.column(0).null_count < len(b) for b in p.batches([j]))]
        parts = filled or parts[:1]
    for part in parts:
        if part.may_hold_numbers(j) != (first := parts[0]).may_hold_numbers(j):
            raise ValueError(
                f"Column {part.names[j]!r} is {part.types[j]} in {part.name} but {first.types[j]} "
                f"in {first.name}; {_REMEDY}."
            )
    schemas = [pyarrow.schema([("", kind)]) for kind in {part.types[j] for part in parts}]
    try:
        return pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
    except pyarrow.ArrowException:
        return pyarrow.string()


def _cast(cells: pyarrow.Array, kind: pyarrow.DataType) -> pyarrow.Array:
    if cells.null_count == len(cells):
        return pyarrow.nulls(len(cells), kind)
    return cells if cells.type == kind else cells.cast(kind, safe=not arrow.is_numeric(kind))
