"""NonparametricMixture beside R's mixsqp, Weka and numpy.sort.

uv run python -m benchmarks.mixing_peers [mixsqp] [scales] [weka] [sort] [--effects NAME ...]

Needs Debian's r-cran-mixsqp, libopenblas0, weka and a JDK.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import best_time, print_header, print_row
from mixtura import NonparametricMixture

PEERS = Path(__file__).with_name("peers")
MIXSQP = ["Rscript", PEERS / "mixsqp.R"]
WEKA = ["java", "-cp", "/usr/share/java/weka.jar", PEERS / "WekaMeasure.java"]
LIMIT = 80  # seconds
EFFECTS = {
    "sparse": lambda random, n: 3.0 * (random.random(n) < 0.2),
    "t3": lambda random, n: random.standard_t(3, n),
}


def draw(effects, n, own_scales=False):
    random = np.random.default_rng(n)
    scale = random.uniform(0.5, 2, n) if own_scales else 1.0
    return random.normal(EFFECTS[effects](random, n), scale), scale


def run_peer(command, values):
    """The numbers that a peer prints when given these values, or None if it takes too long."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "values"
        values.tofile(path)
        try:
            done = subprocess.run([*command, path], capture_output=True, check=True, timeout=LIMIT)
        except subprocess.TimeoutExpired:
            return None
    return [float(word) for word in done.stdout.split()]


def time_fit(x, scale=1.0, method="npmle"):
    model = NonparametricMixture(method=method)
    return best_time(lambda: model.fit(x, scale=scale)), model


def compare(label, n, ours, peer, model=None):
    """`peer` holds its seconds and, to set beside the model's, its log-likelihood."""
    if peer is None:
        print_row(label, f"{n:,}", f"unfinished after {LIMIT} s", f"{ours * 1e3:,.1f}", "")
        return
    gain = [f"{model.log_likelihood_ - peer[1]:+.3f}"] if model else []
    times = f"{peer[0] * 1e3:,.0f}", f"{ours * 1e3:,.1f}"
    print_row(label, f"{n:,}", *times, f"{peer[0] / ours:,.0f}×", *gain)


def against_mixsqp(names, sizes, own_scales):
    print_header("Effects", "n", "mixsqp (ms)", "mixtura (ms)", "Ratio", "Log-likelihood gained")
    for name in names:
        for n in sizes:
            x, scale = draw(name, n, own_scales)
            peer = run_peer(MIXSQP, np.r_[x, np.broadcast_to(scale, n)])
            ours, model = time_fit(x, scale)
            compare(name, n, ours, peer, model)


def against_weka(names):
    print_header("Effects", "n", "Weka (ms)", "mixtura (ms)", "Ratio")
    for name in names:
        x, _ = draw(name, 3000)
        compare(name, len(x), time_fit(x, method="measure")[0], run_peer(WEKA, x))


def against_sort(names):
    print_header("Effects", "`numpy.sort` (ms)", "`npmle` (ms)", "`measure` (ms)")
    for name in names:
        x, _ = draw(name, 10_000_000)
        sort = best_time(lambda x=x: np.sort(x))
        times = (time_fit(x, method=method)[0] for method in ("npmle", "measure"))
        print_row(name, f"{sort * 1e3:.0f}", *(f"{t * 1e3:.0f} ({t / sort:.1f}×)" for t in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["mixsqp", "scales", "weka", "sort"])
    parser.add_argument("--effects", nargs="+", default=list(EFFECTS), choices=EFFECTS)
    given = parser.parse_args()
    if "mixsqp" in given.parts:
        against_mixsqp(given.effects, [1000, 10_000, 100_000], own_scales=False)
    if "scales" in given.parts:
        against_mixsqp(given.effects, [100_000], own_scales=True)
    if "weka" in given.parts:
        against_weka(given.effects)
    if "sort" in given.parts:
        against_sort(given.effects)
