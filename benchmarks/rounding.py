"""What ties cost in time: `python -m benchmarks.rounding [--cpu]`.

The same three clusters are fitted as drawn and as they might be recorded. The aim is at most 1.5
times as long. A search can be lucky or not, so the times of several tables are added up. `--cpu`
counts processor time, for a machine that is busy with other work.
"""

import sys
import time

import numpy as np

from benchmarks.timing import milliseconds, print_header, print_row
from mixtura import GaussianMixture

SIZES = [(300, 2), (3000, 1), (3000, 5), (30_000, 2), (30_000, 10), (1_000_000, 4)]


def heaped(X):
    steps = np.where(np.random.default_rng(0).random(X.shape) < 0.3, 1, 0.1)
    return (steps * np.round(X / steps)).round(6)


RECORDINGS = {
    "three decimals": lambda X: X.round(3),
    "one decimal": lambda X: X.round(1),
    "whole numbers": np.round,
    "heaped": heaped,
}


def tables(n, d):
    for seed in range(12 if n * d < 10**5 else 3):
        random = np.random.default_rng(seed)
        centres = np.array([random.permutation([0.0, 9.3, 20.7]) for _ in range(d)]).T
        yield centres[random.choice(3, n, p=[0.5, 0.3, 0.2])] + random.normal(0, 1.5, (n, d))


def fit_time(X, k, clock):
    times = []
    for _ in range(3):
        start = clock()
        GaussianMixture(k).fit(X)
        times.append(clock() - start)
    return min(times)


if __name__ == "__main__":
    clock = time.process_time if "--cpu" in sys.argv else time.perf_counter
    print_header("Rows × columns", "k", "As drawn, ms", *RECORDINGS)
    for n, d in SIZES:
        times = {3: [], "auto": []}
        for X in tables(n, d):
            versions = [X, *(record(X) for record in RECORDINGS.values())]
            for k, found in times.items():
                found.append([fit_time(version, k, clock) for version in versions])
        for k, found in times.items():
            plain, *others = np.mean(found, axis=0).tolist()
            print_row(
                f"{n:,} × {d}", k, milliseconds(plain), *(f"{t / plain:.2f}×" for t in others)
            )
