"""Column names: when two are the same, and what to call those that are empty or repeated."""

import unicodedata
from collections import Counter


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def unique_names(names: list[str]) -> list[str]:
    """Names for unnamed columns, and a number after each repeat."""
    taken, repeats, unique = set(names), Counter[str](), []
    for position, name in enumerate(names, 1):
        base = new = name or f"column{position}"
        repeats[base] += 1
        number = repeats[base]
        if number > 1 or (not name and base in taken):
            while (new := f"{base}_{number}") in taken:
                number += 1
        taken.add(new)
        unique.append(new)
    return unique
