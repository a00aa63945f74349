"""Check an estimator's arguments against a table of what each may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral

from mixtura.data.source import Source

MOST_COMPONENTS = 2000

Rule = tuple[Callable[[object], bool], str]  # a test, and what to give instead


def check_rules(options: object, rules: Mapping[str, Rule]) -> None:
    for name, (allowed, remedy) in rules.items():
        if not allowed(value := getattr(options, name)):
            raise ValueError(f"{name} cannot be {value!r}; give {remedy}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def whole(least: int, most: float = math.inf) -> Callable[[object], bool]:
    return lambda value: isinstance(value, Integral) and least <= int(value) <= most


COMPONENTS: Rule = whole(1, MOST_COMPONENTS), f"a whole number from 1 to {MOST_COMPONENTS}"
COMPONENTS_OR_AUTO: Rule = (
    lambda value: is_auto(value) or COMPONENTS[0](value),
    f'{COMPONENTS[1]}, or "auto"',
)


def check_count(name: str, value: object) -> None:
    if not whole(1)(value):
        raise ValueError(f"{name} cannot be {value!r}; give a whole number from 1 up.")


def check_size(rows: Source, k: int | None, groups: str) -> None:
    """Are there enough rows for a fit of k `groups`?"""
    n_rows = int(max(rows.n_rows, rows.total_weight))
    if n_rows < 2:
        raise ValueError("The data has only one row (1 sample); give at least two.")
    if k is not None and k > n_rows:
        raise ValueError(
            f"{k} {groups} are more than the {n_rows} rows of the data; ask for fewer "
            f"{groups} or give more rows."
        )
