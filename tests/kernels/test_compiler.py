"""The cache of machine code, and the bounds checks that CI turns on."""

import os
import subprocess
import sys

TWICE = """
from mixtura.kernels.compiler import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21), sum(twice.stats.cache_hits.values()))
"""

OVERRUN = """
import numpy as np
from mixtura.kernels.compiler import kernel
from mixtura.kernels.lanes import NARROW, load, store

@kernel
def copy(array, row, column, to):
    store(array, 1, to, load(array, row, column, NARROW))

padded = np.zeros((5, 2 * NARROW))
for place in (0, NARROW, NARROW), (0, NARROW + 1, 0), (0, 0, NARROW + 1), (0, -1, 0), (3, 0, 0):
    try:
        copy(padded[1:4], *place)
        print("fine")
    except IndexError:
        print("caught")
"""


def run(folder, code, **settings):
    if not (script := folder / "script.py").exists():
        script.write_text(code)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder), **settings}
    return subprocess.check_output([sys.executable, script], env=environment, text=True).split()


def test_a_cache_that_was_cut_short_is_rebuilt(tmp_path):
    assert run(tmp_path, TWICE) == ["42", "0"]
    for pattern, kept in ("*.nbi", 0), ("*.nbc", 100):
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, kept)
        assert run(tmp_path, TWICE) == ["42", "0"]
    assert run(tmp_path, TWICE) == ["42", "1"]


def test_bounds_checks_cover_whole_lanes(tmp_path):
    assert run(tmp_path, OVERRUN, NUMBA_BOUNDSCHECK="1") == ["fine", *["caught"] * 4]
