"""Wang and Witten's Table 1: how often each method loses a distant small cluster.

Of 100 points, n₂ come from N(100, 1) and the rest from N(0, 1). A method's estimate of n₂ is 100
times its mass above 50, and it fails when that is zero.

    uv run python examples/table1.py [--runs N] [--plot IMAGE]
"""

import argparse

import numpy as np

from mixtura import NonparametricMixture

SIZES = (1, 3, 7, 20, 50)
AS_PUBLISHED = {"split": False, "weighted": False}
METHODS = {
    "CHOI": {"method": "choi-bulgren", **AS_PUBLISHED},
    "CRAMÉR": {"method": "cramer-von-mises", **AS_PUBLISHED},
    "TEST": {"method": "measure-normalized", **AS_PUBLISHED},
    "NEW": {"method": "measure", **AS_PUBLISHED},
    "NEW, split": {"method": "measure", "weighted": False},
}
# Failures in 100 runs, then the mean and standard deviation of the estimate.
PUBLISHED = {
    "CHOI": [(86, 0.1, 0.36), (42, 0.8, 0.98), (4, 4.2, 1.71), (0, 18.0, 1.77), (0, 49.4, 1.30)],
    "CRAMÉR": [(80, 0.2, 0.50), (31, 1.4, 1.13), (1, 4.9, 1.89), (0, 18.4, 1.80), (0, 50.3, 1.31)],
    "TEST": [(52, 0.2, 0.32), (5, 1.8, 0.83), (0, 5.9, 0.87), (0, 19.2, 0.78), (0, 49.9, 0.55)],
    "NEW": [(0, 1.0, 0.01), (0, 3.1, 0.16), (0, 7.2, 0.19), (0, 20.1, 0.34), (0, 49.9, 0.41)],
}


def cell(method, size, runs):
    """Failures in 100, and the mean and sd of the estimate. All methods see the same samples."""
    random = np.random.default_rng(size)
    estimates = np.empty(runs)
    for run in range(runs):
        x = random.normal(np.repeat([0.0, 100.0], [100 - size, size]))
        model = NonparametricMixture("normal", **METHODS[method]).fit(x)
        estimates[run] = 100 * model.weights_[model.support_ > 50].sum()
    return 100 * np.mean(estimates == 0), estimates.mean(), estimates.std(ddof=1)


def print_table(table):
    print("| | " + " | ".join(f"n₂ = {size}" for size in SIZES) + " |")
    print("|---" * (1 + len(SIZES)) + "|")
    for method, cells in table.items():
        rows = {f"{method}, paper": (PUBLISHED.get(method), 1), f"**{method}**": (cells, 2)}
        for label, (row, digits) in rows.items():
            if row:
                texts = (f"{lost:.0f} · {mean:.{digits}f} · {sd:.2f}" for lost, mean, sd in row)
                print(f"| {label} | " + " | ".join(texts) + " |")


def plot_table(table, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    lost, found = figure.subplots(1, 2)
    for index, (method, cells) in enumerate(table.items()):
        colour, dashes = f"C{index}", "-" if method in PUBLISHED else "--"
        for row, style in [(cells, dashes), (PUBLISHED.get(method), "o")]:
            if row:
                failures, means, _ = np.transpose(row)
                label = None if style == "o" else method
                lost.plot(SIZES, failures, style, color=colour, label=label)
                found.plot(SIZES, means / SIZES, style, color=colour)
    for axes, title in [(lost, "Runs that lose the cluster (%)"), (found, "Estimated ÷ true size")]:
        axes.set(xscale="log", xlabel="points in the small cluster, of 100", title=title)
        axes.set_xticks(SIZES, SIZES)
        axes.minorticks_off()
    lost.legend(title="lines: mixtura\ndots: the paper", frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--plot")
    given = parser.parse_args()
    results = {method: [cell(method, size, given.runs) for size in SIZES] for method in METHODS}
    print_table(results)
    if given.plot:
        plot_table(results, given.plot)
