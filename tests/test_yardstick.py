"""The yardstick counts failures as failures, and keeps the reserved tables out."""

import numpy as np
import pytest

from benchmarks import goldens
from benchmarks.yardstick import battery
from benchmarks.yardstick.cases import rate
from benchmarks.yardstick.trial import best_f1


def test_wrong_results_errors_and_overruns_all_count_against_a_rate():
    def check(trial):
        assert trial.seed != 0
        assert 1 / (trial.seed - 1)
        while trial.seed == 2:
            pass

    found = rate(check, 5, limit=0.2)
    assert found.held == 2
    kinds = [why.partition(":")[0] for why in found.failures.values()]
    assert kinds == ["AssertionError", "ZeroDivisionError", "TimeoutError"]


def test_the_best_cluster_is_judged_by_its_f1_score():
    members = np.arange(10) < 4
    assert best_f1(np.array([2, 2, 2, 0, 2, 0, 0, 0, 0, 0]), members) == pytest.approx(0.75)


@pytest.mark.parametrize("group", battery.MODES)
def test_reserved_tables_are_listed_apart(real_data, group):
    reserved = battery.RESERVED[group].split()
    assert battery.tables(group, reserved=True) == reserved
    assert not set(battery.tables(group, reserved=False)) & set(reserved)


def test_goldens_notice_a_small_change_and_another_size():
    recorded = {"means": [1.0, 2.0], "weights": [0.5, 0.5], "bic": 10.0}
    found = {"means": [1.0, 2.0001], "weights": [1.0], "bic": 10.0}
    assert [text.split()[0] for text in goldens.differences(recorded, found)] == list(found)[:2]
