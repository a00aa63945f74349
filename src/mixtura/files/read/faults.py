"""What goes wrong while a file is read, as one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb


@contextmanager
def reading(name: str, encoding: str | None = None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding or 'UTF-8'} text; name its encoding, such as "
            "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)."
        ) from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        raise unreadable(name, error) from None


def unreadable(name: str, error: Exception) -> ValueError:
    cause = str(error).partition("\n")[0]
    return ValueError(f"{name} cannot be read ({cause}); export or copy it again.")
