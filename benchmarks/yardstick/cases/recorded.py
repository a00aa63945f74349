"""Values as people record them: rounded, heaped, converted or transformed. k is unknown."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.yardstick.cases.case import case
from benchmarks.yardstick.trial import sizes


def assert_one_cluster(trial, x):
    found = sizes(trial.cluster(x))
    assert len(found) == 1, f"{len(found)} clusters, of sizes {found[:8]}"


def partly_coarser(trial, x, fine, coarse):
    """`x` rounded to `fine`, and three rows in ten to `coarse`."""
    steps = np.where(trial.random.random(len(x)) < 0.3, coarse, fine)
    return (steps * np.round(x / steps)).round(6)


@case()
def significant_figures(trial):
    assert_one_cluster(trial, np.array([float(f"{x:.3g}") for x in trial.normal(100, 15, 1000)]))


@case()
def half_precision(trial):
    assert_one_cluster(trial, trial.normal(1024, 3, 10_000).astype("f2"))


@case()
def logarithms_of_counts(trial):
    assert_one_cluster(trial, np.log1p(trial.random.poisson(30, 10_000)))


@case()
def logarithms_of_whole_numbers(trial):
    assert_one_cluster(trial, np.log(trial.random.lognormal(3, 0.5, 10_000).round()))


@case()
def mixed_precision(trial):
    assert_one_cluster(trial, partly_coarser(trial, trial.normal(170, 8, 10_000), 0.1, 1))


@case()
def heaping(trial):
    assert_one_cluster(trial, partly_coarser(trial, trial.normal(125, 15, 10_000), 1, 10))


@case(most_seeds=2)
def converted_units(trial):
    for column in trial.table("teenagers")[0].T:
        found = sizes(trial.cluster(column))
        assert found[0] > 0.99 * len(column), f"{len(found)} clusters, of sizes {found[:8]}"


@case()
def sharp_background(trial):
    high = trial.random.random(5000) < 0.15
    rates = np.where(high, 150, 0.5) * trial.random.lognormal(0, 0.3, 5000)
    x = np.log1p(trial.random.poisson(rates))
    for k in ("auto", 2):
        found = trial.cluster(x, k)
        assert adjusted_rand_score(high, found) > 0.99, f"k {k}: sizes {sizes(found)[:8]}"


@case()
def ties_stop_the_search(trial):
    high = trial.random.random(3000) < 0.35
    amounts = np.exp(np.where(high, trial.normal(0, 0.5, 3000), trial.normal(-2.8, 0.5, 3000)))
    recorded = np.maximum(amounts.round(2), 0.01)
    jittered = recorded + trial.random.uniform(-0.005, 0.005, 3000)
    found, expected = (len(sizes(trial.cluster(np.log(x)))) for x in (recorded, jittered))
    assert found == expected, f"{found} clusters, and {expected} when jittered"


@case()
def point_mass(trial):
    found = sizes(trial.cluster(np.r_[trial.normal(size=180), np.full(20, 7.0)]))
    assert found == [180, 20], f"sizes {found}"
