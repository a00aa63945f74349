"""Every method, family and operation of NonparametricMixture, its growth, and awkward data.

uv run python -m benchmarks.mixing_range [methods] [operations] [awkward] [memory] [atoms]
    [--only TEXT]
"""

import argparse
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import processes
from benchmarks.calibration import DESIGNS, EFFECTS, RATES, draw, one_scale, own_scales
from benchmarks.timing import milliseconds, print_header, print_row
from mixtura import NonparametricMixture
from mixtura.mixing.methods import METHODS

N = 1_000_000
SIZES = (100, 10_000, N, 10 * N)
SCALES = {"one scale": one_scale, "own scales": own_scales}
NORMAL, T = {"family": "normal"}, {"family": "t", "df": 3}


def broad(random, n):
    return random.normal(0, 2, n)


def log_normal_scales(random, n):
    return {"scale": random.lognormal(0, 1, n)}


AWKWARD = {
    "N(0, 2²) effects": (NORMAL, one_scale, broad),
    "the same and one row at 1e9": (NORMAL, one_scale, lambda r, n: np.r_[1e9, broad(r, n - 1)]),
    "Cauchy effects": (NORMAL, one_scale, lambda r, n: r.standard_cauchy(n)),
    "effects uniform over 300 sd": (NORMAL, one_scale, lambda r, n: r.uniform(0, 300, n)),
    "log-normal scales, 0.01 to 100": (NORMAL, log_normal_scales, broad),
    "t noise, effects uniform over 300 scales": (T, one_scale, lambda r, n: r.uniform(0, 300, n)),
    "t noise, log-normal scales": (T, log_normal_scales, broad),
    "Poisson rates from 0.01 to 10⁶": (
        {"family": "poisson"},
        one_scale,
        lambda r, n: r.lognormal(4.6, 2, n),
    ),
    "Poisson exposures from 0.01 to 1,000": (
        {"family": "poisson"},
        lambda r, n: {"exposure": r.lognormal(1, 1.3, n)},
        RATES["gamma, mean 0.5"],
    ),
    "binomial trials from 1 to 10⁵": (
        {"family": "binomial"},
        lambda r, n: {"trials": np.ceil(r.lognormal(5, 1.5, n))},
        lambda r, n: r.beta(2, 40, n),
    ),
}


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def time_design(design, methods, n):
    """The NPMLE's atoms, and the time of each method and of the three steps of a posterior."""
    options, (x, arguments, _) = design[0], draw(*design, n, 0)
    models = [NonparametricMixture(method=method, **options) for method in methods]
    times = [seconds(partial(model.fit, x, **arguments)) for model in models]
    times.append(seconds(partial(models[0].posterior, x, **arguments)))
    posterior = models[0].posterior(x, **arguments)
    times += [seconds(lambda: posterior.mean), seconds(posterior.interval)]
    return len(models[0].support_), *(f"{time:.2f}" for time in times)


def print_designs(designs, methods, only):
    steps = "prior", "mean and sd", "intervals"
    print_header("Data (seconds)", "Atoms", *(f"`{method}`" for method in methods), *steps)
    for label, design in designs.items():
        if only in label:
            time_design(design, methods[:2], 30)  # loads what the family needs
            print_row(label, *time_design(design, methods, N))


def operations(known, n, folder):
    """Each job by name. In this order, each finds the model as a user's script would leave it."""
    x, given, _ = draw(NORMAL, known, EFFECTS["80% exactly zero"], n, 0)
    weights, narrow = np.random.default_rng(0).integers(1, 5, n), x.astype(np.float32)
    model = NonparametricMixture(null=0.0)
    posterior = partial(model.posterior, x, **given)
    return {
        "`fit`, `measure`": partial(NonparametricMixture(method="measure").fit, x, **given),
        "`fit`, weights": partial(model.fit, x, sample_weight=weights, **given),
        "`fit`, float32": partial(model.fit, narrow, **given),
        "`fit`": partial(model.fit, x, **given),
        **{
            f"`{name}`": partial(getattr(model, name), x, **given)
            for name in ("predict", "predict_proba", "score_samples", "pdf", "cdf")
        },
        "`sample`": partial(model.sample, n),
        "`posterior`, first call": posterior,
        "mean and sd": lambda: posterior().mean,
        "intervals": lambda: posterior().interval(),
        "s-values": lambda: posterior().svalue,
        "`summary`": model.summary,
        "`save`": partial(model.save, Path(folder) / "model.json"),
    }


def time_operations(known, n):
    with tempfile.TemporaryDirectory() as folder:
        jobs = operations(known, n, folder)
        runs = [[seconds(job) for job in jobs.values()] for _ in range(3 if n < N else 1)]
    return dict(zip(jobs, np.min(runs, axis=0).tolist(), strict=True))


def print_operations(only):
    for label, known in SCALES.items():
        if only in label:
            columns = [time_operations(known, n) for n in SIZES]
            print_header(f"Job, {label} (ms)", *(f"{n:,}" for n in SIZES), "Growth")
            for name in columns[0]:
                times = [column[name] for column in columns]
                print_row(name, *map(milliseconds, times), f"{times[-1] / times[-2]:.1f}")


def peak_memory(known, n):
    """In numbers a row, for each job that leads to a posterior."""
    peaks, jobs = {}, operations(known, n, ".")
    for name in ("`fit`, `measure`", "`fit`", "`score_samples`", "mean and sd", "intervals"):
        tracemalloc.start()
        jobs[name]()
        peaks[name] = tracemalloc.get_traced_memory()[1] / (8 * n)
        tracemalloc.stop()
    return peaks


def print_memory():
    cases = {f"{label}, {n:,}": (known, n) for label, known in SCALES.items() for n in SIZES[-2:]}
    columns = [peak_memory(*case) for case in cases.values()]
    print_header("Job (numbers a row)", *cases)
    for name in columns[0]:
        print_row(name, *(f"{column[name]:.1f}" for column in columns))


MANY_ATOMS = """
import sys, time, numpy as np
from mixtura import NonparametricMixture
random = np.random.default_rng(int(sys.argv[1]))
scale = random.lognormal(0, 2, 20_000)
x = random.normal(random.normal(0, 100, 20_000), scale)
start = time.perf_counter()
model = NonparametricMixture().fit(x, scale=scale)
model.posterior(x, scale=scale).interval()
print(len(model.support_), model.n_iter_, model.converged_, f"{time.perf_counter() - start:.1f}")
"""


def print_atoms():
    """20,000 rows whose scales span seven orders of magnitude, each in a process of its own."""
    print_header("Seed", "Atoms", "Rounds", "Converged", "Seconds", "Peak of the process (MiB)")
    for seed in range(20):
        run = processes.run(sys.executable, "-c", MANY_ATOMS, seed)
        print_row(seed, *run.output.split(), f"{run.mebibytes:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parts = ["methods", "operations", "awkward", "memory", "atoms"]
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--only", default="", help="the cases whose label contains this")
    given = parser.parse_args()
    time_operations(one_scale, 10_000)  # loads the kernels
    if "methods" in given.parts:
        usual = {label: (*d[:2], next(iter(d[2].values()))) for label, d in DESIGNS.items()}
        print_designs(usual, METHODS, given.only)
    if "operations" in given.parts:
        print_operations(given.only)
    if "awkward" in given.parts:
        print_designs(AWKWARD, METHODS[:2], given.only)
    if "memory" in given.parts:
        print_memory()
    if "atoms" in given.parts:
        print_atoms()
