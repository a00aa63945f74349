"""Dask beside memory: `uv run python -m benchmarks.dask_pass [passes] [workers] [fits]`.

The cluster is one single-threaded worker process a core, on loopback, and a chunk is a million
rows. Bytes are all that crosses the loopback interface (Linux), the cluster's heartbeats included.
"""

import os
import sys
from functools import partial
from unittest import mock

import dask.array as da
import numpy as np
import psutil
from distributed import Client, wait

from benchmarks.problems import mixture
from benchmarks.timing import best_time, print_header, print_row
from mixtura import GaussianMixture
from mixtura.data.inputs import Reader
from mixtura.data.threads import thread_count
from mixtura.finite.model import Model
from mixtura.finite.passes import total_moments

CHUNK = 1_000_000
# Chunks, columns, components and the share of missing cells.
SHAPES = [(4, 1, 4, 0), (16, 1, 4, 0), (4, 2, 8, 0), (16, 2, 8, 0), (4, 8, 16, 0), (4, 4, 4, 0.1)]


def cluster(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or it takes port 8787
    # Starting workers sets OMP_NUM_THREADS=1 here too, which would halve the in-memory speed.
    with mock.patch.dict(os.environ):
        return Client(n_workers=n_workers, **options)


def both_forms(client, n_chunks, d, k, distance, missing=0.0):
    """The same rows in this process and spread evenly over the workers."""
    X = mixture(0, n_chunks * CHUNK, d, k, distance)[0]
    X[np.random.default_rng(1).random(X.shape) < missing] = np.nan
    chunks = np.split(X, n_chunks)
    parts = [da.from_delayed(part, (CHUNK, d), float) for part in client.scatter(chunks)]
    spread = da.concatenate(parts).persist()
    wait(spread)
    return X, spread


def one_pass(source, X, k):
    d = X.shape[1]
    model = Model.of(
        np.full(k, 1 / k), np.nan_to_num(X[:k]) / np.sqrt(d), np.array([np.eye(d)] * k)
    )
    return partial(total_moments, source, model)


def seconds(job, in_a_row=4):
    """Passes follow each other at once in a fit, which a lone best time would flatter."""
    return best_time(lambda: [job() for _ in range(in_a_row)], seconds=1.5) / in_a_row


def kilobytes(job, repeats=3):
    before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    for _ in range(repeats):
        job()
    return (psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / repeats / 1e3


def passes():
    print_header(
        "Chunks, columns, components", "In memory (ms)", "Dask (ms)", "Dask / memory", "kB"
    )
    with cluster(thread_count()) as client:
        for n_chunks, d, k, missing in SHAPES:
            forms = both_forms(client, n_chunks, d, k, distance=2, missing=missing)
            sources = [Reader("GaussianMixture").training(X).rows for X in forms]
            jobs = [one_pass(source, forms[0], k) for source in sources]
            here, there = map(seconds, jobs)
            cells = f"{here * 1e3:.0f}", f"{there * 1e3:.0f}", f"{there / here:.2f}"
            shape = f"{n_chunks}, {d}, {k}" + f", {missing:.0%} missing" * (missing > 0)
            print_row(shape, *cells, f"{kilobytes(jobs[1]):.0f}")


def workers():
    print_header("Workers", "A pass (ms)", "kB", "With nothing to compute (ms)")
    for n_workers in range(1, thread_count() + 1):
        with cluster(n_workers) as client:
            X, spread = both_forms(client, 8, 8, 16, distance=2)
            source = Reader("benchmark").open(spread)[0]
            job, idle = one_pass(source, X, 16), partial(source.map, bool, 1)
            times = [f"{seconds(work) * 1e3:.0f}" for work in (job, idle)]
            print_row(n_workers, times[0], f"{kilobytes(job):.0f}", times[1])


def fits():
    print_header(
        "Chunks, columns, components", "In memory (s)", "Dask (s)", "Dask / memory", "Difference"
    )
    with cluster(thread_count()) as client:
        for n_chunks, d, k in [(8, 2, 4), (4, 8, 8)]:
            forms = both_forms(client, n_chunks, d, k, distance=8)
            models = [GaussianMixture() for _ in forms]
            here, there = (best_time(partial(m.fit, X)) for m, X in zip(models, forms, strict=True))
            gap = abs(models[0].log_likelihood_ - models[1].log_likelihood_)
            cells = f"{here:.2f}", f"{there:.2f}", f"{there / here:.2f}", f"{gap:.1g}"
            print_row(f"{n_chunks}, {d}, {k}", *cells)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["passes", "workers", "fits"]:
        {"passes": passes, "workers": workers, "fits": fits}[name]()
        print()
