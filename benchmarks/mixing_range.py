"""Every method and family on a million rows, and awkward data for the NPMLE.

uv run python -m benchmarks.mixing_range [methods] [awkward] [memory] [--only TEXT]
"""

import argparse
import time
import tracemalloc

import numpy as np

from benchmarks.calibration import DESIGNS, simulate
from benchmarks.timing import best_time, print_header, print_row
from mixtura import NonparametricMixture
from mixtura.mixing.methods import METHODS

N = 1_000_000


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def time_design(options, known, truth):
    small, x, arguments, _ = simulate(options, known, truth, 2000, 0)
    small.posterior(x, **arguments).interval()  # loads the kernels
    model, x, arguments, _ = simulate(options, known, truth, N, 0)
    fits = (NonparametricMixture(method=method, **options) for method in METHODS)
    times = [seconds(lambda fit=fit: fit.fit(x, **arguments)) for fit in fits]
    times.append(seconds(lambda: model.posterior(x, **arguments)))
    posterior = model.posterior(x, **arguments)
    return [*times, seconds(lambda: posterior.mean), seconds(posterior.interval)]


def print_methods(only):
    print_header("Family", *(f"`{m}`" for m in METHODS), "smoothing", "mean and sd", "intervals")
    for design, (options, known, truths) in DESIGNS.items():
        if only in design:
            times = time_design(options, known, next(iter(truths.values())))
            print_row(design, *(f"{time:.2f}" for time in times))


def print_awkward():
    random = np.random.default_rng(0)
    noise, effects = random.normal(size=N), random.normal(0, 2, N)
    scale = random.lognormal(0, 1, N)
    cases = {
        "N(0, 2²) effects": (effects + noise, 1.0),
        "the same and one row at 1e9": (np.append(effects + noise, 1e9), 1.0),
        "t₃ effects": (random.standard_t(3, N) + noise, 1.0),
        "Cauchy effects": (random.standard_cauchy(N) + noise, 1.0),
        "effects uniform over 300 sd": (random.uniform(0, 300, N) + noise, 1.0),
        "N(0, 2²) effects, scales from 0.01 to 100": (effects + scale * noise, scale),
    }
    print_header("Data", "Atoms", "`npmle` (s)", "`measure` (s)")
    for name, (x, scale) in cases.items():
        models = [NonparametricMixture(method=method) for method in ("npmle", "measure")]
        times = [best_time(lambda m=m, x=x, s=scale: m.fit(x, scale=s), 2) for m in models]
        print_row(name, len(models[0].support_), *(f"{time:.2f}" for time in times))


def print_memory(n=10_000_000):
    random = np.random.default_rng(0)
    scale = random.uniform(0.5, 2, n)
    x = random.normal(random.normal(0, 2, n), scale)
    print_header("Job", "Peak memory beyond the input, in numbers a row")
    model = NonparametricMixture().fit(x[:10_000], scale=scale[:10_000])
    jobs = {
        "`npmle`, one scale": lambda: NonparametricMixture().fit(x),
        "`npmle`, own scales": lambda: NonparametricMixture().fit(x, scale=scale),
        "`measure`, one scale": lambda: NonparametricMixture(method="measure").fit(x),
        "`measure`, own scales": lambda: NonparametricMixture(method="measure").fit(x, scale=scale),
        "posterior mean and sd, own scales": lambda: model.posterior(x, scale=scale).mean,
    }
    for name, job in jobs.items():
        tracemalloc.start()
        job()
        print_row(name, f"{tracemalloc.get_traced_memory()[1] / (8 * n):.1f}")
        tracemalloc.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["methods", "awkward", "memory"])
    parser.add_argument("--only", default="", help="the families whose label contains this")
    given = parser.parse_args()
    if "methods" in given.parts:
        print_methods(given.only)
    if "awkward" in given.parts:
        print_awkward()
    if "memory" in given.parts:
        print_memory()
