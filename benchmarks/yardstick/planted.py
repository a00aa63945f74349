"""Tiny clusters planted far from a few large ones, and controls that have none."""

import numpy as np

from benchmarks.problems import kept, planted
from benchmarks.timing import print_header, print_row
from benchmarks.yardstick.trial import Trial


def problem(trial, with_minorities):
    """2 to 5 large clusters in 1 to 20 columns, with up to 3 of 3 to 30 rows beside them."""
    random = trial.random
    d, n = random.choice([1, 2, 5, 10, 20]), random.choice([3000, 10_000, 50_000])
    n_major, minorities = (
        random.integers(2, 6),
        random.choice([3, 5, 10, 30], random.integers(1, 4)),
    )
    distance = np.sqrt(d) + random.uniform(8, 12)
    return planted(trial.seed, n, d, n_major, minorities if with_minorities else [], distance)


def report(estimator, seeds):
    """Print the share of minorities kept, and of controls with more clusters than were drawn."""
    found, lost, invented = [], [], []
    for seed in range(seeds):
        trial = Trial(seed, estimator)
        case, control = problem(trial, True), problem(trial, False)
        found += (matches := kept(trial.cluster(case.X), case))
        lost += [seed] * (not all(matches))
        invented += [seed] * int(len(np.unique(trial.cluster(control.X))) > control.n_major)
    print_header("Planted problems", "Count", "Share", "Seeds at fault")
    print_row("Minorities kept", f"{sum(found)} of {len(found)}", f"{np.mean(found):.1%}", lost)
    share = f"{len(invented) / seeds:.1%}"
    print_row("Controls with an invented cluster", f"{len(invented)} of {seeds}", share, invented)
