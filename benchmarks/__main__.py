"""Every timing, and the narrowest leads over a peer: `python -m benchmarks [NAME ...]`.

Real files are taken from the folder MIXTURA_DATA, if that is set.
"""

import re
import subprocess
import sys

from benchmarks.timing import print_header, print_row

NAMES = (
    "one_pass", "whole_jobs", "gaussian_peers", "gaussian_range", "mixing_peers", "mixing_range",
    "mixing_methods", "command", "files", "large_files", "dask_pass", "rounding",
    "measurement_errors",
)  # fmt: skip
WANTED = 2.0


def ratios(lines):
    """The table, case and ratio of each row that has a cell under "Ratio"."""
    header = cells = []
    for line in lines:
        previous, cells = cells, [cell.strip() for cell in line.strip().strip("|").split("|")]
        if line.startswith("|---"):
            header = previous
        ratio = dict(zip(header, cells, strict=False)).get("Ratio", "")
        if number := re.fullmatch(r"([\d,.]+)×?", ratio):
            yield header[0], cells[0], float(number[1].replace(",", ""))


def run(name):
    """The lines that a benchmark prints, in a process of its own."""
    print(f"\n## {name}\n", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            yield line
    if process.returncode:
        sys.exit(f"{name} failed.")


if __name__ == "__main__":
    found = [(name, *row) for name in sys.argv[1:] or NAMES for row in ratios(run(name))]
    short = sorted((row for row in found if row[-1] < WANTED), key=lambda row: row[-1])
    print(f"\n## {len(short)} of {len(found)} cases are under {WANTED:g} times as fast\n")
    print_header("Benchmark", "Table", "Case", "Ratio")
    for row in short:
        print_row(*row)
