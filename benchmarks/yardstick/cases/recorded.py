"""Values as people record them: rounded, heaped, converted or transformed. k is unknown."""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.yardstick.cases.case import CASES, EVERY_TYPE, GAUSSIAN, Case, case
from benchmarks.yardstick.trial import ESTIMATORS, sizes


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


@case()
def uneven_repeats(trial):
    """Rows that were measured once and are there 1 to 20 times, on a grid with few empty places."""
    d, step = ((1, 0.1), (2, 0.5), (3, 1))[trial.seed % 3]
    labels = trial.random.integers(2, size=1000)
    X = to_step(trial.normal(8 * labels[:, None], 1, (1000, d)), step)
    found = sizes(trial.cluster(X.repeat(trial.random.integers(1, 21, 1000), axis=0)))
    assert len(found) == 2, f"sizes {found[:8]}"


@case(EVERY_TYPE, GAUSSIAN)
def one_more_component_among_ties(trial):
    n, d = trial.random.choice([30, 100, 400]), trial.random.choice([1, 2, 5])
    X = trial.normal(np.array([108, 146])[trial.random.integers(2, size=(n, 1))], 8, (n, d))
    X = RECORDINGS[trial.random.choice(list(RECORDINGS))](X, trial.random)
    models = [trial.fit(X, k) for k in range(1, 7)]
    reached = np.array([model.log_likelihood_ for model in models])
    assert (np.diff(reached) > -0.01).all(), f"{reached.round(1)}"
    assert min(model.weights_.min() for model in models) * n > 0.01, "a component is empty"


def to_step(x, step):
    return (step * np.round(x / step)).round(6)


def to_steps(x, random, shares):
    """Each value to one of several steps, drawn with the `shares` that they are keys of."""
    return to_step(x, random.choice(list(shares), x.shape, p=list(shares.values())))


def to_figures(x, figures):
    return to_step(x, 10.0 ** (np.floor(np.log10(np.abs(x))) + 1 - figures))


# Ways to record values of about 125 ± 15.
RECORDINGS = {
    "whole numbers": lambda x, _: x.round(),
    "tens": lambda x, _: to_step(x, 10),
    "three figures": lambda x, _: to_figures(x, 3),
    "heaped": lambda x, random: to_steps(x, random, {1: 0.7, 10: 0.3}),
    "faintly heaped": lambda x, random: to_steps(x, random, {1: 0.93, 10: 0.07}),
    "fives and tens": lambda x, random: to_steps(x, random, {1: 0.4, 5: 0.3, 10: 0.3}),
    "inches": lambda x, _: to_step(x, 2.54).round(),
    "detection limit": lambda x, _: np.maximum(x, 110),
    "even digits": lambda x, random: to_steps(x, random, {1: 0.5, 2: 0.5}),
    "halves and quarters": lambda x, random: to_steps(x, random, {0.1: 0.5, 2.5: 0.3, 5: 0.2}),
    "two units": lambda x, random: to_steps(x, random, {1: 0.5, 4.536: 0.5}).round(1),
    "reciprocal": lambda x, _: 4000 / np.round(4000 / x),
    "decibels": lambda x, _: 10 ** to_step(np.log10(x), 0.01),
    "a few imputed": lambda x, random: np.where(random.random(x.shape) < 0.02, x, to_step(x, 5)),
    "rounded down to sevens": lambda x, _: 7 * np.floor(x / 7) + 3.5,
    "dozens": lambda x, random: to_steps(x, random, {1: 0.75, 12: 0.15, 6: 0.1}),
    "squared": lambda x, _: to_step(np.sqrt(x), 0.2) ** 2,
    "both ends clipped": lambda x, _: np.clip(x.round(), 105, 150),
    "half the limit": lambda x, _: np.where(x < 110, 104, x.round(1)),
    "whole numbers above a limit": lambda x, _: np.maximum(x.round(), 112),
    "capped": lambda x, _: np.minimum(x.round(1), 143),
    "coarser above": lambda x, _: np.where(x > 120, to_step(x, 5), x.round()),
}


def assert_recording_changes_nothing(trial, record):
    """One group, and two, in one or three columns, with k unknown or given."""
    n, d = (600, 6000)[trial.seed % 2], (1, 3)[trial.seed // 2 % 2]
    assert_one_cluster(trial, record(trial.normal(125, 15, (n, d)), trial.random))
    labels = trial.random.choice(2, n, p=[0.7, 0.3])
    X = record(trial.normal(np.array([108, 146])[labels, None], 6, (n, d)), trial.random)
    for k in ("auto", 2):
        found = trial.cluster(X, k)
        assert adjusted_rand_score(labels, found) > 0.9, f"k {k}: sizes {sizes(found)[:8]}"


for name, record in RECORDINGS.items():
    check = partial(assert_recording_changes_nothing, record=record)
    CASES[f"as_{name.replace(' ', '_')}"] = Case(check, "recorded", ("full",), ESTIMATORS, 10**6)
