"""Whole Gaussian jobs beside peers: `python -m benchmarks.whole_jobs [--reserved] [JOB ...]`."""

import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture as Theirs

from benchmarks.problems import embedded, mixture, planted, real_tables
from benchmarks.timing import PEERS, best_time, milliseconds, print_header, print_row, run_peer
from benchmarks.yardstick.battery import tables
from benchmarks.yardstick.trial import read_table
from mixtura import GaussianMixture as Ours
from mixtura import Mixture

EXAMPLES = Path(__file__).parents[1] / "examples" / "data"
DRAWS = 20
MCLUST_LIMIT, R_START = 10, 1  # seconds; where mclust is stopped, the ratio is understated


def report(rows, target, peer="scikit-learn"):
    """Print (case, their seconds, our seconds, remark) rows, and the geometric mean ratio."""
    print_header("Case", f"{peer} (ms)", "mixtura (ms)", "Ratio", "Remark")
    ratios = []
    for case, theirs, ours, remark in rows:
        ratios.append(theirs / ours)
        print_row(case, milliseconds(theirs), milliseconds(ours), f"{ratios[-1]:.1f}", remark)
    if ratios:
        print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.1f}, target {target}")


def kmeans_start(X, k):
    start = Theirs(k, max_iter=0, random_state=0).fit(X)
    return {
        f"{part}_init": getattr(start, f"{part}_") for part in ("weights", "means", "precisions")
    }


def same_start():
    """Both climb from one start; scikit-learn is stopped as soon as it comes within 0.01."""
    for seed, (d, k, distance) in enumerate([(1, 2, 4), (2, 3, 4), (5, 4, 2), (10, 3, 1)]):
        X, _ = mixture(seed, 100_000, d, k, distance)
        start = kmeans_start(X, k)
        ours = Ours(k, **start)
        our_time = best_time(lambda: ours.fit(X))  # noqa: B023
        # Plain EM here takes scikit-learn's steps, so it tells how many that needs.
        plain = Ours(k, step=1.0, tol=1e-12, **start).fit(X)
        steps = np.searchsorted(plain.lower_bounds_, (ours.log_likelihood_ - 0.01) / len(X))
        began = time.perf_counter()
        theirs = Theirs(k, tol=0, reg_covar=0, max_iter=steps, **start).fit(X)
        their_time = time.perf_counter() - began
        short = ours.log_likelihood_ - theirs.score(X) * len(X)
        remark = f"{ours.n_passes_} passes against {steps}, which end {short:.3f} short"
        yield f"100,000 × {d}, k = {k}", their_time, our_time, remark


def k_unknown():
    for seed, (n, d, k) in enumerate([(10_000, 1, 3), (10_000, 2, 4), (10_000, 10, 3),
                                      (10_000, 20, 5), (50_000, 5, 4)]):  # fmt: skip
        X = planted(seed, n, d, k, [5, 20], np.sqrt(d) + 10).X
        yield f"{n:,} × {d}, k = {k + 2}", *choose(X)


def not_normal():
    """Here the search goes on far past the ten components at which the peer's loop ends."""
    random = np.random.default_rng(0)
    t3 = random.normal(size=(20_000, 5)) / np.sqrt(random.chisquare(3, (20_000, 1)) / 3)
    yield "t₃, 20,000 × 5", *choose(t3)
    yield "log-normal, 50,000 × 3", *choose(random.lognormal(size=(50_000, 3)))
    yield "tilted clusters as diag, 20,000 × 4", *choose(mixture(1, 20_000, 4, 5, 9)[0], "diag")
    for name, X in real_tables("dlbcl", "hipc_tcell", "satellite", "mammography"):
        yield name, *choose(X)


def choose(X, kind="full"):
    def sweep():
        models = (Theirs(k, covariance_type=kind, random_state=0) for k in range(1, 11))
        return min(model.fit(X).bic(X) for model in models)

    ours = Ours(covariance_type=kind)
    times = best_time(sweep, repeats=1), best_time(lambda: ours.fit(X))
    return *times, f"finds {ours.n_components_}"


def race(X, k, **options):
    theirs, ours = Theirs(k, random_state=0, **options), Ours(k)
    times = [best_time(partial(model.fit, X), seconds=1) for model in (theirs, ours)]
    return *times, f"log-likelihood {ours.log_likelihood_ - theirs.score(X) * len(X):+.2f}"


def k_given():
    cases = [(100_000, 1, 3, 12), (100_000, 2, 4, 12), (100_000, 2, 4, 4), (100_000, 5, 8, 6),
             (100_000, 10, 5, 12), (100_000, 20, 4, 4), (1_000_000, 3, 5, 8)]  # fmt: skip
    for seed, (n, d, k, distance) in enumerate(cases):
        X, _ = mixture(seed, n, d, k, distance)
        yield f"{n:,} × {d}, k = {k}, {distance} apart", *race(X, k)


def wide():
    """With under d rows a component, scikit-learn's covariances are singular but for its ridge,
    and its log-likelihood says nothing. So the labels are scored too."""
    shapes = [(200, 384, 4), (189, 500, 7), (5000, 200, 5), (100, 2000, 2)]
    made = [(*embedded(seed, *shape), shape[2]) for seed, shape in enumerate(shapes)]
    for X, labels, k in [*made, (*load_digits(return_X_y=True), 10)]:
        models = Theirs(k, random_state=0), Ours(k)
        times = [best_time(partial(model.fit, X), seconds=1) for model in models]
        theirs, ours = (adjusted_rand_score(labels, model.predict(X)) for model in models)
        yield (
            f"{len(X):,} × {X.shape[1]:,}, k = {k}",
            *times,
            f"ARI {ours:.2f} against {theirs:.2f}",
        )


