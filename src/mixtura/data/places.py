"""Messages name a bad row as "row N (counting from 0)", so that others can say where it is."""

import re

ROW = re.compile(r"(?<=[Rr]ow )(\d+)(?= \(counting from 0\))")


def renumbered(message: str, start: int) -> str:
    """A message about a row of the block that begins at row `start`, as one about all rows."""
    return ROW.sub(lambda row: str(start + int(row[1])), message, count=1)
