"""When rows stop being held at once, and how many are held instead."""

HELD_CELLS = 24_000_000  # with an allowance for each row's results
COPIED_BYTES = 2**32  # of numbers from Parquet, whose binary copy is twice as quick to pass over
BLOCK_CELLS = 2**19
WRITTEN_CELLS = 2**21
SAMPLED_CELLS = 2**21
PARSED_BYTES = 2**20  # of text at once: the cells stay in the processor's cache

_RESULTS = 8
FEWEST_BLOCK_ROWS = 2048  # so that a block outweighs the moments that it gives
_FEWEST_SAMPLED_ROWS = 10_000


def fits_in_memory(n_rows: int, n_columns: int) -> bool:
    return n_rows * (n_columns + _RESULTS) <= HELD_CELLS


def block_rows(n_columns: int) -> int:
    return max(BLOCK_CELLS // max(n_columns, 2), FEWEST_BLOCK_ROWS)


def written_rows(n_columns: int) -> int:
    return max(WRITTEN_CELLS // n_columns, FEWEST_BLOCK_ROWS)


def sampled_rows(n_columns: int) -> int:
    return max(SAMPLED_CELLS // max(n_columns, 8), _FEWEST_SAMPLED_ROWS)
