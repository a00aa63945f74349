"""How large an input may be. Anything larger is refused before work starts."""

LINE_LENGTH = 2_000_000  # characters
FILE_COLUMNS = 20_000
FITTED_COLUMNS = 2_000
MODEL_BYTES = 2**30
LEVELS = 10_000  # of a column of categories


def check_width(n_columns: int, name: str) -> None:
    if n_columns > FILE_COLUMNS:
        raise ValueError(
            f"{name} has {n_columns:,} columns and the limit is {FILE_COLUMNS:,}; "
            "put observations in rows, or remove the columns you do not need."
        )