def many_components():
    for seed, (n, d, k, distance) in enumerate(
        [(6000, 2, 100, 150), (12_000, 3, 120, 60), (20_000, 2, 200, 200), (20_000, 8, 150, 25)]
    ):
        yield f"{n:,} × {d}, k = {k}", *race(mixture(seed, n, d, k, distance)[0], k)


def battery():
    """`Mixture()` beside `Mclust()` on the real tables of MIXTURA_DATA/battery. With `--reserved`,
    on those that no setting is tuned on."""
    for name in tables("real", "--reserved" in sys.argv) if "MIXTURA_DATA" in os.environ else ():
        X, _ = read_table(f"battery/real/{name}")
        command = ["Rscript", PEERS / "mclust_default.R", str(X.shape[1])]
        try:
            done = run_peer(command, X, limit=MCLUST_LIMIT + R_START)
        except subprocess.CalledProcessError as error:
            print(f"mclust failed on {name}: {error.stderr.decode().strip()}", file=sys.stderr)
            continue
        remark = "" if done else f"mclust was stopped after {MCLUST_LIMIT} s"
        ours = best_time(partial(Mixture().fit, X), seconds=0.3)
        yield f"{name}, {len(X):,} × {X.shape[1]}", done[0] if done else MCLUST_LIMIT, ours, remark


def few_rows():
    for name, k in [("faithful", 2), ("faithful", 3), ("galaxies", 3)]:
        X = np.loadtxt(EXAMPLES / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2)
        yield f"{name}, k = {k}", *race(X, k, n_init=10)
    for seed, (n, d, k) in enumerate([(300, 1, 2), (300, 2, 3), (500, 2, 5), (400, 5, 3),
                                      (300, 10, 2)]):  # fmt: skip
        yield f"{n} × {d}, k = {k}", *race(mixture(seed, n, d, k, 7)[0], k, n_init=10)


def drawn():
    """Shapes drawn at random: 1 to 10 columns, 2 to 8 components, every covariance type."""
    names = "Geometric mean", "Least", "Median", "At 2× or more", "Lower log-likelihood"
    print_header("Rows and peer", *names)
    for n, n_init in [(300, 10), (3000, 1), (30_000, 1), (100_000, 1), (300_000, 1)]:
        ratios, lower = [], 0
        for seed in range(n, n + DRAWS):
            random = np.random.default_rng(seed)
            d, k = int(random.choice([1, 2, 3, 5, 10])), int(random.integers(2, 9))
            kind = str(random.choice(["full"] * 3 + ["tied", "diag", "spherical"]))
            X, _ = mixture(seed, n, d, k, random.uniform(4, 14))
            theirs = Theirs(k, covariance_type=kind, n_init=n_init, random_state=0)
            ours = Ours(k, covariance_type=kind)
            times = [best_time(partial(model.fit, X), repeats=1) for model in (theirs, ours)]
            ratios.append(times[0] / times[1])
            lower += ours.log_likelihood_ < theirs.score(X) * n - 0.5
        summary = np.exp(np.log(ratios).mean()), min(ratios), np.median(ratios)
        counts = (f"{count} of {DRAWS}" for count in (sum(r >= 2 for r in ratios), lower))
        print_row(f"{n:,}, `n_init={n_init}`", *(f"{ratio:.1f}" for ratio in summary), *counts)


def prediction():
    for n, d, k in [(100_000, 1, 3), (100_000, 4, 6), (100_000, 16, 8), (1, 4, 6)]:
        X, _ = mixture(0, max(n, 5000), d, k, distance=6)
        theirs = Theirs(k, random_state=0).fit(X[:5000])
        ours = Ours.from_parameters(theirs.weights_, theirs.means_, theirs.covariances_)
        for method in ("predict", "predict_proba", "score_samples"):
            times = [
                best_time(lambda: getattr(model, method)(X[:n]), repeats=20)  # noqa: B023
                for model in (theirs, ours)
            ]
            yield f"{n:,} × {d}, k = {k}", *times, f"`{method}`"


def step_rules():
    """Passes and time to convergence for each step rule, from one k-means start."""
    steps = [1.0, 1.9, "optimal", "auto"]
    print_header("Columns, k", *(f"`step={step!r}`" for step in steps))
    for seed, (d, k, distance) in enumerate(
        [(1, 2, 4), (2, 3, 4), (2, 5, 5), (5, 4, 2), (8, 6, 2)]
    ):
        X, _ = mixture(seed, 5000, d, k, distance)
        models = [Ours(k, step=step, **kmeans_start(X, k)) for step in steps]
        times = [best_time(lambda: model.fit(X)) for model in models]  # noqa: B023
        cells = [f"{m.n_passes_} in {t * 1e3:.0f} ms" for m, t in zip(models, times, strict=True)]
        print_row(f"{d}, {k}", *cells)


TARGETS = {
    same_start: 100, k_unknown: 10, not_normal: 10, k_given: 3, few_rows: 2, drawn: None,
    wide: 2, many_components: 2, battery: 30, prediction: 8, step_rules: None,
}  # fmt: skip

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = [name for name in sys.argv[1:] if name != "--reserved"]
    for job, target in TARGETS.items():
        if job.__name__ in (names or [job.__name__]):
            print(f"\n{job.__name__}\n")
            peer = "mclust" if job is battery else "scikit-learn"
            report(job(), target, peer) if target else job()
