"""What the benchmarks share: a stopwatch and a Markdown table."""

import time


def best_time(job, repeats=5, seconds=2.0):
    """The fastest of up to `repeats` runs after a warm-up, stopping once `seconds` are spent."""
    job()
    times = []
    while len(times) < repeats and sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)
