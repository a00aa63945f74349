"""Whether a file is an earlier output of ours, told from its content: a name may be a slip."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Literal

from mixtura.files import limits

Kind = Literal["model", "page", "picture", "table of results"]

PICTURE_MARK = "Drawn by mixtura"  # in a picture's metadata

# The columns that every table of results has side by side, each perhaps with a number added.
_RESULTS = rb"probability (component )?log_density|posterior_mean posterior_sd posterior_low"
_NAMES = _RESULTS.replace(b" ", rb"(_[0-9]+)*[,;\t]")
_SIGNS: dict[Kind, bytes] = {
    "model": rb'\s*\{\s*"format"\s*:\s*"mixtura-model"',
    "page": rb"\s*<!doctype html>.*<footer>Made with mixtura [^<]*</footer>\s*</body>",
    "picture": rb"(\x89PNG|\xff\xd8\xff|%%PDF-|<\?xml).*%s" % PICTURE_MARK.encode(),
    "table of results": rb'(?>[^\n"]|"[^"]*")*[,;\t](%s)' % _NAMES,
}


def holds(path: Path, kind: Kind) -> bool:
    """Whether an existing file is an output of this kind, or is empty."""
    try:
        ends = _ends(path)
    except (OSError, EOFError, ValueError, zlib.error):
        return False
    return not ends or bool(re.match(_SIGNS[kind], ends, re.DOTALL))


def _ends(path: Path) -> bytes:
    """The first and last bytes; for gzip, the first unpacked; for Parquet, the columns' names."""
    with path.open("rb") as file:
        start = file.read(limits.LINE_LENGTH)
        file.seek(max(path.stat().st_size - 2**16, len(start)))
        end = file.read()
    if start.startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            return packed.read(limits.LINE_LENGTH)
    if start.startswith(b"PAR1"):
        from pyarrow.parquet import read_schema

        return ",".join(re.sub(r"\W", "", one) for one in read_schema(path).names).encode()
    return start + end
