"""Counts and lists in sentences."""


def count(number: float, noun: str, plural: str | None = None) -> str:
    """For example "1 row" or "1,200 rows"."""
    shown = f"{number:,.0f}" if abs(number - round(number)) < 0.005 else f"{number:,.2f}"
    return f"{shown} {noun if number == 1 else plural or noun + 's'}"


def listed(items: list[str], most: int = 12) -> str:
    """For example "a, b and c", or "a, b and 7 more"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def quoted(names: list[str]) -> str:
    """For example "'a' and 'b'"."""
    return listed(list(map(repr, names)))
