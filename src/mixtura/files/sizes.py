"""When rows stop being held at once, and how many are handled at a time."""

HELD_CELLS = 24_000_000  # with an allowance for each row's results
COPIED_BYTES = 2**32  # of numbers from Parquet, whose binary copy is twice as quick to pass over
BLOCK_CELLS = 2**19
WRITTEN_CELLS, WRITTEN_BYTES = 2**21, 2**26  # the bytes, so that long cells do not fill the memory
SAMPLED_CELLS, FEWEST_SAMPLED_ROWS = 2**21, 10_000
PARSED_BYTES = 2**22  # of text at once: less would not repay the cost of setting up the parser
FEWEST_BLOCK_ROWS = 2048  # so that a block outweighs the moments that it gives


def held_rows(n_columns: int) -> int:
    return HELD_CELLS // (n_columns + 8)


def block_rows(n_columns: int) -> int:
    return max(BLOCK_CELLS // max(n_columns, 2), FEWEST_BLOCK_ROWS)


def written_rows(n_columns: int) -> int:
    return max(WRITTEN_CELLS // n_columns, FEWEST_BLOCK_ROWS)


def decoded_rows(n_columns: int) -> int:
    """Of Parquet at once. Each column of each batch has a cost of its own, however short it is."""
    return min(max(block_rows(n_columns), 8192), written_rows(n_columns))


def sampled_rows(n_columns: int) -> int:
    return max(SAMPLED_CELLS // max(n_columns, 8), FEWEST_SAMPLED_ROWS)
