import numpy as np
import pytest

from benchmarks import calibration
from mixtura import NonparametricMixture
from tests.mixing.reference import CASES


def warnings_of(model):
    return [finding.kind for finding in model.findings() if finding.warning]


@pytest.mark.parametrize("name", CASES)
def test_data_from_the_model_raises_no_warning(name):
    assert warnings_of(CASES[name].fit(*CASES[name].draw(1000)[:2])) == []


def test_a_single_common_value_is_recognised_and_is_the_pooled_rate():
    random = np.random.default_rng(0)
    exposure = random.uniform(1, 9, 500)
    counts = random.poisson(2 * exposure)
    (finding,) = NonparametricMixture("poisson").fit(counts, exposure=exposure).findings()
    assert finding.warning
    assert f"single common rate of {counts.sum() / exposure.sum():.6g}" in finding.text


@pytest.mark.parametrize("known", [calibration.one_scale, calibration.own_scales])
@pytest.mark.parametrize(("kind", "noise"), [("noise-wider", 1.25), ("noise-narrower", 0.8)])
def test_misstated_noise_is_reported(known, kind, noise):
    truth = calibration.SPARSE_EFFECTS["5% N(0, 3²)"]
    assert calibration.alarm_rate(kind, known, truth, 1000, runs=2, noise=noise) == 1
    assert calibration.alarm_rate(kind, known, truth, 1000, runs=2) == 0


@pytest.mark.parametrize(
    ("kind", "fault"),
    [("scale-df", {"df": 4}), ("null-off-centre", {"offset": 0.4}), ("gap", {"cut": 1.96})],
)
def test_each_fault_is_named(kind, fault):
    truth = calibration.SPARSE_EFFECTS["5% N(0, 3²)"]
    assert calibration.alarm_rate(kind, calibration.one_scale, truth, 3000, runs=3, **fault) == 1


def test_false_alarms_are_rare():
    truth = calibration.SPARSE_EFFECTS["20% N(0, 2²)"]
    assert calibration.alarm_rate(None, calibration.own_scales, truth, 500, runs=30) <= 0.1


def test_counts_that_vary_too_little_are_reported():
    counts = np.random.default_rng(0).binomial(10, 0.5, 500)
    assert "noise-narrower" in warnings_of(NonparametricMixture("poisson").fit(counts))


def test_isolated_rows_are_not_taken_for_narrow_noise():
    assert warnings_of(NonparametricMixture().fit(100.0 * np.arange(200))) == []


def test_the_batters_estimates_depend_on_their_standard_errors(real_data):
    woba, se = np.loadtxt(
        real_data / "baseball_woba.csv", delimiter=",", skiprows=1, usecols=(2, 3)
    ).T
    model = NonparametricMixture().fit(woba, scale=se)
    assert "dependence" in [finding.kind for finding in model.findings()]
    assert warnings_of(model) == []
