"""How large an input may be. Anything larger is refused before work starts."""

LINE_LENGTH = 2_000_000
FILE_COLUMNS = 20_000
FITTED_COLUMNS = 2_000
MODEL_BYTES = 2**30
