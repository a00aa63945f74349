"""The papers' claims, as the example scripts rerun them."""

import numpy as np
import pytest

from examples import crop_proportions, peters_walker


@pytest.mark.parametrize("apart", [2, 4, 10])
def test_every_step_below_two_converges_and_none_above(apart):
    steps = [0.3, 1, 1.9, 2.1]
    analysis, observed = peters_walker.rates(apart, steps)
    assert (observed < 1).tolist() == [True, True, True, False]
    assert observed == pytest.approx([analysis.rate(step) for step in steps], abs=0.02)


def test_the_best_step_moves_from_one_to_two_as_components_overlap():
    steps = np.array([1, 1.5, 1.85])
    best = [steps[peters_walker.rates(apart, steps)[1].argmin()] for apart in (10, 4, 3)]
    assert best == steps.tolist()


def test_only_steepest_ascents_safe_step_depends_on_the_units():
    def limits(direction):
        return [peters_walker.largest_safe_step(direction, 3, unit) for unit in (1, 0.1)]

    assert limits(peters_walker.deflected_step) == pytest.approx([2, 2], abs=0.01)
    plain, rescaled = limits(peters_walker.steepest_step)
    assert plain > 100 * rescaled


def test_estimated_proportions_beat_classifying_and_counting(real_data):
    _, truth, shares, _, counted = crop_proportions.estimate(real_data / "satellite.csv")
    assert np.abs(shares - truth).max() < 0.03 < np.abs(counted - truth).max()
