from types import SimpleNamespace

import numpy as np
import pytest

from mixtura.files import sizes
from mixtura.files.read.opening import open_table
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.selection import Request, Selection


@pytest.fixture(scope="module", params=["held", "streamed"])
def size(request):
    """Every rule holds for large files too: here those have eight rows to a block."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "streamed":
            patch.setattr(sizes, "HELD_CELLS", 0)
            patch.setattr(sizes, "PARSED_BYTES", 500)
            patch.setattr(sizes, "BLOCK_CELLS", 0)
            patch.setattr(sizes, "WRITTEN_CELLS", 0)
            patch.setattr(sizes, "FEWEST_BLOCK_ROWS", 8)
        yield request.param


@pytest.fixture(scope="module")
def read(tmp_path_factory, size):
    """Save text or bytes under a name, and select its columns as the command does."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, names=None, extras=None, file="table.csv", **options):
        path = folder / file
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, ReadOptions(**options)) as table:
            found = Selection(table, Request(names, extras or {}))
            values, extras = found.split(np.vstack([load() for load in found.store.loaders()]))
        return SimpleNamespace(**vars(found), values=values, extras=extras)

    return read
