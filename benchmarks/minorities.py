"""How near and how small a cluster can be and still be found: `python -m benchmarks.minorities`.

Each run draws 10,000 rows from three large clusters and plants one minority. It counts as found if
one component of the default fit matches it with an F1 score of 0.8 or more.
"""

import numpy as np
import sklearn.mixture

from benchmarks.problems import kept, planted
from benchmarks.timing import print_header, print_row
from mixtura import GaussianMixture

RUNS = 20


def share_found(d, size, distance, model):
    problems = (planted(seed, 10_000, d, 3, [size], distance) for seed in range(RUNS))
    return f"{np.mean([kept(model.fit(p.X).predict(p.X), p) for p in problems]):.0%}"


if __name__ == "__main__":
    distances = (6, 8, 10, 14)
    print_header("Columns", "Rows", *(f"{far} sd" for far in distances), "scikit-learn, 14 sd")
    for d in (2, 10):
        for size in (1, 3, 30):
            ours = [share_found(d, size, far, GaussianMixture()) for far in distances]
            peer = sklearn.mixture.GaussianMixture(4, random_state=0)
            print_row(d, size, *ours, share_found(d, size, distances[-1], peer))
