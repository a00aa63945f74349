"""Whole processes: their time, peak memory and output."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

MIXTURA = Path(sys.executable).with_name("mixtura")

# A process that this one starts would inherit its peak memory, so a small one goes between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def run(*command, **settings):
    # Installed packages have their bytecode cached, so neither side is made to compile it.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **settings}
    line = [sys.executable, "-c", _MEASURE, *map(str, command)]
    *output, figures = subprocess.check_output(line, env=environment, text=True).splitlines()
    return Run(*map(float, figures.split()), "\n".join(output))


def run_parts(parts, default=None):
    """Call the functions named on the command line, or else `default`, each in a scratch folder."""
    named = {part.__name__: part for part in parts}
    for part in [named[name] for name in sys.argv[1:]] or default or parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            part()
