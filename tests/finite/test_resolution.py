"""What tied values stand for, against the unrounded values that they were made from."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from benchmarks.yardstick.cases.recorded import RECORDINGS
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock
from mixtura.finite.prepare.resolution import Resolution


def learn(x):
    rows = Block(np.reshape(x, (len(x), -1)))
    resolution = Resolution.of(rows).by_rank(rows)
    return resolution, resolution.spread(rows).values


@pytest.fixture
def normal():
    return np.random.default_rng(0).normal


@pytest.mark.parametrize("name", RECORDINGS)
def test_spread_values_are_distributed_as_the_true_ones_were(name):
    random = np.random.default_rng(0)
    true = random.normal(125, 15, 20_000)
    recorded = RECORDINGS[name](true, random)
    spread = learn(recorded)[1][:, 0]
    assert np.unique(spread, return_counts=True)[1].max() == 1
    assert ks_2samp(spread, true).statistic < 0.02


def test_a_device_spreads_ties_to_the_same_distribution():
    random = np.random.default_rng(0)
    X = np.column_stack([f(random.normal(125, 15, 20_000), random) for f in RECORDINGS.values()])
    X[::7, 0] = np.nan
    resolution, on_host = learn(X)
    on_device = resolution.spread(DeviceBlock(X)).values
    assert (np.isnan(on_device) == np.isnan(X)).all()
    assert (ks_2samp(on_device, on_host, nan_policy="omit").statistic < 0.015).all()


def test_columns_are_read_together_as_they_are_alone():
    random = np.random.default_rng(0)
    recorded = (f(random.normal(125, 15, 2000), random) for f in RECORDINGS.values())
    X = np.column_stack([x * 10.0 ** random.integers(-9, 9) for x in recorded])
    for column, x in zip(Resolution.of(Block(X)).columns, X.T, strict=True):
        alone = Resolution.of(Block(x[:, None])).columns[0]
        np.testing.assert_allclose(column.pieces, alone.pieces, rtol=1e-6)


def test_untied_values_and_holes_stay_as_they_are(normal):
    X = np.c_[normal(size=1000), np.maximum(normal(size=1000), 0)]
    X[::9] = np.nan
    resolution, spread = learn(X)
    for changed in (spread, resolution.centre(X)):
        np.testing.assert_array_equal(changed[X != 0], X[X != 0])
        assert np.mean(changed[X == 0]) == pytest.approx(-0.75, abs=0.2)


def test_columns_are_spread_independently(normal):
    X = normal(size=(5000, 1)).round().repeat(2, axis=1)
    moved = (learn(X)[1] - X)[X[:, 0] == 0]
    assert abs(np.corrcoef(moved.T)[0, 1]) < 0.07


@pytest.mark.parametrize("name", RECORDINGS)
def test_spreading_commutes_with_a_change_of_units(name):
    random = np.random.default_rng(1)
    x = RECORDINGS[name](random.normal(125, 15, 900), random)
    np.testing.assert_allclose(learn(2.54e-4 * x - 3)[1], 2.54e-4 * learn(x)[1] - 3, atol=1e-9)


def test_floating_point_error_does_not_tell_values_apart(normal):
    tenths, offsets = normal(size=3000).round(1), normal(0, 300, 3000).round(1)
    noisy = (tenths + offsets) - offsets
    assert len(np.unique(noisy)) > 2 * len(np.unique(tenths))
    np.testing.assert_allclose(learn(noisy)[1], learn(tenths)[1], atol=1e-9)


def test_a_mass_that_lies_apart_stays_narrow_and_one_among_the_rest_does_not(normal):
    for place, low, high in [(7.0, 0, 0.1), (0.3, 0.3, 1.5)]:
        spread = learn(np.r_[normal(size=1800), np.full(200, place)])[1]
        assert low < spread[1800:].std() < high


def test_draws_are_recorded_as_the_data_was():
    random = np.random.default_rng(0)
    x = random.lognormal(8, 1, 5000).round() * (random.random(5000) < 0.1)
    resolution, spread = learn(x)
    drawn = resolution.record(spread + random.normal(0, 10, spread.shape))
    assert np.mean(drawn == 0) == pytest.approx(np.mean(x == 0), abs=0.005)
    assert drawn.min() == 0
    assert (drawn == drawn.round()).all()

    x = RECORDINGS["heaped"](random.normal(125, 15, 5000), random)
    drawn = learn(x)[0].record(random.normal(125, 15, (50_000, 1)))
    assert np.mean(drawn % 10 == 0) == pytest.approx(np.mean(x % 10 == 0), abs=0.02)


def test_the_floor_follows_the_step(normal):
    resolution = learn(RECORDINGS["three figures"](normal(100, 5, 20_000), None))[0]
    floors = resolution.floors_at(np.array([[95.0], [105.0], [1e6]]), np.full((3, 1), 0.01))
    np.testing.assert_allclose(np.sqrt(floors[:, 0]), [0.05, 0.5, 0.05], rtol=1e-6)


def test_the_size_is_bounded_and_a_record_restores_it_exactly(normal):
    x = np.r_[normal(0, 10, 39_000).round(2), np.zeros(1000)]
    resolution, spread = learn(x)
    record = json.loads(json.dumps(resolution.to_record(), allow_nan=False))
    assert 1000 <= len(record[0]["pieces"]) <= 2000
    restored = Resolution.from_record(record)
    np.testing.assert_array_equal(restored.spread(Block(x[:, None])).values, spread)
    record[0]["pieces"][-1][1] = 0.5
    with pytest.raises(ValueError, match="damaged"):
        Resolution.from_record(record)


AWKWARD = [0.0, -0.0, 1.0, 2.0, 3.0, 0.1, 1e-200, 1e20, -3.4e38, 1e99, np.nan]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(AWKWARD) | st.floats(-9, 9), st.integers(1, 60))))
def test_any_column_gives_finite_answers(tally):
    x = np.concatenate([[1.0], *(np.full(count, value) for value, count in tally)])[:, None]
    resolution, spread = learn(x)
    for answer in (spread, resolution.centre(x), resolution.record(spread)):
        assert (np.isfinite(answer) == np.isfinite(x)).all()
    assert (resolution.floors_at(x[x == x][:, None], np.ones((np.sum(x == x), 1))) > 0).all()
    json.dumps(resolution.to_record(), allow_nan=False)
