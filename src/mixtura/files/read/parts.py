"""Several files with the same columns, as one table."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from mixtura.files.read.table import Table
from mixtura.files.wording import count

STANDARD_INPUT = Path("-")


def find_files(patterns: Iterable[Path]) -> list[Path]:
    """For each pattern the file of that name, or else all that it matches or holds, by name."""
    found: list[Path] = []
    for pattern in patterns:
        matches = [pattern]
        if not pattern.exists() and glob.escape(str(pattern)) != str(pattern):
            matches = list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
        if not (files := sorted(file for match in matches for file in _files_in(match))):
            raise ValueError(f"There is no such file as {pattern}; check its name and folder.")
        found += files
    return list(dict.fromkeys(found))


def _files_in(path: Path) -> Iterator[Path]:
    if path == STANDARD_INPUT or not path.is_dir():
        yield path
        return
    try:
        names = [entry.name for entry in path.iterdir()]
    except OSError as error:
        raise ValueError(
            f"Cannot read {path} ({error.strerror}); name a readable folder."
        ) from None
    for name in names:
        if not name.startswith(("_", ".")):  # writers' own records, such as _SUCCESS and .part.crc
            yield from _files_in(path / name)


class Parts(Table):
    """Each part is read by itself, so that a fault names its file."""

    def __init__(self, name: str, parts: list[Table]) -> None:
        first = parts[0]
        for part in parts[1:]:
            _check_alike(first, part)
        _check_ends(parts)
        super().__init__(first.database, name, first.header, _common_types(parts), first.scratch)
        self._parts = parts
        self.has_types, self.has_header = first.has_types, first.has_header
        self.delimiter = first.delimiter
        settled = [part for part in parts if not part.notation.unsettled]
        for part in settled:
            if part.notation != settled[0].notation:
                raise ValueError(
                    f"{part.name} and {settled[0].name} have different decimal marks; write "
                    "both with the same one."
                )
        careful = max(parts, key=lambda part: len(part.notation.unsettled))
        self.use_notation([*settled, careful][0].notation)

    @property
    def source(self) -> str:
        raise NotImplementedError("Only the parts have SQL.")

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
        return [f"Read {count(len(self.parts), 'file')}.", *notes[:8]]

    def place(self, row: int) -> str:
        return self.where(row)

    def where(self, row: int) -> str:
        part, row = self._locate(row)
        return part.where(row)

    def cells(self, rows: list[int], column: int) -> list[str]:
        places = list(map(self._locate, rows))
        found = {}
        for part in {part for part, _ in places}:
            own = [row for other, row in places if other is part]
            found[part] = dict(zip(own, part.cells(own, column), strict=True))
        return [found[part][row] for part, row in places]

    def first_cells(self, column: int) -> list[str]:
        return next(filter(None, (part.first_cells(column) for part in self.parts)), [])

    def bad_cell(self, row: int, column: int) -> ValueError:
        part, row = self._locate(row)
        return part.bad_cell(row, column)

    def _locate(self, row: int) -> tuple[Table, int]:
        ends = accumulate(part.n_rows for part in self.parts)
        pairs = zip(self.parts, ends, strict=True)
        return next((part, row - end + part.n_rows) for part, end in pairs if row < end)


def _check_alike(first: Table, part: Table) -> None:
    remedy = "give files with the same columns, or leave it out"
    if part.has_types != first.has_types:
        raise ValueError(
            f"{part.name} and {first.name} are not in the same format, or one is damaged; "
            "give intact files of one format."
        )
    if part.names == first.names:
        return
    lacking = [name for name in first.names if name not in part.names]
    added = [name for name in part.names if name not in first.names]
    cause = "has its columns in another order than"
    if lacking or added:
        cause = f"lacks the column {lacking[0]!r} of" if lacking else f"adds {added[0]!r} to"
    raise ValueError(f"{part.name} {cause} {first.name}; {remedy}.")


def _check_ends(parts: Sequence[Table]) -> None:
    """Text that is cut inside its last number still parses, so only the other parts can tell."""
    unfinished = [part for part in parts if not part.ends_its_last_line]
    if 0 < len(unfinished) < len(parts):
        raise ValueError(
            f"{unfinished[0].name} stops in the middle of a line, unlike the other files, so it "
            "looks truncated; copy it again, or end its last line."
        )


def _common_types(parts: list[Table]) -> list[str]:
    """Types that hold every part's values, as DOUBLE does where one part has only integers."""
    kinds = {tuple(part.types): part for part in parts}
    first, types = parts[0], parts[0].types
    for part in list(kinds.values())[1:]:
        for j, (own, other) in enumerate(zip(part.types, first.types, strict=True)):
            is_number = part.may_hold_numbers(j), first.may_hold_numbers(j)
            is_blank = not (part.first_cells(j) and first.first_cells(j)) if own != other else True
            if not is_blank and is_number[0] != is_number[1]:
                raise ValueError(
                    f"Column {part.names[j]!r} is {own} in {part.name} but {other} in "
                    f"{first.name}; give files with the same columns, or leave one out."
                )
    if len(kinds) > 1:
        union = " UNION ALL ".join(f"FROM {part.source}" for part in kinds.values())
        types = [column[1] for column in first.database.execute(f"DESCRIBE {union}").fetchall()]
    return types
