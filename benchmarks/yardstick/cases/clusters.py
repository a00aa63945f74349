"""Tables whose clusters are not single normal components, or have few rows for their columns."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.yardstick.cases.case import case
from benchmarks.yardstick.trial import best_f1, sizes


def assert_clusters(trial, X, least, most=None):
    found = sizes(trial.cluster(X))
    assert least <= len(found) <= (most or least), f"{len(found)} clusters, of sizes {found[:8]}"


def assert_no_empty_component(model, X):
    assert model.weights_.min() * len(X) > 0.5, f"a weight of {model.weights_.min():.2g}"


@case(most_seeds=4)
def few_rows_for_the_columns(trial):
    assert_clusters(trial, trial.table(f"battery/real/wine{(13, 27)[trial.seed % 2]}")[0], 3)


@case(most_seeds=2)
def overlapping_classes_given(trial):
    X, labels = trial.table("battery/real/wine13")
    agreement = adjusted_rand_score(labels, trial.cluster(X, 3))
    assert agreement > 0.8, f"ARI {agreement:.2f}"


@case(most_seeds=2)
def overlapping_classes(trial):
    assert_clusters(trial, trial.table("battery/shapes/g2mg_16_50")[0], 2)


@case(most_seeds=4)
def overlapping_tails(trial):
    assert_clusters(trial, trial.table(f"battery/shapes/s{3 + trial.seed % 2}")[0], 15)


@case()
def uniform_square(trial):
    assert_clusters(trial, trial.random.random((2000, 2)), 1)


@case()
def arc(trial):
    angles = trial.random.uniform(0, np.pi, 2000)
    assert_clusters(trial, trial.normal(np.c_[np.cos(angles), np.sin(angles)], 0.08), 1)


@case(most_seeds=4)
def flat_populations(trial):
    name, k = [("twodiamonds", 2), ("lsun", 3)][trial.seed % 2]
    assert_clusters(trial, trial.table(f"battery/shapes/{name}")[0], k)


@case(most_seeds=1)
def customers(trial):
    X, _ = trial.table("customers")
    labels = trial.cluster(X)
    assert len(sizes(labels)) <= 8, f"{len(sizes(labels))} clusters"
    for cluster in np.unique(labels):
        prices = sizes(X[labels == cluster, 2])
        assert prices[0] == 1 or prices[0] < sum(prices) / 2, "most of a cluster paid one price"


@case(most_seeds=2)
def flags(trial):
    X, _ = trial.table("battery/real/ecoli")
    assert_no_empty_component(trial.fit(X), X)


@case(most_seeds=2)
def codes(trial):
    X, labels = trial.table("battery/real/wine13")
    X = np.c_[X, np.unique(labels, return_inverse=True)[1]]
    model = trial.fit(X)
    assert_no_empty_component(model, X)
    agreement = adjusted_rand_score(labels, trial.labels(model, X))
    assert agreement > 0.9, f"ARI {agreement:.2f}"


@case()
def mostly_zero(trial):
    x = np.round(trial.random.lognormal(8, 1, 5000)) * (trial.random.random(5000) < 0.1)
    drawn = np.asarray(trial.fit(x, random_state=trial.seed).sample(20_000)[0])
    zeros, negative = np.mean(drawn == 0), np.mean(drawn < 0)
    assert abs(zeros - np.mean(x == 0)) < 0.01, f"{zeros:.0%} zeros"
    assert not negative, f"{negative:.1%} negative"


@case(most_seeds=1)
def many_columns(trial):
    assert_clusters(trial, trial.table("battery/real/digits")[0], 10, 20)


@case()
def tight_group_in_the_bulk(trial):
    X = trial.normal(size=(300_000, 3))
    members = np.isin(np.arange(len(X)), trial.random.choice(len(X), 150, replace=False))
    X[members] = trial.normal(0.6, 0.05, (150, 3))  # at its peak, 7 times as dense as the bulk
    found = trial.cluster(X)
    assert best_f1(found, members) > 0.4, f"sizes {sizes(found)[:8]}"
