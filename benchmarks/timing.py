"""What the benchmarks share: a stopwatch, a Markdown table, and a way to run a peer."""

import subprocess
import tempfile
import time
from pathlib import Path

PEERS = Path(__file__).with_name("peers")


def best_time(job, repeats=5, seconds=2.0):
    """The fastest of up to `repeats` runs after a warm-up, stopping once `seconds` are spent."""
    job()
    times = []
    while len(times) < repeats and sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def milliseconds(seconds):
    return f"{seconds * 1e3:,.{(seconds < 0.1) + (seconds < 0.001)}f}"


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def run_peer(command, values, limit=80):
    """The numbers that a peer prints, given a file of raw doubles; none after `limit` seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "values"
        values.tofile(path)
        try:
            done = subprocess.run([*command, path], capture_output=True, check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return []
    return [float(word) for word in done.stdout.split()]
