"""GaussianMixture beside every peer: `python -m benchmarks.gaussian_peers [steps] [fits]`.

A peer that is not installed is left out. They are Debian's libarmadillo-dev (with g++) and
r-cran-mclust, and gmmx, which `uv run --with gmmx` provides.
"""

import importlib.util
import math
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture as Theirs

from benchmarks.problems import even_start, mixture, real_tables
from benchmarks.timing import PEERS, best_time, milliseconds, print_header, print_row, run_peer
from mixtura import GaussianMixture as Ours

STEPS, LIMIT = 10, 20  # the limit is in seconds, for each peer and case
# Rows, columns, components and covariance type.
SHAPES = [
    (100, 2, 2, "full"), (1000, 1, 3, "full"), (1000, 3, 4, "diag"), (3000, 6, 4, "full"),
    (10_000, 2, 3, "full"), (10_000, 12, 6, "tied"), (10_000, 40, 5, "spherical"),
    (20_000, 2, 200, "full"), (30_000, 4, 5, "diag"), (5000, 200, 2, "full"),
    (10_000, 200, 4, "diag"), (30_000, 10, 30, "full"), (500_000, 1, 2, "diag"),
]  # fmt: skip
REAL = {"dlbcl": 4, "hipc_tcell": 8, "satellite": 6}


def installed_peers(folder):
    """Each peer's command, and the covariance types that it has."""
    peers = {}
    build = ["g++", "-O3", "-march=native", "-fopenmp", "-DARMA_NO_DEBUG", PEERS / "armadillo.cpp"]
    if shutil.which("g++") and Path("/usr/include/armadillo").exists():
        subprocess.run([*build, "-larmadillo", "-o", folder / "armadillo"], check=True)
        peers["Armadillo"] = [folder / "armadillo"], ("full", "diag")
    if importlib.util.find_spec("gmmx"):
        peers["gmmx"] = [sys.executable, PEERS / "gmmx_steps.py"], ("full", "diag")
    probe = ["Rscript", "-e", "library(mclust)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        peers["mclust"] = ["Rscript", PEERS / "mclust.R"], ("full", "tied", "diag", "spherical")
    return peers


def ask(peer, kind, steps, means, X):
    """The peer's seconds and log-likelihood; NaN where it lacks the type, fails or overruns."""
    command, kinds = peer
    arguments = [kind, *map(str, (steps, *means.shape))]
    answer = run_peer([*command, *arguments], np.r_[means, X], LIMIT) if kind in kinds else []
    return [*answer, math.nan, math.nan][:2]


def print_times(case, theirs, ours, *more):
    cells = ["" if math.isnan(seconds) else milliseconds(seconds) for seconds in (*theirs, ours)]
    print_row(case, *cells, f"{np.nanmin(theirs) / ours:.1f}", *more)


def steps(peers):
    """The same work for all: ten EM steps from one start, as a whole call."""
    print_header("Ten EM steps (ms)", "scikit-learn", *peers, "mixtura", "Ratio")
    for seed, (n, d, k, kind) in enumerate(SHAPES):
        X, _ = mixture(seed, n, d, k, distance=2)
        start = even_start(X, k, kind)
        options = {"covariance_type": kind, "tol": 0, "reg_covar": 1e-6, "max_iter": STEPS, **start}
        models = Theirs(k, init_params="random_from_data", **options), Ours(k, step=1.0, **options)
        theirs, ours = (best_time(lambda m=model, X=X: m.fit(X), seconds=0.5) for model in models)
        others = [ask(peer, kind, STEPS, start["means_init"], X)[0] for peer in peers.values()]
        print_times(f"{n:,} × {d}, k = {k}, {kind}", [theirs, *others], ours)


def tables():
    for seed, (n, d, k, kind) in enumerate(SHAPES):
        yield f"{n:,} × {d}, k = {k}, {kind}", mixture(seed, n, d, k, 6 * k ** (1 / d))[0], k, kind
    for (title, X), k in zip(real_tables(*REAL), REAL.values(), strict=False):
        yield f"{title}, k = {k}", X, k, "full"


def fits(peers):
    """Each library's default fit with k given. The peers make one start and stop early."""
    names = "scikit-learn", "mclust", "mixtura", "Ratio", "Log-likelihood over the better peer"
    print_header("Default fit (ms)", *names)
    for case, X, k, kind in tables():
        models = Theirs(k, covariance_type=kind, random_state=0), Ours(k, covariance_type=kind)
        theirs, ours = (best_time(lambda m=model, X=X: m.fit(X), seconds=0.5) for model in models)
        seconds, likelihood = ask(peers.get("mclust", (None, ())), kind, 0, X[:k], X)
        gain = models[1].log_likelihood_ - np.fmax(models[0].score(X) * len(X), likelihood)
        print_times(case, [theirs, seconds], ours, f"{gain:+,.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        found = installed_peers(Path(scratch))
        for job in (steps, fits):
            if job.__name__ in (sys.argv[1:] or [job.__name__]):
                job(found)
                print()
