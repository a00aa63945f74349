"""`MixtureClassifier` on simulated rows: the errors of its shares, and its new clusters.

python -m benchmarks.classifier [SEEDS]
"""

import sys

import numpy as np

from benchmarks.timing import print_header, print_row
from mixtura import MixtureClassifier

# Distance between two classes in standard deviations, labels, fitted rows, and a scene's share.
SCENES = [
    (1.5, 10, 300, 0.2), (1.5, 30, 300, 0.2), (1.5, 30, 2000, 0.2), (1.5, 300, 300, 0.2),
    (3, 6, 300, 0.2), (3, 30, 2000, 0.03), (3, 300, 300, 0.2), (6, 6, 300, 0.2),
]  # fmt: skip
SHAPES = {
    "Normal": lambda random, shape: random.normal(size=shape),
    "Uniform": lambda random, shape: random.uniform(-1.7, 1.7, shape),
    "Exponential": lambda random, shape: random.exponential(size=shape) - 1,
    "t, 3 degrees of freedom": lambda random, shape: random.standard_t(3, shape) / 1.7,
}
NEW = [(5, 8), (15, 5), (15, 8), (100, 5)]  # rows, and their distance from the nearer class


def share_error(seed, distance, n_labelled, n, share):
    """In a scene of 1,000 rows, and its standard error. The fitted classes are equally common."""
    random = np.random.default_rng(seed)
    y = np.r_[0, 1, 0, 1, random.random(n - 4) < 0.5, random.random(1000) < share]
    X = random.normal(size=(len(y), 2)) + [distance, 0] * y[:, None]
    model = MixtureClassifier().fit(X[:n], np.where(np.arange(n) < n_labelled, y[:n], -1))
    _, shares, errors = model.class_shares(X[n:])
    return shares[1] - share, errors[1]


def new_rows(seed, draw, n_new=0, distance=0):
    """Which of 1,000 rows of two classes, with 20 labels, and of `n_new` others are called new."""
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(1000) % 2, np.full(n_new, 2)]
    X = draw(random, (len(y), 4)) + np.array([[0, 0, 0, 0], [5, 0, 0, 0], [0, -distance, 0, 0]])[y]
    return MixtureClassifier().fit(X, np.where(np.arange(len(y)) < 20, y, -1)).predict(X) < 0


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
    print_header("Distance", "Labels", "Rows", "Share", "Within 1.96 standard errors", "RMS error")
    for scene in SCENES:
        misses, errors = np.transpose([share_error(seed, *scene) for seed in seeds])
        held = np.mean(np.abs(misses) < 1.96 * errors)
        print_row(*scene, f"{held:.0%}", f"{np.sqrt(np.mean(misses**2)):.3f}")
    print()
    seeds = seeds[: len(seeds) // 5]  # these fits take longer
    print_header("Classes", "Invented", *(f"{n} rows at {distance}" for n, distance in NEW))
    for name, draw in SHAPES.items():
        rates = [np.mean([new_rows(seed, draw).any() for seed in seeds])]
        for new in NEW:
            rates.append(
                np.mean([new_rows(seed, draw, *new)[1000:].mean() > 0.5 for seed in seeds])
            )
        print_row(name, *(f"{rate:.0%}" for rate in rates))
