"""The error about one row, which carries the row's number so that callers can say where it is."""

from typing import Self


class RowError(ValueError):
    """`RowError("The weight of ", 5, " is negative.")` names row 5 between the two texts.

    `place` is where a person would look for the row, such as a file and a line.
    """

    def __init__(self, before: str, row: int, after: str, place: str | None = None) -> None:
        super().__init__(before, row, after, place)
        self.before, self.row, self.after, self.place = before, row, after, place

    def __str__(self) -> str:
        place = f" That is {self.place}." if self.place else ""
        return f"{self.before}row {self.row} (counting from 0){self.after}{place}"

    def shifted(self, start: int, place: str | None = None) -> Self:
        """The same error, for a row that was counted within a block that begins at row `start`."""
        return type(self)(self.before, start + self.row, self.after, place)
