import pytest

from mixtura.files.columns import select
from mixtura.files.options import ReadOptions
from mixtura.files.reading import open_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes under a name, and select its columns as the command does."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, names=None, extras=None, file="table.csv", **options):
        path = folder / file
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, ReadOptions(**options)) as table:
            return select(table, names, extras)

    return read
