"""The seven methods side by side: small clusters lost, and the error of the posterior mean.

uv run python -m benchmarks.mixing_methods [clusters] [errors] [times] [--runs N]
"""

import argparse

import numpy as np

from benchmarks.calibration import EFFECTS
from benchmarks.timing import best_time, print_header, print_row
from mixtura import NonparametricMixture
from mixtura.mixing.methods import METHODS

VARIANTS = {
    **{f"`{method}`": {"method": method} for method in METHODS},
    "`measure`, sup-norm": {"method": "measure", "norm": "sup"},
    "`measure` as published": {"method": "measure", "split": False, "weighted": False},
    "`cramer-von-mises`, unsplit": {"method": "cramer-von-mises", "split": False},
}
# Rows in all, rows in the small cluster, and its distance in standard deviations.
CLUSTERS = [
    (100, 1, 6),
    (100, 1, 100),
    (10_000, 3, 5),
    (10_000, 3, 7),
    (10_000, 3, 10),
    (10_000, 3, 100),
    (100_000, 50, 5),
]
TRUTHS = ("normal", "t₃", "bimodal", "80% exactly zero")


def cluster_sizes(options, n, size, distance, runs):
    """The rows' worth of mass beyond the midpoint, in each run."""
    sizes = []
    for seed in range(runs):
        x = np.random.default_rng([seed, n]).normal(np.repeat([0, distance], [n - size, size]))
        model = NonparametricMixture(**options).fit(x)
        sizes.append(n * model.weights_[model.support_ > distance / 2].sum())
    return np.array(sizes)


def squared_error(options, truth, n, runs, smooth=False):
    errors = []
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        theta = EFFECTS[truth](random, n)
        x = random.normal(theta)
        mean = NonparametricMixture(**options).fit(x).posterior(x, smooth=smooth).mean
        errors.append(np.mean((mean - theta) ** 2))
    return np.mean(errors)


def print_clusters(runs):
    print_header("Method", *(f"{size} of {n:,} at {distance}" for n, size, distance in CLUSTERS))
    for label, options in VARIANTS.items():
        cells = []
        for n, size, distance in CLUSTERS:
            sizes = cluster_sizes(options, n, size, distance, runs)
            cells.append(
                f"{np.mean(sizes < size / 10):.0%} · {sizes.mean():.1f} ± {sizes.std():.1f}"
            )
        print_row(label, *cells)


def print_errors(runs, n=1000):
    print_header("Method", *TRUTHS)
    for label, options in VARIANTS.items():
        print_row(label, *(f"{squared_error(options, truth, n, runs):.3f}" for truth in TRUTHS))
    smoothed = (squared_error({}, truth, n, runs, smooth=True) for truth in TRUTHS)
    print_row("smoothed prior (the default)", *(f"{error:.3f}" for error in smoothed))


def print_times(sizes=(100, 10_000, 1_000_000)):
    print_header("Method", *(f"n = {n:,}" for n in sizes))
    random = np.random.default_rng(0)
    samples = [random.normal(EFFECTS["bimodal"](random, n)) for n in sizes]
    for label, options in VARIANTS.items():
        model = NonparametricMixture(**options)
        print_row(
            label, *(f"{best_time(lambda m=model, x=x: m.fit(x), 3) * 1e3:.1f}" for x in samples)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["clusters", "errors", "times"])
    parser.add_argument("--runs", type=int, default=50)
    given = parser.parse_args()
    if "clusters" in given.parts:
        print_clusters(given.runs)
    if "errors" in given.parts:
        print_errors(given.runs)
    if "times" in given.parts:
        print_times()
