"""Check an estimator's arguments against a table of what each may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral

Rule = tuple[Callable[[object], bool], str]  # a test, and what to give instead


def check_rules(options: object, rules: Mapping[str, Rule]) -> None:
    for name, (allowed, remedy) in rules.items():
        if not allowed(value := getattr(options, name)):
            raise ValueError(f"{name} cannot be {value!r}; give {remedy}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def whole(least: int, most: float = math.inf) -> Callable[[object], bool]:
    return lambda value: isinstance(value, Integral) and least <= int(value) <= most
