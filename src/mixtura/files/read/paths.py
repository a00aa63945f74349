"""Which files a user means by names, folders and patterns."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

from mixtura.files.read.table import naming_faults

STANDARD_INPUT = Path("-")

# These keep the files of deleted rows, and a log of which files are live.
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(patterns: Sequence[Path]) -> list[Path]:
    """For each pattern the file of that name, or else all that it matches or holds, by name."""
    found: list[Path] = []
    for pattern in patterns:
        matches = [pattern]
        if not pattern.exists() and glob.escape(str(pattern)) != str(pattern):
            matches = list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
            matches = [path for path in matches if not _is_bookkeeping(path)]
        elif len(patterns) > 1 and _is_bookkeeping(pattern):  # a shell's pattern
            continue
        if not (files := sorted(file for match in matches for file in _files_in(match))):
            raise ValueError(f"There is no such file as {pattern}; check its name and folder.")
        found += files
    found = list(dict.fromkeys(found or patterns))
    if len(found) > 1 or found != list(patterns):
        _refuse_versioned(found)
    return found


def _is_bookkeeping(path: Path) -> bool:
    """Whether a match is a writer's own record, such as _SUCCESS, or its unfinished work."""
    is_record = path.name.startswith("_") and not path.suffix and path.exists()
    return is_record or "_temporary" in path.parts


def _files_in(path: Path) -> Iterator[Path]:
    if path == STANDARD_INPUT or not path.is_dir():
        yield path
        return
    with naming_faults(str(path)):
        entries = [entry for entry in path.iterdir() if not entry.name.startswith(("_", "."))]
    for entry in entries:
        yield from _files_in(entry)


def _refuse_versioned(files: list[Path]) -> None:
    parquet = [file.absolute() for file in files if file.suffix == ".parquet"]
    for folder in sorted({folder for file in parquet for folder in file.parents}):
        for sign, kind in _VERSIONED.items():
            if any(folder.glob(sign)):
                raise ValueError(
                    f"{folder} is a table in the {kind} format, whose files also hold deleted "
                    "rows; export its current rows to Parquet, and name that."
                )
