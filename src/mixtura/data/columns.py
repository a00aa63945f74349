"""What is known of a table's columns, which a fitted model keeps and later input must match."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Level = str | int | float | bool
Levels = Mapping[int, tuple[Level, ...]]

UNSEEN = -1e99  # the code of a category that is not among a fit's levels; no measurement is so low


@dataclass(frozen=True)
class Columns:
    """`levels` gives, by position, the values of each column of categories.

    The cells of such a column are codes: 0 for its first level, 1 for its second, and so on.
    """

    count: int
    names: tuple[str, ...] | None = None
    levels: Levels = field(default_factory=dict)

    def label(self, column: int) -> str:
        """How a message names a column."""
        return f"{column} (counting from 0)" if self.names is None else repr(self.names[column])

    def select(self, positions: Iterable[int]) -> "Columns":
        """Some of the columns, in the given order."""
        chosen = [int(column) for column in positions]
        names = self.names and tuple(self.names[column] for column in chosen)
        levels = {new: self.levels[old] for new, old in enumerate(chosen) if old in self.levels}
        return Columns(len(chosen), names, levels)


def text_names(names: Iterable[object]) -> tuple[str, ...] | None:
    """As in scikit-learn, columns have names only if all are text."""
    given = list(names)
    return tuple(map(str, given)) if all(isinstance(name, str) for name in given) else None
