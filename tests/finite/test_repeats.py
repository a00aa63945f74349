"""The design effect of repeated rows, against the number of rows that were really drawn."""

import numpy as np
import pytest

from benchmarks.yardstick.cases.recorded import RECORDINGS
from benchmarks.yardstick.trial import sizes
from mixtura import GaussianMixture
from mixtura.data.block import Block
from mixtura.finite.prepare.observations import prepare
from mixtura.finite.prepare.repeats import collapsed
from tests.rates import holds

GRIDS = [(1, 1e-9), (1, 0.002), (2, 0.1), (4, 0.5)]


def drawn(trial, d, step, n=1000):
    X = trial.normal(size=(n, d)) + 6 * trial.random.integers(2, size=(n, 1))
    return step * np.round(X / step)


@pytest.mark.parametrize(("d", "step"), [*GRIDS, (1, 0.01), (1, 0.1), (1, 1), (2, 1)])
@holds(19, of=20)
def test_ties_that_rounding_explains_count_in_full(trial, d, step):
    assert prepare(Block(drawn(trial, d, step))).source.total_weight > 990


@pytest.mark.parametrize(("d", "step"), GRIDS)
@holds(19, of=20)
def test_repeated_rows_count_for_no_more_than_were_drawn(trial, d, step):
    X = drawn(trial, d, step)
    assert prepare(Block(X.repeat(7, axis=0))).source.total_weight == pytest.approx(1000, rel=0.1)
    counts = trial.random.integers(1, 21, 1000).astype(float)
    assert 400 < prepare(Block(X, counts)).source.total_weight < 1000


@pytest.mark.parametrize(("d", "step"), [(1, 0.02), (1, 0.1), (2, 0.5), (2, 1)])
@holds(17, of=20)
def test_a_full_grid_usually_shows_its_repeats_as_overdispersion(trial, d, step):
    counts = trial.random.integers(1, 21, 1000).astype(float)
    assert prepare(Block(drawn(trial, d, step), counts)).source.total_weight < counts.sum() / 4


@holds(5, of=5)
def test_counts_and_copies_give_the_same_rows_in_any_order(trial):
    X, counts = drawn(trial, 2, 0.1, 200), trial.random.integers(1, 5, 200)
    counted = prepare(Block(X, counts.astype(float))).source
    copied = prepare(Block(trial.random.permutation(X.repeat(counts, axis=0)))).source
    np.testing.assert_allclose(counted.values, copied.values)
    np.testing.assert_allclose(counted.counts(), copied.counts())


@holds(5, of=5)
def test_one_row_among_the_rest_is_trimmed_and_one_that_lies_apart_is_not(trial):
    X = trial.normal(size=(2000, 3))
    for row, expected in [([0.1, 0.2, 0.3], 2), ([0.1, 0.2, 9.0], 30)]:
        total = prepare(Block(np.r_[X, [row] * 30])).source.total_weight
        assert total - 2000 == pytest.approx(expected, abs=0.5)


def test_zeros_of_either_sign_and_any_nans_make_the_same_row():
    rows = Block(np.array([[0.0, np.nan, 1], [-0.0, -np.nan, 1], [0.0, np.nan, -1]]))
    assert sorted(collapsed(rows).weights) == [1, 2]


def test_a_histogram_of_a_billion_rows_is_written_out_within_bounds():
    centres = np.arange(-60, 61) / 10
    counts = np.random.default_rng(0).poisson(4e7 * np.exp(-(centres**2) / 2)) + 1.0
    source = prepare(Block(centres[:, None], counts)).source
    sample = source.sample(40_000, 0)
    assert source.n_rows < 140_000
    assert sample.weights.max() < 1.5  # a drawn row is about one observation
    assert np.average(sample.values[:, 0] ** 2, weights=sample.weights) == pytest.approx(
        1, abs=0.02
    )


def test_rows_that_differ_only_in_an_extra_stay_apart():
    rows = Block(np.ones((6, 2)), extras={"levels": np.array([0.0, 1, 1, 0, 1, 1])[:, None]})
    distinct = collapsed(rows)
    assert sorted(zip(distinct.extras["levels"][:, 0], distinct.weights, strict=True)) == [
        (0, 2),
        (1, 4),
    ]


@pytest.mark.parametrize("kind", ["heaped", "surveyed", "joined"])
@holds(2, of=2)
def test_streamed_rows_are_prepared_as_those_in_memory_are(trial, kind):
    array = pytest.importorskip("dask.array")
    labels = trial.random.choice(3, 100_000, p=[0.7, 0.2995, 0.0005])
    X, weights = trial.normal(np.array([100, 160, 260])[labels, None], 8, (100_000, 2)), None
    if kind == "heaped":
        X = RECORDINGS["heaped"](X, trial.random)
    elif kind == "surveyed":
        X, weights = X.round(), trial.random.lognormal(0, 1, len(X))
    else:
        rows = trial.random.integers(20_000, size=len(X))
        X, labels = X[rows], labels[rows]
    for given in (X, array.from_array(X, chunks=(30_000, 2))):
        model = GaussianMixture().fit(given, sample_weight=weights)
        assert sizes(model.predict_cluster(X)) == pytest.approx(sizes(labels), rel=0.01)
