"""What kind of output a file is, told from its content: its name may be the user's slip."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Literal

from mixtura.files import limits

Kind = Literal["model", "page", "picture", "table of results"]

_SIGNS: dict[Kind, bytes] = {
    "model": rb'\s*\{.*"format"\s*:\s*"mixtura-model"',
    "page": rb"(?i)\s*<(!doctype )?html",
    "picture": rb"\x89PNG|\xff\xd8\xff|%PDF-|<\?xml.*<svg|<svg",
    # Every table that is written has one of these columns.
    "table of results": rb'(([^\n"]|"[^"]*")*[,;\t])?(log_density|posterior_mean)(_[0-9]+)?[\s,;]',
}


def holds(path: Path, kind: Kind) -> bool:
    """Whether an existing file is an output of this kind, or is empty."""
    try:
        start = _start(path)
    except (OSError, EOFError, ValueError, zlib.error):
        return False
    return not start or bool(re.match(_SIGNS[kind], start, re.DOTALL))


def _start(path: Path) -> bytes:
    """The first bytes, unpacked; for Parquet, the names of the columns."""
    with path.open("rb") as file:
        start = file.read(limits.LINE_LENGTH)
    if start.startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            return packed.read(limits.LINE_LENGTH)
    if start.startswith(b"PAR1"):
        from pyarrow.parquet import read_schema

        return "".join(re.sub(r"\W", "", one) + "," for one in read_schema(path).names).encode()
    return start
