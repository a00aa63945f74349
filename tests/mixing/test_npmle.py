import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from examples.truncated_poisson import TruncatedPoisson
from mixtura import NonparametricMixture
from mixtura.families import Counts
from tests.mixing.reference import CASES, Case

NORMAL = CASES["normal-scales"]


def assert_certified(case, model, x, known, theta=None):
    """The log-likelihood is SciPy's, and the gap is small and above D on the real rows."""
    assert model.log_likelihood_ == pytest.approx(case.log_mixture(model, x, known).sum(), abs=1e-6)
    assert model.converged_
    assert model.optimality_gap_ <= 1e-3
    theta = model.optimality_curve()[0] if theta is None else theta
    assert case.gradient(model, x, known, theta).max() <= model.optimality_gap_


def test_reference_likelihoods_are_reached(real_data):
    for reference in json.loads((real_data / "references.json").read_text())["npmle"]:
        table = pd.read_csv(real_data / reference["file"])
        family = TruncatedPoisson() if "truncated" in reference["family"] else reference["family"]
        extras = {name: table[column] for name, column in reference["extras"].items()}
        model = NonparametricMixture(family).fit(table[reference["column"]], **extras)
        assert model.log_likelihood_ == pytest.approx(reference["log_likelihood"], abs=1e-3)
        assert len(model.support_) == reference["n_support"]


@pytest.mark.parametrize("name", CASES)
def test_the_gap_bounds_the_gradient_function_of_the_real_rows(name):
    case = CASES[name]
    x, known, _ = case.draw(1500)
    model = case.fit(x, known)
    grid = model.optimality_curve()[0]
    between = np.interp(np.linspace(0, len(grid) - 1, 397), np.arange(len(grid)), grid)
    assert_certified(case, model, x, known, np.append(between, model.support_))
    assert (
        np.diff(model.family_.stabilize(model.support_)).min()
        > 0.05 * model.family_.spread(known).min()
    )


@pytest.mark.parametrize("name", ["normal", "normal-scales", "poisson-exposures"])
def test_the_gap_holds_where_nodes_replace_nearly_all_rows(name):
    case = CASES[name]
    x, known, _ = case.draw(140_000)
    model = case.fit(x, known)
    assert model.log_likelihood_ == pytest.approx(case.log_mixture(model, x, known).sum(), abs=1e-5)
    beside = np.maximum(model.support_ + np.array([[-0.01], [0], [0.01]]), 0).ravel()
    assert case.gradient(model, x, known, beside).max() <= model.optimality_gap_ <= 1.4e-3


@given(
    st.lists(
        st.tuples(st.floats(-30, 30), st.floats(-3, 2), st.integers(1, 3)), min_size=1, max_size=25
    )
)
def test_any_small_sample_is_certified_and_weights_are_copies(rows):
    x, log_scale, weight = np.transpose(rows)
    scale, copies = 10**log_scale, weight.astype(int)
    model = NORMAL.fit(x, scale, sample_weight=weight)
    near = (x[:, None] + scale[:, None] * np.linspace(-1, 1, 101)).ravel()
    assert_certified(NORMAL, model, np.repeat(x, copies), np.repeat(scale, copies), near)


@given(st.floats(-8, 8), st.floats(-1e5, 1e5))
def test_units_and_origin_do_not_matter(power, shift):
    x, scale, _ = NORMAL.draw(200)
    plain, moved = NORMAL.fit(x, scale), NORMAL.fit((x + shift) * 10**power, scale * 10**power)
    expected = plain.log_likelihood_ - 200 * power * np.log(10)
    assert moved.log_likelihood_ == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("scale", [np.full(50, 1e-3), np.logspace(-6, 3, 50)])
def test_very_precise_data(scale):
    x = np.random.default_rng(0).normal(3, scale)
    model = NORMAL.fit(x, scale)
    assert model.weights_[np.abs(model.support_ - 3) < 0.01].sum() > 0.9
    assert_certified(NORMAL, model, x, scale)
    assert np.median(model.posterior(x, scale=scale).mean) == pytest.approx(3, abs=1e-3)


def test_one_row_at_a_billion_gets_its_own_atom_and_changes_nothing_else():
    x = CASES["normal"].draw(3000)[0]
    plain, model = (NonparametricMixture().fit(v) for v in (x, np.append(x, 1e9)))
    assert (model.support_[-1], 3001 * model.weights_[-1]) == pytest.approx((1e9, 1), rel=1e-6)
    np.testing.assert_allclose(model.support_[:-1], plain.support_, atol=0.01)


def test_heavy_tails_give_many_atoms_and_a_true_gap():
    random = np.random.default_rng(1)
    x = random.normal(size=10_000) + random.standard_cauchy(10_000)
    model = NonparametricMixture().fit(x)
    assert len(model.support_) > 100
    assert_certified(NORMAL, model, x, 1.0, np.r_[model.support_ - 0.03, model.support_ + 0.03])


@pytest.mark.parametrize("df", [1, 3])
def test_heavy_tailed_noise_over_a_wide_range_gets_a_true_gap(df):
    case = Case("t", stats.uniform(0, 400), {"df": df})
    x, known, _ = case.draw(2000)
    model = case.fit(x, known)
    beside = (model.support_ + np.array([[-0.03], [0.0], [0.03], [0.7]])).ravel()
    assert_certified(case, model, x, known, beside)


def test_stopping_early_is_reported_with_a_gap_that_covers_the_shortfall():
    x = CASES["normal"].draw(3000)[0]
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        early = NonparametricMixture(max_iter=1).fit(x)
    assert not early.converged_
    assert (
        0
        < NonparametricMixture().fit(x).log_likelihood_ - early.log_likelihood_
        < early.optimality_gap_
    )


@pytest.mark.parametrize("support", [[0.0, 2.0, 5.0], np.linspace(-5, 20, 300), [-400.0, 900.0]])
def test_a_fixed_support_is_kept_and_its_weights_are_optimal(support):
    x, scale, _ = NORMAL.draw(500)
    model = NORMAL.fit(x, scale, support=support)
    assert set(model.support_) <= set(support)
    assert_certified(NORMAL, model, x, scale, np.array(support))


def test_a_null_is_an_exact_atom_with_nine_pseudo_counts():
    model = NonparametricMixture(null=0.25).fit(np.full(91, 50.0))
    assert model.support_ == pytest.approx([0.25, 50], abs=1e-6)
    assert model.support_[0] == 0.25
    assert model.weights_ == pytest.approx([0.09, 0.91])


def test_a_family_without_a_density_between_the_integers_is_fitted_on_its_rows():
    class WholeCounts(Counts):
        def log_density(self, x, theta, known):
            return CASES["poisson"].log_density(x, theta, known)

    x = np.random.default_rng(0).poisson(np.repeat([9000, 9300], 1000))
    own, built_in = (NonparametricMixture(family).fit(x) for family in (WholeCounts(), "poisson"))
    assert own.log_likelihood_ == pytest.approx(built_in.log_likelihood_, abs=1e-3)
