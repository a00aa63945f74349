"""Counts in sentences."""


def count(number: float, noun: str) -> str:
    """For example "1 row" or "1,200 rows"."""
    shown = f"{number:,.0f}" if number == round(number) else f"{number:,.2f}"
    return f"{shown} {noun}{'' if number == 1 else 's'}"
